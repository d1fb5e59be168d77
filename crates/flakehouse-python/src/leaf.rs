//! A whole plan of ours as one operator, so that another library's optimizer leaves its inside alone.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, reset_plan_states};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
    StatisticsContext,
};

use crate::execution::Execution;

#[derive(Debug, Clone)]
pub(crate) struct FlakehouseExec {
    /// The other library's `EXPLAIN` shows only this.
    name: String,
    execution: Execution,
    properties: Arc<PlanProperties>,
}

impl FlakehouseExec {
    pub(crate) fn new(table: &str, execution: Execution) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(execution.schema.clone()),
            Partitioning::UnknownPartitioning(execution.partitions()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { name: format!("FlakehouseExec({table})"), execution, properties: Arc::new(properties) }
    }
}

impl DisplayAs for FlakehouseExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)
    }
}

impl ExecutionPlan for FlakehouseExec {
    fn name(&self) -> &str {
        &self.name
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    /// This is how a reset crosses the boundary, before a recursive query runs the plan again.
    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let mut fresh = Arc::unwrap_or_clone(self);
        fresh.execution.plan = reset_plan_states(fresh.execution.plan)?;
        Ok(Arc::new(fresh))
    }

    /// The number of rows tells a join which side to hold in memory.
    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        asked: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let rows = StatisticsContext::new().compute(self.execution.plan.as_ref(), asked)?.num_rows;
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(rows.to_inexact())))
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.execution.start(partition..partition + 1)
    }
}
