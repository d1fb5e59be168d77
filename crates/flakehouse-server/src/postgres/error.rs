//! A [`Problem`] as Postgres clients expect it.

use axum::http::StatusCode;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion_postgres::pgwire::error::{ErrorInfo, PgWireError};

use crate::problem::Problem;

/// The SQLSTATEs of the problems that only this port has.
#[derive(Debug, Clone, Copy)]
pub(super) enum State {
    ProtocolViolation,
    Unsupported,
    InvalidValue,
    InTransaction,
    NoTransaction,
    FailedTransaction,
    NoStatement,
    NoCursor,
    NoSavepoint,
    Serialization,
    Syntax,
    NoSetting,
    NoTable,
    DuplicateCursor,
    DuplicateStatement,
    Limit,
    NotNow,
    FixedSetting,
    Canceled,
}

impl State {
    pub(super) fn because(self, detail: impl ToString) -> Problem {
        let code = match self {
            Self::ProtocolViolation => "08P01",
            Self::Unsupported => "0A000",
            Self::InvalidValue => "22023",
            Self::InTransaction => "25001",
            Self::NoTransaction => "25P01",
            Self::FailedTransaction => "25P02",
            Self::NoStatement => "26000",
            Self::NoCursor => "34000",
            Self::NoSavepoint => "3B001",
            Self::Serialization => "40001",
            Self::Syntax => "42601",
            Self::NoSetting => "42704",
            Self::NoTable => "42P01",
            Self::DuplicateCursor => "42P03",
            Self::DuplicateStatement => "42P05",
            Self::Limit => "54000",
            Self::NotNow => "55000",
            Self::FixedSetting => "55P02",
            Self::Canceled => "57014",
        };
        Problem::new(StatusCode::BAD_REQUEST, code, detail)
    }
}

pub(super) fn syntax(error: ParserError) -> Problem {
    State::Syntax.because(error)
}

impl From<Problem> for ErrorInfo {
    fn from(Problem { code, detail, .. }: Problem) -> Self {
        let (severity, state) = match code {
            "unauthorized" => ("FATAL", "28P01"),
            "read_only" => ("ERROR", "25006"),
            "time_limit" => ("ERROR", "57014"),
            "memory_limit" => ("ERROR", "53200"),
            "too_complex" => ("ERROR", "54001"),
            "busy" => ("ERROR", "53000"),
            "unavailable" => ("ERROR", "58030"),
            state if state.starts_with(|first: char| first.is_ascii_digit()) => ("ERROR", state),
            _ => ("ERROR", "42000"),
        };
        // A zero byte would end the protocol's field early.
        Self::new(severity.into(), state.into(), detail.replace('\0', "\\0"))
    }
}

impl From<Problem> for PgWireError {
    fn from(problem: Problem) -> Self {
        Self::UserError(Box::new(problem.into()))
    }
}
