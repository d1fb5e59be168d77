//! Gives a sort or a window batches that hold no more memory than their rows need.
//!
//! A batch from a group, a sort or a window points into the buffers of all the others. A sort counts
//! those anew for each batch, so its reservation grows with the square of the rows, and no spill helps.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
};
use futures::{TryStreamExt, stream};

use super::operator::{Plan, scans_ours};

/// Puts a [`DetachExec`] below each sort and window over our tables. It runs when the plan is final.
#[derive(Debug)]
pub(super) struct DetachInput;

impl PhysicalOptimizerRule for DetachInput {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let detached = plan.transform_up(|node| {
            let keeps_batches = node.is::<SortExec>() && node.fetch().is_none()
                || node.is::<WindowAggExec>()
                || node.is::<BoundedWindowAggExec>();
            if !keeps_batches || !scans_ours(&node)? {
                return Ok(Transformed::no(node));
            }
            node.map_children(|input| match input.is::<DetachExec>() {
                true => Ok(Transformed::no(input)),
                false => Ok(Transformed::yes(Arc::new(DetachExec::new(input)) as Plan)),
            })
        });
        detached.data()
    }

    fn name(&self) -> &str {
        "detach_input"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Copies rows, in their order, into batches of at most the session's size that keep no larger buffers alive.
#[derive(Debug)]
pub struct DetachExec {
    input: Plan,
}

impl DetachExec {
    /// The operator over `input`, as a cluster must rebuild it.
    pub fn new(input: Arc<dyn ExecutionPlan>) -> Self {
        Self { input }
    }
}

/// The coalescer copies text only if its buffers are mostly waste, so a dictionary stays shared.
fn copied(rows: RecordBatch) -> Result<RecordBatch> {
    let mut coalescer = BatchCoalescer::new(rows.schema(), rows.num_rows());
    coalescer.push_batch(rows.clone())?;
    Ok(coalescer.next_completed_batch().unwrap_or(rows))
}

impl DisplayAs for DetachExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for DetachExec {
    fn name(&self) -> &str {
        "DetachExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self::new(children.swap_remove(0))))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let most = context.session_config().batch_size();
        let pieces = self.input.execute(partition, context)?.map_ok(move |rows| {
            let length = rows.num_rows();
            let piece = move |start: usize| copied(rows.slice(start, most.min(length - start)));
            stream::iter((0..length).step_by(most).map(piece))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), pieces.try_flatten())))
    }
}
