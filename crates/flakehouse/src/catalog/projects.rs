//! One table over many projects. A project's state is read only when a query needs it.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result as SqlResult, plan_datafusion_err};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{cast, ident, lit};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::views::labelled;
use super::{Query, Views};
use crate::engine::analyzed;
use crate::store::manifest::Manifest;
use crate::store::manifest::latest_time;
use crate::store::{Arrival, OPENING, Part, Predicate, Snapshot};
use crate::{Error, Project, Result, Store, StoreError, restarting, schema};

/// The projects whose rows a session sees.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Projects {
    /// Every project in the store.
    All,
    /// These alone. No SQL can reach another.
    Only(Vec<String>),
}

impl Projects {
    pub(crate) async fn names(&self, store: &Store) -> Result<Vec<String>> {
        Ok(match self {
            Self::All => store.projects().await?,
            Self::Only(names) => itertools::Itertools::unique(names.iter().cloned()).collect(),
        })
    }
}

/// Some projects, each as it was when it was first read.
pub(super) struct Catalog {
    store: Store,
    projects: Vec<(String, OnceCell<Views>)>,
    /// Whether its plans are known to run in this process.
    is_local: bool,
}

impl Catalog {
    pub(super) async fn list(store: &Store, projects: &Projects, is_local: bool) -> Result<Arc<Self>> {
        let names = projects.names(store).await?;
        let projects = names.into_iter().map(|name| (name, OnceCell::new())).collect();
        let catalog = Self { store: store.clone(), projects, is_local };
        if catalog.projects.len() == 1 {
            catalog.load_all().await?;
        }
        Ok(Arc::new(catalog))
    }

    pub(super) fn of(store: &Store, projects: Vec<(String, Views)>) -> Arc<Self> {
        let projects = projects.into_iter().map(|(name, views)| (name, views.into())).collect();
        Arc::new(Self { store: store.clone(), projects, is_local: true })
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.projects.iter().all(|(_, views)| views.initialized())
    }

    pub(super) async fn load_all(&self) -> Result<Vec<(&str, &Views)>> {
        self.load(|_| true).await
    }

    /// Leaves out a project whose manifest cannot be understood, with a warning, if others remain.
    async fn load(&self, wanted: impl Fn(usize) -> bool) -> Result<Vec<(&str, &Views)>> {
        let mut loading = Vec::new();
        for (_, (name, views)) in self.projects.iter().enumerate().filter(|(place, _)| wanted(*place)) {
            loading.push(async move {
                let project = self.store.project(name)?;
                let read = || async {
                    let mut views = restarting(|| present_views(&project)).await?;
                    views.is_local = self.is_local;
                    Result::<_>::Ok(views)
                };
                Result::<_>::Ok((name.as_str(), views.get_or_try_init(read).await?))
            });
        }
        let (mut loaded, mut damaged) = (Vec::new(), Vec::new());
        for result in stream::iter(loading).buffered(OPENING).collect::<Vec<_>>().await {
            match result {
                Err(error @ Error::Store(StoreError::Manifest { .. })) => damaged.push(error),
                result => loaded.push(result?),
            }
        }
        if loaded.is_empty() {
            return damaged.pop().map_or(Ok(loaded), Err);
        }
        damaged.iter().for_each(|cause| tracing::warn!("a project is left out of the answer: {cause}"));
        Ok(loaded)
    }

    /// The team models that can be read, of the projects that have been.
    pub(super) fn model_names(&self) -> Vec<String> {
        let loaded = self.projects.iter().filter_map(|(_, views)| views.get());
        let sound = loaded.flat_map(|views| views.models.team().filter(|model| views.error(model).is_none()));
        itertools::Itertools::unique(sound.map(|model| model.name.clone())).collect()
    }

    /// A built-in table that reads only the projects which its filters leave.
    pub(super) fn lazily(self: &Arc<Self>, name: &str) -> SqlResult<Arc<dyn TableProvider>> {
        let schema =
            self.union(&[], name, None)?.ok_or_else(|| plan_datafusion_err!("there is no table {name}"))?;
        let schema = schema::stored(analyzed(schema)?.schema().as_arrow());
        Ok(Arc::new(AcrossProjects { catalog: self.clone(), name: name.into(), schema }))
    }

    /// The table `name` of the projects that have one, or else the rows of `query` in each.
    pub(super) fn union(
        &self,
        projects: &[(&str, &Views)],
        name: &str,
        query: Option<&Query>,
    ) -> SqlResult<Option<LogicalPlan>> {
        if projects.is_empty() {
            // An empty project gives the table its columns.
            let nothing = Views::of(&Snapshot::of(&self.store.project("default")?, Manifest::default()));
            let plan = self.union(&[("", &nothing)], name, query)?;
            return plan.map(|plan| LogicalPlanBuilder::from(plan).limit(0, Some(0))?.build()).transpose();
        }
        // Each project is planned by itself, because each has its own settings and models.
        let mut all: Option<LogicalPlanBuilder> = None;
        // A query over a model is of the projects that have it.
        let read = query.map(|query| super::model::relations(query.select())).unwrap_or_default();
        let models = |views: &Views| views.models.team().filter(|model| read.contains(&model.name)).count();
        let most_models = projects.iter().map(|(_, views)| models(views)).max();
        for &(project, views) in projects {
            let rows = match (views.scan_public(name)?, query.filter(|_| Some(models(views)) == most_models))
            {
                (Some(rows), _) => rows,
                (None, Some(query)) => views.answer(project, query)?.into(),
                (None, None) => continue,
            };
            let rows = labelled(project, rows)?;
            all = Some(match all {
                Some(all)
                    if all.schema().fields().iter().map(|field| field.name()).eq(rows
                        .schema()
                        .fields()
                        .iter()
                        .map(|field| field.name())) =>
                {
                    all.union(rows)?
                }
                Some(all) => all.union_by_name(rows)?,
                None => rows.into(),
            });
        }
        all.map(LogicalPlanBuilder::build).transpose()
    }
}

/// The project's tables, where `attempts` also has the uploads that no refresh has taken yet.
pub(crate) async fn present_views(project: &Project) -> Result<Views> {
    views_of(&project.snapshot().await?).await
}

/// Like [`present_views`], of a snapshot at hand.
pub(crate) async fn views_of(snapshot: &Snapshot) -> Result<Views> {
    let mut opening = Vec::new();
    for arrival in snapshot.arrivals().await? {
        if let Arrival::Upload { object, .. } = arrival {
            let (reader, part) = (&snapshot.reader, Part::stored(object.location, object.size, 0));
            opening.push(async move {
                match reader.open(&part).await {
                    Ok(file) => Ok(file
                        .span()
                        .filter(|span| span.last <= latest_time(chrono::Utc::now()))
                        .map(|_| Part::stored(part.path, part.bytes, file.rows()))),
                    // The next refresh names it and sets it aside.
                    Err(Error::Store(StoreError::File { .. })) => Ok(None),
                    Err(error) => Err(error),
                }
            });
        }
    }
    let pending: Vec<_> = stream::iter(opening).buffered(OPENING).try_collect().await?;
    Ok(Views::of(snapshot).with_pending(pending.into_iter().flatten().collect()))
}

struct AcrossProjects {
    catalog: Arc<Catalog>,
    name: String,
    schema: SchemaRef,
}

impl std::fmt::Debug for AcrossProjects {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "AcrossProjects({})", self.name)
    }
}

#[async_trait]
impl TableProvider for AcrossProjects {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn get_table_definition(&self) -> Option<&str> {
        super::view_sql(&self.name)
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> SqlResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> SqlResult<Arc<dyn ExecutionPlan>> {
        let filters: Vec<_> = filters
            .iter()
            .filter(|filter| Predicate::new((*filter).clone(), &self.schema).is_ok())
            .cloned()
            .collect();
        let of_project = |filter: &&Expr| filter.column_refs().iter().all(|column| column.name == "project");
        let names = StringViewArray::from_iter_values(self.catalog.projects.iter().map(|(name, _)| name));
        let names = RecordBatch::try_from_iter([("project", Arc::new(names) as ArrayRef)])?;
        let test = conjunction(filters.iter().filter(of_project).cloned()).unwrap_or(lit(true));
        let wanted = Predicate::new(test, names.schema_ref())?.mask(&names)?;

        let projects = self.catalog.load(|place| wanted.value(place)).await?;
        let rows =
            self.catalog.union(&projects, &self.name, None)?.expect("every project has the built-in tables");
        let columns = datafusion::common::project_schema(&self.schema, projection)?;
        // The filters were planned for the declared types, and a project's text may be of another.
        let declared = self
            .schema
            .fields()
            .iter()
            .map(|field| cast(ident(field.name()), field.data_type().clone()).alias(field.name()));
        let plan = LogicalPlanBuilder::from(rows)
            .project(declared)?
            .filter(conjunction(filters).unwrap_or(lit(true)))?;
        state
            .create_physical_plan(
                &plan.project(columns.fields().iter().map(|field| ident(field.name())))?.build()?,
            )
            .await
    }
}
