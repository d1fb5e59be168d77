//! How a failure is shown, and which exit code it gets.

use std::process::ExitCode;

use datafusion::error::DataFusionError;
use flakehouse::{Error, StoreError};
use flakehouse_server::{NotifyError, ServeError, TokenError};

pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    flakehouse_ci::output::fail(error, is_unavailable(error))
}

/// Whether the store or a server failed, so that the same input may succeed later.
pub fn is_unavailable(error: &anyhow::Error) -> bool {
    cause(error) == Cause::Unavailable
}

#[derive(PartialEq)]
enum Cause {
    BadInput,
    Unavailable,
}

fn cause(error: &anyhow::Error) -> Cause {
    match error.downcast_ref::<Error>() {
        Some(Error::Store(
            StoreError::Location(_) | StoreError::ProjectName(_) | StoreError::TooLarge { .. },
        )) => Cause::BadInput,
        Some(Error::Store(_) | Error::Objects(_) | Error::Io(_)) => Cause::Unavailable,
        Some(Error::Sql(error)) => match error.find_root() {
            DataFusionError::ObjectStore(_)
            | DataFusionError::ParquetError(_)
            | DataFusionError::IoError(_)
            | DataFusionError::ResourcesExhausted(_) => Cause::Unavailable,
            DataFusionError::External(cause) if cause.is::<Error>() => Cause::Unavailable,
            _ => Cause::BadInput,
        },
        _ if error.is::<reqwest::Error>() || error.is::<NotifyError>() => Cause::Unavailable,
        _ if matches!(error.downcast_ref(), Some(TokenError::Objects(_))) => Cause::Unavailable,
        _ if matches!(error.downcast_ref(), Some(ServeError::Listen { .. } | ServeError::Tokens(_))) => {
            Cause::Unavailable
        }
        _ => Cause::BadInput,
    }
}
