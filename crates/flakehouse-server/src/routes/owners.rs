//! Whose each case is.

use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use bytes::Bytes;
use flakehouse::{CodeOwners, Decision};
use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Path, Query};
use super::triage::{Answer, Note, recorded};
use crate::access::{Caller, Role};
use crate::app::App;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Stated {
    /// Whether GitLab's rules hold, as they do anyway for a file with a section or an exclusion.
    gitlab: Option<bool>,
    /// The reason, for whoever reads the record later.
    note: Option<String>,
}

/// Give cases their owners by a CODEOWNERS file
#[utoipa::path(put, path = "/v1/projects/{project}/owners", tag = "triage", operation_id = "set_owners", params(Stated),
    request_body(content = String, content_type = "text/plain", description = "The whole file.", example = "* @shop/platform"))]
pub(super) async fn set(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    Query(Stated { gitlab, note }): Query<Stated>,
    file: Result<Bytes, BytesRejection>,
) -> Answer {
    caller.project(&app, &project, Role::Editor)?;
    let owners = CodeOwners::read_as("CODEOWNERS", &file?[..], gitlab == Some(true))
        .map_err(flakehouse::Error::from)?;
    let skipped = owners.warnings().to_vec();
    let mut decided = app.decide(&caller, &project, Decision::Owners(owners), note).await?;
    decided.changes.warnings.extend(skipped);
    Ok(recorded(decided))
}

/// Take all owners away
#[utoipa::path(
    delete,
    path = "/v1/projects/{project}/owners",
    tag = "triage",
    operation_id = "clear_owners",
    params(Note)
)]
pub(super) async fn clear(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    Query(Note { note }): Query<Note>,
) -> Answer {
    app.decide(&caller, &project, Decision::Owners(CodeOwners::default()), note).await.map(recorded)
}
