//! What the commands need of the binary that runs them.

use anyhow::Result;
use flakehouse_reports::{Reader, Report};
use serde_json::Value;

use crate::{Judgement, Launch, Rules};

/// Whom the output is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A person.
    Table,
    /// A program that reads JSON.
    Json,
    /// A program that reads rows in another format.
    Rows,
}

/// A binary's global options, and its store.
#[allow(async_fn_in_trait, reason = "the commands run on one task")]
pub trait Host {
    /// The project's name.
    fn project(&self) -> &str;

    /// The store's place, for messages.
    fn store(&self) -> &str;

    /// Whom the output is for.
    fn output(&self) -> Output;

    /// A reader within the memory limit.
    fn reader(&self) -> Reader;
    /// Told before the reports are read that a refresh will follow, so that it can get ready meanwhile.
    fn expect_refresh(&self) {}
    /// The same for the gate.
    fn expect_gate(&self) {}

    /// Stores a report, and answers as the server's upload route does.
    async fn upload(&self, launch: &Launch, report: &Report, refresh: bool) -> Result<Value>;

    /// Judges a report by the store's history.
    async fn gate(&self, launch: &Launch, report: &Report, rules: &Rules) -> Result<Judgement>;

    /// Prints these fields of JSON objects.
    fn print_rows(&self, columns: &[&str], rows: &[Value]) -> Result<()>;
}
