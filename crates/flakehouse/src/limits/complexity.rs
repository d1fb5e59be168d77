//! Bounds a statement before it becomes a plan, which cannot be interrupted. `expansion.rs` bounds the plan.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, ObjectName, Query, Select, Statement, Visit, Visitor, visit_expressions,
};

use super::expansion::EXPRESSION_NODES;

/// A chain such as `a OR b OR c` is as deep as it is long.
const EXPRESSION_DEPTH: usize = 200;
/// Tables and `SELECT`s, where a CTE counts anew at each use.
const PLAN_SIZE: usize = 300;
/// The groupings that `CUBE`, `ROLLUP` and `GROUPING SETS` may stand for.
const GROUPING_SETS: usize = 256;

/// SQL that would take too long to plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TooComplex {
    #[error("the SQL has more than the limit of {PLAN_SIZE} tables and SELECTs, counting a CTE at each use")]
    Size,
    #[error("an expression is nested deeper than the limit of {EXPRESSION_DEPTH} levels")]
    Depth,
    #[error("a GROUP BY stands for more than the limit of {GROUPING_SETS} grouping sets")]
    Groupings,
    #[error("written out in full, its expressions could grow past the limit of {EXPRESSION_NODES} parts")]
    Expansion,
}

/// Holds a statement to the limits of size and nesting, before it is planned.
pub fn statement_size(statement: &Statement) -> Result<(), TooComplex> {
    statement.visit(&mut Measure::default()).break_value().map_or(Ok(()), Err)
}

/// The expressions in a part of a statement, at any depth.
fn parts(node: &impl Visit) -> usize {
    let mut parts = 0;
    let _ = visit_expressions(node, |_| {
        parts += 1;
        ControlFlow::<()>::Continue(())
    });
    parts
}

fn grouping_sets(group_by: &GroupByExpr) -> usize {
    let power = |keys: usize| 2_usize.saturating_pow(keys.try_into().unwrap_or(u32::MAX));
    let GroupByExpr::Expressions(keys, modifiers) = group_by else { return 1 };
    let sets = keys.iter().map(|key| match key {
        Expr::Cube(keys) => power(keys.iter().flatten().count()),
        Expr::Rollup(keys) => keys.iter().flatten().count() + 1,
        Expr::GroupingSets(sets) => sets.len(),
        _ => 1,
    });
    sets.fold(if modifiers.is_empty() { 1 } else { power(keys.len()) }, usize::saturating_mul)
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
    /// The parts that clauses may copy from the columns and windows that they name.
    copies: usize,
}

impl Measure {
    /// Counts so many `uses` of the largest column or window of a `SELECT`.
    fn copy(&mut self, select: &Select, uses: usize) -> ControlFlow<TooComplex> {
        let largest = select.projection.iter().map(parts).chain(select.named_window.iter().map(parts)).max();
        self.copies = self.copies.saturating_add(uses.saturating_mul(largest.unwrap_or(0)));
        if self.copies > EXPRESSION_NODES {
            ControlFlow::Break(TooComplex::Expansion)
        } else {
            ControlFlow::Continue(())
        }
    }

    fn grow(&mut self, by: usize) -> ControlFlow<TooComplex> {
        self.size += by;
        if self.size > PLAN_SIZE {
            return ControlFlow::Break(TooComplex::Size);
        }
        ControlFlow::Continue(())
    }
}

impl Visitor for Measure {
    type Break = TooComplex;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<TooComplex> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.names.insert(&raw const *cte.query, cte.alias.name.value.to_lowercase());
        }
        self.starts.push(self.size);
        query
            .body
            .as_select()
            .map_or(ControlFlow::Continue(()), |select| self.copy(select, parts(&query.order_by)))
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<TooComplex> {
        let start = self.starts.pop().unwrap_or_default();
        if let Some(name) = self.names.remove(&std::ptr::from_ref(query)) {
            let known = self.sizes.entry(name).or_default();
            *known = (self.size - start).max(*known);
            self.size = start;
            return self.grow(1);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<TooComplex> {
        let sets = grouping_sets(&select.group_by);
        if sets > GROUPING_SETS {
            return ControlFlow::Break(TooComplex::Groupings);
        }
        let Select { group_by, having, qualify, distinct, named_window, projection, .. } = select;
        let windows = if named_window.is_empty() { 0 } else { parts(projection) + named_window.len() };
        self.copy(
            select,
            sets * parts(group_by) + parts(having) + parts(qualify) + parts(distinct) + windows,
        )?;
        self.grow(1)
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<TooComplex> {
        let name = name.0.last().and_then(|part| part.as_ident()).map(|word| word.value.to_lowercase());
        self.grow(name.and_then(|name| self.sizes.get(&name)).map_or(1, |size| size + 1))
    }

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<TooComplex> {
        self.depth += 1;
        if self.depth > EXPRESSION_DEPTH {
            return ControlFlow::Break(TooComplex::Depth);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<TooComplex> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
