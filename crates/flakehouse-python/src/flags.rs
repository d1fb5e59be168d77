//! Keyword arguments arrive as the command's flags, so that both read a value in one way.

use std::ffi::OsString;

use clap::{Args, Command};
use pyo3::PyResult;

use crate::error::InputError;

pub(crate) fn parse<T: Args>(flags: Vec<OsString>) -> PyResult<T> {
    let command = T::augment_args(Command::new("flakehouse").no_binary_name(true));
    // A connection names a store, whatever FLAKEHOUSE_SERVER says.
    let command = command.mut_args(|flag| if flag.get_id() == "server" { flag.env(None) } else { flag });
    command.try_get_matches_from(flags).and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        InputError::new_err(cause.trim_start_matches("error: ").to_owned())
    })
}
