//! The Postgres wire protocol.
//!
//! datafusion-postgres supplies the protocol, the encodings and `pg_catalog`. Its own query handler
//! serves one shared, writable session, so the handlers here take its place and pass each statement
//! through the same access check, screen and limits as HTTP.

mod connection;
mod error;
mod extended;
mod listen;
mod maps;
mod parse;
mod simple;
mod startup;

pub(crate) use listen::serve;
