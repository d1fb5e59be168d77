//! A table made of exactly the Parquet files that a manifest lists.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result, plan_err, project_schema};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use object_store::path::Path;

use super::{Files, ScanExec};
use crate::sizes::MEMORY_BUDGET;
use crate::store::{Part, Reader, Snapshot};

/// The leaf of every Flakehouse plan. It is public so that a plan can be sent to a cluster.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StoredTable {
    url: ObjectStoreUrl,
    pub(super) reader: Reader,
    pub(super) files: Files,
    pub(super) schema: SchemaRef,
    pub(super) lenient: bool,
    /// The outcome index of these attempts, where they are read as runs.
    pub(crate) index: Option<Arc<dyn TableProvider>>,
}

impl Snapshot {
    pub(crate) fn table(&self, files: Files, schema: SchemaRef) -> StoredTable {
        StoredTable {
            url: self.project.store.url().clone(),
            reader: self.reader.clone(),
            files,
            schema,
            lenient: false,
            index: None,
        }
    }
}

impl StoredTable {
    /// The same table, where a column that a file lacks is null.
    pub(crate) fn lenient(self) -> Self {
        Self { lenient: true, ..self }
    }

    /// The table's store and files, for [`Self::decode`] in another process.
    pub fn encode(&self) -> Result<Vec<u8>> {
        if !self.files.parts().all(Part::is_stored) {
            return plan_err!("the project's tables are in this process alone until its next refresh");
        }
        serde_json::to_vec(&(self.url.as_str(), &self.files)).map_err(external)
    }

    /// Reads what [`Self::encode`] wrote. The `runtime` must be able to open the store: see
    /// [`Store::from_plan_url`](crate::Store::from_plan_url).
    pub fn decode(bytes: &[u8], schema: SchemaRef, runtime: &RuntimeEnv) -> Result<Self> {
        let (url, files): (String, Files) = serde_json::from_slice(bytes).map_err(external)?;
        Self::open(ObjectStoreUrl::parse(url)?, files, schema, runtime)
    }

    fn open(url: ObjectStoreUrl, files: Files, schema: SchemaRef, runtime: &RuntimeEnv) -> Result<Self> {
        let budget = match runtime.memory_pool.memory_limit() {
            MemoryLimit::Finite(bytes) => bytes,
            _ => MEMORY_BUDGET,
        };
        Ok(Self {
            reader: Reader::new(runtime.object_store(&url)?, budget),
            url,
            files,
            schema,
            lenient: false,
            index: None,
        })
    }
}

fn external(error: serde_json::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = project_schema(&self.schema, projection)?;
        if self.files.parts().next().is_none() {
            return Ok(Arc::new(EmptyExec::new(columns)));
        }
        Ok(Arc::new(ScanExec::try_new(
            self.clone(),
            columns,
            filters.to_vec(),
            state.config().target_partitions(),
        )?))
    }
}

/// A table of any Parquet files in a store, in no order.
#[derive(Debug, Clone)]
pub struct ParquetFiles {
    /// The store, as [`Store::from_plan_url`](crate::Store::from_plan_url) opens it.
    pub url: ObjectStoreUrl,
    /// Each file's path and size in bytes.
    pub files: Vec<(Path, u64)>,
    /// The table's columns. Those that a file lacks are null.
    pub schema: SchemaRef,
}

#[async_trait]
impl TableProvider for ParquetFiles {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // The rows are not known, and a byte a row is near enough for planning.
        let files = self.files.iter().map(|(path, bytes)| Part::stored(path.clone(), *bytes, *bytes));
        let files = Files::Unordered(files.collect());
        let table = StoredTable::open(self.url.clone(), files, self.schema.clone(), state.runtime_env())?;
        table.lenient().scan(state, projection, filters, limit).await
    }
}
