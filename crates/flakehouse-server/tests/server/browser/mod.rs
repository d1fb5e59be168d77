//! The dashboard in Chromium.

mod checks;
mod driver;
mod finding;
mod journeys;
mod triage;
