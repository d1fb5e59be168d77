//! The commands that a CI job runs, `ingest` and `gate`: their flags, their way to a server, and what
//! they print.
//!
//! Both binaries run them. `flakehouse` is a [`Host`] with a store, and `flakehouse-ci`, which has no
//! DataFusion, is one without.

mod comment;
mod gate;
mod host;
mod ingest;
mod judgement;
mod launch;
pub mod output;
mod server;
mod stdout;

pub use gate::Gate;
pub use host::{Host, Output};
pub use ingest::Ingest;
pub use judgement::{Judgement, Rules};
pub use launch::{Launch, Reports, Root};
pub use stdout::Stdout;
