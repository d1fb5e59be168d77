//! Puts the tables into a session's default schema, beside those that it has.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::plan_datafusion_err;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::TableType;
use datafusion::prelude::SessionContext;

use super::{Catalog, Kept, Models, Projects, Queries};
use crate::{Result, Store};

/// Adds every Flakehouse table and view to the default schema of `context`, beside the tables
/// that it has or gets later. Where both have a name, it means the session's own table, and Flakehouse's
/// views still read theirs. Each query sees the store as it is when the query is planned.
/// [`with_engine`](crate::with_engine) makes them several times faster.
pub fn register(context: &SessionContext, store: &Store) -> Result<()> {
    register_projects(context, store, Projects::All)
}

/// Like [`register`], for some projects only.
pub fn register_projects(context: &SessionContext, store: &Store, projects: Projects) -> Result<()> {
    install(context, store, Source::Live(projects)).map(drop)
}

pub(super) fn install(context: &SessionContext, store: &Store, source: Source) -> Result<Arc<Tables>> {
    let options = context.copied_config().options().catalog.clone();
    let missing = || plan_datafusion_err!("the session has no default schema");
    let catalog = context.catalog(&options.default_catalog).ok_or_else(missing)?;
    let others = catalog.schema(&options.default_schema).ok_or_else(missing)?;
    store.attach(&context.runtime_env());
    crate::engine::guard_filters(context);
    let tables = Arc::new(Tables {
        store: store.clone(),
        source,
        others,
        last_read: Mutex::default(),
        queries: Mutex::default(),
    });
    catalog.register_schema(&options.default_schema, tables.clone())?;
    Ok(tables)
}

pub(super) enum Source {
    /// Read again for each table of each query.
    Live(Projects),
    /// Each project is read once, when a query first needs it.
    Lazy(Arc<Catalog>),
    /// Plans hold every project's own plan, as a cluster needs.
    Loaded(Arc<Catalog>),
}

pub(super) struct Tables {
    store: Store,
    source: Source,
    /// The schema that the session had before.
    others: Arc<dyn SchemaProvider>,
    /// Names must be listed without a request, so a team's models are those that were last seen.
    last_read: Mutex<Option<Arc<Catalog>>>,
    /// The named queries, unless they are the built-in ones.
    pub(super) queries: Mutex<Option<Queries>>,
}

impl std::fmt::Debug for Tables {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Tables({:?})", self.store)
    }
}

fn is_built_in(name: &str) -> bool {
    Models::built_in_names().any(|ours| ours == name)
}

impl Tables {
    pub(super) async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(match &self.source {
            Source::Lazy(catalog) | Source::Loaded(catalog) => catalog.clone(),
            Source::Live(projects) => {
                let catalog = Catalog::list(&self.store, projects, false).await?;
                self.last_read.lock().unwrap_or_else(PoisonError::into_inner).insert(catalog).clone()
            }
        })
    }

    fn model_names(&self) -> Vec<String> {
        match &self.source {
            Source::Lazy(catalog) | Source::Loaded(catalog) => catalog.model_names(),
            Source::Live(_) => self
                .last_read
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .flat_map(|last| last.model_names())
                .collect(),
        }
    }
}

#[async_trait]
impl SchemaProvider for Tables {
    fn table_names(&self) -> Vec<String> {
        let names = Models::built_in_names()
            .map(String::from)
            .chain(self.model_names())
            .chain(self.others.table_names());
        itertools::Itertools::unique(names).collect()
    }

    async fn table(&self, name: &str) -> datafusion::common::Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.others.table(name).await? {
            return Ok(Some(table));
        }
        let catalog = self.catalog().await?;
        if is_built_in(name) && !catalog.is_loaded() && !matches!(self.source, Source::Loaded(_)) {
            return catalog.lazily(name).map(Some);
        }
        let queries = || {
            self.queries
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone()
                .unwrap_or_else(Queries::built_in)
        };
        let query = (!is_built_in(name)).then(queries).and_then(|queries| queries.get(name).ok().cloned());
        let plan = catalog.union(&catalog.load_all().await?, name, query.as_ref())?;
        Ok(plan.map(|plan| Arc::new(ViewTable::new(plan, super::view_sql(name).map(String::from))) as _))
    }

    async fn table_type(&self, name: &str) -> datafusion::common::Result<Option<TableType>> {
        Ok(match super::view_sql(name) {
            _ if self.others.table_exist(name) => self.others.table_type(name).await?,
            Some(_) if matches!(Models::built_in(name).kept, Kept::View | Kept::Stored) => {
                Some(TableType::View)
            }
            _ => self.table_names().iter().any(|known| known == name).then_some(TableType::Base),
        })
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> datafusion::common::Result<Option<Arc<dyn TableProvider>>> {
        self.others.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> datafusion::common::Result<Option<Arc<dyn TableProvider>>> {
        self.others.deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        is_built_in(name) || self.others.table_exist(name)
    }
}
