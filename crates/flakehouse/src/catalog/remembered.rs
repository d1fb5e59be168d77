//! A view that is computed once, for all that read it on one snapshot.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, ident, scalar_subquery,
};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use tokio::sync::OnceCell;

use crate::scan::{ComputedExec, named_cases};

type Rows = Arc<OnceCell<Arc<dyn ExecutionPlan>>>;

#[derive(Debug)]
pub(super) struct Remembered {
    view: Arc<ViewTable>,
    /// The rows of `case_modules`, for a view that has one case's rows sooner if its `module` is named too.
    modules: Option<LogicalPlan>,
    all: Rows,
    /// Those of the cases that were last asked for by name, which are far quicker to compute.
    named: Mutex<(BTreeSet<String>, Rows)>,
}

impl Remembered {
    pub(super) fn new(view: ViewTable, modules: Option<LogicalPlan>) -> Self {
        Self { view: view.into(), modules, all: Rows::default(), named: Mutex::default() }
    }

    fn rows_of(&self, cases: &BTreeSet<String>) -> Rows {
        let mut named = self.named.lock().unwrap_or_else(PoisonError::into_inner);
        if named.0 != *cases {
            *named = (cases.clone(), Rows::default());
        }
        named.1.clone()
    }

    /// DataFusion would not hand a query's own test of the module to this table, since that has a subquery.
    fn filters_for(&self, cases: &BTreeSet<String>, naming: &Expr) -> Result<Vec<Expr>> {
        let Some(modules) = self.modules.clone().filter(|_| cases.len() == 1) else {
            return Ok(vec![naming.clone()]);
        };
        let own =
            LogicalPlanBuilder::from(modules).filter(naming.clone())?.project([ident("module")])?.build()?;
        Ok(vec![naming.clone(), ident("module").eq(scalar_subquery(own.into()))])
    }

    /// The view's plan is final, and would not bear being optimized again inside another.
    async fn computed(&self, state: &dyn Session, filters: Vec<Expr>) -> Result<Arc<dyn ExecutionPlan>> {
        let view = self.view.clone();
        let state = state.as_any().downcast_ref::<SessionState>().cloned();
        let state =
            state.ok_or_else(|| internal_datafusion_err!("only a session of this process shares views"))?;
        // On a task of its own, so that one view is planned while another is computed.
        let rows = SpawnedTask::spawn(async move {
            ComputedExec::of(view.scan(&state, None, &filters, None).await?, state.task_ctx()).await
        });
        Ok(Arc::new(rows.join_unwind().await.map_err(crate::Error::from)??))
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
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let named = filters.iter().find_map(|filter| Some((named_cases(filter)?, filter)));
        let (rows, filters) = match &named {
            Some((cases, filter)) => (self.rows_of(cases), self.filters_for(cases, filter)?),
            None => (self.all.clone(), Vec::new()),
        };
        let rows = rows.get_or_try_init(|| self.computed(state, filters)).await?.clone();
        let (Some(places), schema) = (projection, self.schema()) else { return Ok(rows) };
        let columns = places.iter().map(|&place| {
            let name = schema.field(place).name();
            (Arc::new(Column::new(name, place)) as _, name.clone())
        });
        Ok(Arc::new(ProjectionExec::try_new(columns, rows)?))
    }
}
