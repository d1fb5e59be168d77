//! Reads many files as one table that is sorted by case, in ranges of cases.
//!
//! [`Files`] says how a table's files combine, and [`Merge`] walks sorted streams side by side.
//! [`Outcomes`] turns the rows of the outcome index back into runs, by way of the [`LaunchIndex`].
//! [`StoredTable`] hands it all to DataFusion as a scan that declares its order and partitioning.

mod aliases;
mod computed;
mod exec;
mod failures;
mod files;
mod held;
mod launch_set;
mod launches;
mod merge;
mod outcomes;
mod ranges;
mod rewrite;
mod schedules;
mod slowing;
mod table;
mod windows;

pub(crate) use computed::ComputedExec;
pub use exec::ScanExec;
pub(crate) use exec::{JoinedCases, named_cases};
pub(crate) use files::{Files, Opened, Picked};
pub(crate) use launch_set::LaunchSet;
pub(crate) use launches::LaunchIndex;
pub(crate) use merge::Merge;
pub(crate) use outcomes::{CaseRuns, Outcomes, Run};
pub(crate) use ranges::in_ranges;
pub(crate) use rewrite::{spool, spool_attempts};
pub(crate) use slowing::Rise;
pub use table::{ParquetFiles, StoredTable};
