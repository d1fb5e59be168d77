//! Planning cannot be interrupted, so the size of the SQL bounds its time.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, Visit, Visitor};

/// A chain such as `a OR b OR c` is as deep as it is long.
const EXPRESSION_DEPTH: usize = 200;
/// Tables and `SELECT`s, where a CTE counts anew at each use.
const PLAN_SIZE: usize = 300;
/// The steps of a model's plan, with those of the views that it reads.
const PLAN_NODES: usize = 2_000;

/// SQL that would take too long to plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum TooComplex {
    #[error("the SQL has more than the limit of {PLAN_SIZE} tables and SELECTs, counting a CTE at each use")]
    Size,
    #[error("an expression is nested deeper than the limit of {EXPRESSION_DEPTH} levels")]
    Depth,
}

/// Holds a statement to the limits of size and nesting, before it is planned.
pub fn statement_size(statement: &Statement) -> Result<(), TooComplex> {
    statement.visit(&mut Measure::default()).break_value().map_or(Ok(()), Err)
}

/// Views that each read another twice grow faster than their text.
pub(crate) fn plan_size(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut nodes = 0;
    plan.apply_with_subqueries(|_| {
        nodes += 1;
        if nodes > PLAN_NODES {
            return plan_err!(
                "with the views that it reads, its plan has more than the limit of {PLAN_NODES} steps"
            );
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(plan)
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
        ControlFlow::Continue(())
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

    fn pre_visit_select(&mut self, _: &Select) -> ControlFlow<TooComplex> {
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
