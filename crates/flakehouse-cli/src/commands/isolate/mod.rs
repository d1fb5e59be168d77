//! `isolate`: an experiment that proves which test makes another fail.

mod command;
mod history;
mod lab;
mod runners;
mod search;

pub(crate) use command::Isolate;
