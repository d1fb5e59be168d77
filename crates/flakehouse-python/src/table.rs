//! One of our tables in another library's DataFusion. Each scan is planned and run here, on our engine.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session as Host, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, TableReference, plan_err, project_schema};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{DataFrame, SessionContext, ident};
use datafusion_ffi::table_provider::FFI_TableProvider;
use flakehouse::Session;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::codec;
use crate::execution::{Execution, nullable};
use crate::leaf::FlakehouseExec;
use crate::source::Source;
use crate::threads::runtime;

#[pyclass(frozen, skip_from_py_object, module = "flakehouse._native")]
#[derive(Debug, Clone)]
pub(crate) struct Table {
    source: Arc<Source>,
    #[pyo3(get)]
    name: String,
    schema: SchemaRef,
}

#[pymethods]
impl Table {
    fn __datafusion_table_provider__<'py>(
        &self,
        session: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let provider =
            FFI_TableProvider::new_with_ffi_codec(Arc::new(self.clone()), true, None, codec::for_filters());
        PyCapsule::new_with_value(session.py(), provider, c"datafusion_table_provider")
    }
}

impl Table {
    /// The built-in tables, and the teams' models.
    pub(crate) async fn all(source: &Arc<Source>) -> flakehouse::Result<Vec<Self>> {
        let (session, mut tables) = (source.session(&[]).await?, Vec::<Self>::new());
        // Once every project is read, a built-in table would be planned for each, so those come first.
        for reads_projects in [false, true] {
            if reads_projects {
                session.sql("SELECT table_name FROM information_schema.tables").await?;
            }
            for name in names(session.context()) {
                if tables.iter().all(|table| table.name != name) {
                    let schema = nullable(read(&session, &name).await?.schema().as_arrow());
                    tables.push(Self { source: source.clone(), name, schema });
                }
            }
        }
        Ok(tables)
    }

    async fn plan(self, columns: SchemaRef, filters: Vec<Expr>) -> Result<Execution> {
        let rows = read(&self.source.session(&[]).await?, &self.name).await?;
        let present = rows.schema().as_arrow();
        let is_kept = |field: &&Arc<arrow::datatypes::Field>| {
            let (old, new) =
                (field.data_type(), present.field_with_name(field.name()).map(|new| new.data_type()));
            new.is_ok_and(|new| new == old || new.is_string() && old.is_string())
        };
        if let Some(changed) = columns.fields().iter().find(|field| !is_kept(field)) {
            return plan_err!(
                "{}.{} has changed since it was registered; use a new context",
                self.name,
                changed.name()
            );
        }
        let rows = filters.into_iter().map(unnormalize_col).try_fold(rows, DataFrame::filter)?;
        let rows = rows.select(columns.fields().iter().map(|field| ident(field.name())))?;
        Ok(Execution::plan(&rows).await?.with_schema(columns))
    }
}

fn names(context: &SessionContext) -> Vec<String> {
    let options = context.copied_config().options().catalog.clone();
    let schema =
        context.catalog(&options.default_catalog).and_then(|all| all.schema(&options.default_schema));
    schema.iter().flat_map(|schema| schema.table_names()).collect()
}

async fn read(session: &Session, name: &str) -> Result<DataFrame> {
    session.context().table(TableReference::bare(name)).await
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(filters.iter().map(|filter| if codec::can_run(filter) { Inexact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        _: &dyn Host,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let planning = self.clone().plan(project_schema(&self.schema, projection)?, filters.to_vec());
        // The caller's threads belong to another copy of tokio.
        let planning = {
            let runtime = runtime()?;
            let _inside = runtime.enter();
            SpawnedTask::spawn(planning)
        };
        let execution = planning.join().await.map_err(flakehouse::Error::from)??;
        Ok(Arc::new(FlakehouseExec::new(&self.name, execution)))
    }
}
