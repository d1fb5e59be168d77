//! Gives each failure its class in `flakehouse.errors`, by the causes that the command's exit codes tell apart.

use flakehouse::Error as Failure;
use pyo3::{PyErr, import_exception};

import_exception!(flakehouse.errors, Error);
import_exception!(flakehouse.errors, InputError);
import_exception!(flakehouse.errors, QueryError);
import_exception!(flakehouse.errors, StoreError);

pub(crate) fn raised(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let message = flakehouse_ci::output::message(&error);
    match error.downcast_ref() {
        _ if flakehouse_cli::is_unavailable(&error) => StoreError::new_err(message),
        Some(Failure::Sql(_) | Failure::Query(_)) => QueryError::new_err(message),
        _ => InputError::new_err(message),
    }
}
