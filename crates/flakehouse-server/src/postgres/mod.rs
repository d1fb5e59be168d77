//! The Postgres wire protocol.
//!
//! ```text
//! simple, extended ─▶ commands ─▶ query: dialect ─▶ DataFusion, with `catalog` and `functions` ─▶ wire
//!                         │
//!                      session: settings, the transaction and cursors
//! ```
//!
//! datafusion-postgres supplies the messages, the binary encodings and the shapes of `pg_catalog`. Its
//! own handlers serve one shared, writable session, and guess where they cannot answer. Those here pass
//! each query through the same access check, screen and limits as HTTP, and refuse what they cannot do.

mod catalog;
mod commands;
mod connection;
mod dialect;
mod error;
mod extended;
mod functions;
mod listen;
mod parameters;
mod query;
mod session;
mod simple;
mod startup;
mod wire;

pub(crate) use listen::serve;
