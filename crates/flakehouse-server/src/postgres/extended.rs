//! The extended protocol: parse, bind and execute. Drivers use it for parameters.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::DataType;
use async_trait::async_trait;
use datafusion::common::ParamValues;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Statement, visit_expressions};
use datafusion_postgres::arrow_pg::datatypes::arrow_schema_to_pg_fields;
use datafusion_postgres::arrow_pg::datatypes::df::deserialize_parameters_with_server_types;
use datafusion_postgres::pgwire::api::portal::{Format, Portal};
use datafusion_postgres::pgwire::api::query::ExtendedQueryHandler;
use datafusion_postgres::pgwire::api::results::{DescribePortalResponse, FieldFormat, FieldInfo, Response};
use datafusion_postgres::pgwire::api::stmt::QueryParser;
use datafusion_postgres::pgwire::api::store::PortalStore;
use datafusion_postgres::pgwire::api::{ClientInfo, ClientPortalStore, Type};
use datafusion_postgres::pgwire::error::{PgWireError, PgWireResult};
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;
use datafusion_postgres::{DfSessionService, Parser};
use futures::Sink;

use super::connection::{BLANK, Connection};
use super::parse::is_housekeeping;
use crate::problem::Problem;

/// It works out the wire types of a plan's parameters.
static TYPES: LazyLock<Arc<Parser>> =
    LazyLock::new(|| DfSessionService::new(BLANK.clone().into()).query_parser());

#[derive(Clone)]
pub(super) struct Prepared {
    statement: Statement,
    /// It only tells the types. Each execution plans anew, or it would read an old snapshot.
    plan: Option<LogicalPlan>,
    parameters: Vec<Type>,
}

fn values(portal: &Portal<Prepared>) -> PgWireResult<ParamValues> {
    let types: Vec<_> = portal.statement.statement.parameters.iter().map(Some).collect();
    deserialize_parameters_with_server_types(portal, &[] as &[Option<&DataType>], &types)
}

/// Whether a parameter stands in `= ANY($1)`, for which the planner infers no type.
fn is_list(statement: &Statement, number: usize) -> bool {
    let found = visit_expressions(statement, |expression| match expression {
        Expr::AnyOp { right, .. } if right.to_string() == format!("${number}") => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}

#[async_trait]
impl QueryParser for Connection {
    type Statement = Prepared;

    async fn parse_sql<C>(&self, _: &C, sql: &str, _: &[Option<Type>]) -> PgWireResult<Option<Prepared>>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let mut statements = self.parse(sql).await?;
        let Some(statement) = statements.pop() else { return Ok(None) };
        if !statements.is_empty() {
            return Err(Problem::invalid_sql("a prepared statement holds one command").into());
        }
        if is_housekeeping(&statement) {
            return Ok(Some(Prepared { statement, plan: None, parameters: Vec::new() }));
        }
        let plan = self.plan(&statement).await?;
        let types = TYPES.get_parameter_types(&(String::new(), Some((statement.clone(), plan.clone()))))?;
        let parameters = types.into_iter().zip(1..).map(|(kind, number)| match kind {
            Type::UNKNOWN | Type::TEXT if is_list(&statement, number) => Type::TEXT_ARRAY,
            Type::UNKNOWN => Type::TEXT,
            known => known,
        });
        Ok(Some(Prepared { parameters: parameters.collect(), statement, plan: Some(plan) }))
    }

    fn get_parameter_types(&self, prepared: &Prepared) -> PgWireResult<Vec<Type>> {
        Ok(prepared.parameters.clone())
    }

    fn get_result_schema(
        &self,
        prepared: &Prepared,
        format: Option<&Format>,
    ) -> PgWireResult<Vec<FieldInfo>> {
        match (&prepared.plan, &prepared.statement) {
            (Some(plan), _) => arrow_schema_to_pg_fields(
                &super::maps::schema_as_text(plan.schema().as_arrow()),
                format.unwrap_or(&Format::UnifiedText),
                None,
            ),
            (None, Statement::ShowVariable { .. }) => {
                Ok(vec![FieldInfo::new("show".into(), None, None, Type::VARCHAR, FieldFormat::Text)])
            }
            (None, _) => Ok(Vec::new()),
        }
    }
}

#[async_trait]
impl ExtendedQueryHandler for Connection {
    type Statement = Prepared;
    type QueryParser = Self;

    fn query_parser(&self) -> Arc<Self> {
        Arc::new(self.clone())
    }

    /// The values can settle a column's type, as in `SELECT $1`.
    async fn do_describe_portal<C>(
        &self,
        _: &mut C,
        portal: &Portal<Prepared>,
    ) -> PgWireResult<DescribePortalResponse>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        let (mut bound, values) = (portal.statement.statement.clone(), values(portal)?);
        if let Some(plan) = bound.plan.take() {
            bound.plan =
                Some(self.app.limited(|_| async move { Ok(plan.with_param_values(values)?) }).await?);
        }
        self.get_result_schema(&bound, Some(&portal.result_column_format)).map(DescribePortalResponse::new)
    }

    async fn do_query<C>(&self, client: &mut C, portal: &Portal<Prepared>, _: usize) -> PgWireResult<Response>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = Prepared>,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        self.execute(
            client,
            &portal.statement.statement.statement,
            values(portal)?,
            &portal.result_column_format,
        )
        .await
    }
}
