//! Tables that hold many launches: CSV with any usual separator, or JSON Lines, maybe gzipped.
//!
//! ```
//! use std::ops::ControlFlow;
//! use flakehouse_reports::{Status, table};
//!
//! let csv = "Launch ID;Name;Status\n7;login;FAIL\n";
//! let mut seen = Vec::new();
//! table::read("runs.csv", csv.as_bytes(), &table::Mapping::default(), |row| {
//!     seen.push((row.name.to_owned(), row.status));
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(seen, [("login".to_owned(), Status::Failed)]);
//! # Ok::<(), flakehouse_reports::Error>(())
//! ```

mod column;
mod delimited;
mod json_lines;
mod mapping;
mod options;
mod plain;
mod read;
mod row;
mod row_labels;
mod values;

pub use crate::Cause;
pub use column::Column;
pub use mapping::{DateOrder, Decimal, DurationUnit, Mapping};
pub use options::{Located, Options};
pub use plain::Plain;
pub use read::read;
pub use row::Row;
pub use values::Values;
