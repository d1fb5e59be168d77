//! What can go wrong, by cause.

use datafusion::error::DataFusionError;
use parquet::errors::ParquetError;

use crate::{ModelError, QueryError, SettingsError, StoreError, TriageError, UploadError};

/// A result whose error is Flakehouse's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure of this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store cannot be opened, understood or changed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A report or table is malformed.
    #[error(transparent)]
    Report(#[from] flakehouse_reports::Error),
    /// An upload was refused.
    #[error(transparent)]
    Upload(#[from] UploadError),
    /// A setting is unknown or out of range.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// A decision names something that does not exist, or is not in a state to take it.
    #[error(transparent)]
    Triage(#[from] TriageError),
    /// A named query or its arguments are wrong.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// A team's model was refused.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// SQL failed to plan or to run.
    #[error(transparent)]
    Sql(#[from] DataFusionError),
    /// A request to the object store failed.
    #[error(transparent)]
    Objects(#[from] object_store::Error),
    /// A temporary or local file could not be written or read.
    #[error("local file: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether a file vanished while it was being read, as when a compaction supersedes it.
    /// The same work succeeds when started again.
    pub fn is_stale(&self) -> bool {
        // A cluster hands back only the text of an error.
        self.causes().any(|cause| {
            matches!(find(cause), Some(object_store::Error::NotFound { .. }))
                || matches!(find(cause), Some(DataFusionError::Execution(text)) if text.contains("is missing from the store"))
        })
    }

    /// The path of the file that is damaged or missing, if that is the cause.
    pub(crate) fn unreadable_file(&self) -> Option<(&str, String)> {
        self.causes().find_map(|cause| match find(cause) {
            Some(Self::Store(StoreError::File { path, source })) => Some((path.as_str(), source.to_string())),
            Some(Self::Store(StoreError::Missing { path, .. })) => {
                Some((path.as_str(), "it is missing".into()))
            }
            _ => None,
        })
    }

    /// Whether the store or the disk failed, and not the SQL that was reading them.
    pub(crate) fn is_storage(&self) -> bool {
        self.causes()
            .any(|cause| matches!(find(cause), Some(Self::Store(_) | Self::Objects(_) | Self::Io(_))))
    }

    /// The text, without DataFusion's words for the stage at which SQL failed.
    pub(crate) fn message(&self) -> String {
        match self {
            Self::Sql(error) => error.find_root().message().trim().into(),
            other => other.to_string(),
        }
    }

    fn causes(&self) -> impl Iterator<Item = &Cause> {
        std::iter::successors(Some(self as &Cause), |cause| match find(*cause) {
            // A transparent variant gives its content's source, and never the content.
            Some(Self::Objects(error)) => Some(error as &Cause),
            Some(Self::Sql(error)) => Some(error),
            _ => cause.source(),
        })
    }
}

type Cause = dyn std::error::Error + 'static;

fn find<E: std::error::Error + 'static>(error: &Cause) -> Option<&E> {
    error.downcast_ref().or_else(|| error.downcast_ref::<Box<E>>().map(Box::as_ref))
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Sql(error.into())
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        Self::Sql(error.into())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Sql(DataFusionError::ExecutionJoin(Box::new(error)))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        match error {
            Error::Sql(error) => error,
            other => Self::External(Box::new(other)),
        }
    }
}
