//! A project's settings: as they are, changed, and tried out.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use flakehouse::{Decision, Settings};
use serde_json::{Map, Value};

use super::extract::{Body, Path, Query};
use super::triage::{Answer, Note, recorded};
use super::wanted::Wanted;
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;

/// The present settings
#[utoipa::path(get, path = "/v1/projects/{project}/settings", tag = "read",
    responses((status = OK, description = "Each setting, by name.", body = Object)))]
pub(super) async fn show(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
) -> Result<Json<Settings>, Problem> {
    Ok(Json(app.existing(&caller, &project, Role::Viewer).await?.settings().await?))
}

/// Change settings, from each case's next check
#[utoipa::path(patch, path = "/v1/projects/{project}/settings", tag = "triage", params(Note),
    request_body(content = Object, description = "The settings to change, by name.", example = json!({"threshold": 20})))]
pub(super) async fn change(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    Query(Note { note }): Query<Note>,
    Body(changes): Body<Map<String, Value>>,
) -> Answer {
    if changes.is_empty() {
        return Err(Problem::invalid(format!("give at least one of {}", Settings::KEYS.join(", "))));
    }
    let changes = changes.into_iter().map(|(name, value)| match typed(&value) {
        Some(text) => Ok((name, text)),
        None => {
            Err(Problem::invalid(format!("{name} must be a number, a boolean, text or a list, not {value}")))
        }
    });
    app.decide(&caller, &project, Decision::Settings(changes.collect::<Result<_, _>>()?), note)
        .await
        .map(recorded)
}

/// A value as it would be typed after `settings set`.
fn typed(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(items) => Some(items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(",")),
        Value::Null | Value::Object(_) => None,
    }
}

/// All the cases whose flag or open defect other settings would change; it changes nothing
#[utoipa::path(get, path = "/v1/projects/{project}/settings/preview", tag = "read")]
pub(super) async fn preview(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    wanted: Wanted,
) -> Result<Response, Problem> {
    let project = app.existing(&caller, &project, Role::Viewer).await?;
    let wanted = wanted.beside(&[])?;
    Ok(wanted.answer(app.preview(&project, wanted.arguments.clone(), wanted.encoding).await?))
}
