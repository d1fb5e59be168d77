//! An error as a caller from outside may be told it.

use datafusion::error::DataFusionError;

use crate::{Error, ModelError, QueryError, StoreError, TriageError};

/// Why a request was refused, or failed. It names no bucket and no path.
#[derive(Debug, Clone)]
pub struct Refusal {
    /// A stable word for programs to match on, such as `memory_limit`.
    pub code: &'static str,
    /// What went wrong and what to do, for a person. It may quote the caller's text.
    pub detail: String,
}

impl Refusal {
    /// A refusal with this code.
    pub fn new(code: &'static str, detail: impl ToString) -> Self {
        Self { code, detail: detail.to_string() }
    }

    /// The caller's SQL is wrong, or beyond the engine.
    pub fn invalid_sql(detail: impl ToString) -> Self {
        Self::new("invalid_sql", detail)
    }

    /// The fault is the server's. The cause names buckets and paths, so it goes to the log alone.
    pub fn unavailable(cause: &dyn std::fmt::Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new("unavailable", "the server could not read or write its files; its log has the cause")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use TriageError::{DefectClosed, NoSuchCase, NoSuchDefect, NoSuchLaunch, NotReopened, Unchanged};
        match error {
            Error::Sql(error) => error.into(),
            Error::Query(QueryError::Unknown { .. } | QueryError::NotFound { .. })
            | Error::Model(ModelError::Unknown(_))
            | Error::Triage(NoSuchCase(_) | NoSuchDefect(_) | NoSuchLaunch(_)) => {
                Self::new("not_found", error)
            }
            Error::Triage(DefectClosed(_) | NotReopened(_) | Unchanged { .. })
            | Error::Model(ModelError::InUse { .. })
            | Error::Store(StoreError::Conflict | StoreError::Overtaken) => Self::new("conflict", error),
            Error::Report(_) | Error::Upload(_) => Self::new("invalid_report", error),
            Error::Query(_)
            | Error::Model(_)
            | Error::Triage(_)
            | Error::Settings(_)
            | Error::Store(StoreError::ProjectName(_)) => Self::new("invalid_request", error),
            _ => Self::unavailable(&error),
        }
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        use DataFusionError::{External, Internal, IoError, ObjectStore, ParquetError, ResourcesExhausted};
        match error.find_root() {
            ObjectStore(_) | IoError(_) | ParquetError(_) => Self::unavailable(&error),
            External(cause) if cause.is::<Error>() => Self::unavailable(&error),
            External(cause) if cause.is::<crate::limits::TooComplex>() => Self::new("too_complex", cause),
            ResourcesExhausted(_) => {
                let detail =
                    "the query needs more than the server's memory limit; filter or group its rows sooner";
                Self::new("memory_limit", detail)
            }
            // The engine files some SQL that it does not support under its own faults.
            Internal(cause) => Self::invalid_sql(format!("the engine cannot run this SQL: {cause}")),
            root => {
                let text = root.strip_backtrace().replace("Internal error: ", "");
                Self::invalid_sql(text.split("\nThis issue was likely caused").next().unwrap_or_default())
            }
        }
    }
}

impl From<QueryError> for Refusal {
    fn from(error: QueryError) -> Self {
        Error::from(error).into()
    }
}
