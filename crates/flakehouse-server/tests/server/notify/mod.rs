//! Notifications, against stand-ins for the services.

mod delivery;
mod events;
mod jira;
mod stand_in;
mod weekly;
