//! Runs queries under the limits, encodes their rows, and remembers the answers of named ones.

mod aside;
mod cache;
mod named;
mod rows;
mod runner;
mod sql;

pub(crate) use aside::Aside;
pub(crate) use cache::Cache;
pub(crate) use flakehouse::serving::Page;
pub(crate) use named::Reading;
pub(crate) use rows::{Encoding, Rows};
pub(crate) use runner::Runner;
