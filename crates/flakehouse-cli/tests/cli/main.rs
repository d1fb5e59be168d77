//! The `flakehouse` binary, run as a user runs it.

#[cfg(unix)]
mod action;
mod backfill;
mod blame;
mod check;
mod clouds;
mod comment;
mod gate;
mod import;
mod ingest;
mod isolate;
mod jobs;
#[cfg(unix)]
mod mcp;
mod models;
mod mutes;
mod output;
mod own_sql;
mod projects;
mod races;
mod renames;
#[cfg(unix)]
mod repeat;
#[cfg(unix)]
mod serve;
mod stopped;
mod support;
mod team;
mod time;
mod triage;
mod verdicts;
