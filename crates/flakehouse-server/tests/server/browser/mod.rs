//! The dashboard in Chromium.

mod checks;
mod driver;
mod journeys;
