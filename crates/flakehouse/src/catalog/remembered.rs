//! A small view that is computed once, for several queries on one snapshot.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::{ExecutionPlan, collect};
use tokio::sync::OnceCell;

use crate::batch;

#[derive(Debug)]
pub(super) struct Remembered {
    view: Arc<ViewTable>,
    rows: OnceCell<MemTable>,
}

impl Remembered {
    pub(super) fn new(view: ViewTable) -> Self {
        Self { view: view.into(), rows: OnceCell::new() }
    }

    /// The view's plan is final, and would not bear being optimized again inside another.
    async fn computed(&self, state: &dyn Session, filters: &[Expr]) -> Result<MemTable> {
        let (view, filters) = (self.view.clone(), filters.to_vec());
        let state = state.as_any().downcast_ref::<SessionState>().cloned();
        let state =
            state.ok_or_else(|| internal_datafusion_err!("only a session of this process shares views"))?;
        // On a task of its own, so that one view is planned while another is computed.
        let rows = SpawnedTask::spawn(async move {
            collect(view.scan(&state, None, &filters, None).await?, state.task_ctx()).await
        });
        let rows = rows.join_unwind().await.map_err(crate::Error::from)??;
        let rows = rows.iter().map(|rows| batch::conform(rows, &self.schema()));
        MemTable::try_new(self.schema(), vec![rows.collect::<crate::Result<_>>()?])
    }
}

#[async_trait]
impl TableProvider for Remembered {
    fn schema(&self) -> SchemaRef {
        self.view.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // One case's rows are far quicker to compute than all.
        if filters.iter().any(|filter| crate::scan::named_cases(filter).is_some()) {
            return self.computed(state, filters).await?.scan(state, projection, &[], limit).await;
        }
        self.rows
            .get_or_try_init(|| self.computed(state, &[]))
            .await?
            .scan(state, projection, &[], limit)
            .await
    }
}
