//! Serves a Flakehouse store: HTTP routes, a dashboard and the Postgres wire protocol.
//!
//! ```no_run
//! use flakehouse_server::{Config, Server};
//!
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::bind(flakehouse::Store::open(".flakehouse")?, Config::default()).await?;
//! println!("http://{}", server.address());
//! server.run(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```
//!
//! The server computes no metric: every figure is a row of a named query or of the caller's SQL.
//! It keeps nothing outside the store, so any number of servers may share one.

mod access;
mod app;
mod config;
mod digest;
mod intake;
mod mcp;
mod metrics;
mod mount;
mod notify;
mod pages;
mod postgres;
mod problem;
mod query;
mod routes;
mod server;
mod shared_check;
mod upkeep;
mod workers;

pub use access::{Role, Token, TokenError, Tokens};
pub use config::{Config, Limits};
pub use digest::Digest;
pub use mcp::serve_mcp;
pub use mount::Mount;
pub use notify::{Delivery, NotifyError, Target, TargetError};
pub use routes::PACKED_REPORT;
pub use server::{ServeError, Server};
