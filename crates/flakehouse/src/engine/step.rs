//! A plan that is made once and run on many chunks of whole cases.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{exec_datafusion_err, project_schema};
use datafusion::datasource::source_as_provider;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::optimizer::AnalyzerRule;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionConfig;
use tokio::sync::OnceCell;

use super::operator::ascending;
use super::rule::SortedInput;
use crate::limits::Guard;
use crate::threads::release_woken_task;
use crate::{Result, batch};

/// Cases are spread over threads before they reach a step, so a step itself is one partition.
static PLANNER: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new().with_target_partitions(1).with_batch_size(16 << 10);
    // A dynamic filter would remember one chunk's keys when the next is run.
    config = config.set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false);
    config.options_mut().optimizer.max_passes = 2;
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    SortedInput { in_memory: true }
        .install(SessionStateBuilder::new_with_default_features().with_config(config))
        .build()
});

/// The plan with its final column types.
pub(crate) fn analyzed(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(PLANNER.analyzer().execute_and_check(plan, PLANNER.config_options(), |_, _| {})?)
}

/// A table that stands for the batch that a step is given under `name`. If it has `case_id`, that
/// batch must be sorted by it.
pub(crate) fn input(name: &str, schema: SchemaRef) -> Arc<dyn TableProvider> {
    Arc::new(Input { name: name.into(), schema })
}

/// The batches that steps are given, by name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Inputs(HashMap<String, RecordBatch>);

impl Inputs {
    pub(crate) fn with(mut self, name: &str, rows: RecordBatch) -> Self {
        self.0.insert(name.into(), rows);
        self
    }
}

pub(crate) struct Step {
    schema: SchemaRef,
    logical: LogicalPlan,
    physical: OnceCell<Arc<dyn ExecutionPlan>>,
    guard: Option<Guard>,
}

impl Step {
    /// Optimizes a plan that has been [`analyzed`]. SQL from outside comes with a `guard`.
    pub(crate) fn new(mut plan: LogicalPlan, guard: Option<Guard>) -> Result<Self> {
        let schema = crate::schema::stored(plan.schema().as_arrow());
        if let Some(guard) = &guard {
            plan = guard.analyze(plan, PLANNER.config_options())?;
        }
        let logical = PLANNER.optimizer().optimize(plan, &*PLANNER, |_, _| {})?;
        Ok(Self { schema, logical, physical: OnceCell::new(), guard })
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn plan(&self) -> &LogicalPlan {
        &self.logical
    }

    /// The input that a node of a plan reads, if it is the scan of one.
    pub(crate) fn input_of(node: &LogicalPlan) -> Option<String> {
        let LogicalPlan::TableScan(scan) = node else { return None };
        Some(source_as_provider(&scan.source).ok()?.downcast_ref::<Input>()?.name.clone())
    }

    /// The columns that it reads of the input `name`.
    pub(crate) fn columns_of(&self, name: &str) -> BTreeSet<String> {
        self.reads().remove(name).unwrap_or_default()
    }

    /// The columns that it reads of each input.
    pub(crate) fn reads(&self) -> HashMap<String, BTreeSet<String>> {
        let mut reads = HashMap::<_, BTreeSet<_>>::new();
        let _ = self.logical.apply_with_subqueries(|node| {
            if let Some(name) = Self::input_of(node) {
                reads
                    .entry(name)
                    .or_default()
                    .extend(node.schema().fields().iter().map(|field| field.name().clone()));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        reads
    }

    /// Makes the physical plan, which the first run would otherwise wait for.
    pub(crate) async fn prepare(&self) -> Result<&Arc<dyn ExecutionPlan>> {
        let plan = || async {
            let plan = PLANNER.query_planner().create_physical_plan(&self.logical, &*PLANNER).await?;
            self.guard.iter().try_fold(plan, |plan, guard| guard.optimize(plan, PLANNER.config_options()))
        };
        Ok(self.physical.get_or_try_init(plan).await?)
    }

    pub(crate) async fn run(&self, inputs: &Inputs, runtime: &Arc<RuntimeEnv>) -> Result<RecordBatch> {
        let plan = reset_plan_states(self.prepare().await?.clone())?;
        release_woken_task();
        let config = PLANNER.config().clone().with_extension(Arc::new(inputs.clone()));
        let (scalar, higher, aggregate, window) = Default::default();
        let context =
            TaskContext::new(None, String::new(), config, scalar, higher, aggregate, window, runtime.clone());
        batch::stack(&self.schema, &collect(plan, Arc::new(context)).await?)
    }
}

#[derive(Debug)]
struct Input {
    name: String,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Input {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let schema = project_schema(&self.schema, projection)?;
        let order =
            Column::new_with_schema("case_id", &schema).map(|key| LexOrdering::from([ascending(&key)]));
        let rows = Arc::new(Self { name: self.name.clone(), schema: schema.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![rows], None, order.ok(), false, None)?))
    }
}

impl PartitionStream for Input {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let inputs = context.session_config().get_extension::<Inputs>();
        let rows = match inputs.as_ref().and_then(|inputs| inputs.0.get(&self.name)) {
            Some(rows) if rows.num_rows() == 0 => None,
            Some(rows) => Some(batch::conform(rows, &self.schema).map_err(Into::into)),
            None => Some(Err(exec_datafusion_err!("it reads {}, which has failed", self.name))),
        };
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(rows)))
    }
}
