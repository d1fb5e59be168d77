//! The native half of the Python package, `flakehouse._native`. The public half, with its types and
//! documentation, is in `python/flakehouse`.

mod codec;
mod connection;
mod error;
mod execution;
mod flags;
mod leaf;
mod reader;
mod rows;
mod source;
mod spool;
mod table;
mod threads;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{connection::Connection, rows::Rows, table::Table};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const DATAFUSION_VERSION: &str = datafusion::DATAFUSION_VERSION;

    /// Runs the `flakehouse` command, and gives its exit code.
    #[pyfunction]
    fn run(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let code = py.detach(|| flakehouse_cli::run(arguments));
        (0..u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(u8::MAX)
    }
}
