//! A wrapper around each operator of a finished plan, which checks every batch that the operator gives.
//!
//! It needs nothing of its input and changes no row. `EXPLAIN` shows the operator in its place.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::ChildrenPropertiesMode;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, ReplaceChildrenOptions,
};
use futures::{StreamExt, stream};

use super::{Guard, gathering, joins, size};

type Plan = Arc<dyn ExecutionPlan>;

impl PhysicalOptimizerRule for Guard {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        guarded(plan, Checks::new(self))
    }

    fn name(&self) -> &str {
        "guard"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn guarded(node: Plan, mut checks: Checks) -> Result<Plan> {
    let node = joins::stoppable(node, &checks.guard)?;
    checks.builds = node.is::<ProjectionExec>();
    if node.is::<WindowAggExec>() || node.is::<BoundedWindowAggExec>() {
        let partitions = 0..node.properties().partitioning.partition_count();
        checks.drains = Some(partitions.map(|_| Mutex::default()).collect());
    }
    let children = node.children().into_iter().enumerate().map(|(index, child)| {
        let (copied, feeds) = (copied_columns(&node, index, child), checks.drains.clone());
        guarded(child.clone(), Checks { copied, feeds, ..Checks::new(&checks.guard) })
    });
    let children: Vec<_> = children.collect::<Result<_>>()?;
    let unchanged = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep);
    let inner = if children.is_empty() { node } else { node.replace_children(children, unchanged)? };
    Ok(Arc::new(GuardedExec { inner, checks }))
}

/// The columns of its child `index` of which `node` may copy one value to many rows.
fn copied_columns(node: &Plan, index: usize, child: &Plan) -> Vec<usize> {
    let columns = 0..child.schema().fields().len();
    if let Some(unnest) = node.downcast_ref::<UnnestExec>() {
        let lists = unnest.list_column_indices();
        return columns
            .filter(|&column| lists.iter().all(|list| list.index_in_input_schema != column))
            .collect();
    }
    let copies = match node.name() {
        "WindowAggExec" | "BoundedWindowAggExec" => true,
        "ScalarSubqueryExec" => index > 0,
        name => name.ends_with("JoinExec"),
    };
    columns.filter(|_| copies).collect()
}

/// The rows that one partition of a window has taken and not yet given.
#[derive(Debug)]
struct Backlog {
    rows: usize,
    memory: MemoryReservation,
}

type Backlogs = Arc<[Mutex<Option<Backlog>>]>;

#[derive(Debug, Clone)]
struct Checks {
    guard: Guard,
    /// Whether the operator computes new values.
    builds: bool,
    /// The columns that its parent may copy.
    copied: Vec<usize>,
    /// Set if its parent is a window.
    feeds: Option<Backlogs>,
    /// Set if it is a window.
    drains: Option<Backlogs>,
}

impl Checks {
    fn new(guard: &Guard) -> Self {
        Self { guard: guard.clone(), builds: false, copied: Vec::new(), feeds: None, drains: None }
    }

    fn check(&self, rows: &RecordBatch, partition: usize) -> Result<()> {
        if let Some(backlogs) = &self.drains
            && let Some(backlog) = &mut *backlogs[partition].lock().unwrap_or_else(PoisonError::into_inner)
        {
            let left = backlog.rows.saturating_sub(rows.num_rows());
            backlog.memory.resize(backlog.memory.size() / backlog.rows.max(1) * left);
            backlog.rows = left;
        }
        if self.builds {
            self.guard.grow(&self.guard.reservation(), size::of_batch(rows), "one batch of rows")?;
        }
        for &column in &self.copied {
            self.guard
                .allow_copies(size::of_widest(rows.column(column)), "the query would copy to many rows")?;
        }
        if let Some(backlogs) = &self.feeds {
            let mut backlog = backlogs[partition].lock().unwrap_or_else(PoisonError::into_inner);
            let backlog =
                backlog.get_or_insert_with(|| Backlog { rows: 0, memory: self.guard.reservation() });
            backlog.rows += rows.num_rows();
            // A window joins its batches into one, and for a moment holds both.
            self.guard.grow(&backlog.memory, 2 * size::of_batch(rows), "the rows in a window")?;
        }
        Ok(())
    }
}

#[derive(Debug)]
struct GuardedExec {
    inner: Plan,
    checks: Checks,
}

impl GuardedExec {
    fn around(&self, inner: Plan) -> Plan {
        Arc::new(Self { inner, checks: self.checks.clone() })
    }
}

impl DisplayAs for GuardedExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        self.inner.fmt_as(format, out)
    }
}

impl ExecutionPlan for GuardedExec {
    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (running, checks) = (self.checks.guard.running(), self.checks.clone());
        let mut batches = self.inner.execute(partition, context)?;
        let schema = batches.schema();
        let checked = stream::poll_fn(move |context| {
            let _running = &running;
            if let Err(stopped) = checks.guard.go_on() {
                return Poll::Ready(Some(Err(stopped)));
            }
            let next = batches.poll_next_unpin(context);
            gathering::release();
            next.map(|next| {
                next.map(|rows| rows.and_then(|rows| checks.check(&rows, partition).map(|()| rows)))
            })
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, checked)))
    }

    fn name(&self) -> &str {
        self.inner.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.inner.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.inner.properties()
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.inner.metrics()
    }

    fn children(&self) -> Vec<&Plan> {
        self.inner.children()
    }

    fn dynamic_expressions_produced(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        self.inner.dynamic_expressions_produced()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.inner.apply_expressions(visit)
    }

    fn replace_children(
        self: Arc<Self>,
        children: Vec<Plan>,
        options: ReplaceChildrenOptions,
    ) -> Result<Plan> {
        Ok(self.around(self.inner.clone().replace_children(children, options)?))
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        self.replace_children(children, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
    }

    // A recursive CTE needs these two.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(self.around(self.inner.clone().reset_state()?))
    }

    fn with_new_state(&self, state: Arc<dyn Any + Send + Sync>) -> Option<Plan> {
        self.inner.with_new_state(state).map(|inner| self.around(inner))
    }
}
