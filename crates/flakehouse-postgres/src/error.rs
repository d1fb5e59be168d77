//! Errors as Postgres clients expect them.

use datafusion::sql::sqlparser::parser::ParserError;
use datafusion_postgres::pgwire::error::{ErrorInfo, PgWireError};
use flakehouse::serving::Refusal;

#[derive(Debug, Clone)]
pub(crate) struct Problem {
    /// The SQLSTATE.
    pub(crate) code: &'static str,
    pub(crate) detail: String,
}

impl Problem {
    pub(crate) fn invalid_sql(detail: impl ToString) -> Self {
        Refusal::invalid_sql(detail).into()
    }
}

/// The SQLSTATEs of the problems that only this port has.
#[derive(Debug, Clone, Copy)]
pub(crate) enum State {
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
    pub(crate) fn because(self, detail: impl ToString) -> Problem {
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
        Problem { code, detail: detail.to_string() }
    }
}

pub(crate) fn syntax(error: ParserError) -> Problem {
    State::Syntax.because(error)
}

const INVALID_PASSWORD: &str = "28P01";

impl<T: Into<Refusal>> From<T> for Problem {
    fn from(refusal: T) -> Self {
        let Refusal { code, detail } = refusal.into();
        let code = match code {
            "unauthorized" => INVALID_PASSWORD,
            "read_only" => "25006",
            "time_limit" => "57014",
            "memory_limit" => "53200",
            "too_complex" => "54001",
            "busy" => "53000",
            "unavailable" => "58030",
            _ => "42000",
        };
        Self { code, detail }
    }
}

impl From<Problem> for ErrorInfo {
    fn from(Problem { code, detail }: Problem) -> Self {
        let severity = if code == INVALID_PASSWORD { "FATAL" } else { "ERROR" };
        // A zero byte would end the protocol's field early.
        Self::new(severity.into(), code.into(), detail.replace('\0', "\\0"))
    }
}

impl From<Problem> for PgWireError {
    fn from(problem: Problem) -> Self {
        Self::UserError(Box::new(problem.into()))
    }
}
