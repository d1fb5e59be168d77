//! The options that every command takes, and the values that several share.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;
use flakehouse::render::Format;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// A folder, or an s3://, gs:// or az:// URL [default: .flakehouse]
    #[arg(long, global = true, env = "FLAKEHOUSE_STORE", value_name = "PATH|URL")]
    pub(crate) store: Option<String>,
    /// The project to work on [default: default]
    #[arg(long, global = true, env = "FLAKEHOUSE_PROJECT", value_name = "NAME")]
    pub(crate) project: Option<String>,
    /// table, json or csv; for rows also raw-csv, parquet or arrow
    #[arg(long, global = true, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Format,
    /// A folder of your own named queries
    #[arg(long, global = true, env = "FLAKEHOUSE_QUERIES", value_name = "DIR")]
    pub(crate) queries: Option<PathBuf>,
    /// The memory that queries and batch work may use, such as 2GiB
    #[arg(long, global = true, env = "FLAKEHOUSE_MEMORY_LIMIT", value_name = "SIZE")]
    pub(crate) memory_limit: Option<ByteSize>,
}

/// Reads a `KEY=VALUE` argument.
pub(crate) fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.into())).ok_or("expected KEY=VALUE")
}

/// Reads an RFC 3339 time, or a date, which means its first moment in UTC.
pub(crate) fn time(text: &str) -> Result<chrono::DateTime<chrono::Utc>, &'static str> {
    let time = arrow::compute::kernels::cast_utils::string_to_datetime(&chrono::Utc, text);
    time.map_err(|_| "expected a date or time such as 2026-01-31T09:00:00Z")
}
