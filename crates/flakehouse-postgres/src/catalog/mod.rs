//! `pg_catalog` and `information_schema`, which describe the tables as the port sends them.
//!
//! Only what is true of the store is in them. What it lacks, such as indexes, is an empty table, and what
//! is not known, such as a size, is NULL.

mod functions;
mod information;
mod listing;
mod relations;
mod schemas;
mod system;

pub(super) use listing::{has, is_always_empty, is_reserved};
pub(super) use relations::Catalog;

/// The name that DataFusion knows. A client sees the one that it connected to.
pub(super) const DATABASE: &str = "flakehouse";
pub(super) const PUBLIC: &str = "public";
pub(super) const SYSTEM: &str = "pg_catalog";
/// The dialect puts this for `information_schema`, since DataFusion keeps that name for its own.
pub(super) const INFORMATION: &str = "pg_information";
