//! Answers Postgres clients from a Flakehouse store, for a [`Host`] that says who may read what.
//!
//! ```text
//! simple, extended ─▶ commands ─▶ query: dialect ─▶ DataFusion, with `catalog` and `functions` ─▶ wire
//!                         │
//!                      session: settings, the transaction and cursors
//! ```
//!
//! datafusion-postgres supplies the messages, the binary encodings and the shapes of `pg_catalog`. Its
//! own handlers serve one shared, writable session, and guess where they cannot answer. Those here pass
//! each query through the host's access check and limits, and refuse what they cannot do.

mod catalog;
mod commands;
mod connection;
mod dialect;
mod error;
mod extended;
mod functions;
mod host;
mod listen;
mod parameters;
mod query;
mod session;
mod simple;
mod startup;
mod wire;

pub use host::{Host, Work};
pub use listen::Port;
