//! The server as its clients meet it: over real sockets on loopback, with a store in a temporary folder.

mod access;
#[cfg(unix)]
mod browser;
mod clients;
mod dashboards;
mod http;
mod limits;
mod mcp;
mod models;
mod notify;
mod pages;
mod postgres;
mod proxy;
mod support;
mod triage;
mod upload;
