//! The handle on one project, and the way to its newest manifest.

use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::layout::{self, Layout};
use super::manifest::Manifest;
use super::{Store, StoreError, restarting};
use crate::{Error, Result, Settings};

/// One project of a [`Store`]: its attempts, settings, scores and defects.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) store: Store,
    pub(crate) layout: Layout,
}

impl Project {
    /// The project's name.
    pub fn name(&self) -> &str {
        &self.layout.project
    }

    /// The store that holds it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// A folder under the project's `state/` for records of your own. Compaction leaves it alone,
    /// unless you choose a name that the store's format uses.
    pub fn state_folder(&self, name: &str) -> Path {
        self.layout.state("").join(name)
    }

    /// The objects in one of the project's folders, under any spelling of its name.
    pub(crate) async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>> {
        let folders = self.layout.spellings(folder);
        let listings: Vec<_> = folders.iter().map(|folder| self.store.list(folder)).collect();
        Ok(futures::future::try_join_all(listings).await?.into_iter().flatten().collect())
    }

    /// The present settings. [`Self::decide`] changes them.
    pub async fn settings(&self) -> Result<Settings> {
        Ok(super::Snapshot::of(self, self.manifest().await?).migrated().await?.manifest.settings)
    }

    /// The number of the project's last commit, or 0. Every change of a materialized table raises it.
    /// Passing a number seen before keeps the request small.
    pub async fn version(&self, seen: u64) -> Result<u64> {
        match self.newest(&self.layout.manifests(), &self.layout.manifest(seen.saturating_sub(1))).await? {
            0 if seen > 1 => Box::pin(self.version(0)).await,
            0 => self.newest_copy().await,
            newest => Ok(newest),
        }
    }

    pub(crate) async fn newest_copy(&self) -> Result<u64> {
        self.newest(&self.layout.state(layout::COPIES), &self.layout.manifest_copy(0)).await
    }

    async fn newest(&self, folder: &Path, after: &Path) -> Result<u64> {
        let objects = self.store.objects().list_with_offset(Some(folder), after);
        let newest = objects.try_fold(0, |newest, object| async move {
            Ok(layout::sequence_of(&object.location).map_or(newest, |sequence| sequence.max(newest)))
        });
        Ok(newest.await?)
    }

    /// The newest manifest, or its copy if it is damaged or lost.
    pub(crate) async fn manifest(&self) -> Result<Manifest> {
        restarting(|| async {
            let sequence = self.version(0).await?;
            if sequence == 0 {
                return Ok(Manifest { settings_replayed: true, ..Manifest::default() });
            }
            match self.read_manifest(&self.layout.manifest(sequence)).await {
                Err(error)
                    if error.is_stale() || matches!(error, Error::Store(StoreError::Manifest { .. })) =>
                {
                    self.read_manifest(&self.layout.manifest_copy(sequence)).await.map_err(|_| error)
                }
                read => read,
            }
        })
        .await
    }

    pub(crate) async fn read_manifest(&self, path: &Path) -> Result<Manifest> {
        Ok(Manifest::parse(path, &self.store.objects().get(path).await?.bytes().await?)?)
    }
}
