//! Reads many files as one table that is sorted by case, in ranges of cases.
//!
//! [`Files`] says how a table's files combine, and [`Merge`] walks sorted streams side by side.
//! [`StoredTable`] hands both to DataFusion as a scan that declares its order and partitioning.

mod aliases;
mod exec;
mod files;
mod merge;
mod rewrite;
mod table;

pub use exec::ScanExec;
pub(crate) use files::{Files, Opened};
pub(crate) use merge::Merge;
pub(crate) use rewrite::{spool, spool_attempts};
pub use table::{ParquetFiles, StoredTable};
