//! Reads test reports and result tables into attempts, retries included.
//!
//! ```
//! use flakehouse_reports::Status;
//!
//! let xml = r#"<testsuite>
//!   <testcase classname="Cart" name="adds"><flakyFailure message="timed out"/></testcase>
//! </testsuite>"#;
//! let report = flakehouse_reports::read("cart.xml", xml.as_bytes(), None)?;
//! let statuses: Vec<_> = report.attempts.iter().map(|a| a.status).collect();
//! assert_eq!(statuses, [Status::Failed, Status::Passed]);
//! # Ok::<(), flakehouse_reports::Error>(())
//! ```
//!
//! A [`Reader`] takes the reports of one launch, in any [`Format`]. [`table`]
//! streams CSV or JSON Lines that hold many launches. [`ci`] names the job that is running.
//! Input is streamed and held to the [`limits`]. Of captured output, only the end of a failure's is kept.

mod attempt;
mod budget;
mod cases;
mod checkout;
pub mod ci;
mod error;
mod format;
mod formats;
mod identity;
mod input;
mod labels;
mod launch;
pub mod limits;
pub mod markdown;
mod message;
mod modules;
mod naming;
mod number;
mod order;
mod output;
mod packed;
mod paths;
mod reader;
mod report;
mod retry_files;
mod runner;
mod sniff;
mod syntax;
pub mod table;
mod time;

pub use attempt::{Attempt, Status, Trace};
pub use checkout::Checkout;
pub use error::{Cause, Error, Place};
pub use format::Format;
pub use labels::{LabelError, Labels};
pub use message::{clean as stored_message, printable};
pub use output::stored_output;
pub use packed::PACKED_MEDIA_TYPE;
pub use paths::report_stem;
pub use reader::{Reader, read, read_paths};
pub use report::{Cached, Origin, Rename, Report, ReportFile};
