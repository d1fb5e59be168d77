//! One consistent look at a project: its manifest, and the files that have arrived since.

use std::collections::{HashMap, HashSet};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::TryStreamExt;
use object_store::ObjectMeta;

use super::layout::ResultName;
use super::manifest::Manifest;
use super::{Part, Project, Reader, Selection};
use crate::schema::Log;
use crate::{Result, batch};

#[derive(Debug, Clone)]
pub(crate) struct Snapshot {
    pub(crate) project: Project,
    pub(crate) manifest: Manifest,
    /// Everything under the project's `results/`, by path.
    pub(crate) listing: Vec<ObjectMeta>,
    pub(crate) reader: Reader,
}

/// A file under `results/` that the manifest does not account for.
#[derive(Debug)]
pub(crate) enum Arrival {
    Upload {
        object: ObjectMeta,
        key: String,
        backfill: bool,
    },
    /// An upload whose key was taken before, by the commit `taken`.
    Repeat {
        object: ObjectMeta,
        key: String,
        taken: u64,
    },
    /// The output of a compaction that never committed here: it died, or ran on another state.
    Stray {
        object: ObjectMeta,
    },
    Foreign {
        object: ObjectMeta,
    },
}

impl Arrival {
    pub(crate) fn object(&self) -> &ObjectMeta {
        let (Self::Upload { object, .. }
        | Self::Repeat { object, .. }
        | Self::Stray { object }
        | Self::Foreign { object }) = self;
        object
    }
}

impl Project {
    pub(crate) async fn snapshot(&self) -> Result<Snapshot> {
        // In this order: a file that a compaction removes before the listing is in the manifest after it.
        let mut listing = self.list(&self.layout.results()).await?;
        listing.sort_by(|a, b| a.location.cmp(&b.location));
        Snapshot { listing, ..Snapshot::of(self, self.manifest().await?) }.migrated().await
    }
}

impl Reader {
    /// All the rows of these files, in one batch.
    pub(crate) async fn read_all(&self, parts: &[Part], schema: &SchemaRef) -> Result<RecordBatch> {
        let mut batches = Vec::new();
        for file in self.open_all(parts).await? {
            batches.extend(file.scan(&Selection::all(schema), 1 << 20).try_collect::<Vec<_>>().await?);
        }
        batch::stack(schema, &batches)
    }
}

impl Snapshot {
    /// A look at what the manifest lists, and at nothing else.
    pub(crate) fn of(project: &Project, manifest: Manifest) -> Self {
        let reader = project.store.reader();
        Self { project: project.clone(), manifest, listing: Vec::new(), reader }
    }

    /// Whether nothing has been committed since, so that no compaction can have removed a listed file.
    pub(crate) async fn is_newest(&self) -> Result<bool> {
        Ok(self.project.version(self.manifest.sequence).await? == self.manifest.sequence)
    }

    pub(crate) async fn read(&self, log: Log) -> Result<RecordBatch> {
        self.reader.read_all(self.manifest.parts(log.name()), &log.schema()).await
    }

    /// The commit that last took each upload, by key.
    pub(crate) async fn taken_keys(&self) -> Result<HashMap<String, u64>> {
        let retired = self.read(Log::RetiredUploads).await?;
        let taken = retired["taken"].as_primitive::<Int64Type>().values();
        let retired = batch::text(&retired, "key").iter().zip(taken).map(|(key, &taken)| (key, taken as u64));
        let live = self.manifest.results.iter().map(|file| (file.key.as_deref(), file.taken));
        let mut keys = HashMap::new();
        for (key, taken) in retired.chain(live) {
            if let Some(key) = key {
                keys.entry(key.to_owned()).and_modify(|last| *last = taken.max(*last)).or_insert(taken);
            }
        }
        Ok(keys)
    }

    pub(crate) async fn arrivals(&self) -> Result<Vec<Arrival>> {
        let manifest = &self.manifest;
        let live: HashSet<_> = manifest.results.iter().map(|file| &file.part.path).collect();
        let unknown = self.listing.iter().filter(|object| {
            !live.contains(&object.location)
                && !manifest.superseded.contains(object.location.as_ref())
                && manifest.examined(object).is_none()
        });
        let mut keys = None;
        let mut arrivals = Vec::new();
        for found in unknown {
            let object = found.clone();
            let (key, backfill) = match ResultName::of(&found.location) {
                ResultName::Upload { key, backfill } => (key.to_owned(), backfill),
                // A compaction that is under way has yet to list its output.
                ResultName::Compacted { epoch }
                    if epoch == manifest.compaction_epoch && manifest.compacting_since.is_some() =>
                {
                    continue;
                }
                ResultName::Compacted { .. } => {
                    arrivals.push(Arrival::Stray { object });
                    continue;
                }
                ResultName::Foreign => {
                    arrivals.push(Arrival::Foreign { object });
                    continue;
                }
                ResultName::Other => continue,
            };
            let keys = match &mut keys {
                Some(keys) => keys,
                None => keys.insert(self.taken_keys().await?),
            };
            arrivals.push(match keys.insert(key.clone(), manifest.sequence + 1) {
                Some(taken) => Arrival::Repeat { object, key, taken },
                None => Arrival::Upload { object, key, backfill },
            });
        }
        Ok(arrivals)
    }
}
