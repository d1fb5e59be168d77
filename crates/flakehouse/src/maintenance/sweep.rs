//! Removes the objects that no manifest will ever list again. A file of attempts is deleted only once
//! all that it holds is known to be stored elsewhere. Any other is moved out of the way, whole.

use std::collections::HashSet;
use std::io::Write;

use chrono::{TimeDelta, Utc};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Error as ObjectError, ObjectMeta, ObjectStoreExt};
use sha2::{Digest, Sha256};

use crate::store::{LOG_FOLDER, Snapshot, layout};
use crate::{Project, Result, restarting};

impl Project {
    /// Leaves the files that were in a Delta log within the `retention`. Returns how many objects were removed.
    pub(super) async fn sweep(&self, retention: TimeDelta) -> Result<usize> {
        let snapshot = self.snapshot().await?;
        let spent = self.spent_results(&snapshot, retention).await?;
        let mut removed = self.store.remove(spent.clone()).await?;

        // Once a path is forgotten, a file that appears there is looked at anew.
        let listed: HashSet<&str> = snapshot.listing.iter().map(|object| object.location.as_ref()).collect();
        let spent: HashSet<&str> = spent.iter().map(Path::as_ref).collect();
        let is_gone = |path: &str| {
            let known =
                snapshot.manifest.superseded.contains(path) || snapshot.manifest.foreign.contains_key(path);
            spent.contains(path) || (known && !listed.contains(path) && path.starts_with("results/"))
        };
        restarting(|| async {
            let mut draft = self.draft().await?;
            let manifest = &mut draft.manifest;
            let before = manifest.superseded.len() + manifest.foreign.len();
            manifest.superseded.retain(|path| !is_gone(path));
            manifest.foreign.retain(|path, _| !is_gone(path));
            if manifest.superseded.len() + manifest.foreign.len() < before {
                draft.commit().await
            } else {
                Ok(())
            }
        })
        .await?;

        removed += self.store.remove(self.spent_state(&snapshot.listing, retention).await?).await?;
        Ok(removed)
    }

    async fn spent_results(&self, snapshot: &Snapshot, retention: TimeDelta) -> Result<Vec<Path>> {
        let manifest = &snapshot.manifest;
        let listed: HashSet<_> =
            snapshot.listing.iter().map(|object| (&object.location, object.size)).collect();
        let (live, copies): (Vec<_>, Vec<_>) = manifest
            .results
            .iter()
            .map(|file| &file.part)
            .partition(|part| self.layout.is_original(&part.path));
        // What is superseded may be the only copy of a file that has gone missing.
        let unseen = live.iter().filter(|part| !listed.contains(&(&part.path, part.bytes)));
        match snapshot.reader.open_all(&unseen.map(|&part| part.clone()).collect::<Vec<_>>()).await {
            Err(error) if error.unreadable_file().is_some() => return Ok(Vec::new()),
            opened => drop(opened?),
        }
        let is_live = |path: &Path| live.iter().any(|part| part.path == *path);
        // A copy would not outlast a `state/` that is restored from before it.
        let may_be_copied = |path: &Path| !copies.is_empty() && !self.layout.is_original(path);
        let mut spent: Vec<Path> = manifest
            .superseded
            .iter()
            .filter_map(|path| Path::parse(path).ok())
            .filter(|path| !is_live(path) && !may_be_copied(path) && !snapshot.is_retired(path, retention))
            .collect();
        for (path, examined) in &manifest.foreign {
            let Ok(path) = Path::parse(path) else { continue };
            if is_live(&path) || examined.rejected.is_none() && !copies.is_empty() {
                continue;
            }
            let folder = if examined.rejected.is_some() { "rejected" } else { "originals" };
            if self.keep(&path, folder, |object| examined.is(object)).await? {
                spent.push(path);
            }
        }
        Ok(spent)
    }

    /// Copies an object into a `folder` of the project's state, if it `is_unchanged`. Returns whether
    /// it may now be deleted.
    pub(super) async fn keep(
        &self,
        path: &Path,
        folder: &str,
        is_unchanged: impl Fn(&ObjectMeta) -> bool,
    ) -> Result<bool> {
        let found = match self.store.objects().get(path).await {
            Err(ObjectError::NotFound { .. }) => return Ok(true),
            found => found?,
        };
        if !is_unchanged(&found.meta) {
            return Ok(false);
        }
        let (mut parts, mut content, mut hash) =
            (found.into_stream(), tempfile::SpooledTempFile::new(8 << 20), Sha256::new());
        while let Some(bytes) = parts.try_next().await? {
            hash.update(&bytes);
            content.write_all(&bytes)?;
        }
        // The name tells the content, so an object that has it already is the same.
        let name = format!(
            "{folder}/{}-{}",
            hex::encode(&hash.finalize()[..8]),
            path.filename().unwrap_or_default()
        );
        self.store.create(&self.layout.state(&name), content).await.map(|_| true)
    }

    async fn spent_state(&self, results: &[ObjectMeta], retention: TimeDelta) -> Result<Vec<Path>> {
        let snapshot = Snapshot::of(self, self.manifest().await?);
        let manifest = &snapshot.manifest;
        let mut live: HashSet<Path> = manifest.all_parts().map(|part| part.path.clone()).collect();
        live.extend(manifest.foreign.keys().filter_map(|path| Path::parse(path).ok()));
        live.extend([self.layout.manifest(manifest.sequence), self.layout.manifest_copy(manifest.sequence)]);
        let mut objects = self.store.list(&self.layout.manifests()).await?;
        for folder in ["tables", layout::COPIES] {
            objects.extend(self.list(&self.layout.state(folder)).await?);
        }
        objects.extend(results.iter().filter(|object| layout::is_adopted(&object.location)).cloned());
        objects.retain(|object @ ObjectMeta { location, .. }| {
            layout::sequence_of(location).is_some_and(|sequence| sequence <= manifest.sequence)
                && !live.contains(location)
                && !snapshot.may_be_read(object, retention)
                && location.parts().all(|folder| folder.as_ref() != LOG_FOLDER)
        });
        let logs = snapshot.spent_logs().await?;
        let staged = self.store.list(&layout::STAGING.into()).await?;
        let abandoned =
            staged.into_iter().filter(|object| Utc::now() - object.last_modified > TimeDelta::days(1));
        Ok(objects.into_iter().chain(abandoned).map(|object| object.location).chain(logs).collect())
    }
}
