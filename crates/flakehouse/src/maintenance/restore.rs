//! Gives a project a sound manifest again.

use std::cmp::Reverse;

use crate::store::layout::{self, COPIES};
use crate::store::manifest::{Examined, Manifest};
use crate::store::{Draft, Snapshot};
use crate::{Error, Project, Result, StoreError, restarting};

impl Project {
    /// If the newest manifest is damaged or lost, commits its copy, or else the newest that can be
    /// read. Returns a warning if that loses anything.
    pub(super) async fn restore_manifest(&self) -> Result<Option<String>> {
        restarting(|| async {
            let sequence = self.version(0).await?.max(self.newest_copy().await?);
            let mut candidates = self.store.list(&self.layout.manifests()).await?;
            candidates.extend(self.store.list(&self.layout.state(COPIES)).await?);
            candidates.retain(|object| layout::sequence_of(&object.location).is_some());
            candidates.sort_by_key(|object| Reverse(layout::sequence_of(&object.location)));

            let mut manifest = Manifest::default();
            for object in &candidates {
                match self.read_manifest(&object.location).await {
                    Ok(_) if object.location == self.layout.manifest(sequence) => return Ok(None),
                    Ok(sound) => {
                        manifest = sound;
                        break;
                    }
                    Err(Error::Store(StoreError::Manifest { .. })) => drop(self.keep(&object.location, "rejected", |_| true).await?),
                    Err(error) => return Err(error),
                }
            }
            let restored = std::mem::replace(&mut manifest.sequence, sequence);
            // Attempts come back by themselves. What people decided since is only in these files.
            for log in crate::schema::Log::PUBLIC.into_iter().filter(|_| restored < sequence) {
                for object in self.list(&self.layout.table(log.name())).await? {
                    if layout::sequence_of(&object.location) > Some(restored) {
                        manifest.foreign.insert(object.location.to_string(), Examined::new(&object, Some("its manifest is lost".into())));
                    }
                }
            }
            if sequence > 0 {
                Draft(Snapshot::of(self, manifest).migrated().await?).commit().await?;
            }
            Ok((restored < sequence).then(|| {
                format!(
                    "no manifest after number {restored} can be read, so the settings, models and triage are as they \
                     were then; later triage and defects are in {}",
                    self.layout.state("rejected")
                )
            }))
        })
        .await
    }
}
