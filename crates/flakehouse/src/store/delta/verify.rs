//! Reads the Delta logs as another engine would, to hold them against the manifest, and tidies them.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use object_store::path::Path;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use super::log::{CHECKPOINT, DeltaLog, LAST_CHECKPOINT, newest_checkpoint};
use super::{Published, actions};
use crate::store::{Draft, Snapshot, StoreError};
use crate::{Result, batch};

/// How long after its manifest a writer that is still alive may write a log.
const PATIENCE: Duration = Duration::from_secs(1);

impl Snapshot {
    /// The folder of each log that does not give its table's rows, with what is wrong.
    pub(crate) async fn faulty_logs(&self) -> Result<Vec<(Path, String)>> {
        let mut found = Vec::new();
        for (table, published) in &self.manifest.published {
            let (log, root) = (DeltaLog::of(&self.project, table), self.project.layout.table(table));
            let mut fault = log.fault(&root, published).await?;
            if fault.is_some() && found.is_empty() {
                tokio::time::sleep(PATIENCE).await;
                fault = log.fault(&root, published).await?;
            }
            found.extend(fault.map(|fault| (log.folder, fault)));
        }
        // Later writers leave other logs, and their manifest is the one to hold those against.
        if !found.is_empty() && !self.is_newest().await? {
            return Err(StoreError::Conflict.into());
        }
        Ok(found)
    }

    /// The objects of the logs that no reader needs.
    pub(crate) async fn spent_logs(&self) -> Result<Vec<Path>> {
        let logs: Vec<_> =
            self.manifest.published.keys().map(|table| DeltaLog::of(&self.project, table)).collect();
        Ok(futures::future::try_join_all(logs.iter().map(DeltaLog::spent).collect::<Vec<_>>())
            .await?
            .concat())
    }
}

impl Draft {
    /// Writes the faulty logs anew.
    pub(crate) async fn repair_logs(self) -> Result<()> {
        let faulty = self.faulty_logs().await?;
        for table in self.manifest.published.keys() {
            let log = DeltaLog::of(&self.project, table);
            if faulty.iter().any(|(folder, _)| *folder == log.folder) {
                log.clear().await?;
            }
        }
        if faulty.is_empty() { Ok(()) } else { self.commit().await }
    }
}

impl DeltaLog<'_> {
    async fn fault(&self, root: &Path, published: &Published) -> Result<Option<String>> {
        let objects = self.list().await?;
        let checkpoint = newest_checkpoint(&objects);
        let Some(newest) = objects.iter().filter_map(|(version, _)| *version).max() else {
            return Ok(Some("the Delta log is missing".into()));
        };
        if newest != published.version {
            return Ok(Some(format!("the Delta log ends with version {newest}, not {}", published.version)));
        }
        let exists = |named| objects.iter().any(|(_, path)| *path == self.path(named, CHECKPOINT));
        if self.named_checkpoint().await?.is_some_and(|named| !named.is_some_and(exists)) {
            return Ok(Some(format!("the Delta log's {LAST_CHECKPOINT} names no checkpoint")));
        }
        let commits = (checkpoint.unwrap_or(0)..=newest).map(|version| self.path(version, "json"));
        let paths: Vec<_> =
            checkpoint.map(|version| self.path(version, CHECKPOINT)).into_iter().chain(commits).collect();
        let (mut files, mut schema) = (BTreeSet::new(), Value::Null);
        for path in paths {
            let parse = if path.extension() == Some("json") { lines } else { rows };
            let Some(actions) = self.read(path.clone()).await?.and_then(parse).filter(|all| !all.is_empty())
            else {
                return Ok(Some(format!(
                    "the Delta log's {} is missing or damaged",
                    path.filename().unwrap_or_default()
                )));
            };
            for action in actions {
                files.extend(action["add"]["path"].as_str().map(String::from));
                action["remove"]["path"].as_str().map(|path| files.remove(path));
                if action["metaData"].is_object() {
                    schema = action["metaData"]["schemaString"].clone();
                }
            }
        }
        let expected: BTreeSet<_> =
            published.files.iter().map(|path| actions::relative(root, path)).collect();
        let agrees = files == expected && schema == published.schema;
        Ok((!agrees).then(|| "the Delta log has other files or columns than the table".into()))
    }
}

fn lines(text: Bytes) -> Option<Vec<Value>> {
    serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<_, _>>().ok()
}

fn rows(file: Bytes) -> Option<Vec<Value>> {
    let batches = ParquetRecordBatchReaderBuilder::try_new(file).ok()?.build().ok()?;
    Some(
        batches
            .map(|rows| batch::to_structs(&rows.ok()?).ok())
            .collect::<Option<Vec<Vec<Value>>>>()?
            .concat(),
    )
}
