//! Read-only SQL over one moment of a store.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::TableReference;
use datafusion::common::runtime::JoinSet;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext, cast, ident, lit};
use datafusion::sql::parser::Statement;

use super::plugin::{Source, Tables, install};
use super::{Catalog, Parameter, Projects, Queries, Query, QueryError, Views};
use crate::engine::{NarrowScans, analyzed, with_engine};
use crate::threads::release_woken_task;
use crate::{Project, Result, Store, batch, schema};

/// An error lists the values of a column that has no more than this many.
const LISTED_VALUES: usize = 30;

/// A read-only view of a store at one moment: all the tables of a project agree with one another.
///
/// A compaction may remove files that a session still needs. Its queries then fail, with
/// [`Error::is_stale`](crate::Error::is_stale); [`restarting`](crate::restarting) starts them again.
#[derive(Clone)]
pub struct Session {
    context: SessionContext,
    tables: Arc<Tables>,
    /// The arguments that have been found in their tables.
    found: Arc<Mutex<HashSet<[String; 3]>>>,
}

pub(crate) fn own_context(store: &Store) -> SessionContext {
    // A scan is split by case already, and dealing its batches out again would lose their order.
    let mut config = SessionConfig::new().with_information_schema(true).with_round_robin_repartition(false);
    // The check refuses sound SQL that aggregates an `IS TRUE`.
    config.options_mut().execution.skip_physical_aggregate_schema_check = true;
    // A file for each batch: a shuffle of DataFusion 55 can wait forever once it has two spill files open.
    config = config.set_usize("datafusion.execution.max_spill_file_size_bytes", 1);
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(config)
        .with_runtime_env(store.runtime().clone());
    with_engine(state).with_physical_optimizer_rule(Arc::new(NarrowScans)).build().into()
}

impl Store {
    /// Opens a session on the present state of `projects`. Of several, each is read when a query
    /// first needs it.
    pub async fn session(&self, projects: Projects) -> Result<Session> {
        let (context, catalog) = (own_context(self), Catalog::list(self, &projects, true).await?);
        Ok(Session {
            tables: install(&context, self, Source::Lazy(catalog))?,
            context,
            found: Arc::default(),
        })
    }

    pub(crate) fn session_over(&self, projects: Vec<(String, Views)>) -> Result<Session> {
        let (context, catalog) = (own_context(self), Catalog::of(self, projects));
        Ok(Session {
            tables: install(&context, self, Source::Lazy(catalog))?,
            context,
            found: Arc::default(),
        })
    }

    /// Like [`Self::session`], in a context that you built, such as a cluster's. It reads every project at once.
    pub async fn session_in(&self, context: SessionContext, projects: Projects) -> Result<Session> {
        let catalog = Catalog::list(self, &projects, false).await?;
        catalog.load_all().await?;
        Ok(Session {
            tables: install(&context, self, Source::Loaded(catalog))?,
            context,
            found: Arc::default(),
        })
    }
}

impl Project {
    /// A read-only session that sees this project alone.
    pub async fn session(&self) -> Result<Session> {
        self.store.session(Projects::Only(vec![self.name().into()])).await
    }

    pub(crate) fn frame(&self, plan: LogicalPlan) -> DataFrame {
        DataFrame::new(own_context(&self.store).state(), plan)
    }

    pub(crate) async fn rows(&self, plan: LogicalPlan) -> Result<RecordBatch> {
        batch::stack(&schema::stored(plan.schema().as_arrow()), &self.frame(plan).collect().await?)
    }
}

impl Session {
    /// What a session allows: no DDL, no `COPY` or `INSERT`, and no `SET`.
    pub fn read_only() -> SQLOptions {
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false)
    }

    /// Lets SQL read these named queries as tables, in place of the built-in ones.
    pub fn with_queries(self, queries: &Queries) -> Self {
        *self.tables.queries.lock().unwrap_or_else(PoisonError::into_inner) = Some(queries.clone());
        self
    }

    /// Plans one statement, which may only read the registered tables.
    pub async fn sql(&self, text: &str) -> Result<DataFrame> {
        let state = self.context.state();
        let statement = state.sql_to_statement(text, &state.config_options().sql_parser.dialect)?;
        self.prepare(&statement).await?;
        let plan = state.statement_to_plan(statement).await?;
        Self::read_only().verify_plan(&plan)?;
        Ok(DataFrame::new(state, plan))
    }

    /// Reads every project if `statement` lists tables, since each may have models of its own. Call it
    /// before you plan a statement on [`Self::context`].
    pub async fn prepare(&self, statement: &Statement) -> Result<()> {
        let tables = self.context.state().resolve_table_references(statement)?;
        if tables.iter().any(|table| table.schema() == Some("information_schema")) {
            self.tables.catalog().await?.load_all().await?;
        }
        Ok(())
    }

    /// Fetches the small stored tables all at once, for a caller about to run several queries in turn.
    /// Those also share the blame of failures, which the first to need it computes.
    pub async fn prefetch(&self) -> Result<()> {
        for (_, views) in self.tables.catalog().await?.load_all().await? {
            views.prefetch().await;
        }
        Ok(())
    }

    /// A failure shows again in the query that needs the blame.
    pub(crate) async fn blame_ahead(&self, state: SessionState) -> Result<JoinSet<()>> {
        let mut tasks = JoinSet::new();
        for (_, views) in self.tables.catalog().await?.load_all().await? {
            let (state, plan) = (state.clone(), views.scan("other_blames")?.build()?);
            tasks.spawn(async move { drop(state.create_physical_plan(&plan).await) });
        }
        release_woken_task();
        Ok(tasks)
    }

    /// Plans a named query, with `arguments` as pairs of a parameter's name and its typed-in value.
    /// It refuses a value that the parameter's declaration does not allow, such as the id of no case.
    pub async fn query(&self, query: &Query, arguments: &[(String, String)]) -> Result<DataFrame> {
        let values = query.bind(arguments)?;
        for parameter in &query.parameters {
            if let Some((_, value)) = arguments.iter().rfind(|(name, _)| *name == parameter.name) {
                self.require(parameter, value).await?;
            }
        }
        let state = self.context.state();
        let plan = state.statement_to_plan(Statement::Statement(query.statement(&values).into())).await?;
        Self::read_only().verify_plan(&plan)?;
        Ok(DataFrame::new(state, plan.with_param_values(values)?))
    }

    /// The columns that a named query gives, whatever its arguments.
    pub async fn columns(&self, query: &Query) -> Result<SchemaRef> {
        let value = |Parameter { name, kind, default, .. }: &Parameter| {
            Some((name.clone(), kind.value(default.as_deref()).ok()?))
        };
        let values: std::collections::HashMap<_, _> = query.parameters.iter().filter_map(value).collect();
        let statement = Statement::Statement(query.statement(&values).into());
        let plan = self.context.state().statement_to_plan(statement).await?;
        Ok(schema::stored(analyzed(plan.with_param_values(values)?)?.schema().as_arrow()))
    }

    async fn require(&self, parameter: &Parameter, value: &str) -> Result<()> {
        let Some((table, column)) = &parameter.found_in else { return Ok(()) };
        let (key, found) = ([table, column, value].map(String::from), || {
            self.found.lock().unwrap_or_else(PoisonError::into_inner)
        });
        if found().contains(&key) {
            return Ok(());
        }
        let values = self.context.table(TableReference::bare(table.as_str())).await?;
        let values = values.select([cast(ident(column), DataType::Utf8View).alias("value")])?;
        let matches = values.clone().filter(ident("value").eq(lit(value)))?.collect().await?;
        // An upload that no refresh has taken may hold it.
        let catalog = self.tables.catalog().await?;
        if matches.iter().any(|rows| rows.num_rows() > 0)
            || catalog.load_all().await?.iter().any(|(_, views)| views.has_pending())
        {
            found().insert(key);
            return Ok(());
        }
        let known = values
            .distinct()?
            .sort_by(vec![ident("value")])?
            .limit(0, Some(LISTED_VALUES + 1))?
            .collect()
            .await?;
        let known: Vec<_> = known
            .iter()
            .flat_map(|rows| batch::text(rows, "value").iter().flatten().map(String::from))
            .collect();
        let known = if known.len() > LISTED_VALUES { Vec::new() } else { known };
        Err(QueryError::NotFound { name: parameter.name.clone(), value: value.into(), known }.into())
    }

    /// The underlying context. What runs on it directly is not held to reading.
    pub fn context(&self) -> &SessionContext {
        &self.context
    }
}
