//! One route for each decision. All need the role editor, and leave a record in `triage`.

use axum::Json;
use axum::extract::State;
use flakehouse::{Decided, Decision, Launch};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Body, Path, Query};
use super::upload::{Changed, time};
use crate::access::Caller;
use crate::app::App;
use crate::problem::Problem;

pub(super) type Answer = Result<Json<Recorded>, Problem>;

/// A decision that was taken.
#[derive(Serialize, ToSchema)]
pub(super) struct Recorded {
    /// The `record_id` in `triage`.
    record_id: String,
    /// The `case_id`, `suite` and `name` of the case that it was about.
    #[schema(value_type = Option<Object>)]
    case: Option<flakehouse::Case>,
    #[serde(flatten)]
    changed: Changed,
}

pub(super) fn recorded(Decided { record_id, case, changes, .. }: Decided) -> Json<Recorded> {
    Json(Recorded { record_id, case, changed: changes.into() })
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Note {
    /// The reason, for whoever reads the record later.
    pub(super) note: Option<String>,
}

/// Close a defect
#[utoipa::path(post, path = "/v1/projects/{project}/defects/{defect}/close", tag = "triage", request_body = Option<Note>)]
pub(super) async fn close(
    State(app): State<App>,
    caller: Caller,
    Path((project, defect_id)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::CloseDefect { defect_id, false_positive: false }, note)
        .await
        .map(recorded)
}

/// Close a defect as a false positive
#[utoipa::path(post, path = "/v1/projects/{project}/defects/{defect}/false-positive", tag = "triage", request_body = Option<Note>)]
pub(super) async fn false_positive(
    State(app): State<App>,
    caller: Caller,
    Path((project, defect_id)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::CloseDefect { defect_id, false_positive: true }, note)
        .await
        .map(recorded)
}

/// Take back the closing of a defect
#[utoipa::path(post, path = "/v1/projects/{project}/defects/{defect}/reopen", tag = "triage", request_body = Option<Note>)]
pub(super) async fn reopen(
    State(app): State<App>,
    caller: Caller,
    Path((project, defect_id)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::ReopenDefect { defect_id }, note).await.map(recorded)
}

/// Unflag a case, close its defect and stop its checks
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/archive", tag = "triage", request_body = Option<Note>)]
pub(super) async fn archive(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::Archive { case }, note).await.map(recorded)
}

/// Have an archived case checked again
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/restore", tag = "triage", request_body = Option<Note>)]
pub(super) async fn restore(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::Restore { case }, note).await.map(recorded)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Critical {
    /// False takes the mark back. The default is true.
    critical: Option<bool>,
    note: Option<String>,
}

/// Put a case first in the order to fix
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/critical", tag = "triage", request_body = Option<Critical>)]
pub(super) async fn critical(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Critical { critical, note }): Body<Critical>,
) -> Answer {
    let decision = Decision::Critical { case, critical: critical.unwrap_or(true) };
    app.decide(&caller, &project, decision, note).await.map(recorded)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fixed {
    /// The first commit on a main branch that has the fix. By default, every run from now on has it.
    commit: Option<String>,
    note: Option<String>,
}

/// Say that a case is fixed; the query `fix_checks` follows the claim
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/fixed", tag = "triage", request_body = Option<Fixed>)]
pub(super) async fn fixed(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Fixed { commit, note }): Body<Fixed>,
) -> Answer {
    app.decide(&caller, &project, Decision::Fixed { case, commit }, note).await.map(recorded)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Mute {
    /// RFC 3339, or a date, within 90 days. The default is 14 days from now.
    until: Option<String>,
    note: Option<String>,
}

/// Have the gate excuse a case for a while
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/mute", tag = "triage", request_body = Option<Mute>)]
pub(super) async fn mute(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Mute { until, note }): Body<Mute>,
) -> Answer {
    let until = until.as_deref().map(time).transpose()?;
    app.decide(&caller, &project, Decision::Mute { case, until }, note).await.map(recorded)
}

/// End a case's mute
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/unmute", tag = "triage", request_body = Option<Note>)]
pub(super) async fn unmute(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(Note { note }): Body<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::Unmute { case }, note).await.map(recorded)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Alias {
    /// The case under its new name.
    to: String,
    note: Option<String>,
}

/// Carry a renamed case's history over to its new name
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/alias", tag = "triage", request_body = Alias)]
pub(super) async fn alias(
    State(app): State<App>,
    caller: Caller,
    Path((project, old)): Path<(String, String)>,
    Body(Alias { to, note }): Body<Alias>,
) -> Answer {
    app.decide(&caller, &project, Decision::Alias { old, new: to }, note).await.map(recorded)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ManualResult {
    /// Such as `passed`, `failed` or `skipped`.
    #[schema(example = "passed")]
    status: String,
    /// The launch that it belongs to. The default is a new one.
    launch: Option<String>,
    environment: Option<String>,
    /// RFC 3339, or a date. The default is now.
    time: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
    note: Option<String>,
}

/// Record a result obtained by hand
#[utoipa::path(post, path = "/v1/projects/{project}/cases/{case}/results", tag = "triage", request_body = ManualResult)]
pub(super) async fn record_result(
    State(app): State<App>,
    caller: Caller,
    Path((project, case)): Path<(String, String)>,
    Body(result): Body<ManualResult>,
) -> Answer {
    let mut launch = Launch::new(result.launch.unwrap_or_default());
    launch.time = result.time.as_deref().map(time).transpose()?;
    launch.environment = result.environment.unwrap_or_default();
    (launch.commit_sha, launch.branch) = (result.commit, result.branch);
    let status = result.status.parse().map_err(Problem::invalid)?;
    let decision = Decision::ManualResult { case, status, launch: Some(launch) };
    app.decide(&caller, &project, decision, result.note).await.map(recorded)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Deletion {
    /// Needed only if the launch's id has several.
    environment: Option<String>,
    /// The reason, for whoever reads the record later.
    note: Option<String>,
}

/// Remove a launch's attempts for good
#[utoipa::path(delete, path = "/v1/projects/{project}/launches/{launch}", tag = "triage", params(Deletion))]
pub(super) async fn delete_launch(
    State(app): State<App>,
    caller: Caller,
    Path((project, launch_id)): Path<(String, String)>,
    Query(Deletion { environment, note }): Query<Deletion>,
) -> Answer {
    app.decide(&caller, &project, Decision::DeleteLaunch { launch_id, environment }, note).await.map(recorded)
}
