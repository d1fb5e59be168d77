//! Reads a view from an index of its rows, where the query needs no column that the index lacks.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::config::ConfigOptions;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, SubqueryAlias};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{AnalyzerRule, OptimizerContext, OptimizerRule};
use datafusion::prelude::{cast, ident, lit};

use crate::batch;
use crate::scan::StoredTable;

const MARK: &str = "or its index";

/// Marks a view whose one table has the [`StoredTable::index`] of the view's rows.
pub(crate) fn or_index(view: LogicalPlan) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(view).alias(MARK)?.build()
}

/// The mark at this node, and the index of the view under it.
fn marked(node: &LogicalPlan) -> Option<(&SubqueryAlias, Arc<dyn TableProvider>)> {
    let is_mark =
        |node: &LogicalPlan| matches!(node, LogicalPlan::SubqueryAlias(alias) if alias.alias.table() == MARK);
    let LogicalPlan::SubqueryAlias(alias) = Some(node).filter(|node| is_mark(node))? else { return None };
    let mut below = &*alias.input;
    while let [input] = below.inputs()[..]
        && !is_mark(below)
    {
        below = input;
    }
    let LogicalPlan::TableScan(scan) = below else { return None };
    Some((alias, source_as_provider(&scan.source).ok()?.downcast_ref::<StoredTable>()?.index.clone()?))
}

#[derive(Debug)]
pub(super) struct FromIndex;

impl AnalyzerRule for FromIndex {
    fn name(&self) -> &str {
        "from_index"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        if !any(&plan, |node| marked(node).is_some())? {
            return Ok(plan);
        }
        let lacks_column = |node: &LogicalPlan| {
            node.contains_outer_reference()
                || marked(node).is_some_and(|(view, index)| {
                    view.schema.fields().iter().any(|field| !batch::has(&index.schema(), field.name()))
                })
        };
        let pruned = OptimizeProjections::new().rewrite(plan.clone(), &OptimizerContext::new());
        let suffices = pruned.is_ok_and(|pruned| any(&pruned.data, lacks_column).is_ok_and(|lacks| !lacks));

        // The mark goes either way: once filters have moved under it, it no longer stands for the view.
        let unmarked = plan.transform_up_with_subqueries(|node| {
            let [input] = node.inputs()[..] else { return Ok(Transformed::no(node)) };
            let Some((view, index)) = marked(input).filter(|_| matches!(node, LogicalPlan::SubqueryAlias(_)))
            else {
                return Ok(Transformed::no(node));
            };
            let rows = if suffices { padded(index, view)? } else { view.input.as_ref().clone() };
            node.with_new_exprs(Vec::new(), vec![rows]).map(Transformed::yes)
        });
        unmarked.data()
    }
}

fn any(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> Result<bool> {
    let visit = |node: &LogicalPlan| {
        Ok(if test(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}

/// The `index` with the columns of the `view`. Those that nothing reads are null.
fn padded(index: Arc<dyn TableProvider>, view: &SubqueryAlias) -> Result<LogicalPlan> {
    let columns = view.schema.fields().iter().map(|field| {
        let value = if batch::has(&index.schema(), field.name()) {
            ident(field.name())
        } else {
            lit(ScalarValue::Null)
        };
        cast(value, field.data_type().clone()).alias(field.name())
    });
    let columns: Vec<_> = columns.collect();
    LogicalPlanBuilder::scan("case_outcomes", provider_as_source(index), None)?.project(columns)?.build()
}
