//! Plans and runs a query, under the limits and the session's settings.

use std::future::pending;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion_postgres::pgwire::api::Type;
use flakehouse::limits::Guard;
use flakehouse::serving::Page;
use flakehouse::{Projects, restarting, serving};

use crate::Host;
use crate::catalog::{Catalog, DATABASE, PUBLIC};
use crate::commands::Query;
use crate::connection::Connection;
use crate::error::{Problem, State};
use crate::parameters::{self, Parameter};
use crate::session::{Session, Settings};
use crate::wire::{Rows, wire_type};
use crate::{dialect, functions};

/// What planning needs of a connection.
struct Planner {
    host: Arc<dyn Host>,
    projects: Projects,
    settings: Settings,
    first_seen: Arc<OnceLock<Arc<dyn SchemaProvider>>>,
    guard: Guard,
}

impl Planner {
    fn translate(&self, query: &Statement, given: &[Option<&Parameter>]) -> Result<Statement, Problem> {
        let mut statement = query.clone();
        parameters::bind(&mut statement, given)?;
        dialect::translate(&mut statement, &self.settings)?;
        Ok(statement)
    }

    /// Plans over the store as it is now, or as it was if the transaction asks for that.
    async fn plan(&self, statement: Statement) -> flakehouse::Result<DataFrame> {
        let mut config = SessionConfig::new()
            .with_information_schema(true)
            .with_round_robin_repartition(false)
            .with_default_catalog_and_schema(DATABASE, PUBLIC);
        config.options_mut().execution.time_zone = Some(self.settings.zone().for_arrow().to_string());
        // The check refuses sound SQL that aggregates an `IS TRUE`.
        config.options_mut().execution.skip_physical_aggregate_schema_check = true;
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config)
            .with_runtime_env(self.host.store().runtime().clone());
        let context = SessionContext::from(flakehouse::with_engine(state).build());
        let tables = match self.first_seen.get().filter(|_| self.settings.is_repeatable()) {
            Some(tables) => tables.clone(),
            None => self.tables(&context).await?,
        };
        let catalog = Catalog::new(tables, self.settings.clone()).await?;
        functions::register(&context, &self.settings);
        catalog.register(&context);
        serving::plan(&context, parser::Statement::Statement(statement.into()), &self.guard).await
    }

    async fn tables(&self, context: &SessionContext) -> flakehouse::Result<Arc<dyn SchemaProvider>> {
        let session = self.host.store().session_in(context.clone(), self.projects.clone()).await?;
        session.with_queries(self.host.queries());
        let tables = context.catalog(DATABASE).and_then(|catalog| catalog.schema(PUBLIC));
        let tables = tables.unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        self.first_seen.get_or_init(|| tables.clone());
        Ok(tables)
    }
}

impl Connection {
    /// Does `work` until it ends, the client cancels it, or either time limit is reached.
    async fn limited<T, F>(
        &self,
        session: &Session,
        work: impl FnOnce(Planner) -> F + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        let (host, projects) = (self.host.clone(), self.projects().await?);
        let (settings, first_seen) = (session.settings.clone(), session.first_seen.clone());
        let canceled = self.client()?.handle.start_query().await;
        let timeout = async {
            match session.settings.timeout() {
                Some(time) => tokio::time::sleep(time).await,
                None => pending().await,
            }
        };
        tokio::select! {
            outcome = self.on_host(|guard| work(Planner { host, projects, settings, first_seen, guard })) => outcome,
            Ok(()) = canceled => Err(State::Canceled.because("canceling statement due to user request")),
            () = timeout => Err(State::Canceled.because("canceling statement due to statement timeout")),
        }
    }

    pub(crate) async fn read(
        &self,
        session: &Session,
        query: &Query,
        parameters: &Arc<[Parameter]>,
    ) -> Result<Rows, Problem> {
        let (query, parameters, limit) = (query.clone(), parameters.clone(), self.host.row_limit());
        let work = move |planner: Planner| async move {
            let statement = planner.translate(&query, &parameters.iter().map(Some).collect::<Vec<_>>())?;
            let read = || async {
                let frame = planner.plan(statement.clone()).await?;
                Page { offset: 0, size: limit, counts: false }.read(frame, &planner.guard).await
            };
            let (schema, batches, _) = match restarting(read).await {
                Err(error) if error.is_stale() && planner.settings.is_repeatable() => {
                    let detail = "a compaction removed files that this transaction reads; start it again";
                    return Err(State::Serialization.because(detail));
                }
                outcome => outcome?,
            };
            // The protocol has no way to say that a result was cut short.
            if batches.iter().map(RecordBatch::num_rows).sum::<usize>() > limit {
                let detail = format!(
                    "the result has more than the server's limit of {limit} rows; add LIMIT and OFFSET"
                );
                return Err(State::Limit.because(detail));
            }
            let schema = batches.first().map_or(schema, RecordBatch::schema);
            Ok(Rows::new(&concat_batches(&schema, &batches).map_err(Problem::invalid_sql)?)?)
        };
        self.limited(session, work).await
    }

    /// The query's columns, without running it.
    pub(crate) async fn columns(
        &self,
        session: &Session,
        query: &Query,
        parameters: &Arc<[Parameter]>,
    ) -> Result<Rows, Problem> {
        let (query, parameters) = (query.clone(), parameters.clone());
        let work = |planner: Planner| async move {
            let statement = planner.translate(&query, &parameters.iter().map(Some).collect::<Vec<_>>())?;
            let (state, plan) = restarting(|| planner.plan(statement.clone())).await?.into_parts();
            // Only the analyzer settles some types, such as those of a UNION.
            let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?;
            Ok(Rows::new(&RecordBatch::new_empty(plan.schema().inner().clone()))?)
        };
        self.limited(session, work).await
    }

    /// The types that the client declared, and for the rest those that the query implies, or text.
    pub(crate) async fn parameter_types(
        &self,
        session: &Session,
        query: &Query,
        declared: &[u32],
    ) -> Result<Vec<Type>, Problem> {
        let named = parameters::named_in(query);
        let count = declared.len().max(named.last_key_value().map_or(0, |(number, _)| *number));
        let mut types: Vec<_> = (1..=count)
            .map(|number| {
                let declared = declared.get(number - 1).copied().and_then(Type::from_oid);
                declared.filter(|kind| *kind != Type::UNKNOWN).or_else(|| named.get(&number)?.clone())
            })
            .collect();
        if types.contains(&None) {
            let query = query.clone();
            let work = |planner: Planner| async move {
                let known: Vec<_> = types.iter().map(|kind| kind.as_ref().map(Parameter::stand_in)).collect();
                let statement =
                    planner.translate(&query, &known.iter().map(Option::as_ref).collect::<Vec<_>>())?;
                // Some SQL plans only with its values. If it is wrong, running it says so.
                let frame = planner.plan(statement).await.ok();
                let implied = frame.and_then(|frame| frame.logical_plan().get_parameter_fields().ok());
                for (index, kind) in types.iter_mut().enumerate().filter(|(_, kind)| kind.is_none()) {
                    let field =
                        implied.as_ref().and_then(|fields| fields.get(&format!("${}", index + 1))?.as_ref());
                    *kind = field.map(|field| wire_type(field));
                }
                Ok(types)
            };
            types = self.limited(session, work).await?;
        }
        Ok(types.into_iter().map(|kind| kind.unwrap_or(Type::TEXT)).collect())
    }
}
