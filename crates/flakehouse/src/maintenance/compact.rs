//! Rewrites files of attempts: to merge small ones, to expire old rows, or to delete a launch.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use futures::TryStreamExt;
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::catalog::CASE_SCORES;
use crate::defects::Scope;
use crate::refresh::{Edit, Rebuild};
use crate::scan::{Files, spool_attempts};
use crate::schema::{ATTEMPTS, Log};
use crate::store::manifest::{Deletion, LaunchKey, Manifest, ResultFile};
use crate::store::order::{Launches, retain_launches, sort};
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Part, Selection, Snapshot};
use crate::triage::Record;
use crate::{Changes, Project, Result, StoreError, TriageError, batch, restarting};

/// Files are merged up to this size.
const TARGET_BYTES: u64 = 128 << 20;
/// Past this many rows of a case, a page holds too few cases for its launches to compress.
const ROWS_PER_CASE: u64 = 1024;
/// A small suite's files still grow to this many rows, so that they stay few.
const LEAST_ROWS: u64 = 1 << 20;
/// A file up to this size is cheap enough to rewrite for the sake of any other.
const SMALL_BYTES: u64 = 8 << 20;
/// A compaction is due after this many commits.
const DUE_COMMITS: usize = 50;
/// A compaction or a replay that has not committed after this long is taken to have died.
const ABANDONED: TimeDelta = TimeDelta::hours(1);

/// What a compaction did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// The files of attempts that were merged or dropped.
    pub files_merged: usize,
    /// The files that took their place.
    pub files_written: usize,
    /// The attempts that were expired or deleted.
    pub attempts_dropped: u64,
    /// The objects that were removed from the store, old state included.
    pub objects_removed: usize,
    /// What the refresh before it changed, and the files that were set aside.
    #[serde(flatten)]
    pub changes: Changes,
}

/// The attempts that a rewrite leaves out.
enum Removal {
    Nothing,
    Before(DateTime<Utc>),
    Launch(LaunchKey, Box<Record>),
}

fn check_horizon(date: DateTime<Utc>) -> Result<()> {
    if date > Utc::now() { Err(TriageError::FutureHorizon(date).into()) } else { Ok(()) }
}

impl Project {
    /// Merges small files and removes what was superseded over an hour ago. It is safe beside any other work.
    /// With `drop_before`, it also expires the attempts from before then; scores, defects and the trend stay.
    pub async fn compact(&self, drop_before: Option<DateTime<Utc>>) -> Result<Compacted> {
        drop_before.map(check_horizon).transpose()?;
        let changes = self.refresh().await?;
        if self.version(0).await? == 0 {
            return Ok(Compacted::default());
        }
        let done = self.rewrite(&drop_before.map_or(Removal::Nothing, Removal::Before)).await?;
        Ok(Compacted { changes: changes.and(done.changes.clone()), ..done })
    }

    /// Whether the project has attempts, and none would be left after those from before `date`. Ask the
    /// user before such a [`compact`](Self::compact). A date in the future is an error.
    pub async fn would_drop_everything(&self, date: DateTime<Utc>) -> Result<bool> {
        check_horizon(date)?;
        self.refresh().await?;
        Ok(self
            .manifest()
            .await?
            .results
            .iter()
            .map(|file| file.span.last)
            .max()
            .is_some_and(|newest| newest < date))
    }

    /// Whether enough has piled up for a compaction to pay, while none is under way.
    pub async fn compaction_due(&self) -> Result<bool> {
        let (commits, manifest) =
            (self.store.list(&self.layout.manifests()).await?.len(), self.manifest().await?);
        let files: usize = self.plan(&manifest, &[]).iter().map(Vec::len).sum();
        let running = manifest
            .compacting_since
            .max(manifest.replaying_since)
            .is_some_and(|since| Utc::now() - since < ABANDONED);
        Ok(commits.max(files) >= DUE_COMMITS && !running)
    }

    pub(crate) async fn delete_launch(
        &self,
        id: &str,
        environment: Option<&str>,
        mut record: Record,
    ) -> Result<Changes> {
        let read = || async {
            let snapshot = self.snapshot().await?;
            Ok((snapshot.launches().await?, snapshot.manifest))
        };
        let (totals, manifest) = restarting(read).await?;
        let named =
            |key: &LaunchKey| key.launch_id == id && environment.is_none_or(|name| name == key.environment);
        let mut launches: Vec<_> = Launches::of(&totals).owned().filter(named).collect();
        if launches.len() > 1 {
            let environments = launches.into_iter().map(|launch| launch.environment).collect();
            return Err(TriageError::AmbiguousLaunch { launch_id: id.into(), environments }.into());
        }
        let Some(launch) = launches.pop() else {
            // A deletion that was cut short has files left to remove, or they would block a new upload.
            if manifest.deleted_launches.iter().any(|deletion| named(&deletion.launch)) {
                self.sweep(TimeDelta::zero()).await?;
            }
            return Err(TriageError::NoSuchLaunch(id.into()).into());
        };
        record.action = "delete_launch";
        (record.launch_id, record.environment) =
            (Some(launch.launch_id.clone()), Some(launch.environment.clone()));
        Ok(self.rewrite(&Removal::Launch(launch, record.into())).await?.changes)
    }

    async fn rewrite(&self, removal: &Removal) -> Result<Compacted> {
        let done = Mutex::new(Compacted::default());
        let changes = self.repairing(|| async {
            // After a file was set aside, the tables are built before anything is removed.
            let rebuilt = if self.snapshot().await?.has_unbuilt_tables() {
                self.refresh().await?
            } else {
                Changes::default()
            };
            let claimed = self.claim().await?;
            let (inputs, outputs) = match self.write_outputs(&claimed, removal).await {
                Err(error)
                    if error.is_stale()
                        && self.manifest().await?.compaction_epoch != claimed.compaction_epoch =>
                {
                    return Err(StoreError::Overtaken.into());
                }
                written => written?,
            };
            let rows = |files: &[ResultFile]| files.iter().map(|file| file.part.rows).sum::<u64>();
            *done.lock().unwrap_or_else(PoisonError::into_inner) = Compacted {
                files_merged: inputs.len(),
                files_written: outputs.len(),
                attempts_dropped: rows(&inputs).saturating_sub(rows(&outputs)),
                ..Compacted::default()
            };
            let swap = Swap {
                epoch: claimed.compaction_epoch,
                inputs,
                outputs,
                removal,
                outliving: OnceCell::new(),
            };
            Ok(rebuilt.and(self.rebuild(&swap, None).await?))
        });
        let mut changes = changes.await?;
        // What an earlier compaction left behind is swept only once a refresh has found it stored elsewhere.
        let arrivals = restarting(|| async { self.snapshot().await?.arrivals().await }).await?;
        if arrivals.iter().any(|arrival| matches!(arrival, crate::store::Arrival::Stray { .. })) {
            changes = changes.and(self.refresh().await?);
        }
        let done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        // The files of a deleted launch would block a new upload of it.
        let retention =
            if matches!(removal, Removal::Launch(..)) { TimeDelta::zero() } else { self.store.retention };
        Ok(Compacted { changes, objects_removed: self.sweep(retention).await?, ..done })
    }

    /// Takes the next epoch, which stops any earlier compaction from committing.
    async fn claim(&self) -> Result<Manifest> {
        restarting(|| async {
            let mut draft = self.verified_draft().await?;
            draft.manifest.compaction_epoch += 1;
            draft.manifest.compacting_since = Some(Utc::now());
            let claimed = draft.manifest.clone();
            draft.commit().await.map(|()| claimed)
        })
        .await
    }

    async fn write_outputs(
        &self,
        claimed: &Manifest,
        removal: &Removal,
    ) -> Result<(Vec<ResultFile>, Vec<ResultFile>)> {
        let (mut affected, reader) = (Vec::new(), self.store.reader());
        // A launch expires whole, though a shard or a re-run may be dated later.
        let removed: HashSet<_> = match removal {
            Removal::Nothing => HashSet::new(),
            Removal::Before(date) => {
                let launches = Snapshot::of(self, claimed.clone()).launches().await?;
                let is_older = |row: usize| batch::times(&launches)[row] < date.timestamp_micros();
                Launches::of(&batch::retain(&launches, is_older)?).owned().collect()
            }
            Removal::Launch(launch, _) => [launch.clone()].into(),
        };
        for file in claimed.results.iter().filter(|_| !removed.is_empty()) {
            let holds_removed = match (removal, &file.span.launch) {
                (Removal::Before(date), _) if file.span.first < *date => true,
                (_, Some(only)) => removed.contains(only),
                (_, None) => {
                    let keys = Selection::all(&batch::only(&ATTEMPTS, |name| {
                        matches!(name, "launch_id" | "environment")
                    }));
                    let has_launch = |rows| {
                        std::future::ready(Launches::of(&rows).owned().any(|other| removed.contains(&other)))
                    };
                    reader.open(&file.part).await?.scan(&keys, 256 << 10).try_any(has_launch).await?
                }
            };
            affected.extend(Some(file).filter(|_| holds_removed));
        }
        let groups = self.plan(claimed, &affected);
        let (mut outputs, mut done, total) =
            (Vec::new(), 0, groups.iter().flatten().map(|file| file.part.rows).sum());
        for group in &groups {
            let expired =
                |file: &ResultFile| matches!(removal, Removal::Before(date) if file.span.last < *date);
            let files = Files::by_case(
                group.iter().filter(|file| !expired(file)).map(|file| file.part.clone()).collect(),
            );
            let keep = |rows: arrow::array::RecordBatch| {
                done += rows.num_rows() as u64;
                self.store.report("merging", done, Some(total));
                sort(if removed.is_empty() {
                    rows
                } else {
                    retain_launches(&rows, |launch| !removed.contains(launch))?
                })
            };
            if let Some((mut part, span)) = spool_attempts(&reader, files, keep).await? {
                part.describe(&reader).await?;
                // The name is random, so an object that is there already came from this very request.
                part.send(&self.store, self.layout.compacted(claimed.compaction_epoch)).await?;
                outputs.push(ResultFile { part, span, key: None, taken: claimed.sequence });
            }
        }
        Ok((groups.into_iter().flatten().collect(), outputs))
    }

    /// Groups files that are neighbours in time, each group to become one file.
    fn plan(&self, manifest: &Manifest, affected: &[&ResultFile]) -> Vec<Vec<ResultFile>> {
        let forced =
            |file: &ResultFile| !self.layout.is_original(&file.part.path) || affected.contains(&file);
        let mut files: Vec<&ResultFile> = manifest.results.iter().collect();
        files.sort_by_key(|file| file.span.first);
        let cases = manifest.parts(CASE_SCORES).iter().map(|part| part.rows).sum::<u64>();
        let most_rows = LEAST_ROWS.max(cases * ROWS_PER_CASE);
        // A large file is rewritten only to double in size, so that each row is copied few times.
        let mut later: u64 = files.iter().map(|file| file.part.bytes).sum();
        files.retain(|file| {
            let Part { bytes, rows, .. } = file.part;
            later -= bytes;
            let can_double = bytes <= later && bytes <= TARGET_BYTES / 2 && rows <= most_rows / 2;
            forced(file) || bytes <= SMALL_BYTES || can_double
        });
        let (mut groups, mut bytes, mut rows) = (Vec::<Vec<ResultFile>>::new(), 0, 0);
        for file in files {
            (bytes, rows) = (bytes + file.part.bytes, rows + file.part.rows);
            match groups.last_mut().filter(|_| bytes <= TARGET_BYTES && rows <= most_rows) {
                Some(group) => group.push(file.clone()),
                None => {
                    groups.push(vec![file.clone()]);
                    (bytes, rows) = (file.part.bytes, file.part.rows);
                }
            }
        }
        groups.retain(|group| group.len() > 1 || forced(&group[0]));
        groups
    }
}

/// Puts `outputs` in place of `inputs`, and has the tables follow what was removed.
struct Swap<'a> {
    epoch: u64,
    inputs: Vec<ResultFile>,
    outputs: Vec<ResultFile>,
    removal: &'a Removal,
    /// What windows and periods still need of the runs that expire.
    outliving: OnceCell<Vec<(&'static str, Part)>>,
}

#[async_trait]
impl Edit for Swap<'_> {
    async fn apply(&self, draft: &mut Draft) -> Result<Option<Rebuild>> {
        if draft.manifest.compaction_epoch != self.epoch {
            return Err(StoreError::Overtaken.into());
        }
        if draft.manifest.compacting_since.take().is_none() {
            return Ok(None);
        }
        let rebuild = match self.removal {
            Removal::Nothing => Rebuild::UNBUILT,
            Removal::Before(date) => {
                // What has expired stays so, and an earlier date has nothing more to keep.
                let date = draft.manifest.expired_before.map_or(*date, |earlier| earlier.max(*date));
                for (table, file) in self.outliving.get_or_try_init(|| draft.outliving(date)).await? {
                    let files = Some(file.clone()).filter(|file| file.rows > 0);
                    draft.manifest.tables.insert((*table).into(), files.into_iter().collect());
                }
                draft.manifest.expired_before = Some(date);
                Rebuild { checked: Scope::None, tables: true }
            }
            Removal::Launch(launch, record) => {
                let deletion = Deletion { launch: launch.clone(), sequence: draft.sequence() };
                draft.manifest.deleted_launches.push(deletion);
                record.append_to(draft).await?;
                Rebuild::EVERYTHING
            }
        };
        if self.inputs.iter().any(|file| file.key.is_some()) {
            let keys = draft.taken_keys().await?;
            let keys: Vec<_> =
                keys.iter().map(|(key, taken)| serde_json::json!({"key": key, "taken": taken})).collect();
            draft.replace(Log::RetiredUploads, &batch::from_structs(Log::RetiredUploads.schema(), &keys)?)?;
        }
        let Snapshot { manifest, project, .. } = &mut **draft;
        let gone = self.inputs.iter().map(|file| &file.part.path);
        manifest.remove_results(&gone.clone().map(ToString::to_string).collect::<BTreeSet<_>>());
        manifest.results.splice(0..0, self.outputs.iter().cloned());
        manifest
            .superseded
            .extend(gone.filter(|path| project.layout.is_original(path)).map(ToString::to_string));

        // A log's last file is the one still written to.
        for log in [Log::Defects, Log::DefectEvents, Log::Triage] {
            if let [older @ .., last] = draft.manifest.parts(log.name())
                && older.len() > 1
            {
                let merged =
                    ParquetWriter::encode(log.schema(), &draft.reader.read_all(older, &log.schema()).await?)?;
                let files = vec![merged, last.clone()];
                draft.set_files(log, 0, files);
            }
        }
        Ok(Some(rebuild))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;
    use crate::store::manifest::Span;

    /// The number of files in each group, for a suite of `cases` whose files hold these `launches`.
    fn groups(cases: u64, launches: &[u64]) -> Vec<usize> {
        let project =
            Store::new(std::sync::Arc::new(object_store::memory::InMemory::new())).project("plan").unwrap();
        let file = |(day, launches): (i64, &u64)| {
            let (time, rows) = (DateTime::UNIX_EPOCH + TimeDelta::days(day), cases * launches);
            let part = Part::stored(project.layout.compacted(1), rows * 3 / 2, rows);
            ResultFile { part, span: Span { first: time, last: time, launch: None }, key: None, taken: 1 }
        };
        let scores = Part::stored("scores".into(), 1, cases);
        let manifest = Manifest {
            results: (0..).zip(launches).map(file).collect(),
            tables: [(CASE_SCORES.into(), vec![scores])].into(),
            ..Manifest::default()
        };
        project.plan(&manifest, &[]).iter().map(Vec::len).collect()
    }

    #[test]
    fn a_file_ends_at_about_a_thousand_launches() {
        assert_eq!(groups(20_000, &[100; 25]), [10, 10, 5]);
    }

    #[test]
    fn a_small_suite_gets_longer_files() {
        assert_eq!(groups(200, &[100; 60]), [52, 8]);
    }

    #[test]
    fn nearly_full_files_are_left_alone() {
        assert_eq!(groups(20_000, &[1000, 1000, 1, 1, 1]), [3]);
    }
}
