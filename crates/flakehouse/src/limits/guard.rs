//! The handle on one query, and the checks that the other files call.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, exec_err, resources_err};
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::AnalyzerRule;
use tokio::sync::watch;

use super::expansion::Bounded;
use super::{functions, gathering, size};
use crate::sizes::ORDINARY_BYTES;

/// The rows of a batch, to each of which one value may be copied.
const BATCH_ROWS: usize = 8192;

/// The limits of one query. Clones share everything.
///
/// ```
/// use datafusion::execution::SessionStateBuilder;
/// use datafusion::execution::runtime_env::RuntimeEnvBuilder;
/// use datafusion::prelude::SessionContext;
/// use flakehouse::limits::Guard;
///
/// # #[tokio::main]
/// # async fn main() -> datafusion::error::Result<()> {
/// let runtime = RuntimeEnvBuilder::new().with_memory_limit(64 << 20, 1.0).build_arc()?;
/// let guard = Guard::new(runtime.memory_pool.clone());
/// let builder = SessionStateBuilder::new_with_default_features().with_runtime_env(runtime);
/// let context = SessionContext::new_with_state(guard.install(builder).build());
///
/// assert!(context.sql("SELECT repeat('x', 2000000000)").await?.collect().await.is_err());
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Guard(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    pool: Arc<dyn MemoryPool>,
    limit: Option<usize>,
    stopped: AtomicBool,
    /// Each running stream of the query holds a receiver.
    streams: watch::Sender<()>,
}

impl Guard {
    /// A guard for a query that runs in `pool`, whose limit it takes.
    pub fn new(pool: Arc<dyn MemoryPool>) -> Self {
        let limit = if let MemoryLimit::Finite(bytes) = pool.memory_limit() { Some(bytes) } else { None };
        Self(Arc::new(Shared { pool, limit, stopped: false.into(), streams: watch::Sender::new(()) }))
    }

    /// Guards whatever the session plans. Call it after adding your functions and physical optimizer rules.
    pub fn install(&self, mut builder: SessionStateBuilder) -> SessionStateBuilder {
        // The arguments of a table function are computed before any rule has run.
        for function in builder.scalar_functions().iter_mut().flatten() {
            if let Some(sized) = functions::sized(function, self) {
                *function = sized;
            }
        }
        builder.analyzer().get_or_insert_default().rules.insert(0, Arc::new(Bounded));
        builder
            .with_analyzer_rule(Arc::new(self.clone()))
            .with_physical_optimizer_rule(Arc::new(self.clone()))
    }

    /// Makes the query fail at its next check. Call it from another task: the query's may never yield.
    pub fn stop(&self) {
        self.0.stopped.store(true, Ordering::Relaxed);
    }

    /// Waits until no operator of the query is running, on any thread.
    pub async fn idle(&self) {
        self.0.streams.closed().await;
    }

    /// Counts rows of the result, and one encoded copy of them, for as long as the reservation lives.
    pub fn keep(&self, rows: &RecordBatch) -> Result<MemoryReservation> {
        let reservation = self.reservation();
        self.grow(&reservation, 2 * size::of_batch(rows), "the result")?;
        Ok(reservation)
    }

    pub(super) fn running(&self) -> watch::Receiver<()> {
        self.0.streams.subscribe()
    }

    pub(super) fn go_on(&self) -> Result<()> {
        if self.0.stopped.load(Ordering::Relaxed) { exec_err!("the query was stopped") } else { Ok(()) }
    }

    pub(super) fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new("Guard").register(&self.0.pool)
    }

    /// Counts `bytes` in the pool. It may run over by half, as a sort that feeds a window can hold it all.
    pub(super) fn grow(&self, reservation: &MemoryReservation, bytes: usize, what: &str) -> Result<()> {
        let Some(limit) = self.0.limit else { return Ok(()) };
        let total = self.0.pool.reserved().saturating_add(bytes);
        if reservation.size().saturating_add(bytes) > limit || total > limit.saturating_add(limit / 2) {
            return resources_err!("{what} would take more than the memory limit of {limit} bytes");
        }
        reservation.grow(bytes);
        Ok(())
    }

    /// Refuses a value so large that a batch of its copies would not fit.
    pub(super) fn allow_copies(&self, bytes: usize, what: &str) -> Result<()> {
        match self.0.limit.map(|limit| ORDINARY_BYTES.max(limit / BATCH_ROWS)) {
            Some(most) if bytes > most => {
                resources_err!("{what} a value of {bytes} bytes, and the memory limit allows {most}")
            }
            _ => Ok(()),
        }
    }
}

// Expressions that hold a guard must be comparable, and the guard makes no difference to their values.
impl PartialEq for Guard {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Guard {}

impl Hash for Guard {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl AnalyzerRule for Guard {
    fn name(&self) -> &str {
        "guard"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let guarded = plan.transform_up_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            let input =
                if let LogicalPlan::Window(window) = &node { Some(window.input.clone()) } else { None };
            let columns = merge_schema(&node.inputs());
            node.map_expressions(|expression| {
                let name = names.save(&expression);
                let guarded = expression.transform_up(|part| match (part, &input) {
                    (Expr::ScalarFunction(mut call), _) => {
                        let sized = functions::sized(&call.func, self);
                        let changed = sized.is_some();
                        call.func = sized.unwrap_or(call.func);
                        Ok(Transformed::new_transformed(Expr::ScalarFunction(call), changed))
                    }
                    (joined @ Expr::BinaryExpr(BinaryExpr { op: Operator::StringConcat, .. }), _) => {
                        functions::sized_join(joined, &columns, self).map(Transformed::yes)
                    }
                    (Expr::WindowFunction(call), Some(input)) => {
                        gathering::metered(*call, input.schema(), self)
                    }
                    (other, _) => Ok(Transformed::no(other)),
                })?;
                Ok(guarded.update_data(|expression| name.restore(expression)))
            })
        });
        Ok(guarded?.data)
    }
}
