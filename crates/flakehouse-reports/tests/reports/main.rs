//! Tests of the crate through its public API.

mod ci;
mod formats;
mod identity;
mod junit;
mod labels;
mod limits;
mod meaning;
mod mutation;
mod order;
mod output;
mod paths;
mod repeats;
mod run_errors;
mod runners;
mod support;
mod table;
