//! The `flakehouse` binary, run as a user runs it.

mod backfill;
mod blame;
mod check;
mod clouds;
mod gate;
mod import;
mod ingest;
mod models;
mod output;
mod own_sql;
mod projects;
mod races;
mod renames;
#[cfg(unix)]
mod repeat;
#[cfg(unix)]
mod serve;
mod support;
mod team;
mod triage;
mod verdicts;
