//! Lets a scan read only the cases that a join can match.
//!
//! A hash join reads its left side first. A [`NoteCasesExec`] notes the ids there, and the scan under the
//! right side reads those alone. If it starts before they are all known, it reads every case.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::AsArray;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::config::ConfigOptions;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;

use super::operator::{Plan, SortedExec};
use crate::scan::{JoinedCases, ScanExec};

/// To pick more cases than this saves a scan little.
const FEW_CASES: usize = 10_000;

/// It runs when the plan is final, and in one process only.
#[derive(Debug)]
pub(crate) struct NarrowScans;

impl PhysicalOptimizerRule for NarrowScans {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(|node| Ok(narrowed(&node)?.map_or(Transformed::no(node), Transformed::yes))).data()
    }

    fn name(&self) -> &str {
        "narrow_scans"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn narrowed(node: &Plan) -> Result<Option<Plan>> {
    use JoinType::{Inner, Left, LeftSemi, RightSemi};
    let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| {
        matches!(join.join_type(), Inner | Left | LeftSemi | RightSemi)
            && *join.partition_mode() == PartitionMode::CollectLeft
            && join.left().output_partitioning().partition_count() == 1
    }) else {
        return Ok(None);
    };
    let cases = JoinedCases::default();
    for (key, other) in join.on() {
        if let Some(right) = only(join.right(), other, &cases)? {
            let left = Arc::new(NoteCasesExec { input: join.left().clone(), key: key.clone(), cases });
            return replace_children_if_necessary(node.clone(), vec![left, right]).map(Some);
        }
    }
    Ok(None)
}

/// The `plan` with only these `cases` as its `key`, if that comes from a scan, and other cases do not bear on them.
fn only(plan: &Plan, key: &Arc<dyn PhysicalExpr>, cases: &JoinedCases) -> Result<Option<Plan>> {
    let Some(column) = key.downcast_ref::<Column>().filter(|_| plan.fetch().is_none()) else {
        return Ok(None);
    };
    let of_input =
        |place: usize| Arc::new(Column::new(plan.children()[0].schema().field(place).name(), place)) as _;
    let below = if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(scan.joined(column.index(), cases).map(|scan| Arc::new(scan) as Plan));
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        Some(projection.expr()[column.index()].expr.clone())
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        Some(of_input(filter.projection().as_ref().map_or(column.index(), |kept| kept[column.index()])))
    } else if let Some(sorted) = plan.downcast_ref::<SortedExec>() {
        let is_key = plan.output_ordering().is_some_and(|order| order.first().expr == key.clone());
        sorted.key().filter(|_| is_key).map(of_input)
    } else {
        plan.is::<CooperativeExec>().then(|| key.clone())
    };
    let input = below.map(|below| only(plan.children()[0], &below, cases)).transpose()?.flatten();
    input.map(|input| replace_children_if_necessary(plan.clone(), vec![input])).transpose()
}

#[derive(Debug, Clone)]
struct NoteCasesExec {
    input: Plan,
    key: Arc<dyn PhysicalExpr>,
    cases: JoinedCases,
}

impl DisplayAs for NoteCasesExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "NoteCasesExec: {}", self.key)
    }
}

impl ExecutionPlan for NoteCasesExec {
    fn name(&self) -> &str {
        "NoteCasesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        visit(&self.key)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { input: children.swap_remove(0), ..self.as_ref().clone() }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        // A recursive query runs its plan many times.
        self.cases.set(None);
        let start = (self.clone(), self.input.execute(partition, context)?, BTreeSet::new());
        let rows = stream::try_unfold(start, |(operator, mut input, mut ids)| async move {
            let Some(rows) = input.try_next().await? else {
                operator.cases.set((ids.len() <= FEW_CASES).then(|| ids.into()));
                return Ok(None);
            };
            if ids.len() <= FEW_CASES {
                let keys = operator.key.evaluate(&rows)?.into_array(rows.num_rows())?;
                ids.extend(keys.as_string_view().iter().flatten().dedup().map(String::from));
            }
            Ok(Some((rows, (operator, input, ids))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
