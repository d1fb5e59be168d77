//! Takes an uploaded report: to a temporary file, through its reader, and into the store or the gate.

use std::collections::HashMap;
use std::io::Seek;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use flakehouse::{Changes, GateRules, Judgement, Launch, Project, Uploaded};
use flakehouse_reports::{Reader, Report};
use futures::TryStreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::{RwLock, Semaphore, SemaphorePermit};

use crate::app::App;
use crate::problem::Problem;

/// Uploads that may be under way. Each holds a temporary file.
const UPLOADS: usize = 256;
/// Uploads that are read at once. Each holds its attempts in memory.
const READERS: usize = 4;
const SILENCE: Duration = Duration::from_secs(60);
const BODY: &str = "the request's body";

pub(crate) struct Intake {
    uploads: Semaphore,
    readers: Semaphore,
    turns: Mutex<HashMap<String, Arc<Turns>>>,
}

/// Whose turn it is to refresh one project.
#[derive(Default)]
pub(crate) struct Turns {
    /// Uploads share this lock and the periodic refresh takes it alone, or that refresh could open
    /// the defects that an uploader is waiting to hear of.
    pub(crate) uploading: RwLock<()>,
    /// Racing refreshes would each do the work, and all but one lose. In a queue, the first takes
    /// every upload that has arrived and the others find nothing to do.
    refreshing: tokio::sync::Mutex<()>,
}

/// What a body holds.
pub(crate) struct Content {
    pub(crate) reader: Reader,
    pub(crate) is_packed: bool,
}

impl Content {
    async fn read(self, file: std::fs::File) -> Result<Report, Problem> {
        let read = move || {
            if self.is_packed { self.reader.unpack(BODY, file) } else { self.reader.read(BODY, file) }
        };
        Ok(tokio::task::spawn_blocking(read).await?.map_err(flakehouse::Error::from)?)
    }
}

pub(crate) struct Taken {
    pub(crate) uploaded: Uploaded,
    pub(crate) changes: Changes,
}

impl Intake {
    pub(crate) fn new() -> Self {
        Self { uploads: Semaphore::new(UPLOADS), readers: Semaphore::new(READERS), turns: Mutex::default() }
    }

    fn enter(&self) -> Result<SemaphorePermit<'_>, Problem> {
        let full =
            |_| Problem::busy(format!("the server is at its limit of {UPLOADS} uploads at once; try again"));
        self.uploads.try_acquire().map_err(full)
    }

    pub(crate) fn turns(&self, project: &Project) -> Arc<Turns> {
        self.turns
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(project.name().into())
            .or_default()
            .clone()
    }
}

impl App {
    pub(crate) async fn take(
        &self,
        project: Project,
        launch: Launch,
        (body, content): (Body, Content),
        refresh: bool,
    ) -> Result<Taken, Problem> {
        let _place = self.intake.enter()?;
        let file = spool(body, self.config.limits.upload_bytes).await?;
        let app = self.clone();
        let work = async move {
            let reader = app.intake.readers.acquire().await;
            let report = content.read(file).await?;
            let turns = app.intake.turns(&project);
            let _uploading = if refresh { Some(turns.uploading.read().await) } else { None };
            let uploaded = project.upload(&launch, &report).await?;
            let notes = report.notes.clone();
            drop((report, reader));
            app.metrics.attempts.inc_by(if uploaded.created { uploaded.attempts } else { 0 });
            let mut changes = Changes::default();
            if refresh {
                let _refreshing = turns.refreshing.lock().await;
                changes = project.refresh().await?;
            }
            changes.warnings.extend(notes);
            Ok(Taken { uploaded, changes })
        };
        self.workers.finish(work).await
    }

    pub(crate) async fn judge(
        &self,
        project: Project,
        launch: Launch,
        (body, content): (Body, Content),
        rules: GateRules,
        exit_code: i64,
    ) -> Result<Judgement, Problem> {
        let _place = self.intake.enter()?;
        let file = spool(body, self.config.limits.upload_bytes).await?;
        let app = self.clone();
        let work = async move {
            let _reader = app.intake.readers.acquire().await;
            let mut report = content.read(file).await?;
            report.exited_with(exit_code);
            Ok(project.gate(&launch, &report, &rules).await?)
        };
        self.workers.finish(work).await
    }
}

async fn spool(body: Body, limit: u64) -> Result<std::fs::File, Problem> {
    let too_large = || {
        let detail = format!(
            "the upload is larger than the server's limit of {limit} bytes; gzip it, or send it in parts"
        );
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
    };
    if body.size_hint().lower() > limit {
        return Err(too_large());
    }
    let silent =
        |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "stalled", format!("{BODY} stalled for {SILENCE:?}"));
    let broken = |error| Problem::invalid(format!("{BODY} broke off: {error}"));
    let (mut chunks, mut size) = (body.into_data_stream(), 0);
    let mut file = tokio::fs::File::from_std(tempfile::tempfile()?);
    while let Some(chunk) =
        tokio::time::timeout(SILENCE, chunks.try_next()).await.map_err(silent)?.map_err(broken)?
    {
        size += chunk.len() as u64;
        if size > limit {
            return Err(too_large());
        }
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    let mut file = file.into_std().await;
    file.rewind()?;
    Ok(file)
}
