//! Stores the reports of one launch.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use flakehouse_reports::table::Row;
use flakehouse_reports::{Attempt, Labels, Origin};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::replays::as_replayed;
use super::reruns::Standing;
use super::rows::Rows;
use crate::catalog::present_views;
use crate::store::layout::KEY_DIGITS;
use crate::store::manifest::latest_time;
use crate::store::writer::AttemptsWriter;
use crate::store::{Part, order};
use crate::{Error, Project, Result, case_id, restarting};

/// The launch that a report belongs to. Uploads with one id and environment form one launch.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Launch {
    /// The id, such as a CI run's number.
    pub id: String,
    /// What tells apart matrix jobs that share an id. It may be empty.
    pub environment: String,
    /// When the launch ran. The default is the moment of the upload.
    pub time: Option<DateTime<Utc>>,
    /// The commit that was tested.
    pub commit_sha: Option<String>,
    /// The branch that was tested.
    pub branch: Option<String>,
    /// Which re-run of the CI job this is, from 1.
    pub run_attempt: u32,
    /// The CI job's name, which its re-runs share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// What tells this run of that job from its others, where CI does not count them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_run: Option<String>,
    /// A link to the CI job.
    #[serde(skip)]
    pub url: Option<String>,
    /// Whether this is old history, whose defects notify nobody.
    #[serde(skip)]
    pub backfill: bool,
    /// The team's own dimensions, for every attempt. They stand over a report's of the same key.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
}

impl Launch {
    /// A first run, about which only the id is known.
    pub fn new(id: impl Into<String>) -> Self {
        let (id, environment) = (id.into(), String::new());
        Self {
            id,
            environment,
            time: None,
            commit_sha: None,
            branch: None,
            run_attempt: 1,
            job: None,
            job_run: None,
            url: None,
            backfill: false,
            labels: Labels::new(),
        }
    }

    pub(crate) fn check_id(&self) -> Result<()> {
        if self.id.trim().is_empty() {
            return Err(UploadError::NoLaunchId.into());
        }
        Ok(())
    }
}

/// What an upload stored.
#[derive(Debug, Clone, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Uploaded {
    /// The file's path in the store.
    pub path: String,
    /// The attempts in it.
    pub attempts: u64,
    /// False if the very same upload was there already.
    pub created: bool,
    /// The columns of an imported table that were not stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

/// An upload that cannot be stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum UploadError {
    #[error("the launch's id is empty")]
    NoLaunchId,
    #[error("the run attempt must be from 1 to 65535, not {0}")]
    RunAttempt(u32),
    #[error("{what} is dated in the future, at {}, where it would hide every later result; give its true time", time.format("%FT%TZ"))]
    Future { what: String, time: DateTime<Utc> },
    #[error("{0} holds no test results")]
    Empty(String),
    #[error("{file}: {source}")]
    Unreadable { file: String, source: std::io::Error },
    #[error("{file}: not a readable Parquet file: {source}")]
    Parquet { file: String, source: parquet::errors::ParquetError },
    #[error("{file}: {source}")]
    Columns { file: String, source: flakehouse_reports::Cause },
    #[error("{file}: the column {column} has the type {found}, and must be {expected}")]
    Type { file: String, column: &'static str, found: String, expected: &'static str },
    #[error("{file}: the column launch_time is missing")]
    NoTime { file: String },
    #[error("{file}, row {row}, column {column}: {cause}")]
    Value { file: String, row: u64, column: &'static str, cause: String },
    #[error("{file}, row {row}: {source}")]
    Label { file: String, row: u64, source: flakehouse_reports::LabelError },
    #[error("{file}: a case is repeated more than 65535 times in the launch {launch_id:?}")]
    Repeats { file: String, launch_id: String },
}

impl Project {
    pub(crate) async fn upload_attempts(
        &self,
        launch: &Launch,
        source: &str,
        attempts: &[Attempt],
        (labels, origins): (&[Labels], &[Origin]),
        digest: &[u8],
    ) -> Result<Uploaded> {
        launch.check_id()?;
        if !(1..=u16::MAX.into()).contains(&launch.run_attempt) {
            return Err(UploadError::RunAttempt(launch.run_attempt).into());
        }
        fn filled(text: &Option<String>) -> Option<&str> {
            text.as_deref().filter(|text| !text.is_empty())
        }
        let placed = match launch.may_be_rerun() {
            true => if_allowed(
                restarting(|| async { self.among_reruns(&present_views(self).await?, launch).await }).await,
            )?,
            false => None,
        };
        let (launch, standing) = &placed.unwrap_or_else(|| (launch.clone(), Standing::new()));
        let (time, key) = (launch.time.unwrap_or_else(Utc::now), upload_key(launch, digest)?);
        if time > latest_time(Utc::now()) {
            return Err(UploadError::Future { what: format!("the launch {:?}", launch.id), time }.into());
        }
        let (mut rows, job_id) = (Rows::default(), launch.job_id(&key));
        let has_output = attempts.iter().any(|attempt| attempt.trace.output.is_some());
        let (replayed, keeps_output) = futures::try_join!(self.replayed(launch, attempts, origins), async {
            Ok(has_output && self.keeps_output().await?)
        })?;
        let starts: HashMap<_, _> =
            origins.iter().map(|origin| (origin.attempts.start, origin.started_at)).collect();
        for (at, attempt) in
            attempts.iter().enumerate().filter(|(at, attempt)| !replayed[*at] || attempt.attempt == 1)
        {
            // Beside another job's failure, a pass is a second account of it, and no retry.
            let beside = (!standing.is_empty())
                .then(|| standing.get(&case_id(&attempt.suite, &attempt.name)))
                .flatten();
            let (run_attempt, number) = beside.copied().unwrap_or((launch.run_attempt, attempt.attempt));
            let row = Row {
                launch_id: &launch.id,
                launch_time: Some(time),
                environment: &launch.environment,
                commit_sha: filled(&launch.commit_sha),
                branch: filled(&launch.branch),
                source: Some(source),
                url: filled(&launch.url),
                suite: &attempt.suite,
                name: &attempt.name,
                run_attempt,
                attempt: Some(number),
                status: attempt.status,
                duration_ms: attempt.duration_ms,
                message: attempt.message.as_deref(),
                file: attempt.file.as_deref(),
                job_id: Some(&job_id),
                position: attempt.trace.position,
                started_at: attempt.trace.started_at.or(starts.get(&at).copied().flatten()),
                worker: attempt.trace.worker.as_deref(),
                output: attempt.trace.output.as_deref().filter(|_| keeps_output),
            };
            let labels = launch.labels.over(labels.get(at).unwrap_or(&launch.labels));
            rows.push(&if replayed[at] { as_replayed(row) } else { row }, labels)?;
        }
        let file = AttemptsWriter::encode(&order::sort(rows.take()?)?)?;
        let (file, _) = file.ok_or_else(|| UploadError::Empty("the report".into()))?;
        self.publish(file, &key, launch.backfill).await
    }

    /// The setting `keep_output`. An uploader that may not read it keeps none.
    pub(super) async fn keeps_output(&self) -> Result<bool> {
        Ok(if_allowed(self.manifest().await)?.is_some_and(|manifest| manifest.settings.keep_output))
    }

    pub(super) async fn publish(&self, file: Part, key: &str, backfill: bool) -> Result<Uploaded> {
        let (mut path, mut sent) = (self.layout.upload(key, backfill), file.clone());
        let mut created = sent.send(&self.store, path.clone()).await?;
        if !created && self.has_set_aside(&path).await? {
            (path, sent) = (self.layout.resent(&path), file);
            created = sent.send(&self.store, path.clone()).await?;
        }
        Ok(Uploaded { path: path.to_string(), attempts: sent.rows, created, left_out: Vec::new() })
    }

    async fn has_set_aside(&self, path: &object_store::path::Path) -> Result<bool> {
        let manifest = if_allowed(self.manifest().await)?;
        Ok(manifest.is_some_and(|manifest| {
            manifest.foreign.get(path.as_ref()).is_some_and(|file| file.rejected.is_some())
        }))
    }
}

/// An uploader need not have any access to `state/`. A refused listing has no error of its own.
pub(crate) fn if_allowed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Objects(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// Names an upload by its input and by what was stated about it.
pub(super) fn upload_key(stated: &impl Serialize, digest: &[u8]) -> Result<String> {
    let stated = serde_json::to_vec(stated).map_err(std::io::Error::from)?;
    Ok(hex::encode(&Sha256::new().chain_update(stated).chain_update(digest).finalize()[..KEY_DIGITS / 2]))
}
