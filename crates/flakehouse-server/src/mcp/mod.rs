//! A read-only server of the Model Context Protocol, for coding agents.

mod answer;
mod case;
mod listing;
mod tools;
mod transports;

pub(crate) use transports::over_http;
pub use transports::serve_mcp;
