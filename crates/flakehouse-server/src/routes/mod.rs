//! The HTTP interface.

mod extract;
mod gate;
mod models;
mod openapi;
mod owners;
mod read;
mod router;
mod row_types;
mod settings;
mod stated;
mod system;
mod triage;
mod upload;
mod wanted;

pub(crate) use router::router;
pub use upload::PACKED_REPORT;
pub(crate) use upload::time;
