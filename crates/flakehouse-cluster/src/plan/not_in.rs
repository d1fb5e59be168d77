//! Gives the join of a `NOT IN` one task. Each of several would pass on the rows that its share lacks.
//!
//! Ballista merges the subquery's partitions for this reason, but drops the merge again when the
//! join's rows go into a shuffle. A limit without a bound needs one partition, so its merge stays.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

#[derive(Debug)]
pub(crate) struct NotInAsOneTask;

impl PhysicalOptimizerRule for NotInAsOneTask {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| join.null_aware) else {
                return Ok(Transformed::no(node));
            };
            let merged = Arc::new(CoalescePartitionsExec::new(join.right().clone()));
            let sides = vec![join.left().clone(), Arc::new(GlobalLimitExec::new(merged, 0, None))];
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
