//! Rewrites Postgres's SQL as DataFusion's.
//!
//! It works on the client's statement alone, so no view changes its meaning. Each rewrite keeps the
//! answer, and none knows a client's text.

mod arrays;
mod build;
mod calls;
mod casts;
mod empty;
mod expressions;
mod names;
mod relations;
mod subqueries;

pub(super) use build::{cast, flow, folded, quoted, string};
use datafusion::sql::sqlparser::ast::{Statement, VisitMut, VisitorMut};
pub(super) use names::shown_name;

use super::session::Settings;
use crate::error::Problem;

pub(super) fn translate(statement: &mut Statement, settings: &Settings) -> Result<(), Problem> {
    let mut relations = relations::Relations::of(statement, settings);
    pass(statement, &mut relations)?;
    let is_catalog = !relations.reads_data;
    names::give(statement, is_catalog)?;
    if is_catalog {
        pass(statement, &mut empty::Pruner::default())?;
    }
    pass(statement, &mut expressions::Expressions { is_catalog })
}

fn pass(statement: &mut Statement, visitor: &mut impl VisitorMut<Break = Problem>) -> Result<(), Problem> {
    statement.visit(visitor).break_value().map_or(Ok(()), Err)
}
