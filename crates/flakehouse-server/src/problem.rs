//! A refused or failed request, as `application/problem+json` (RFC 9457).

use axum::extract::rejection::{BytesRejection, FormRejection, PathRejection, QueryRejection};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use datafusion::error::DataFusionError;
use flakehouse::serving::Refusal;
use flakehouse::{Error, QueryError};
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
        Refusal::invalid_sql(detail).into()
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

    pub(crate) fn unavailable(cause: &dyn std::fmt::Display) -> Self {
        Refusal::unavailable(cause).into()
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

impl From<Refusal> for Problem {
    fn from(Refusal { code, detail }: Refusal) -> Self {
        let status = match code {
            "not_found" => StatusCode::NOT_FOUND,
            "conflict" => StatusCode::CONFLICT,
            "memory_limit" => StatusCode::UNPROCESSABLE_ENTITY,
            "unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, code, detail }
    }
}

impl From<Problem> for Refusal {
    fn from(Problem { code, detail, .. }: Problem) -> Self {
        Self { code, detail }
    }
}

/// Errors that the core can tell a caller.
macro_rules! refused_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Self {
                Refusal::from(error).into()
            }
        }
    )*};
}
refused_from!(Error, QueryError, DataFusionError);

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
