//! Turns reports and tables into sorted files under `results/`. An uploader need not read anything.

mod columns;
mod import;
mod job;
mod labels;
mod launch;
mod replays;
mod reruns;
mod rows;

pub(crate) use import::{Table, prepare};
pub(crate) use launch::if_allowed;
pub use launch::{Launch, UploadError, Uploaded};
