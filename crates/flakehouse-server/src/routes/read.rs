//! Routes that give rows, and the lists of what can be asked for.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Body, Path};
use super::wanted::Wanted;
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;
use crate::query::Reading;

#[derive(Serialize, ToSchema)]
pub(super) struct ProjectName {
    project: String,
}

/// The projects that the caller sees
#[utoipa::path(get, path = "/v1/projects", tag = "read",
    responses((status = OK, description = "Sorted by name.", body = [ProjectName])))]
pub(super) async fn projects(
    State(app): State<App>,
    caller: Caller,
) -> Result<Json<Vec<ProjectName>>, Problem> {
    Ok(Json(app.projects(&caller).await?.into_iter().map(|project| ProjectName { project }).collect()))
}

#[derive(Serialize, ToSchema)]
pub(super) struct NamedQuery {
    name: String,
    description: String,
    parameters: Vec<QueryParameter>,
}

#[derive(Serialize, ToSchema)]
struct QueryParameter {
    name: String,
    /// `text`, `integer`, `float`, `boolean` or `timestamp`.
    r#type: &'static str,
    required: bool,
    default: Option<String>,
    help: String,
}

/// The named queries
#[utoipa::path(get, path = "/v1/queries", tag = "read",
    responses((status = OK, description = "Sorted by name.", body = [NamedQuery])))]
pub(super) async fn queries(State(app): State<App>, _: Caller) -> Json<Vec<NamedQuery>> {
    let queries = app.config.queries.iter().map(|query| {
        let parameters = query.parameters.iter().cloned().map(|parameter| QueryParameter {
            name: parameter.name,
            r#type: parameter.kind.as_str(),
            required: parameter.required,
            default: parameter.default,
            help: parameter.help,
        });
        NamedQuery {
            name: query.name.clone(),
            description: query.description.clone(),
            parameters: parameters.collect(),
        }
    });
    Json(queries.collect())
}

/// A named query's SQL
#[utoipa::path(get, path = "/v1/queries/{name}", tag = "read",
    responses((status = OK, description = "The whole file.", body = String)))]
pub(super) async fn query_sql(
    State(app): State<App>,
    _: Caller,
    Path(name): Path<String>,
) -> Result<String, Problem> {
    Ok(app.config.queries.get(&name)?.sql.clone())
}

// The document has a path for each query file in place of this one.
#[utoipa::path(get, path = "/v1/projects/{project}/queries/{name}", tag = "queries")]
pub(super) async fn query(
    State(app): State<App>,
    caller: Caller,
    Path((project, name)): Path<(String, String)>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    let reading = Reading::of(caller.project(&app, &project, Role::Viewer)?);
    Ok(wanted
        .answer(app.query(&reading, &name, wanted.arguments.clone(), wanted.page, wanted.encoding).await?))
}

// The document takes its parameters from the query's file.
#[utoipa::path(get, path = "/v1/projects/{project}/defects", tag = "read")]
pub(super) async fn defects(
    app: State<App>,
    caller: Caller,
    Path(project): Path<String>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    query(app, caller, Path((project, "defects".into())), wanted).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sql {
    /// One statement that only reads.
    #[schema(example = "SELECT project, name, flaky_score FROM case_scores WHERE flagged")]
    sql: String,
}

/// Run read-only SQL over the projects that the caller sees
#[utoipa::path(post, path = "/v1/sql", tag = "read", request_body = Sql)]
pub(super) async fn sql(
    State(app): State<App>,
    caller: Caller,
    wanted: Wanted,
    Body(Sql { sql }): Body<Sql>,
) -> Result<Response, Problem> {
    wanted.refuse_arguments()?;
    Ok(wanted.answer(app.sql(caller.projects(), sql, wanted.page, wanted.encoding).await?))
}
