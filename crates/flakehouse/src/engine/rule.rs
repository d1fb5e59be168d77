//! The physical optimizer rule. What it does not support stays as DataFusion planned it.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    Distribution, ExecutionPlan, ExecutionPlanProperties, StatisticsArgs, StatisticsContext,
};

use super::bit_sets::bit_set_functions;
use super::detach::DetachInput;
use super::filter_clause::FilterClauses;
use super::from_index::FromIndex;
use super::operator::{Plan, SortedExec, Work, ascending, scans_ours};
use super::pushdown::guard_rules;
use crate::sizes::CHUNK_ROWS;

/// Adds Flakehouse's operators to a session that you build. The tables give the same rows without
/// them, several times more slowly. Plans that read none of those tables keep their operators.
///
/// ```
/// use datafusion::execution::SessionStateBuilder;
/// use datafusion::prelude::SessionContext;
///
/// let state = flakehouse::with_engine(SessionStateBuilder::new_with_default_features()).build();
/// flakehouse::register(&SessionContext::from(state), &flakehouse::Store::open(".flakehouse")?)?;
/// # Ok::<(), flakehouse::Error>(())
/// ```
pub fn with_engine(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.scalar_functions().get_or_insert_default().extend(bit_set_functions());
    SortedInput { in_memory: false }.install(builder)
}

#[derive(Debug, Clone, Copy)]
pub(super) struct SortedInput {
    /// Whether every input is a chunk in memory, so that it needs no order.
    pub(super) in_memory: bool,
}

impl SortedInput {
    pub(super) fn install(self, mut builder: SessionStateBuilder) -> SessionStateBuilder {
        // A step of DataFusion's optimizer can take more stack than it keeps in reserve by default.
        recursive::set_minimum_stack_size(recursive::get_minimum_stack_size().max(512 << 10));
        guard_rules(&mut builder, self.in_memory);
        let rules = &mut builder.physical_optimizers().get_or_insert_with(PhysicalOptimizer::new).rules;
        if rules.iter().any(|rule| rule.name() == self.name()) {
            return builder;
        }
        // Joins have their sides by then, and no shuffle or sort has been added yet.
        let place = rules.iter().position(|rule| rule.name() == "EnsureRequirements").unwrap_or(0);
        rules.insert(place, Arc::new(self));
        if !self.in_memory {
            rules.push(Arc::new(DetachInput));
            builder = builder.with_analyzer_rule(Arc::new(FromIndex));
        }
        builder.with_analyzer_rule(Arc::new(FilterClauses))
    }

    fn rewrite(&self, node: &Plan) -> Result<Option<Plan>> {
        let is_last_phase = |node: &AggregateExec| {
            matches!(node.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned)
                && node.limit_options().is_none()
        };
        // The two phases of a `GROUP BY` become one.
        let whole = node.downcast_ref().filter(|node| is_last_phase(node)).and_then(|node| {
            let Work::PartialGroups(groups) = Work::recognize(node.input())? else { return None };
            Some((Work::Groups(groups), node.input().children()[0]))
        });
        let Some((work, input)) = whole.or_else(|| Some((Work::recognize(node)?, node.children()[0]))) else {
            return Ok(None);
        };
        if matches!(work, Work::PartialGroups(_)) || !self.reads_ours(input)? {
            return Ok(None);
        }
        let over = |input: &Plan, key| {
            Ok(Arc::new(SortedExec::try_new(work.clone(), key, input.clone(), node.schema())?) as Plan)
        };
        let key = sorted_key(&work, input)?;
        if key.is_some() || self.in_memory {
            return over(input, key).map(Some);
        }
        let branches = branches(input)?;
        let Some(key) =
            branches.iter().find_map(|branch| sorted_key(&work, branch).transpose()).transpose()?
        else {
            return Ok(None);
        };
        if keeps_apart(&work, &branches) {
            let each = branches.iter().map(|branch| over(branch, Some(key.clone())));
            return UnionExec::try_new(each.collect::<Result<_>>()?).map(Some);
        }
        // The input is sorted first. DataFusion's own windows cannot slide every aggregate.
        matches!(work, Work::Windows(_)).then(|| over(input, Some(key))).transpose()
    }

    fn rewrite_partial(&self, node: &Plan) -> Result<Option<Plan>> {
        let Some(Work::PartialGroups(groups)) =
            node.is::<AggregateExec>().then(|| Work::recognize(node)).flatten()
        else {
            return Ok(None);
        };
        let input = node.children()[0];
        let pays = groups.has_text_key(&input.schema()) && self.reads_ours(input)?;
        let partial = || SortedExec::try_new(Work::PartialGroups(groups), None, input.clone(), node.schema());
        pays.then(|| Ok(Arc::new(partial()?) as Plan)).transpose()
    }

    fn reads_ours(&self, input: &Plan) -> Result<bool> {
        Ok(self.in_memory || scans_ours(input)?)
    }
}

/// Plans whose rows together are those of `plan`: one for each side of a union, such as each project.
fn branches(plan: &Plan) -> Result<Vec<Plan>> {
    let is_by_row = plan.is::<ProjectionExec>() || plan.is::<FilterExec>() || plan.is::<CooperativeExec>();
    if !(plan.is::<UnionExec>() || is_by_row && plan.fetch().is_none()) {
        return Ok(vec![plan.clone()]);
    }
    let below = plan.children().into_iter().map(branches).collect::<Result<Vec<_>>>()?.concat();
    match is_by_row {
        true => below
            .into_iter()
            .map(|branch| plan.clone().map_children(|_| Ok(Transformed::yes(branch.clone()))).data())
            .collect(),
        false => Ok(below),
    }
}

/// Whether a key of `work` has one value in each branch, and another in every other.
fn keeps_apart(work: &Work, branches: &[Plan]) -> bool {
    work.keys().iter().any(|key| {
        let values =
            branches.iter().map(|branch| match branch.equivalence_properties().is_expr_constant(key) {
                Some(AcrossPartitions::Uniform(value)) => value,
                _ => None,
            });
        values.flatten().collect::<HashSet<_>>().len() == branches.len()
    })
}

/// The key of `work` by which `input` is declared to be both sorted and partitioned.
fn sorted_key(work: &Work, input: &Plan) -> Result<Option<Column>> {
    let equivalences = input.equivalence_properties();
    let mut constant = None;
    for key in work.keys() {
        let Some(column) = key.downcast_ref::<Column>() else { continue };
        let together = Distribution::KeyPartitioned(vec![key.clone()]);
        if input.output_partitioning().satisfaction(&together, equivalences, false).is_satisfied()
            && equivalences.ordering_satisfy([ascending(column)])?
        {
            match equivalences.is_expr_constant(&key) {
                None => return Ok(Some(column.clone())),
                Some(_) => constant = constant.or(Some(column.clone())),
            }
        }
    }
    // A key that a filter has fixed makes the whole input one chunk, so it must be small.
    let is_small = |_: &Column| {
        let statistics = StatisticsContext::new().compute(input.as_ref(), &StatisticsArgs::new());
        statistics.is_ok_and(|found| found.num_rows.get_value().is_some_and(|&rows| rows <= CHUNK_ROWS))
    };
    Ok(constant.filter(is_small))
}

impl PhysicalOptimizerRule for SortedInput {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let replace = |plan: Plan, rewrite: fn(&Self, &Plan) -> Result<Option<Plan>>| {
            let replaced = plan.transform_up(|node| {
                Ok(rewrite(self, &node)?.map_or(Transformed::no(node), Transformed::yes))
            });
            replaced.data()
        };
        replace(replace(plan, Self::rewrite)?, Self::rewrite_partial)
    }

    fn name(&self) -> &str {
        "sorted_input"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
