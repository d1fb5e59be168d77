//! One module for each command, or for a few that belong together.

pub(crate) mod backfill;
pub(crate) mod case;
pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod digest;
pub(crate) mod import;
pub(crate) mod isolate;
pub(crate) mod lists;
pub(crate) mod maintain;
pub(crate) mod model;
pub(crate) mod notify;
pub(crate) mod owners;
pub(crate) mod project;
pub(crate) mod repeat;
pub(crate) mod serve;
pub(crate) mod settings;
pub(crate) mod sql;
mod test_command;
pub(crate) mod token;
pub(crate) mod triage;
mod verdict;
