//! Refuses a caller's SQL before it is planned, if it writes or would slip past the limits.

use axum::http::StatusCode;
use datafusion::sql::sqlparser::ast::Statement;

use crate::problem::Problem;

pub(crate) const SQL_BYTES: usize = 256 << 10;

pub(crate) fn read_only() -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "read_only", "SQL here is read-only: only queries are allowed")
}

fn too_complex(detail: String) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "too_complex", detail)
}

pub(crate) fn length(sql: &str) -> Result<(), Problem> {
    if sql.len() > SQL_BYTES {
        return Err(too_complex(format!("the SQL is longer than the limit of {} KiB", SQL_BYTES >> 10)));
    }
    Ok(())
}

/// Holds any statement to the limits of size and nesting.
pub(crate) fn size(statement: &Statement) -> Result<(), Problem> {
    flakehouse::limits::statement_size(statement).map_err(|cause| too_complex(cause.to_string()))
}

/// The plan is checked too, but planning some other statements already opens files.
pub(crate) fn reading(statement: &Statement) -> Result<(), Problem> {
    match statement {
        Statement::Explain { statement, .. } => reading(statement),
        Statement::Query(_)
        | Statement::ExplainTable { .. }
        | Statement::ShowColumns { .. }
        | Statement::ShowCreate { .. }
        | Statement::ShowFunctions { .. }
        | Statement::ShowTables { .. }
        | Statement::ShowVariable { .. } => Ok(()),
        _ => Err(read_only()),
    }
}
