//! The objects of one table's Delta log.

use std::io::Cursor;

use bytes::Bytes;
use futures::TryFutureExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde_json::{Value, json};

use super::{Change, Checkpoint, Published, actions};
use crate::store::writer::ParquetWriter;
use crate::store::{Project, Store};
use crate::{Result, batch};

pub(crate) const FOLDER: &str = "_delta_log";
/// So many versions lie between two checkpoints. A log keeps those since the one before its last.
pub(super) const CHECKPOINT_VERSIONS: u64 = 20;
pub(super) const LAST_CHECKPOINT: &str = "_last_checkpoint";
pub(super) const CHECKPOINT: &str = "checkpoint.parquet";

/// Each object of a log, with the version that it belongs to.
type Objects = Vec<(Option<u64>, Path)>;

pub(super) struct DeltaLog<'a> {
    store: &'a Store,
    pub(super) folder: Path,
}

impl<'a> DeltaLog<'a> {
    pub(super) fn of(project: &'a Project, table: &str) -> Self {
        Self { store: &project.store, folder: project.layout.table(table).join(FOLDER) }
    }

    pub(super) fn path(&self, version: u64, ending: &str) -> Path {
        self.folder.clone().join(format!("{version:020}.{ending}"))
    }

    pub(super) async fn read(&self, path: Path) -> Result<Option<Bytes>> {
        match self.store.objects().get(&path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.bytes().await?)),
        }
    }

    pub(super) async fn list(&self) -> Result<Objects> {
        let version = |path: &Path| path.filename()?.split_once('.')?.0.parse().ok();
        let objects = self.store.list(&self.folder).await?.into_iter();
        Ok(objects.map(|object| (version(&object.location), object.location)).collect())
    }

    /// Makes the log end with the `last` version. If there is none, or the log is of another history, as after
    /// `state/` was restored, it returns the version at which to begin.
    pub(super) async fn catch_up(&self, last: Option<&Published>) -> Result<Option<u64>> {
        let (mut own, mut next) = (None, None);
        if let Some(Published { version, actions, .. }) = last {
            (own, next) = futures::try_join!(
                self.read(self.path(*version, "json")),
                self.read(self.path(version + 1, "json"))
            )?;
            if next.is_none() && own.as_ref().is_some_and(|own| own == actions.as_bytes()) {
                return Ok(None);
            }
        }
        let objects = self.list().await?;
        let commits = objects.iter().filter(|(_, path)| path.extension() == Some("json"));
        let newest = commits.filter_map(|(version, _)| *version).max();
        if let Some(Published { version, actions, .. }) = last.filter(|_| own.or(next).is_none())
            && [version.checked_sub(1), Some(*version)].contains(&newest)
        {
            return self.create(*version, actions).await.map(|()| None);
        }
        // The gap keeps a reader from adding the new version to the old ones.
        let used = objects.iter().filter_map(|(version, _)| *version).chain(last.map(|last| last.version));
        Ok(Some(used.max().map_or(0, |used| used + 2)))
    }

    async fn create(&self, version: u64, actions: &str) -> Result<()> {
        self.store.create(&self.path(version, "json"), Cursor::new(actions)).await.map(drop)
    }

    pub(super) async fn apply(&self, change: Change) -> Result<()> {
        let Change::Version(version, actions, checkpoint) = change else { return self.clear().await };
        let create = self.create(version, &actions);
        match checkpoint {
            Checkpoint::None => create.await,
            Checkpoint::Due(rows) => create.and_then(|()| self.write_checkpoint(version, &rows)).await,
            Checkpoint::ToName(rows) => {
                let ((), objects) = futures::try_join!(create, self.list())?;
                self.name_checkpoint(version - 1, rows, objects, CHECKPOINT_VERSIONS).await
            }
            // A version after a gap must not be seen before its checkpoint.
            Checkpoint::First(rows) => {
                self.write_checkpoint(version, &rows).await?;
                self.name_checkpoint(version, rows.len(), self.list().await?, 0).await?;
                create.await
            }
        }
    }

    async fn write_checkpoint(&self, version: u64, rows: &[Value]) -> Result<()> {
        let columns = actions::checkpoint_columns();
        let mut file = ParquetWriter::encode(columns.clone(), &batch::from_structs(columns, rows)?)?;
        file.send(self.store, self.path(version, CHECKPOINT)).await.map(drop)
    }

    /// Points readers to a checkpoint, if it is among the `objects`, and keeps only so many `earlier` versions.
    async fn name_checkpoint(&self, version: u64, rows: usize, objects: Objects, earlier: u64) -> Result<()> {
        if objects.iter().all(|(_, path)| *path != self.path(version, CHECKPOINT)) {
            return Ok(());
        }
        let (path, pointer) =
            (self.folder.clone().join(LAST_CHECKPOINT), json!({"version": version, "size": rows}));
        // An uploader need not be allowed to delete. A compaction then trims the log.
        let (pointed, _) = futures::join!(
            self.store.objects().put(&path, pointer.to_string().into()),
            self.store.remove(before(objects, version.saturating_sub(earlier)))
        );
        Ok(pointed.map(drop)?)
    }

    /// The checkpoint that readers are pointed to, if there is a pointer. Some look for no other.
    pub(super) async fn named_checkpoint(&self) -> Result<Option<Option<u64>>> {
        let pointer = self.read(self.folder.clone().join(LAST_CHECKPOINT)).await?;
        Ok(pointer.map(|pointer| serde_json::from_slice::<Value>(&pointer).ok()?["version"].as_u64()))
    }

    /// The objects that no reader needs: all from before the checkpoint before that one.
    pub(super) async fn spent(&self) -> Result<Vec<Path>> {
        let (named, objects) = futures::try_join!(self.named_checkpoint(), self.list())?;
        let kept = named.flatten().min(newest_checkpoint(&objects)).unwrap_or(0);
        Ok(before(objects, kept.saturating_sub(CHECKPOINT_VERSIONS)))
    }

    /// The oldest objects go first, so that what is left at any time is unreadable or whole.
    pub(super) async fn clear(&self) -> Result<()> {
        let mut objects = self.list().await?;
        objects.sort();
        self.store.remove(objects.into_iter().map(|(_, path)| path).collect()).await.map(drop)
    }
}

pub(super) fn newest_checkpoint(objects: &Objects) -> Option<u64> {
    let checkpoints = objects.iter().filter(|(_, path)| path.as_ref().ends_with(CHECKPOINT));
    checkpoints.filter_map(|(version, _)| *version).max()
}

fn before(objects: Objects, kept: u64) -> Vec<Path> {
    let old = objects.into_iter().filter(|(version, _)| version.is_some_and(|version| version < kept));
    old.map(|(_, path)| path).collect()
}
