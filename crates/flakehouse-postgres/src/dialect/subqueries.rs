//! Subqueries that DataFusion plans only as aggregates.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, FunctionArgumentClause, FunctionArguments, GroupByExpr, OrderByKind, Query, Select,
    SelectItem, SetExpr, TableFactor, Value,
};

use super::build::{bare, call, column_of, folded, last_part, parts, take, template, wrap};
use super::empty::aggregates;
use crate::catalog::SYSTEM;
use crate::error::{Problem, State};

/// The query's `SELECT`, if it only filters and gives one column.
fn plain(query: &mut Query) -> Option<&mut Select> {
    let SetExpr::Select(select) = &mut *query.body else { return None };
    let has_groups = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let is_cut = query.limit_clause.is_some() || query.fetch.is_some() || select.distinct.is_some();
    (!is_cut && !has_groups && !aggregates(select) && select.projection.len() == 1).then_some(select)
}

fn value_of(select: &mut Select) -> Option<&mut Expr> {
    match select.projection.first_mut()? {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

/// A look-up by `oid` in one table of the catalog finds one row at most, which is then its own `max`.
pub(super) fn look_up(query: &mut Query) {
    let Some(select) = plain(query) else { return };
    let [tables] = select.from.as_slice() else { return };
    let TableFactor::Table { name, alias, .. } = &tables.relation else { return };
    let own = alias.as_ref().map_or_else(|| last_part(name), |alias| folded(&alias.name));
    let is_system = parts(name).first().is_some_and(|schema| schema == SYSTEM);
    if is_system
        && tables.joins.is_empty()
        && select.selection.as_ref().is_some_and(|condition| fixes_oid(condition, &own))
        && let Some(value) = value_of(select)
    {
        wrap(value, "max");
    }
}

fn fixes_oid(condition: &Expr, table: &str) -> bool {
    let is_own = |column: &Expr| match column {
        Expr::CompoundIdentifier(names) => {
            names.iter().rev().nth(1).is_some_and(|name| folded(name) == table)
        }
        _ => true,
    };
    let is_key = |side: &Expr| column_of(side).is_some_and(|name| name == "oid") && is_own(side);
    let is_outer = |side: &Expr| matches!(side, Expr::CompoundIdentifier(_)) && !is_own(side);
    match bare(condition) {
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            fixes_oid(left, table) || fixes_oid(right, table)
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            is_key(left) && is_outer(right) || is_key(right) && is_outer(left)
        }
        _ => false,
    }
}

/// `ARRAY(SELECT …)`.
pub(super) fn array(mut query: Box<Query>) -> Result<Expr, Problem> {
    let unsupported = || State::Unsupported.because("ARRAY(…) takes only a plain SELECT here; try array_agg");
    let order = query.order_by.take().map(|order| order.kind);
    let value = plain(&mut query).and_then(value_of).ok_or_else(unsupported)?;
    let mut clauses = Vec::new();
    if let Some(OrderByKind::Expressions(mut keys)) = order {
        for key in &mut keys {
            if matches!(&key.expr, Expr::Value(number) if matches!(number.value, Value::Number(..))) {
                super::calls::require_flat(std::slice::from_ref(value))?;
                key.expr = value.clone();
            }
        }
        clauses.push(FunctionArgumentClause::OrderBy(keys));
    }
    *value = call("array_agg", [take(value)]);
    if let Expr::Function(function) = value
        && let FunctionArguments::List(list) = &mut function.args
    {
        list.clauses = clauses;
    }
    template("coalesce(_0, ARRAY[])", &[&Expr::Subquery(query)])
}

/// DataFusion takes `x IN (SELECT …)` only in a filter. As the condition of a `CASE`, where NULL and false
/// are alike, it is a search in an array.
pub(super) fn condition(condition: &mut Expr) -> Result<(), Problem> {
    match condition {
        Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
            self::condition(left).and_then(|()| self::condition(right))
        }
        Expr::Nested(inner) => self::condition(inner),
        Expr::InSubquery { expr, subquery, negated: false } => {
            if plain(subquery).is_some() {
                *condition = call("array_has", [array(subquery.clone())?, take(expr)]);
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
