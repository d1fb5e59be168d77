//! The plugin through its public API: the views, the store's guarantees, and triage.

mod back_ends;
mod damage;
mod delta;
mod episodes;
mod events;
mod faults;
mod floors;
mod foreign;
mod formats;
mod jobs;
mod labels;
mod launches;
mod memory;
mod models;
mod plugin;
mod projects;
mod reads;
mod replay;
mod retries;
mod slt;
mod support;
mod suspects;
mod watched;
