//! Refuses a caller's SQL before it is planned, if it writes or would slip past the limits.
//!
//! Planning cannot be interrupted, so the size of the SQL bounds its time.

use std::collections::HashMap;
use std::ops::ControlFlow;

use axum::http::StatusCode;
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, Visit, Visitor};

use crate::problem::Problem;

pub(crate) const SQL_BYTES: usize = 256 << 10;
/// A chain such as `a OR b OR c` is as deep as it is long.
const EXPRESSION_DEPTH: usize = 200;
/// Tables and `SELECT`s, where a CTE counts anew at each use.
const PLAN_SIZE: usize = 300;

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
    statement.visit(&mut Measure::default()).break_value().map_or(Ok(()), Err)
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

/// The last part of a name, in lower case.
pub(crate) fn last_word(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(|word| word.value.to_lowercase()).unwrap_or_default()
}

#[derive(Default)]
struct Measure {
    depth: usize,
    size: usize,
    /// `size` at the start of each query that is being visited.
    starts: Vec<usize>,
    /// The names of CTEs, by the address of their query.
    names: HashMap<*const Query, String>,
    sizes: HashMap<String, usize>,
}

impl Measure {
    fn grow(&mut self, by: usize) -> ControlFlow<Problem> {
        self.size += by;
        if self.size > PLAN_SIZE {
            return ControlFlow::Break(too_complex(format!(
                "the SQL has more than the limit of {PLAN_SIZE} tables and SELECTs, counting a CTE at each use"
            )));
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Measure {
    type Break = Problem;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Problem> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.names.insert(&raw const *cte.query, cte.alias.name.value.to_lowercase());
        }
        self.starts.push(self.size);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Problem> {
        let start = self.starts.pop().unwrap_or_default();
        if let Some(name) = self.names.remove(&std::ptr::from_ref(query)) {
            let known = self.sizes.entry(name).or_default();
            *known = (self.size - start).max(*known);
            self.size = start;
            return self.grow(1);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<Problem> {
        self.grow(1)
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Problem> {
        self.grow(self.sizes.get(&last_word(name)).map_or(1, |size| size + 1))
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<Problem> {
        self.depth += 1;
        if self.depth > EXPRESSION_DEPTH {
            return ControlFlow::Break(too_complex(format!(
                "an expression is nested deeper than the limit of {EXPRESSION_DEPTH} levels"
            )));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Problem> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
