//! A team's own models: the list, their rows, and adding or removing one.

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::StringRejection;
use axum::response::Response;
use flakehouse::{ModelError, Projects};

use super::extract::{Path, Query};
use super::read;
use super::triage::Note;
use super::upload::Changed;
use super::wanted::Wanted;
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;
use crate::query::Encoding;

// The document takes its parameters from the query's file.
#[utoipa::path(get, path = "/v1/projects/{project}/models", tag = "models")]
pub(super) async fn list(
    app: State<App>,
    caller: Caller,
    Path(project): Path<String>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    read::query(app, caller, Path((project, "models".into())), wanted).await
}

#[utoipa::path(get, path = "/v1/projects/{project}/tables", tag = "read")]
pub(super) async fn tables(
    app: State<App>,
    caller: Caller,
    Path(project): Path<String>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    read::query(app, caller, Path((project, "tables".into())), wanted).await
}

/// The rows of a model
#[utoipa::path(
    get,
    path = "/v1/projects/{project}/models/{model}",
    tag = "models",
    operation_id = "model_rows"
)]
pub(super) async fn rows(
    State(app): State<App>,
    caller: Caller,
    Path((project, model)): Path<(String, String)>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    let (reading, wanted) = (app.reading(&caller, &project).await?, wanted.alone()?);
    let stored = reading.project.clone();
    let known = app.query(&reading, "models", Vec::new(), app.first_page(), Encoding::Json).await?;
    if !known.parse::<serde_json::Value>()?.iter().any(|row| row["name"] == *model) {
        return Err(flakehouse::Error::from(ModelError::Unknown(model)).into());
    }
    // A model's name has only letters, digits and underscores. Its first columns order the pages.
    let select = format!("SELECT * EXCLUDE (project) FROM \"{model}\"");
    let ordered = app.workers.finish(async move {
        let columns = stored.session().await?.sql(&select).await?.schema().fields().len();
        let places: Vec<_> = (1..=columns).map(|place| place.to_string()).collect();
        Ok(format!("{select} ORDER BY {}", places.join(", ")))
    });
    let sql = ordered.await?;
    Ok(wanted.answer(app.sql(Projects::Only(vec![project]), sql, None, wanted.page, wanted.encoding).await?))
}

/// Add or replace a model, and fill it from history
#[utoipa::path(put, path = "/v1/projects/{project}/models/{model}", tag = "models", operation_id = "add_model", params(Note),
    request_body(content = String, content_type = "text/plain", description = "The model's SQL file."),
    responses((status = OK, description = "Added and filled.", body = Changed)))]
pub(super) async fn add(
    State(app): State<App>,
    caller: Caller,
    Path((project, model)): Path<(String, String)>,
    Query(Note { note }): Query<Note>,
    sql: Result<String, StringRejection>,
) -> Result<Json<Changed>, Problem> {
    let project = app.existing(&caller, &project, Role::Editor).await?;
    let sql = sql.map_err(|refused| Problem::new(refused.status(), "invalid", refused.body_text()))?;
    let signature = caller.signature(note);
    app.workers
        .finish(async move { Ok(Json(project.add_models(&[(model, sql)], &signature).await?.into())) })
        .await
}

/// Remove a model and its table
#[utoipa::path(delete, path = "/v1/projects/{project}/models/{model}", tag = "models", operation_id = "remove_model", params(Note),
    responses((status = OK, description = "Removed.", body = Changed)))]
pub(super) async fn remove(
    State(app): State<App>,
    caller: Caller,
    Path((project, model)): Path<(String, String)>,
    Query(Note { note }): Query<Note>,
) -> Result<Json<Changed>, Problem> {
    let (project, signature) = (app.existing(&caller, &project, Role::Editor).await?, caller.signature(note));
    app.workers.finish(async move { Ok(Json(project.remove_model(&model, &signature).await?.into())) }).await
}
