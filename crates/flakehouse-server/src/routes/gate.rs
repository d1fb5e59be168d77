//! The route that judges a report.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use flakehouse::GateRules;
use serde::Deserialize;
use serde_json::Value;
use utoipa::IntoParams;

use super::extract::Path;
use super::stated::{Stated, With};
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Asked {
    /// Whose failures pass: `flake`, `already_broken`, or both with a comma between.
    #[param(default = "flake")]
    excuse: Option<String>,
    /// Whether a case that passed only on a retry, and is no known flake, blocks.
    #[param(default = false)]
    fail_on_new_flake: Option<bool>,
    /// The test runner's exit status. One that no failed test explains blocks.
    exit_code: Option<i64>,
}

/// Judge one report by the history, and store nothing
#[utoipa::path(post, path = "/v1/projects/{project}/gate", tag = "upload", params(Stated, Asked),
    request_body(content = String, content_type = "application/octet-stream",
        description = "A report in any format that `flakehouse ingest` reads, perhaps gzipped.",
        example = "<testsuite><testcase classname=\"cart\" name=\"adds an item\"/></testsuite>"),
    responses((status = OK, body = Object, description = "The judgement, also if the gate blocks: `passed`, \
        `run_errors`, `unrun_cases`, `earlier_launches`, and a row in `failures` for each failure, with its `columns`.")))]
pub(super) async fn gate(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    With(stated, asked): With<Asked>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let project = caller.project(&app, &project, Role::Uploader)?;
    let mut rules = GateRules::default();
    if let Some(words) = asked.excuse {
        rules.excuse =
            words.split(',').map(str::parse).collect::<Result<_, _>>().map_err(Problem::invalid)?;
    }
    rules.fail_on_new_flake = asked.fail_on_new_flake.unwrap_or(false);
    let (content, launch) = (stated.content(&app, &headers)?, stated.launch(&project).await?);
    let judgement = app.judge(project, launch, (body, content), rules, asked.exit_code.unwrap_or(0)).await?;
    Ok(Json(judgement.to_json()?))
}
