//! One client's state, and how its statements are planned and run.

use std::ops::Deref;
use std::sync::{Arc, LazyLock, OnceLock};

use axum::http::StatusCode;
use datafusion::catalog::MemorySchemaProvider;
use datafusion::common::ParamValues;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion_postgres::QueryHook;
use datafusion_postgres::arrow_pg::datatypes::{arrow_schema_to_pg_fields, encode_recordbatch};
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::hooks::HookClient;
use datafusion_postgres::hooks::set_show::SetShowHook;
use datafusion_postgres::hooks::transactions::TransactionStatementHook;
use datafusion_postgres::pgwire::api::portal::Format;
use datafusion_postgres::pgwire::api::results::{QueryResponse, Response, Tag};
use datafusion_postgres::pgwire::api::{ConnectionGuard, ConnectionManager};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::types::format::FormatOptions;
use flakehouse::limits::Guard;
use flakehouse::{Projects, restarting};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::maps;
use super::parse::{is_housekeeping, parse};
use crate::app::App;
use crate::problem::Problem;
use crate::query::{screen, sql};

const CATALOG: &str = "flakehouse";
const SCHEMA: &str = "public";

/// The library's hooks want a session. This one has no tables, and no query runs in it.
pub(super) static BLANK: LazyLock<SessionContext> = LazyLock::new(SessionContext::new);

#[derive(Clone)]
pub(super) struct Connection(Arc<State>);

pub(super) struct State {
    pub(super) app: App,
    pub(super) manager: Arc<ConnectionManager>,
    pub(super) places: Arc<Semaphore>,
    pub(super) signed_in: OnceLock<SignedIn>,
    /// It lasts as long as the connection, because psql quotes one query's object ids in the next.
    context: OnceCell<SessionContext>,
}

pub(super) struct SignedIn {
    pub(super) secret: Option<String>,
    pub(super) _place: OwnedSemaphorePermit,
    pub(super) _registration: ConnectionGuard,
}

impl Deref for Connection {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // `pg_catalog` and the catalog that holds it refer to each other.
        if let Some(catalog) = self.context.get().and_then(|context| context.catalog(CATALOG)) {
            catalog.deregister_schema("pg_catalog", true).ok();
        }
    }
}

impl Connection {
    pub(super) fn new(app: App, manager: Arc<ConnectionManager>, places: Arc<Semaphore>) -> Self {
        Self(Arc::new(State { app, manager, places, signed_in: OnceLock::new(), context: OnceCell::new() }))
    }

    /// The token is checked at every step, so revoking it ends its connections too.
    async fn projects(&self) -> PgWireResult<Projects> {
        let secret = self.signed_in.get().ok_or(PgWireError::NotReadyForQuery)?.secret.as_deref();
        Ok(self.app.keyring.identify(secret).await?.projects())
    }

    pub(super) async fn parse(&self, sql: &str) -> PgWireResult<Vec<Statement>> {
        self.projects().await?;
        screen::length(sql)?;
        let sql = sql.to_owned();
        Ok(self.app.limited(|_| async move { parse(&sql) }).await?)
    }

    pub(super) async fn plan(&self, statement: &Statement) -> PgWireResult<LogicalPlan> {
        let (this, statement, projects) = (self.clone(), statement.clone(), self.projects().await?);
        Ok(self
            .app
            .limited(|guard| async move {
                Ok(this.frame(statement, projects, &guard).await?.into_unoptimized_plan())
            })
            .await?)
    }

    /// Plans over the store as it is now.
    async fn frame(
        &self,
        statement: Statement,
        projects: Projects,
        guard: &Guard,
    ) -> flakehouse::Result<DataFrame> {
        let context = self.context.get_or_try_init(|| async { self.new_context() }).await?;
        if let Some(catalog) = context.catalog(CATALOG) {
            catalog.register_schema(SCHEMA, Arc::new(MemorySchemaProvider::new()))?;
        }
        self.app
            .runner
            .store
            .session_in(context.clone(), projects)
            .await?
            .with_queries(&self.app.config.queries);
        Ok(sql::plan(context, parser::Statement::Statement(statement.into()), guard).await?)
    }

    fn new_context(&self) -> Result<SessionContext, DataFusionError> {
        let config = SessionConfig::new()
            .with_information_schema(true)
            .with_round_robin_repartition(false)
            .with_default_catalog_and_schema(CATALOG, SCHEMA);
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(self.app.runner.store.runtime().clone());
        let context = SessionContext::from(flakehouse::with_engine(state).build());
        setup_pg_catalog(&context, CATALOG, EmptyContextProvider).map_err(|error| *error)?;
        Ok(context)
    }

    pub(super) async fn execute(
        &self,
        client: &mut dyn HookClient,
        statement: &Statement,
        values: ParamValues,
        format: &Format,
    ) -> PgWireResult<Response> {
        for hook in [&TransactionStatementHook as &dyn QueryHook, &SetShowHook] {
            if let Some(response) = hook.handle_simple_query(statement, &BLANK, client).await {
                return response;
            }
        }
        match statement {
            Statement::Deallocate { .. } => return Ok(Response::Execution(Tag::new("DEALLOCATE"))),
            Statement::Discard { .. } => return Ok(Response::Execution(Tag::new("DISCARD"))),
            _ if is_housekeeping(statement) => {
                return Err(Problem::invalid_sql(format!("this is not supported: {statement}")).into());
            }
            _ => {}
        }
        let (this, statement, projects) = (self.clone(), statement.clone(), self.projects().await?);
        let page = self.app.first_page();
        let work = |guard: Guard| async move {
            let read = || async {
                let frame = this.frame(statement.clone(), projects.clone(), &guard).await?;
                let (schema, batches) = page.read(frame.with_param_values(values.clone())?, &guard).await?;
                let batches = batches.into_iter().map(maps::rows_as_text).collect::<Result<Vec<_>, _>>()?;
                Ok((maps::schema_as_text(&schema), batches))
            };
            Ok(restarting(read).await?)
        };
        let (schema, batches) = self.app.limited(work).await?;
        // The protocol has no way to say that a result was cut short.
        if batches.iter().map(|batch| batch.num_rows()).sum::<usize>() > page.size {
            let detail = format!(
                "the result has more than the server's limit of {} rows; add LIMIT and OFFSET",
                page.size
            );
            return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "row_limit", detail).into());
        }
        let options = Arc::new(FormatOptions::from_client_metadata(client.metadata()));
        let fields = Arc::new(arrow_schema_to_pg_fields(&schema, format, Some(options))?);
        let columns = fields.clone();
        let rows = batches.into_iter().flat_map(move |batch| encode_recordbatch(columns.clone(), batch));
        Ok(Response::Query(QueryResponse::new(fields, futures::stream::iter(rows))))
    }
}
