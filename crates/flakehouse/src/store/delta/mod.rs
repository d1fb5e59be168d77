//! Publishes tables as Delta logs over the files that a manifest lists anyway.
//!
//! A manifest holds the text of each log's newest version, and whoever commits it then writes those. Nobody
//! commits the next manifest before they are there. So a log is never ahead, has no gap, and mixes no two.

mod actions;
mod log;
mod schema;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use arrow::datatypes::SchemaRef;
use chrono::{TimeDelta, Utc};
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use self::log::DeltaLog;
pub(crate) use self::log::FOLDER as LOG_FOLDER;
use super::manifest::Manifest;
use super::{Draft, OPENING, Part, Project, Reader, Snapshot, layout};
use crate::Result;
use crate::schema::{ATTEMPTS, Log};

/// The built-in tables that a refresh builds and that are published, as `attempts`, `defects` and a team's models are.
const BUILT_IN: [&str; 4] = ["case_scores", "case_verdicts", "daily_metrics", "launches"];

/// A file that leaves a log is entered in the manifest's `retired`, unless it is younger than this.
const BRIEF: TimeDelta = TimeDelta::minutes(10);

/// The newest version of a table's log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Published {
    id: String,
    version: u64,
    /// The table's schema, as Delta writes one.
    schema: String,
    /// The paths of its files.
    files: BTreeSet<String>,
    /// The text of the version.
    actions: String,
}

/// By table, the version at which a log is to begin, where there is none that can go on.
pub(super) type Starts = BTreeMap<String, u64>;

/// What is to be done to a table's log once the manifest is committed.
pub(super) enum Change {
    Version(u64, String, Checkpoint),
    Withdrawn,
}

/// A checkpoint is written with one version and named with the next, so that no upload waits for both.
pub(super) enum Checkpoint {
    None,
    /// With its rows.
    Due(Vec<Value>),
    /// That of the version before, with its count of rows.
    ToName(usize),
    /// The log begins with it.
    First(Vec<Value>),
}

impl Manifest {
    /// The columns of each table to publish. One that is not built, or has failed, must not show its old rows.
    fn open_tables(&self) -> Result<BTreeMap<String, SchemaRef>> {
        let built = self.definitions.iter().filter(|(table, definition)| {
            definition.error.is_none() && (BUILT_IN.contains(&table.as_str()) || table.starts_with("models/"))
        });
        let logs = [("attempts", ATTEMPTS.clone()), (Log::Defects.name(), Log::Defects.schema())];
        let built = built.map(|(table, definition)| Ok((table.clone(), definition.schema()?)));
        built.chain(logs.map(|(table, columns)| Ok((table.into(), columns)))).collect()
    }

    fn files_of(&self, table: &str) -> Vec<&Part> {
        let attempts = self.results.iter().map(|file| &file.part).filter(|_| table == "attempts");
        attempts.chain(self.parts(table)).filter(|part| part.rows > 0).collect()
    }
}

impl Part {
    /// Gives the file the statistics that a log has of it. One that is damaged is for `check` to find.
    pub(crate) async fn describe(&mut self, reader: &Reader) -> Result<()> {
        if self.statistics.is_none() {
            self.statistics = match reader.open(self).await {
                Err(error) if error.unreadable_file().is_some() => None,
                file => Some(actions::statistics(&file?)),
            };
        }
        Ok(())
    }
}

impl Project {
    /// Writes the versions of this `manifest` that its own writer did not get to.
    pub(super) async fn catch_logs_up(&self, manifest: &Manifest) -> Result<Starts> {
        let tables = manifest.open_tables()?.into_iter().filter(|(_, columns)| schema::of(columns).is_some());
        let starts = tables.map(|(table, _)| async move {
            let start = DeltaLog::of(self, &table).catch_up(manifest.published.get(&table)).await?;
            let least = manifest.withdrawn.get(&table).map_or(0, |version| version + 2);
            Result::<_>::Ok(start.map(|version| (table, version.max(least))))
        });
        Ok(try_join_all(starts.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
    }

    /// The manifest is committed by then, so a failure is left to the next writer.
    pub(super) async fn write_logs(&self, changes: Vec<(String, Change)>) {
        let writing = changes.into_iter().map(|(table, change)| async move {
            if let Err(cause) = DeltaLog::of(self, &table).apply(change).await {
                tracing::warn!(table, %cause, "the change is committed, and the next refresh puts it in the Delta log");
            }
        });
        join_all(writing.collect::<Vec<_>>()).await;
    }
}

impl Snapshot {
    /// Whether a reader that began within the `retention` may still want the file at `path`.
    pub(crate) fn is_retired(&self, path: &Path, retention: TimeDelta) -> bool {
        let since = self.manifest.retired.get(path.as_ref());
        since.is_some_and(|since| !retention.is_zero() && Utc::now() - *since < retention)
    }

    /// The same for a table's file, which may have been too brief to be entered.
    pub(crate) fn may_be_read(&self, file: &ObjectMeta, retention: TimeDelta) -> bool {
        let mut tables = self.manifest.published.keys().chain(self.manifest.withdrawn.keys());
        let is_young = !retention.is_zero() && Utc::now() - file.last_modified < retention + BRIEF;
        self.is_retired(&file.location, retention)
            || is_young
                && tables.any(|table| {
                    table != "attempts" && file.location.prefix_matches(&self.project.layout.table(table))
                })
    }

    /// Where other engines find the table with this id, if it is published.
    pub(crate) fn location(&self, table: &str) -> Option<String> {
        self.manifest.published.get(table)?;
        self.project.store.address_of(&self.project.layout.table(table))
    }
}

impl Draft {
    /// For a writer with nothing to commit, who may follow one that was killed.
    pub(crate) async fn leave_logs_current(self) -> Result<()> {
        let (project, seen) = (self.project.clone(), self.manifest.committed_at);
        let known = || project.store.caught_up.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if self.manifest.published.is_empty() || known().get(project.name()) == Some(&seen) {
            return Ok(());
        }
        if !project.catch_logs_up(&self.manifest).await?.is_empty() {
            return self.commit().await;
        }
        known().insert(project.name().into(), seen);
        Ok(())
    }

    pub(super) async fn describe_files(&mut self) -> Result<()> {
        let open = self.manifest.open_tables()?;
        let Snapshot { manifest, reader, .. } = &mut self.0;
        let tables = manifest.tables.iter_mut().filter(|(table, _)| open.contains_key(*table));
        let parts =
            tables.flat_map(|(_, parts)| parts).chain(manifest.results.iter_mut().map(|file| &mut file.part));
        let describing: Vec<_> = parts.map(|part| part.describe(reader)).collect();
        stream::iter(describing).buffer_unordered(OPENING).try_collect().await
    }

    /// Enters the next version of each log that needs one. Every file must be stored by now.
    pub(super) fn publish(&mut self, starts: &Starts) -> Result<Vec<(String, Change)>> {
        let (Snapshot { manifest, project, .. }, now) = (&mut self.0, Utc::now());
        let (mut before, mut changes, mut retired) =
            (std::mem::take(&mut manifest.published), Vec::new(), Vec::new());
        for (table, columns) in manifest.open_tables()? {
            let (root, parts) = (project.layout.table(&table), manifest.files_of(&table));
            let Some(schema) = schema::of(&columns) else { continue };
            let files: BTreeSet<_> = parts.iter().map(|part| part.path.to_string()).collect();
            let last = before.remove(&table);
            retired.extend(last.iter().flat_map(|last| last.files.difference(&files).cloned()));
            let rows_before = last.as_ref().map_or(0, |last| actions::HEADER + last.files.len());
            let id = last.as_ref().map_or_else(|| Uuid::new_v4().to_string(), |last| last.id.clone());
            let writer = actions::Writer { root: &root, project: project.name(), now };
            let whole =
                || writer.header(&id, &schema).into_iter().chain(parts.iter().map(|part| writer.add(part)));
            let (version, found): (_, Vec<_>) = match (starts.get(&table), last) {
                (None, Some(last)) if last.files == files && last.schema == schema => {
                    manifest.published.insert(table, last);
                    continue;
                }
                (None, Some(last)) => {
                    let header = writer.header(&id, &schema).into_iter().filter(|_| last.schema != schema);
                    let added = parts.iter().filter(|part| !last.files.contains(part.path.as_ref()));
                    let removed = last.files.difference(&files).map(|path| writer.remove(path));
                    (
                        last.version + 1,
                        header.chain(removed).chain(added.map(|part| writer.add(part))).collect(),
                    )
                }
                (start, _) => (start.copied().unwrap_or(0), whole().collect()),
            };
            let checkpoint = match version % log::CHECKPOINT_VERSIONS {
                _ if version < 2 => Checkpoint::None,
                _ if starts.contains_key(&table) => Checkpoint::First(whole().collect()),
                0 => Checkpoint::Due(whole().collect()),
                1 => Checkpoint::ToName(rows_before),
                _ => Checkpoint::None,
            };
            let actions = writer.text(found);
            changes.push((table.clone(), Change::Version(version, actions.clone(), checkpoint)));
            manifest.withdrawn.remove(&table);
            manifest.published.insert(table, Published { id, version, schema, files, actions });
        }
        for (table, last) in before {
            retired.extend(last.files);
            manifest.withdrawn.insert(table.clone(), last.version);
            changes.push((table, Change::Withdrawn));
        }
        // A busy project replaces some files with every upload, and their own age tells when that was.
        let attempts = project.layout.table("attempts").to_string();
        let is_brief = |path: &String| {
            let made_by = Path::parse(path).ok().as_ref().and_then(layout::sequence_of);
            made_by == Some(manifest.sequence)
                && now - manifest.committed_at < BRIEF / 2
                && !path.starts_with(&attempts)
        };
        retired.retain(|path| !is_brief(path));
        manifest.retired.retain(|_, since| now - *since < project.store.retention);
        manifest.retired.extend(retired.into_iter().map(|path| (path, now)));
        Ok(changes)
    }
}
