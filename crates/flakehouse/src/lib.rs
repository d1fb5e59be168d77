//! Flaky-test analytics as a DataFusion plugin over Parquet in object storage.
//!
//! [`register`] adds Flakehouse's tables to your own session, beside your own tables:
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = SessionContext::new();
//! flakehouse::register(&context, &flakehouse::Store::open(".flakehouse")?)?;
//!
//! let flagged = context.sql("SELECT name, flaky_score FROM case_scores WHERE flagged").await?;
//! flagged.show().await?;
//! # Ok(())
//! # }
//! ```
//!
//! # By task
//!
//! | to | use |
//! |---|---|
//! | open a bucket or folder | [`Store`] |
//! | store results | [`Project::upload`], [`Project::import`] |
//! | update scores and defects | [`Project::refresh`], [`Project::recompute`] |
//! | close a defect, archive a case, claim a fix, set owners or settings | [`Project::decide`] |
//! | keep a table of your own up | [`Project::add_models`] |
//! | find and repair damage | [`Project::check`], [`Project::repair`] |
//! | merge files and expire old attempts | [`Project::compact`] |
//! | give your own session the fast operators | [`with_engine`] |
//! | run read-only SQL or a named query | [`Store::session`], [`Queries`] |
//!
//! Every metric is a SQL file, compiled in from `sql/`; [`view_sql`] returns its text. Rust only
//! moves rows to those files and stores what comes out.

// The tests in here share their helpers with those outside.
#[cfg(test)]
extern crate self as flakehouse;

mod batch;
mod case;
mod catalog;
mod changes;
mod defects;
mod engine;
mod error;
mod gate;
mod intake;
pub mod limits;
mod maintenance;
mod migration;
mod models;
#[cfg(test)]
mod properties;
mod refresh;
mod renames;
pub mod render;
mod scan;
mod schema;
mod select;
pub mod serving;
mod settings;
mod sizes;
mod store;
mod threads;
mod triage;
mod trial;
mod upload;

pub use case::Case;
pub use catalog::{
    ModelError, Parameter, ParameterType, Projects, Queries, Query, QueryError, Session, register,
    register_projects, sql_file, view_sql,
};
pub use changes::Changes;
pub use defects::Defect;
pub use engine::{DetachExec, SortedExec, with_engine};
pub use error::{Error, Result};
pub use flakehouse_reports as reports;
pub use gate::{Excuse, GateRules, Judgement, UnknownExcuse};
pub use maintenance::{Checked, Compacted, Finding};
pub use refresh::{ReplayExec, ReplayTasks};
pub use scan::{ParquetFiles, ScanExec, StoredTable};
pub use schema::case_id;
pub use settings::{Detector, Settings, SettingsError};
pub use sizes::WORKER_BYTES;
pub use store::{Progress, Project, Store, StoreError, restarting};
pub use triage::{CodeOwners, Decided, Decision, Experiment, Signature, TriageError};
pub use upload::{Launch, UploadError, Uploaded};
