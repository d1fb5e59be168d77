//! Deleting a whole project.
//!
//! First a manifest is committed that holds nothing and calls every file of attempts superseded. From then
//! on the project reads as empty, so a deletion that is cut short shows no part of it, and can be run again.

use std::io::Cursor;

use chrono::Utc;
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::store::manifest::{FORMAT, Manifest};
use crate::{Error, Project, Result, StoreError};

/// How often a deletion starts again because something was written meanwhile.
const ROUNDS: usize = 10;

impl Project {
    /// Removes the project for good: its attempts, tables, settings and triage. A damaged project can be
    /// deleted too. Returns how many objects it had, which is 0 if there was no such project.
    ///
    /// An upload that arrives later starts a new project of the same name.
    pub async fn delete(&self) -> Result<usize> {
        if let Err(newer @ Error::Store(StoreError::NewerFormat { .. })) = self.manifest().await {
            return Err(newer);
        }
        let prefixes = [self.layout.results(), self.layout.state("")];
        let mut found = None;
        for _ in 0..ROUNDS {
            let sequence = self.version(0).await? + 1;
            let (results, state) = (self.list(&prefixes[0]).await?, self.list(&prefixes[1]).await?);
            let objects = results.len() + state.len();
            let found = *found.get_or_insert(objects);
            if objects == 0 || self.delete_listed(sequence, results, state).await? {
                for prefix in prefixes.map(|prefix| self.layout.spellings(&prefix)).concat() {
                    self.remove_empty_folders(&prefix).await?;
                }
                return Ok(found);
            }
        }
        Err(StoreError::Conflict.into())
    }

    /// Returns false if another writer came between.
    async fn delete_listed(
        &self,
        sequence: u64,
        results: Vec<ObjectMeta>,
        state: Vec<ObjectMeta>,
    ) -> Result<bool> {
        let superseded = results.iter().map(|object| object.location.to_string()).collect();
        let empty = Manifest {
            format: FORMAT,
            sequence,
            committed_at: Utc::now(),
            superseded,
            ..Manifest::default()
        };
        let (last, json) =
            (self.layout.manifest(sequence), serde_json::to_vec(&empty).map_err(std::io::Error::from)?);
        if !self.store.create(&last, Cursor::new(json)).await? || self.version(sequence).await? != sequence {
            return Ok(false);
        }
        self.store.remove(results.into_iter().chain(state).map(|object| object.location).collect()).await?;
        if !self.list(&self.layout.results()).await?.is_empty() || self.version(sequence).await? != sequence {
            return Ok(false);
        }
        self.store.remove(vec![last]).await?;
        Ok(true)
    }

    /// A local store would go on listing a project for its empty folders.
    async fn remove_empty_folders(&self, prefix: &Path) -> Result<()> {
        let Some(root) = self.store.folder().map(|folder| folder.join(prefix.as_ref())) else {
            return Ok(());
        };
        let removal = move || {
            for entry in walkdir::WalkDir::new(root).contents_first(true).into_iter().flatten() {
                // It fails on whatever is not an empty folder.
                std::fs::remove_dir(entry.path()).ok();
            }
        };
        Ok(tokio::task::spawn_blocking(removal).await?)
    }
}
