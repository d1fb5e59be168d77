//! The route that takes reports.

use arrow::compute::kernels::cast_utils::string_to_datetime;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use chrono::{DateTime, Datelike, Utc};
use flakehouse::Changes;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::Path;
use super::stated::{Stated, With};
use crate::Role;
use crate::access::Caller;
use crate::app::App;
use crate::intake::Taken;
use crate::problem::Problem;

/// The `Content-Type` of an upload whose body [`flakehouse_reports::Report::pack`] wrote.
pub const PACKED_REPORT: &str = flakehouse_reports::PACKED_MEDIA_TYPE;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Upload {
    /// Whether to update scores and defects before answering.
    #[param(default = true)]
    refresh: Option<bool>,
}

/// What a refresh or a decision changed.
#[derive(Serialize, ToSchema)]
pub(super) struct Changed {
    /// The uploads that were taken in, which may include other callers'.
    uploads: usize,
    /// The uploads that were passed over, because they had been taken before.
    repeats: usize,
    /// The defects that opened, as rows of `defects`.
    #[schema(value_type = Vec<Object>)]
    opened: Vec<flakehouse::Defect>,
    /// The defects that closed.
    #[schema(value_type = Vec<Object>)]
    closed: Vec<flakehouse::Defect>,
    warnings: Vec<String>,
}

impl From<Changes> for Changed {
    fn from(Changes { uploads, repeats, opened, closed, warnings, .. }: Changes) -> Self {
        Self { uploads, repeats, opened, closed, warnings }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Stored {
    launch_id: String,
    /// The attempts in the report.
    attempts: u64,
    /// The file's path in the store.
    path: String,
    /// False if the very same upload was there already.
    created: bool,
    #[serde(flatten)]
    changed: Changed,
}

/// Store one report
#[utoipa::path(post, path = "/v1/projects/{project}/launches", tag = "upload", params(Stated, Upload),
    request_body(content = String, content_type = "application/octet-stream",
        description = "A report in any format that `flakehouse ingest` reads, perhaps gzipped.",
        example = "<testsuite><testcase classname=\"cart\" name=\"adds an item\"/></testsuite>"),
    responses((status = CREATED, description = "Stored.", body = Stored),
        (status = OK, description = "It was stored before, and counts once.", body = Stored)))]
pub(super) async fn upload(
    State(app): State<App>,
    caller: Caller,
    Path(project): Path<String>,
    With(stated, upload): With<Upload>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Stored>), Problem> {
    let project = caller.project(&app, &project, Role::Uploader)?;
    let (content, launch) = (stated.content(&app, &headers)?, stated.launch(&project).await?);
    let launch_id = launch.id.clone();
    let Taken { uploaded, changes } =
        app.take(project, launch, (body, content), upload.refresh.unwrap_or(true)).await?;
    // After a compaction the file is new again, and it is the refresh that knows the repeat.
    let created = uploaded.created && !(changes.repeats > 0 && changes.uploads == 0);
    let (attempts, path) = (uploaded.attempts, uploaded.path);
    let stored = Stored { launch_id, attempts, path, created, changed: changes.into() };
    Ok((if created { StatusCode::CREATED } else { StatusCode::OK }, Json(stored)))
}

pub(crate) fn time(text: &str) -> Result<DateTime<Utc>, Problem> {
    // The engine compares times as nanoseconds, which end in 2262.
    let time = string_to_datetime(&Utc, text).ok().filter(|time| (1970..2200).contains(&time.year()));
    time.ok_or_else(|| {
        Problem::invalid(format!(
            "time must be like 2026-01-31T09:00:00Z, from 1970 to 2199, with any + sent as %2B, not {text:?}"
        ))
    })
}
