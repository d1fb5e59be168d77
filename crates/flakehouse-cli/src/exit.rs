//! How a failure is shown, and which exit code it gets.

use std::process::ExitCode;

use datafusion::error::DataFusionError;
use flakehouse::render::printable;
use flakehouse::{Error, StoreError};
use flakehouse_server::{NotifyError, ServeError, TokenError};

pub(crate) const CODES: &str = "Exit codes:
  0  done
  1  the gate found a failure that is no known flake, or `check` found damage
  2  the command line is wrong
  3  a file, a name, a value or SQL is wrong; nothing was stored
  4  the store or the server failed; the command can be run again";

const BAD_INPUT: u8 = 3;
const UNAVAILABLE: u8 = 4;

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    // Library errors quote their causes, so a cause is added only if it says something new.
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    let lines: Vec<_> = message.lines().map(printable).collect();
    eprintln!("error: {}", lines.join("\n"));
    ExitCode::from(code(error))
}

fn code(error: &anyhow::Error) -> u8 {
    match error.downcast_ref::<Error>() {
        Some(Error::Store(
            StoreError::Location(_) | StoreError::ProjectName(_) | StoreError::TooLarge { .. },
        )) => BAD_INPUT,
        Some(Error::Store(_) | Error::Objects(_) | Error::Io(_)) => UNAVAILABLE,
        Some(Error::Sql(error)) => match error.find_root() {
            DataFusionError::ObjectStore(_)
            | DataFusionError::ParquetError(_)
            | DataFusionError::IoError(_)
            | DataFusionError::ResourcesExhausted(_) => UNAVAILABLE,
            DataFusionError::External(cause) if cause.is::<Error>() => UNAVAILABLE,
            _ => BAD_INPUT,
        },
        _ if error.is::<reqwest::Error>() || error.is::<NotifyError>() => UNAVAILABLE,
        _ if matches!(error.downcast_ref(), Some(TokenError::Objects(_))) => UNAVAILABLE,
        _ if matches!(error.downcast_ref(), Some(ServeError::Listen { .. } | ServeError::Tokens(_))) => {
            UNAVAILABLE
        }
        _ => BAD_INPUT,
    }
}
