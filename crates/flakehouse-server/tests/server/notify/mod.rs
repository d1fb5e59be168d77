//! Notifications, against stand-ins for the services.

mod delivery;
mod events;
mod github;
mod jira;
mod stand_in;
mod weekly;
