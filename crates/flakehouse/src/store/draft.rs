//! A change in the making: new files, then the next manifest, or nothing at all.

use std::io::Cursor;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::manifest::FORMAT;
use super::writer::ParquetWriter;
use super::{OPENING, Part, Project, Snapshot, StoreError};
use crate::schema::Log;
use crate::{Error, Result, batch};

/// A log's last file is rewritten with each addition until it has this many rows.
const TAIL_ROWS: u64 = 2_000;
/// How long a writer keeps trying while others win the race for the next manifest.
const PATIENCE: Duration = Duration::from_secs(600);
/// How often work starts again because a file vanished.
const RESTARTS: u32 = 12;

/// Runs `work`, and again if it loses a race to another writer or a file to a compaction.
/// Each run must start from a fresh [`Session`](crate::Session).
pub async fn restarting<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    let started = Instant::now();
    let mut restarts = 0;
    let mut pause = Duration::from_millis(10);
    loop {
        let began = Instant::now();
        // On the heap, or nested work would fill a thread's stack in a debug build.
        match Box::pin(work()).await {
            Err(Error::Store(StoreError::Conflict)) if started.elapsed() < PATIENCE => {
                // Waiting about as long as the work takes lets one rival finish for all.
                pause = pause.max(began.elapsed()).min(Duration::from_secs(5));
            }
            Err(error) if error.is_stale() && restarts < RESTARTS => restarts += 1,
            result => return result,
        }
        tokio::time::sleep(pause.mul_f64(rand::random())).await;
    }
}

/// A snapshot whose manifest is being turned into the next one. It may list files that are not
/// stored yet.
#[derive(Clone)]
pub(crate) struct Draft(pub(crate) Snapshot);

impl Project {
    pub(crate) async fn draft(&self) -> Result<Draft> {
        Ok(Draft(self.snapshot().await?))
    }
}

impl Draft {
    /// The number that this change will have.
    pub(crate) fn sequence(&self) -> u64 {
        self.manifest.sequence + 1
    }

    /// Makes the log its first `keep` files followed by `files`.
    pub(crate) fn set_files(&mut self, log: Log, keep: usize, files: Vec<Part>) {
        let parts = self.manifest.tables.entry(log.name().into()).or_default();
        parts.truncate(keep);
        parts.extend(files);
    }

    pub(crate) fn replace(&mut self, log: Log, rows: &RecordBatch) -> Result<()> {
        self.set_files(log, 0, vec![ParquetWriter::encode(log.schema(), rows)?]);
        Ok(())
    }

    pub(crate) async fn append(&mut self, log: Log, rows: &RecordBatch) -> Result<()> {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        let parts = self.manifest.parts(log.name());
        let keep = parts.len() - usize::from(parts.last().is_some_and(|tail| tail.rows < TAIL_ROWS));
        let tail = self.reader.read_all(&parts[keep..], &log.schema()).await?;
        let rows = batch::stack(&log.schema(), [&tail, rows])?;
        self.set_files(log, keep, vec![ParquetWriter::encode(log.schema(), &rows)?]);
        Ok(())
    }

    /// Stores the files that are not stored yet. They count for nothing until the commit.
    pub(crate) async fn send(&mut self) -> Result<()> {
        let sequence = self.sequence();
        let Snapshot { project, manifest, .. } = &mut self.0;
        let mut sending = Vec::new();
        for (folder, part) in manifest.named_parts().into_iter().filter(|(_, part)| !part.is_stored()) {
            // The name is random, so an object that is there already came from this very request.
            sending.push(part.send(&project.store, project.layout.part(folder, sequence)));
        }
        stream::iter(sending).buffer_unordered(OPENING).try_collect::<Vec<_>>().await.map(drop)
    }

    /// Publishes the change. [`StoreError::Conflict`] means that it may or may not have been
    /// published, so every change is written to be run again.
    pub(crate) async fn commit(mut self) -> Result<()> {
        self.gather_files().await?;
        let (project, before) = (self.project.clone(), self.manifest.clone());
        let sending = async {
            self.describe_files().await?;
            self.send().await
        };
        let (starts, ()) = futures::try_join!(project.catch_logs_up(&before), sending)?;
        let (sequence, logs) = (self.sequence(), self.publish(&starts)?);
        let mut manifest = self.0.manifest;
        (manifest.format, manifest.sequence, manifest.committed_at) = (FORMAT, sequence, Utc::now());
        let json = serde_json::to_vec(&manifest).map_err(std::io::Error::from)?;
        if !project.store.create(&project.layout.manifest(sequence), Cursor::new(&json)).await? {
            return Err(StoreError::Conflict.into());
        }
        let path = project.layout.manifest_copy(sequence);
        let (copied, newest) =
            tokio::join!(project.store.objects().put(&path, json.into()), project.version(sequence));
        if let Err(cause) = copied {
            tracing::warn!(%path, %cause, "the change is committed, but its manifest has no copy");
        }
        // A compaction frees old numbers, so a stalled writer can create one and still have lost.
        if newest? != sequence {
            return Err(StoreError::Conflict.into());
        }
        project.write_logs(logs).await;
        Ok(())
    }
}

impl Deref for Draft {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.0
    }
}

impl DerefMut for Draft {
    fn deref_mut(&mut self) -> &mut Snapshot {
        &mut self.0
    }
}
