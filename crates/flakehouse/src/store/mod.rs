//! Objects, their names, and the manifests that make a set of them a project's state.

mod bucket;
mod clouds;
mod create;
mod draft;
pub(crate) mod layout;
pub(crate) mod manifest;
pub(crate) mod reader;
mod snapshot;
mod timeouts;
pub(crate) mod writer;

pub use bucket::{Progress, Store, StoreError};
pub(crate) use draft::Draft;
pub use draft::restarting;
pub(crate) use snapshot::{Arrival, Snapshot};
