//! A refused or failed request, as `application/problem+json` (RFC 9457).

use axum::extract::rejection::{BytesRejection, FormRejection, PathRejection, QueryRejection};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use datafusion::error::DataFusionError;
use flakehouse::{Error, ModelError, QueryError, StoreError, TriageError};
use serde::Serialize;
use utoipa::ToSchema;

use crate::TokenError;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    /// A stable word for programs to match on.
    pub(crate) code: &'static str,
    /// What went wrong and what to do, for a person. It may quote the caller's text.
    pub(crate) detail: String,
}

/// Why a request failed.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(crate) struct ProblemBody {
    /// The name of the status.
    title: &'static str,
    status: u16,
    /// A stable word for the cause, such as `time_limit`.
    code: &'static str,
    /// What went wrong, and what to do.
    detail: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        Self { status, code, detail: detail.to_string() }
    }

    pub(crate) fn invalid(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", detail)
    }

    pub(crate) fn invalid_sql(detail: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_sql", detail)
    }

    pub(crate) fn not_found(detail: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub(crate) fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub(crate) fn busy(detail: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "busy", detail)
    }

    /// The cause names buckets and paths, so it goes to the log alone.
    pub(crate) fn unavailable(cause: &dyn std::fmt::Display) -> Self {
        tracing::error!(%cause, "a request failed");
        let detail = "the server could not read or write its files; its log has the cause";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, code, detail } = self;
        let title = status.canonical_reason().unwrap_or_default();
        let body = axum::Json(ProblemBody { title, status: status.as_u16(), code, detail });
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], body).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use TriageError::{DefectClosed, NoSuchCase, NoSuchDefect, NoSuchLaunch, NotReopened, Unchanged};
        match error {
            Error::Sql(error) => error.into(),
            Error::Query(QueryError::Unknown { .. } | QueryError::NotFound { .. })
            | Error::Model(ModelError::Unknown(_))
            | Error::Triage(NoSuchCase(_) | NoSuchDefect(_) | NoSuchLaunch(_)) => Self::not_found(error),
            Error::Triage(DefectClosed(_) | NotReopened(_) | Unchanged { .. })
            | Error::Model(ModelError::InUse { .. })
            | Error::Store(StoreError::Conflict | StoreError::Overtaken) => {
                Self::new(StatusCode::CONFLICT, "conflict", error)
            }
            Error::Report(_) | Error::Upload(_) => {
                Self::new(StatusCode::BAD_REQUEST, "invalid_report", error)
            }
            Error::Query(_)
            | Error::Model(_)
            | Error::Triage(_)
            | Error::Settings(_)
            | Error::Store(StoreError::ProjectName(_)) => Self::invalid(error),
            _ => Self::unavailable(&error),
        }
    }
}

impl From<DataFusionError> for Problem {
    fn from(error: DataFusionError) -> Self {
        use DataFusionError::{External, Internal, IoError, ObjectStore, ParquetError, ResourcesExhausted};
        match error.find_root() {
            ObjectStore(_) | IoError(_) | ParquetError(_) => Self::unavailable(&error),
            External(cause) if cause.is::<Error>() => Self::unavailable(&error),
            External(cause) if cause.is::<flakehouse::limits::TooComplex>() => {
                Self::new(StatusCode::BAD_REQUEST, "too_complex", cause)
            }
            ResourcesExhausted(_) => {
                let detail =
                    "the query needs more than the server's memory limit; filter or group its rows sooner";
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, "memory_limit", detail)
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

impl From<QueryError> for Problem {
    fn from(error: QueryError) -> Self {
        Error::from(error).into()
    }
}

/// Failures of the server's own files and threads.
macro_rules! unavailable_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Self {
                Self::unavailable(&error)
            }
        }
    )*};
}
unavailable_from!(TokenError, std::io::Error, tokio::task::JoinError);

/// Requests that axum cannot take apart.
macro_rules! rejected_from {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                match rejection.status() {
                    status @ StatusCode::PAYLOAD_TOO_LARGE => Self::new(status, "too_large", rejection.body_text()),
                    status @ StatusCode::UNSUPPORTED_MEDIA_TYPE => Self { status, ..Self::invalid(rejection.body_text()) },
                    _ => Self::invalid(rejection.body_text()),
                }
            }
        }
    )*};
}
rejected_from!(BytesRejection, FormRejection, PathRejection, QueryRejection);
