//! Routes that give rows, and the lists of what can be asked for.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use datafusion::common::{ParamValues, ScalarValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::extract::{Body, Path};
use super::wanted::Wanted;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;
use crate::query::Encoding;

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
    /// The only values that it takes, unless this is empty.
    choices: Vec<String>,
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
            choices: parameter.choices,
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
    let reading = app.reading(&caller, &project).await?;
    let wanted = wanted.beside(&app.config.queries.get(&name)?.parameters)?;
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

// The document takes its parameters from the query's file.
#[utoipa::path(get, path = "/v1/projects/{project}/launches", tag = "read")]
pub(super) async fn launches(
    app: State<App>,
    caller: Caller,
    Path(project): Path<String>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    query(app, caller, Path((project, "launches".into())), wanted).await
}

/// One case, with its owners, scores and verdict
#[utoipa::path(get, path = "/v1/projects/{project}/cases/{case}", tag = "read", operation_id = "case",
    responses((status = OK, description = "The row of the query `case_summary`.", body = Object)))]
pub(super) async fn case(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
) -> Result<Json<Value>, Problem> {
    let reading = app.reading(&caller, &project).await?;
    let is_id = case.len() == 16 && case.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (stored, text) = (reading.project.clone(), case.clone());
    let id = if is_id {
        text
    } else {
        app.limited(|_| async move { Ok(stored.find_case(&text).await?.case_id) }).await?
    };
    let rows = app
        .query(&reading, "case_summary", vec![("case_id".into(), id)], app.first_page(), Encoding::Json)
        .await?;
    rows.parse()?.pop().map(Json).ok_or_else(|| Problem::not_found(format!("no case has the id {case:?}")))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sql {
    /// One statement that only reads.
    #[schema(example = "SELECT project, name, flaky_score FROM case_scores WHERE flagged")]
    sql: String,
    /// Values to bind: an array for `$1`, `$2` and so on, or an object for `$name`.
    params: Option<Value>,
}

fn bound(params: Value) -> Result<ParamValues, Problem> {
    let scalar = |value: Value| match value {
        Value::Null => Ok(ScalarValue::Null),
        Value::Bool(truth) => Ok(truth.into()),
        Value::Number(number) => Ok(number.as_i64().map_or(number.as_f64().into(), ScalarValue::from)),
        Value::String(text) => Ok(text.into()),
        other => {
            Err(Problem::invalid(format!("each of params is text, a number, a boolean or null, not {other}")))
        }
    };
    match params {
        Value::Array(values) => Ok(values.into_iter().map(scalar).collect::<Result<Vec<_>, _>>()?.into()),
        Value::Object(values) => {
            let pairs = values.into_iter().map(|(name, value)| Ok((name, scalar(value)?)));
            Ok(pairs.collect::<Result<Vec<_>, Problem>>()?.into())
        }
        other => Err(Problem::invalid(format!("params is an array or an object, not {other}"))),
    }
}

/// Run read-only SQL over the projects that the caller sees
#[utoipa::path(post, path = "/v1/sql", tag = "read", request_body = Sql)]
pub(super) async fn sql(
    State(app): State<App>,
    caller: Caller,
    wanted: Wanted,
    Body(Sql { sql, params }): Body<Sql>,
) -> Result<Response, Problem> {
    let (wanted, values) = (wanted.alone()?, params.map(bound).transpose()?);
    Ok(wanted.answer(app.sql(caller.projects(), sql, values, wanted.page, wanted.encoding).await?))
}
