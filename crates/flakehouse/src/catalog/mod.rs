//! The tables as DataFusion sees them: stored files, and the models of `sql/` on top.
//!
//! A [`Model`] is one SQL file, and [`Models`] are those of one project. [`Views`] plans them over
//! the files of a snapshot, or over the inputs of a refresh. [`Catalog`] spans projects, and
//! [`register`] and [`Session`] put it into a session.

mod listings;
mod locality;
mod macros;
mod model;
mod models;
mod parameter;
mod plugin;
mod projects;
mod pruning;
mod queries;
mod remembered;
mod scope;
mod session;
mod shortcuts;
mod stored;
mod views;

pub(crate) use macros::{constant, expand_macros};
pub use model::ModelError;
pub(crate) use model::{Kept, Model};
pub(crate) use models::{
    CASE_PATHS, CASE_SCORES, CASE_VERDICTS, DECIDING_TRACKS, EXPIRED_RUNS, INCIDENTS, JOB_FAILURES,
    LATEST_TRACKS, LAUNCH_CHECKS, LAUNCH_INDEX, LAUNCH_TOTALS, MODEL_RUNS, Models, NOTABLE_ATTEMPTS,
    OUTCOMES,
};
pub use models::{sql_file, view_sql};
pub use parameter::{Parameter, ParameterType};
pub use plugin::{register, register_projects};
use projects::Catalog;
pub use projects::Projects;
pub(crate) use projects::{present_views, views_of};
pub use queries::{Queries, Query, QueryError};
pub use session::Session;
pub(crate) use session::own_context;
pub(crate) use views::{MARKS, Views};
