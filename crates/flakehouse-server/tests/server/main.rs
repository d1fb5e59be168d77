//! The server as its clients meet it: over real sockets on loopback, with a store in a temporary folder.

mod access;
#[cfg(unix)]
mod browser;
mod clients;
mod http;
mod limits;
mod models;
mod notify;
mod pages;
mod postgres;
mod stand_in;
mod support;
mod triage;
mod upload;
