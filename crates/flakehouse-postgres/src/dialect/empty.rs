//! Takes out the parts of a query that can have no row.
//!
//! There are no indexes, constraints, defaults or policies, so their tables in the catalog are always
//! empty. Clients ask about them in SQL that DataFusion cannot plan, with subqueries that are correlated
//! in every way. An inner join with an empty table is empty whatever else it says, so that need not be planned.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArguments, GroupByExpr, Ident, JoinConstraint, JoinOperator, Query, Select, SelectItem,
    SetExpr, SetOperator, TableFactor, TableWithJoins, Visit, Visitor, VisitorMut,
};

use super::build::{boolean, column_of, flow, folded, last_part, null, parts, template};
use super::names::is_star;
use crate::catalog;
use crate::error::Problem;

static AGGREGATES: LazyLock<HashSet<String>> = LazyLock::new(|| {
    let all = all_default_aggregate_functions();
    all.iter().flat_map(|one| one.aliases().iter().cloned().chain([one.name().into()])).collect()
});

/// The CTEs in scope, the innermost last, and whether each is empty.
type Scope = Vec<(String, bool)>;

#[derive(Default)]
pub(super) struct Pruner {
    scope: Scope,
    /// How long the scope was outside each query being visited.
    outside: Vec<usize>,
}

/// Looks for an aggregate outside any subquery. It holds how many it is inside.
struct Aggregates(usize);

impl Visitor for Aggregates {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.0 += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, part: &Expr) -> ControlFlow<()> {
        match part {
            Expr::Function(call) if self.0 == 0 && AGGREGATES.contains(&last_part(&call.name)) => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

pub(super) fn aggregates(select: &Select) -> bool {
    Visit::visit(&select.projection, &mut Aggregates(0)).is_break() || select.having.is_some()
}

/// Adds the query's CTEs.
fn enter(query: &Query, scope: &mut Scope) {
    let ctes = || query.with.iter().flat_map(|with| &with.cte_tables);
    let first = scope.len();
    scope.extend(ctes().map(|cte| (folded(&cte.alias.name), false)));
    for (index, cte) in ctes().enumerate() {
        scope[first + index].1 = is_empty(&cte.query, scope);
    }
}

fn is_empty(query: &Query, scope: &Scope) -> bool {
    let mut scope = scope.clone();
    enter(query, &mut scope);
    body_is_empty(&query.body, &scope)
}

fn body_is_empty(body: &SetExpr, scope: &Scope) -> bool {
    match body {
        SetExpr::Select(select) => select_is_empty(select, scope),
        SetExpr::Query(query) => is_empty(query, scope),
        SetExpr::SetOperation { left, op, right, .. } => {
            body_is_empty(left, scope) && (*op != SetOperator::Union || body_is_empty(right, scope))
        }
        _ => false,
    }
}

fn select_is_empty(select: &Select, scope: &Scope) -> bool {
    // A total has a row even if nothing is counted.
    let is_total = || match &select.group_by {
        GroupByExpr::Expressions(keys, _) if keys.is_empty() => aggregates(select),
        GroupByExpr::Expressions(keys, more) => !more.is_empty() || !keys.iter().all(is_plain_key),
        GroupByExpr::All(_) => true,
    };
    select.from.iter().any(|tables| join_is_empty(tables, scope)) && !is_total()
}

fn is_plain_key(key: &Expr) -> bool {
    !matches!(key, Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) | Expr::Tuple(_))
}

fn join_is_empty(tables: &TableWithJoins, scope: &Scope) -> bool {
    use JoinOperator::{CrossJoin, FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    tables.joins.iter().fold(factor_is_empty(&tables.relation, scope), |left, join| {
        let right = || factor_is_empty(&join.relation, scope);
        match join.join_operator {
            Join(_) | Inner(_) | CrossJoin(_) => left || right(),
            Left(_) | LeftOuter(_) => left,
            Right(_) | RightOuter(_) => right(),
            FullOuter(_) => left && right(),
            _ => false,
        }
    })
}

fn factor_is_empty(factor: &TableFactor, scope: &Scope) -> bool {
    match factor {
        TableFactor::Table { name, args: None, .. } => match parts(name).as_slice() {
            [schema, table] => catalog::is_always_empty(schema, table),
            // Where two CTEs have the name, either may be meant.
            [table] => {
                scope.iter().filter(|(known, _)| known == table).map(|(_, is_empty)| *is_empty).eq([true])
            }
            _ => false,
        },
        TableFactor::Derived { subquery, .. } => is_empty(subquery, scope) || unnests_nothing(subquery),
        TableFactor::NestedJoin { table_with_joins, .. } => join_is_empty(table_with_joins, scope),
        _ => false,
    }
}

/// No table has options, so `pg_catalog.unnest(c.reloptions)` gives no row.
fn unnests_nothing(query: &Query) -> bool {
    query.body.as_select().is_some_and(|select| match select.projection.as_slice() {
        [SelectItem::ExprWithAlias { expr, .. }] if select.from.is_empty() => {
            let text = expr.to_string();
            text.starts_with("unnest(") && text.ends_with(".reloptions)") && !text.contains([' ', '\''])
        }
        _ => false,
    })
}

/// Leaves only the names of the columns, and the types of those that come straight from a table.
fn hollow(select: &mut Select) {
    let is_table = |factor: &TableFactor| matches!(factor, TableFactor::Table { name, args: None, .. } if name.0.len() > 1);
    let are_tables = |tables: &TableWithJoins| {
        is_table(&tables.relation) && tables.joins.iter().all(|join| is_table(&join.relation))
    };
    let keeps_tables = select.from.iter().all(are_tables) || select.projection.iter().any(is_star);
    for (index, item) in select.projection.iter_mut().enumerate() {
        match item {
            SelectItem::ExprWithAlias { expr, .. } if !keeps_tables || column_of(expr).is_none() => {
                *expr = null()
            }
            SelectItem::UnnamedExpr(expr) if !keeps_tables || column_of(expr).is_none() => {
                let name = column_of(expr).unwrap_or_else(|| format!("column{}", index + 1));
                *item = SelectItem::ExprWithAlias { expr: null(), alias: Ident::with_quote('"', name) };
            }
            _ => {}
        }
    }
    if !keeps_tables {
        select.from.clear();
    }
    for join in select.from.iter_mut().flat_map(|tables| &mut tables.joins) {
        use JoinOperator::{Inner, Join, Left, LeftOuter};
        if let Join(rule) | Inner(rule) | Left(rule) | LeftOuter(rule) = &mut join.join_operator
            && let JoinConstraint::On(condition) = rule
        {
            *condition = boolean(true);
        }
    }
    (select.selection, select.having, select.distinct) = (Some(boolean(false)), None, None);
    select.group_by = GroupByExpr::Expressions(Vec::new(), Vec::new());
}

impl Pruner {
    fn expression(&self, expression: &mut Expr) -> Result<(), Problem> {
        *expression = match &*expression {
            Expr::Subquery(query) if is_empty(query, &self.scope) => null(),
            Expr::Exists { subquery, negated } | Expr::InSubquery { subquery, negated, .. }
                if is_empty(subquery, &self.scope) =>
            {
                boolean(*negated)
            }
            Expr::Function(call)
                if last_part(&call.name) == "array"
                    && matches!(&call.args, FunctionArguments::Subquery(query) if is_empty(query, &self.scope)) =>
            {
                template("ARRAY[]::text[]", &[])?
            }
            _ => return Ok(()),
        };
        Ok(())
    }
}

impl VisitorMut for Pruner {
    type Break = Problem;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Problem> {
        self.outside.push(self.scope.len());
        enter(query, &mut self.scope);
        if body_is_empty(&query.body, &self.scope) {
            query.order_by = None;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Problem> {
        self.scope.truncate(self.outside.pop().unwrap_or_default());
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Problem> {
        if select_is_empty(select, &self.scope) {
            hollow(select);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Problem> {
        flow(self.expression(expression))
    }
}
