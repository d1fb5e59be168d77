//! The read of all attempts as a table with one partition for each range of cases, so that another engine, such as a
//! cluster, can run it. A task reads its range from the store and hands back only its index.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch, StringArray, UInt64Array};
use arrow::datatypes::DataType::{LargeBinary, UInt64, Utf8};
use arrow::datatypes::{SchemaRef, UInt64Type};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result as SqlResult};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use datafusion::prelude::SessionContext;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::index::Indexing;
use super::round::Indexed;
use crate::catalog::{EXPIRED_RUNS, LAUNCH_INDEX};
use crate::scan::LaunchIndex;
use crate::schema::columns;
use crate::store::manifest::Manifest;
use crate::store::{Keys, Part, Snapshot};
use crate::{Result, Store, batch};

/// A row is a file of a table, for the `range` of that number. One row with no table holds the rest of
/// a task's findings, as JSON.
static SCHEMA: LazyLock<SchemaRef> =
    LazyLock::new(|| columns(&[("table", Utf8), ("range rows", UInt64), ("content", LargeBinary)]));

/// The tasks of a recompute. It is public so that it can be sent to a cluster.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReplayTasks {
    store: String,
    project: String,
    manifest: Arc<Manifest>,
    /// The rows and content of the new `launch_index`, which is stored only with the commit.
    launches: Arc<Vec<(u64, Vec<u8>)>>,
    task: Task,
}

/// The steps that read attempts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum Task {
    List,
    Index { compares: bool },
}

pub(super) async fn run(context: &SessionContext, snapshot: &Snapshot, task: Task) -> Result<Indexed> {
    let Snapshot { project, manifest, .. } = snapshot;
    let unsent = manifest.parts(LAUNCH_INDEX).iter();
    let unsent = unsent.filter_map(|part| Some(part.content()?.map(|content| (part.rows, content.into()))));
    let tasks = ReplayTasks {
        store: project.store.url().to_string(),
        project: project.name().into(),
        manifest: Arc::new(manifest.clone()),
        launches: Arc::new(unsent.collect::<Result<_, _>>()?),
        task,
    };
    let rows = batch::stack(&SCHEMA, &context.read_table(Arc::new(tasks))?.collect().await?)?;
    let [ranges, counts] = ["range", "rows"].map(|name| rows[name].as_primitive::<UInt64Type>().values());
    let files = izip!(
        ranges,
        rows["table"].as_string::<i32>(),
        counts,
        rows["content"].as_binary::<i64>().iter().flatten()
    );
    let mut found = Indexed::default();
    // The tasks end in any order.
    for (_, table, &rows, content) in files.sorted_by_key(|(range, ..)| *range) {
        match table {
            Some(table) => found
                .tables
                .entry(table.into())
                .or_default()
                .push(Part::received(content.to_vec().into(), rows)),
            None => found = found.absorb(serde_json::from_slice(content).map_err(std::io::Error::from)?),
        }
    }
    Ok(found)
}

impl ReplayTasks {
    /// The operator that runs them in so many `partitions`.
    pub fn plan(self, partitions: usize) -> ReplayExec {
        let (equivalences, partitioning) =
            (EquivalenceProperties::new(SCHEMA.clone()), Partitioning::UnknownPartitioning(partitions));
        ReplayExec {
            tasks: self,
            properties: Arc::new(PlanProperties::new(
                equivalences,
                partitioning,
                EmissionType::Final,
                Boundedness::Bounded,
            )),
        }
    }

    async fn run(self, part: usize, parts: usize, context: Arc<TaskContext>) -> Result<RecordBatch> {
        let store = Store::new(context.runtime_env().object_store(ObjectStoreUrl::parse(&self.store)?)?);
        let mut manifest = self.manifest.as_ref().clone();
        let index = self.launches.iter().map(|(rows, content)| Part::received(content.clone().into(), *rows));
        manifest.tables.insert(LAUNCH_INDEX.into(), index.collect());
        let snapshot = Snapshot::of(&store.project(&self.project)?, manifest);
        let (cases, attempts) = (Keys::default().part(part, parts), self.manifest.attempts());
        let found = match self.task {
            Task::List => snapshot.launches_in(attempts, cases, false).await?,
            Task::Index { compares } => {
                let launches =
                    LaunchIndex::read(&snapshot.reader, snapshot.manifest.parts(LAUNCH_INDEX)).await?;
                let files = [self.manifest.parts(EXPIRED_RUNS).to_vec(), attempts, Vec::new()];
                Arc::new(Indexing { snapshot, launches, files, compares, done: 0.into() }).run(cases).await?
            }
        };

        let (mut tables, mut rows) = (vec![None], vec![0]);
        let mut contents = vec![serde_json::to_vec(&found).map_err(std::io::Error::from)?.into()];
        for (table, files) in &found.tables {
            for file in files {
                tables.push(Some(table.as_str()));
                rows.push(file.rows);
                contents.extend(file.content().transpose()?);
            }
        }
        let contents: Vec<bytes::Bytes> = contents;
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from(tables)),
            Arc::new(UInt64Array::from_value(part as u64, rows.len())),
            Arc::new(UInt64Array::from(rows)),
            Arc::new(LargeBinaryArray::from_iter_values(contents)),
        ];
        Ok(RecordBatch::try_new(SCHEMA.clone(), columns)?)
    }
}

#[async_trait]
impl TableProvider for ReplayTasks {
    fn schema(&self) -> SchemaRef {
        SCHEMA.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// It is only ever read whole.
    async fn scan(
        &self,
        state: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> SqlResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.clone().plan(state.config().target_partitions())))
    }
}

/// Runs one of [`ReplayTasks`] in each partition.
#[derive(Debug)]
#[non_exhaustive]
pub struct ReplayExec {
    /// What it runs.
    pub tasks: ReplayTasks,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for ReplayExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "ReplayExec: ranges={}", self.properties.partitioning.partition_count())
    }
}

impl ExecutionPlan for ReplayExec {
    fn name(&self) -> &str {
        "ReplayExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> SqlResult<TreeNodeRecursion>,
    ) -> SqlResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> SqlResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> SqlResult<SendableRecordBatchStream> {
        let task = self.tasks.clone().run(partition, self.properties.partitioning.partition_count(), context);
        let rows = futures::stream::once(async { task.await.map_err(DataFusionError::from) });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
