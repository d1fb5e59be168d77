//! Makes each range of cases a task.
//!
//! Ballista gives a task its share of a plan by cutting down the leaves that it knows. So a scan or
//! a replay gets such a leaf under it: a table in memory with one range's number in each partition.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr,
    PlanProperties, StatisticsArgs,
};
use flakehouse::{ReplayExec, ScanExec};
use futures::TryStreamExt;

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(crate) struct RangesAsTasks;

impl PhysicalOptimizerRule for RangesAsTasks {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| {
            if !node.is::<ScanExec>() && !node.is::<ReplayExec>() {
                return Ok(Transformed::no(node));
            }
            let number = |range| {
                Ok(vec![RecordBatch::try_from_iter([(
                    "range",
                    Arc::new(UInt64Array::from(vec![range as u64])) as ArrayRef,
                )])?])
            };
            let numbers: Vec<_> =
                (0..node.output_partitioning().partition_count()).map(number).collect::<Result<_>>()?;
            let ranges = MemorySourceConfig::try_new_exec(&numbers, numbers[0][0].schema(), None)?;
            Ok(Transformed::yes(Arc::new(RangesExec::new(node, ranges)) as _))
        })
        .data()
    }

    fn name(&self) -> &str {
        "ranges_as_tasks"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Runs those partitions of `leaf` whose numbers `ranges` gives.
#[derive(Debug)]
pub(super) struct RangesExec {
    pub(super) leaf: Plan,
    ranges: Plan,
    properties: Arc<PlanProperties>,
}

impl RangesExec {
    pub(super) fn new(leaf: Plan, ranges: Plan) -> Self {
        let (mut properties, count) =
            (leaf.properties().clone(), ranges.output_partitioning().partition_count());
        if count != leaf.output_partitioning().partition_count() {
            properties = Arc::new(
                properties.as_ref().clone().with_partitioning(Partitioning::UnknownPartitioning(count)),
            );
        }
        Self { leaf, ranges, properties }
    }
}

impl DisplayAs for RangesExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        self.leaf.fmt_as(format, out)
    }
}

impl ExecutionPlan for RangesExec {
    fn name(&self) -> &str {
        "RangesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.ranges]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.leaf.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::new(self.leaf.clone(), children.swap_remove(0))))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        arguments: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.leaf.statistics_from_inputs(
            &[],
            &StatisticsArgs::new().with_partition(arguments.partition().map(|_| 0)),
        )
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (leaf, numbers) = (self.leaf.clone(), self.ranges.execute(partition, context.clone())?);
        let rows =
            numbers.and_then(move |number| {
                std::future::ready(leaf.execute(
                    number.column(0).as_primitive::<UInt64Type>().value(0) as usize,
                    context.clone(),
                ))
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.try_flatten())))
    }
}
