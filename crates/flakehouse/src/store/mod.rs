//! Objects, their names, and the manifests that make a set of them a project's state.

mod bucket;
mod clouds;
mod create;
mod delta;
mod draft;
mod join;
pub(crate) mod layout;
pub(crate) mod manifest;
pub(crate) mod order;
mod part;
mod project;
mod reader;
mod row_groups;
mod selection;
mod snapshot;
mod timeouts;
pub(crate) mod writer;

pub use bucket::{Progress, Store, StoreError};
pub(crate) use delta::LOG_FOLDER;
pub(crate) use draft::Draft;
pub use draft::restarting;
pub(crate) use join::join_files;
pub(crate) use part::Part;
pub use project::Project;
pub(crate) use reader::{OPENING, ParquetFile, Reader, with_views};
pub(crate) use row_groups::Batches;
pub(crate) use selection::{KeySet, Keys, Predicate, Selection};
pub(crate) use snapshot::{Arrival, Snapshot};
