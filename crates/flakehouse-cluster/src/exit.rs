//! How a failure is shown, and which exit code it gets.

use std::error::Error as Cause;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;
use flakehouse::render::printable;
use flakehouse::{Error, StoreError};

pub(crate) const CODES: &str = "Exit codes:
  0  done
  2  the command line is wrong
  3  a name, a value or SQL is wrong, or the cluster cannot run it
  4  the store, the cluster or the job failed; nothing was committed";

const BAD_INPUT: u8 = 3;
const FAILED: u8 = 4;

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads the output, such as `head`, has seen enough.
    if is_closed_output(error) {
        return ExitCode::SUCCESS;
    }
    let mut message = error.to_string();
    let root = error.root_cause().to_string();
    if !message.contains(&root) {
        message = format!("{message}: {root}");
    }
    eprintln!("error: {}", message.lines().map(printable).collect::<Vec<_>>().join("\n"));
    ExitCode::from(code(error))
}

/// A bucket or an executor that hangs up breaks a pipe too, but under the errors of its client.
fn is_closed_output(error: &anyhow::Error) -> bool {
    let of_a_writer = |cause: &(dyn Cause + 'static)| {
        matches!(cause.downcast_ref(), Some(Error::Io(_) | Error::Sql(_)))
            || cause.is::<ArrowError>()
            || cause.is::<ParquetError>()
            || cause.is::<io::Error>()
    };
    let broken =
        error.root_cause().downcast_ref::<io::Error>().map(io::Error::kind) == Some(ErrorKind::BrokenPipe);
    broken && error.chain().all(of_a_writer)
}

fn code(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(Error::Query(_) | Error::Store(StoreError::Location(_) | StoreError::ProjectName(_))) => {
            BAD_INPUT
        }
        Some(Error::Sql(error)) => match error.find_root() {
            DataFusionError::SQL(..)
            | DataFusionError::Plan(_)
            | DataFusionError::SchemaError(..)
            | DataFusionError::NotImplemented(_) => BAD_INPUT,
            _ => FAILED,
        },
        _ => FAILED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Request(io::Error);

    impl std::fmt::Display for Request {
        fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a request failed")
        }
    }

    impl Cause for Request {
        fn source(&self) -> Option<&(dyn Cause + 'static)> {
            Some(&self.0)
        }
    }

    #[test]
    fn only_the_outputs_own_broken_pipe_is_a_success() {
        let broken = || io::Error::from(ErrorKind::BrokenPipe);
        assert!(is_closed_output(&broken().into()));
        assert!(is_closed_output(&Error::from(broken()).into()));
        assert!(is_closed_output(&Error::from(ArrowError::from(broken())).into()));
        let sent = Error::Sql(DataFusionError::External(Request(broken()).into()));
        assert!(!is_closed_output(&sent.into()));
    }
}
