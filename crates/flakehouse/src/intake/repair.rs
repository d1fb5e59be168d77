//! Sets a damaged or missing file aside, so that it stops no work.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

use object_store::ObjectStoreExt;

use crate::catalog::{CASE_SCORES, MODEL_RUNS, Models};
use crate::store::Draft;
use crate::store::manifest::Examined;
use crate::{Changes, Project, Result, StoreError, restarting};

impl Project {
    /// Like [`restarting`]. If `work` fails on a file that the manifest lists, that is set aside
    /// with a warning, and the work starts again.
    pub(crate) async fn repairing<F: Future<Output = Result<Changes>>>(
        &self,
        work: impl Fn() -> F,
    ) -> Result<Changes> {
        let warnings = Mutex::new(Vec::new());
        let changes = restarting(|| async {
            let error = match Box::pin(work()).await {
                Err(error) => error,
                done => return done,
            };
            let Some((path, cause)) = error.unreadable_file() else { return Err(error) };
            let Some(warning) = self.set_aside(path, &cause).await? else { return Err(error) };
            warnings.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
            Err(StoreError::Conflict.into())
        });
        let changes = changes.await?;
        Ok(Changes {
            warnings: warnings.into_inner().unwrap_or_else(PoisonError::into_inner),
            ..Changes::default()
        }
        .and(changes))
    }

    /// A draft, once every file of attempts that it lists has been seen in the store.
    pub(crate) async fn verified_draft(&self) -> Result<Draft> {
        let draft = self.draft().await?;
        let sizes: HashMap<_, _> =
            draft.listing.iter().map(|object| (&object.location, object.size)).collect();
        let manifest = &draft.manifest;
        // The listing is older than the manifest, so only opening such a file tells.
        let doubtful =
            manifest.results.iter().map(|file| &file.part).filter(|part| self.layout.is_original(&part.path));
        draft
            .reader
            .open_all(
                &doubtful
                    .filter(|part| sizes.get(&part.path) != Some(&part.bytes))
                    .cloned()
                    .collect::<Vec<_>>(),
            )
            .await?;
        Ok(draft)
    }

    /// Takes a file off the manifest, and marks what was built from it as not built. Returns what to
    /// tell people, or nothing if the file is not listed: then a compaction has replaced it.
    pub(crate) async fn set_aside(&self, path: &str, cause: &str) -> Result<Option<String>> {
        let mut draft = self.draft().await?;
        let Some(part) = draft.manifest.all_parts().find(|part| part.path.as_ref() == path).cloned() else {
            return Ok(None);
        };
        let object = match self.store.objects().head(&part.path).await {
            Err(object_store::Error::NotFound { .. }) => None,
            found => Some(found?),
        };
        let (sequence, models) = (draft.sequence(), Models::of(&draft.manifest));
        let manifest = &mut draft.manifest;
        let table =
            manifest.tables.iter().find(|(_, parts)| parts.contains(&part)).map(|(table, _)| table.clone());
        let effect = match table {
            None if manifest.merged.iter().any(|copy| copy.part == part) => {
                manifest.merged.retain(|copy| copy.part != part);
                "it was only a copy".into()
            }
            Some(table) if models.materialized().any(|model| model.id == table) => {
                manifest.discard(&table);
                format!("the table {table} is built again")
            }
            Some(table) if table == MODEL_RUNS => {
                manifest.discard(&table);
                models
                    .team()
                    .filter(|model| model.kept.is_per_case())
                    .for_each(|model| manifest.discard(&model.id));
                "the models that read it are built again".into()
            }
            Some(table) => {
                manifest.tables.entry(table.clone()).or_default().retain(|other| *other != part);
                manifest.discard(CASE_SCORES);
                manifest
                    .foreign
                    .extend(object.map(|object| (path.into(), Examined::new(&object, Some(cause.into())))));
                format!("its {} rows of {table} are lost", part.rows)
            }
            None => {
                manifest.remove_results(&BTreeSet::from([path.to_owned()]));
                models.materialized().for_each(|model| manifest.discard(&model.id));
                // Whatever still holds its rows is looked at anew, and so is the file if it has changed.
                manifest.lost_at = sequence;
                manifest.superseded.clear();
                manifest.foreign.retain(|_, examined| examined.rejected.is_some());
                let unchanged = object.filter(|object| object.size == part.bytes);
                manifest.foreign.extend(
                    unchanged.map(|object| (path.into(), Examined::new(&object, Some(cause.into())))),
                );
                format!("its {} attempts no longer count, until they are uploaded again", part.rows)
            }
        };
        match draft.commit().await {
            // The commit may have been made all the same.
            Err(crate::Error::Store(StoreError::Conflict))
                if self.manifest().await?.all_parts().all(|other| *other != part)
                    && !cause.contains("missing") => {}
            committed => committed?,
        }
        Ok(Some(format!("set aside {path}: {cause}; {effect}")))
    }
}
