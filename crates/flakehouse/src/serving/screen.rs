//! Refuses a caller's SQL before it is planned, if it writes or would slip past the limits.

use datafusion::sql::sqlparser::ast::Statement;

use super::Refusal;

/// The longest SQL that is taken.
pub const SQL_BYTES: usize = 256 << 10;

/// The refusal of a statement that writes.
pub fn read_only() -> Refusal {
    Refusal::new("read_only", "SQL here is read-only: only queries are allowed")
}

fn too_complex(detail: String) -> Refusal {
    Refusal::new("too_complex", detail)
}

/// Holds text to [`SQL_BYTES`], before it is parsed.
pub fn length(sql: &str) -> Result<(), Refusal> {
    if sql.len() > SQL_BYTES {
        return Err(too_complex(format!("the SQL is longer than the limit of {} KiB", SQL_BYTES >> 10)));
    }
    Ok(())
}

/// Holds any statement to the limits of size and nesting.
pub fn size(statement: &Statement) -> Result<(), Refusal> {
    crate::limits::statement_size(statement).map_err(|cause| too_complex(cause.to_string()))
}

/// Refuses all but queries. The plan is checked too, but planning some other statements already opens files.
pub fn reading(statement: &Statement) -> Result<(), Refusal> {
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
