//! Gives the join of a `NOT IN` one task. Each of several would pass on the rows that its share lacks.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};

#[derive(Debug)]
pub(crate) struct NotInAsOneTask;

impl PhysicalOptimizerRule for NotInAsOneTask {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let is_split = |join: &&HashJoinExec| {
                join.null_aware && join.right().output_partitioning().partition_count() > 1
            };
            let Some(join) = node.downcast_ref().filter(is_split) else { return Ok(Transformed::no(node)) };
            let sides =
                vec![join.left().clone(), Arc::new(CoalescePartitionsExec::new(join.right().clone()))];
            replace_children_if_necessary(node, sides).map(Transformed::yes)
        })
        .data()
    }

    fn name(&self) -> &str {
        "not_in_as_one_task"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
