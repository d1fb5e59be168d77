//! The HTTP interface.

mod extract;
mod gate;
mod models;
mod openapi;
mod read;
mod router;
mod settings;
mod stated;
mod system;
mod triage;
mod upload;
mod wanted;

pub(crate) use router::router;
pub use upload::PACKED_REPORT;
