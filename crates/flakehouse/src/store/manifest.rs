//! The numbered JSON file that says what a project consists of.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use chrono::{DateTime, Utc};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::delta::Published;
use super::{Part, StoreError};
use crate::{Result, Settings};

/// The newest store format that this program reads, and the one it writes.
pub(crate) const FORMAT: u32 = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    /// 0 stands for a project that has no manifest yet.
    pub(crate) sequence: u64,
    pub(crate) committed_at: DateTime<Utc>,
    pub(crate) settings: Settings,
    /// Whether every score was checked under these settings, and none under earlier ones.
    #[serde(default)]
    pub(crate) settings_replayed: bool,
    /// The SQL of the team's own models, by name.
    #[serde(default)]
    pub(crate) models: BTreeMap<String, String>,
    pub(crate) tables: BTreeMap<String, Vec<Part>>,
    /// What each materialized table was built by. A table with no entry is not built.
    #[serde(default)]
    pub(crate) definitions: BTreeMap<String, Definition>,
    /// The files that hold the attempts, each attempt once.
    pub(crate) results: Vec<ResultFile>,
    /// The columns in which the attempts of some launch differ. A scan takes those from `launch_index`.
    #[serde(default)]
    pub(crate) uneven: BTreeSet<String>,
    /// Merged copies of small files, which spare a query many requests.
    #[serde(default, rename = "bundles")]
    pub(crate) merged: Vec<MergedUploads>,
    /// Paths under `results/` whose rows are elsewhere, and which may still exist.
    pub(crate) superseded: BTreeSet<String>,
    /// The Delta log of each table that has one.
    #[serde(default)]
    pub(crate) published: BTreeMap<String, Published>,
    /// The last version of each log that was taken away. A reader may remember it, so a new log begins above it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) withdrawn: BTreeMap<String, u64>,
    /// When each file left a Delta log, for as long as a reader may still want it.
    #[serde(default)]
    pub(crate) retired: BTreeMap<String, DateTime<Utc>>,
    /// Files that were examined and are not read in place, by path.
    pub(crate) foreign: BTreeMap<String, Examined>,
    pub(crate) deleted_launches: Vec<Deletion>,
    /// The last commit that gave up a file of attempts as lost.
    #[serde(default)]
    pub(crate) lost_at: u64,
    pub(crate) expired_before: Option<DateTime<Utc>>,
    /// The number of the only compaction that may still commit.
    pub(crate) compaction_epoch: u64,
    /// When that compaction started, unless it has committed.
    pub(crate) compacting_since: Option<DateTime<Utc>>,
    /// When a long replay started, which a compaction would make start again.
    #[serde(default)]
    pub(crate) replaying_since: Option<DateTime<Utc>>,
}

/// How a materialized table was built.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    /// The hash of its SQL, and of all the SQL that this reads.
    pub(crate) hash: String,
    /// Each column's name and Arrow type.
    columns: Vec<(String, String)>,
    /// Why a team's model has no rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
}

impl Definition {
    pub(crate) fn new(hash: String, schema: &Schema) -> Self {
        let columns =
            schema.fields().iter().map(|field| (field.name().clone(), field.data_type().to_string()));
        Self { hash, columns: columns.collect(), error: None }
    }

    pub(crate) fn schema(&self) -> Result<SchemaRef> {
        let fields = self.columns.iter().map(|(name, kind)| Ok(Field::new(name, kind.parse()?, true)));
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }
}

/// One file with the attempts of several.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MergedUploads {
    #[serde(flatten)]
    pub(crate) part: Part,
    /// The paths of those files.
    pub(crate) covers: BTreeSet<String>,
}

/// The identity of a launch within a project.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct LaunchKey {
    pub(crate) launch_id: String,
    pub(crate) environment: String,
}

/// What a file of attempts covers. Its Parquet footer holds a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) first: DateTime<Utc>,
    pub(crate) last: DateTime<Utc>,
    /// Its launch, if it has only one.
    pub(crate) launch: Option<LaunchKey>,
}

/// The latest time that a launch can have at `now`. No clock is a day ahead by accident of time zone.
pub(crate) fn latest_time(now: DateTime<Utc>) -> DateTime<Utc> {
    now + chrono::TimeDelta::days(1)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ResultFile {
    #[serde(flatten)]
    pub(crate) part: Part,
    #[serde(flatten)]
    pub(crate) span: Span,
    /// The upload that this is. A compacted file has none.
    pub(crate) key: Option<String>,
    /// The commit that took it.
    pub(crate) taken: u64,
}

impl ResultFile {
    /// What tells the file from others, also where two writers each stored a copy of it.
    pub(crate) fn identity(&self) -> &str {
        self.key.as_deref().unwrap_or(self.part.path.as_ref())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Examined {
    pub(crate) bytes: u64,
    pub(crate) modified: DateTime<Utc>,
    /// Why the file is set aside. Without a reason, its rows were taken.
    pub(crate) rejected: Option<String>,
}

impl Examined {
    pub(crate) fn new(object: &ObjectMeta, rejected: Option<String>) -> Self {
        Self { bytes: object.size, modified: object.last_modified, rejected }
    }

    /// Whether the object is as it was. A header gives times in whole seconds, and a listing may not.
    pub(crate) fn is(&self, object: &ObjectMeta) -> bool {
        self.bytes == object.size
            && (self.modified == object.last_modified
                || self.modified.timestamp() == object.last_modified.timestamp()
                    && [self.modified, object.last_modified]
                        .iter()
                        .any(|time| time.timestamp_subsec_nanos() == 0))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Deletion {
    #[serde(flatten)]
    pub(crate) launch: LaunchKey,
    pub(crate) sequence: u64,
}

impl Manifest {
    pub(crate) fn parse(path: &Path, json: &[u8]) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let damaged = |source| StoreError::Manifest { path: path.to_string(), source };
        let Version { format } = serde_json::from_slice(json).map_err(damaged)?;
        if format > FORMAT {
            return Err(StoreError::NewerFormat { path: path.to_string(), found: format, known: FORMAT });
        }
        serde_json::from_slice(json).map_err(damaged)
    }

    pub(crate) fn parts(&self, table: &str) -> &[Part] {
        self.tables.get(table).map_or(&[], Vec::as_slice)
    }

    /// Every file that the manifest lists.
    pub(crate) fn all_parts(&self) -> impl Iterator<Item = &Part> {
        let attempts = self.results.iter().map(|file| &file.part);
        self.tables.values().flatten().chain(attempts).chain(self.merged.iter().map(|copy| &copy.part))
    }

    /// The same, each with the name of its table.
    pub(crate) fn named_parts(&mut self) -> Vec<(&str, &mut Part)> {
        let mut parts = Vec::new();
        for (table, files) in &mut self.tables {
            parts.extend(files.iter_mut().map(|part| (table.as_str(), part)));
        }
        parts.extend(self.results.iter_mut().map(|file| ("attempts", &mut file.part)));
        parts.extend(self.merged.iter_mut().map(|copy| ("bundles", &mut copy.part)));
        parts
    }

    /// The fewest files that hold each attempt once, oldest first.
    pub(crate) fn attempts(&self) -> Vec<Part> {
        let covered: BTreeSet<&str> =
            self.merged.iter().flat_map(|copy| &copy.covers).map(String::as_str).collect();
        let (mut files, mut loose) = (Vec::new(), Vec::new());
        for file in self.results.iter().filter(|file| !covered.contains(file.part.path.as_ref())) {
            if file.span.launch.is_some() { &mut loose } else { &mut files }.push(file.part.clone());
        }
        files.into_iter().chain(self.merged.iter().map(|copy| copy.part.clone())).chain(loose).collect()
    }

    /// Takes files of attempts off the list, and with them the merged files that hold their rows.
    pub(crate) fn remove_results(&mut self, paths: &BTreeSet<String>) {
        self.results.retain(|file| !paths.contains(file.part.path.as_ref()));
        self.merged.retain(|copy| copy.covers.is_disjoint(paths));
    }

    /// Marks a materialized table as not built.
    pub(crate) fn discard(&mut self, table: &str) {
        self.tables.remove(table);
        self.definitions.remove(table);
    }

    /// What is known of this very object, unless it has changed since.
    pub(crate) fn examined(&self, object: &ObjectMeta) -> Option<&Examined> {
        self.foreign.get(object.location.as_ref()).filter(|known| known.is(object))
    }
}
