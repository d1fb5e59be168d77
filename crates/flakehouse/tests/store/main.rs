//! The plugin through its public API: the views, the store's guarantees, and triage.

mod back_ends;
mod carried;
mod damage;
mod episodes;
mod faults;
mod floors;
mod foreign;
mod format_1;
mod jobs;
mod labels;
mod memory;
mod models;
mod plugin;
mod reads;
mod replay;
mod slt;
mod support;
mod watched;
