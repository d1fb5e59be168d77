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
//! | close a defect, archive a case, change settings | [`Project::decide`] |
//! | merge files and expire old attempts | [`Project::compact`] |
//! | run read-only SQL or a named query | [`Store::session`], [`Queries`] |
//!
//! Every metric is a SQL file, compiled in from `sql/`; [`view_sql`] returns its text. Rust only
//! moves rows to those files and stores what comes out.

mod batch;
mod catalog;
mod engine;
mod error;
pub mod limits;
mod maintenance;
mod project;
mod queries;
mod refresh;
pub mod render;
mod schema;
mod settings;
mod store;
mod triage;
mod upload;

pub use catalog::{ParquetFiles, Projects, Session, register, register_projects, view_sql};
pub use error::{Error, Result};
pub use flakehouse_reports as reports;
pub use maintenance::Compacted;
pub use project::{Case, Project};
pub use queries::{Parameter, ParameterType, Queries, Query, QueryError};
pub use refresh::{Changes, Defect};
pub use schema::case_id;
pub use settings::{Detector, Settings, SettingsError};
pub use store::{Progress, Store, StoreError, restarting};
pub use triage::{Decided, Decision, Signature, TriageError};
pub use upload::{Launch, UploadError, Uploaded};
