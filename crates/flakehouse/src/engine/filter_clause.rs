//! Moves a window call's `FILTER` clause into its argument, where the fast functions can see it.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition, when};
use datafusion::optimizer::AnalyzerRule;

use super::aggregate::built_in;

/// Aggregates to which a row with a null argument is no row at all.
const SKIP_NULLS: &[&str] = &[
    "avg",
    "bit_and",
    "bit_or",
    "bit_xor",
    "bool_and",
    "bool_or",
    "count",
    "max",
    "median",
    "min",
    "stddev",
    "stddev_pop",
    "sum",
    "var",
    "var_pop",
];

#[derive(Debug)]
pub(super) struct FilterClauses;

impl AnalyzerRule for FilterClauses {
    fn name(&self) -> &str {
        "filter_clauses"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            if !matches!(node, LogicalPlan::Window(_)) {
                return Ok(Transformed::no(node));
            }
            let names = NamePreserver::new(&node);
            node.map_expressions(|expression| {
                if !expression.exists(|part| {
                    Ok(matches!(part, Expr::WindowFunction(call) if call.params.filter.is_some()))
                })? {
                    return Ok(Transformed::no(expression));
                }
                let name = names.save(&expression);
                Ok(expression
                    .transform_up(without_filter)?
                    .update_data(|expression| name.restore(expression)))
            })
        });
        rewritten.data()
    }
}

fn without_filter(mut expression: Expr) -> Result<Transformed<Expr>> {
    if let Expr::WindowFunction(call) = &mut expression
        && let WindowFunctionDefinition::AggregateUDF(function) = &call.fun
        && built_in(function).is_some_and(|name| SKIP_NULLS.contains(&name))
        && let Some(argument) = call.params.args.first_mut()
        && let Some(filter) = call.params.filter.take()
    {
        *argument = when(*filter, argument.clone()).end()?;
        return Ok(Transformed::yes(expression));
    }
    Ok(Transformed::no(expression))
}
