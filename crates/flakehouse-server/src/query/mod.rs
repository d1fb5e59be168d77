//! Runs queries under the limits, encodes their rows, and remembers the answers of named ones.

mod aside;
mod cache;
mod named;
mod rows;
mod runner;
pub(crate) mod screen;
pub(crate) mod sql;

pub(crate) use aside::Aside;
pub(crate) use cache::Cache;
pub(crate) use named::Reading;
pub(crate) use rows::{Encoding, Page, Rows};
pub(crate) use runner::{Runner, guarded};
