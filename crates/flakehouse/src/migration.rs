//! Opens what earlier formats stored. Nothing else knows of them.
//!
//! Their attempts and logs read as they are. A table that still has the columns of today's is kept,
//! since it may hold what checks found under earlier settings, or on attempts that have expired. The
//! indexes are missing, so the first refresh builds those and all that follows from them.

use std::collections::{BTreeSet, HashSet};

use arrow::array::{Array, AsArray, RecordBatch, TimestampMicrosecondArray};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use crate::catalog::{CASE_SCORES, DECIDING_TRACKS, JOB_FAILURES, LAUNCH_CHECKS, Model, Views};
use crate::scan::{Files, spool_attempts};
use crate::schema::{self, Log, columns};
use crate::settings::ALL_BRANCHES;
use crate::store::manifest::{Definition, FORMAT, ResultFile, latest_time};
use crate::store::order::sort;
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, OPENING, Part, Snapshot};
use crate::{Result, batch};

/// The name of an upload's file. Format 2 put `_` before some, to hide their labels from format 1.
pub(crate) fn present_name(stem: &str) -> &str {
    stem.strip_prefix('_')
        .filter(|name| name.starts_with("upload-") || name.starts_with("backfill-"))
        .unwrap_or(stem)
}

impl Draft {
    /// Copies each file that lies outside its table's folder, where no Delta log can name it. Copies of other
    /// programs' files lay under `state/`, and every file under the percent-encoded name of its project.
    pub(crate) async fn gather_files(&mut self) -> Result<()> {
        let Snapshot { project, manifest, reader, .. } = &mut self.0;
        let is_apart = |table: &str, part: &Part| {
            part.is_stored() && !part.path.prefix_matches(&project.layout.table(table))
        };
        for file in manifest.results.iter_mut().filter(|file| is_apart("attempts", &file.part)) {
            file.key = Some(file.identity().into());
        }
        let (reader, mut copying) = (&*reader, Vec::new());
        for (_, part) in manifest.named_parts().into_iter().filter(|(table, part)| is_apart(table, part)) {
            copying.push(async move {
                match reader.copy(part).await {
                    // `check --repair` must be able to commit.
                    Err(error) if error.unreadable_file().is_some() => Ok(None),
                    copy => copy.map(|copy| Some(std::mem::replace(part, copy).path.to_string())),
                }
            });
        }
        let left: Vec<_> = stream::iter(copying).buffer_unordered(OPENING).try_collect().await?;
        let left: BTreeSet<_> = left.into_iter().flatten().collect();
        manifest.remove_results(&left);
        manifest.superseded.extend(left.into_iter().filter(|path| path.starts_with("results/")));
        Ok(())
    }
}

impl Snapshot {
    /// The snapshot as the present format has it. The store changes only with the next commit.
    pub(crate) async fn migrated(mut self) -> Result<Self> {
        if !(1..FORMAT).contains(&self.manifest.format) {
            return Ok(self);
        }
        self.keep_chosen_branches().await?;
        let (views, manifest) = (Views::of(&self), &mut self.manifest);
        if let Some((files, definition)) =
            manifest.tables.remove("latest_verdicts").zip(manifest.definitions.remove("latest_verdicts"))
        {
            manifest.tables.insert(DECIDING_TRACKS.into(), files);
            manifest.definitions.insert(DECIDING_TRACKS.into(), definition);
        }
        ["case_verdicts", "recent_runs", "carried_runs", "latest_tracks"]
            .into_iter()
            .for_each(|table| manifest.discard(table));
        self.redate_the_future().await?;
        for model in views.models.materialized() {
            let kept = match self.kept(&views, model).await {
                Err(error) if error.unreadable_file().is_some() && self.is_newest().await? => None,
                kept => kept?,
            };
            self.manifest.discard(&model.id);
            if let Some((definition, files)) = kept {
                self.manifest.definitions.insert(model.id.clone(), definition);
                self.manifest.tables.insert(model.id.clone(), files);
            }
        }
        Ok(self)
    }

    /// An empty list of branches meant all, and was the default too. The log tells whether someone chose it.
    async fn keep_chosen_branches(&mut self) -> Result<()> {
        if !self.manifest.settings.branches.is_empty() {
            return Ok(());
        }
        let records = match self.read(Log::Triage).await {
            // `check --repair` must get as far as that file.
            Err(error) if error.unreadable_file().is_some() && self.is_newest().await? => return Ok(()),
            records => records?,
        };
        let mut changes = batch::text(&records, "action").iter().zip(batch::text(&records, "detail"));
        let names_branches =
            |pair: &str| pair.strip_prefix("branches=").is_some_and(|value| !value.is_empty());
        if changes.any(|(action, pairs)| {
            action == Some("settings") && pairs.is_some_and(|pairs| pairs.split(' ').any(names_branches))
        }) {
            self.manifest.settings.branches = vec![ALL_BRANCHES.into()];
        } else {
            self.manifest.settings_replayed = false;
        }
        Ok(())
    }

    /// A launch could be dated in the future. It gets the time of the last commit, by which it had run.
    async fn redate_the_future(&mut self) -> Result<()> {
        let now = self.manifest.committed_at;
        let (latest, now) = (latest_time(now).timestamp_micros(), now.timestamp_micros());
        let mut misdated = self.manifest.results.clone();
        misdated.retain(|file| file.span.last.timestamp_micros() > latest);
        for file in misdated {
            let redated = spool_attempts(&self.reader, Files::by_case(vec![file.part.clone()]), |rows| {
                let times = batch::times(&rows).iter().map(|&time| if time > latest { now } else { time });
                sort(batch::with(
                    &rows,
                    "launch_time",
                    TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC"),
                )?)
            });
            let (redated, path) = (redated.await?, BTreeSet::from([file.part.path.to_string()]));
            self.manifest.remove_results(&path);
            self.manifest.superseded.extend(path);
            self.manifest.results.extend(redated.map(|(part, span)| ResultFile { part, span, ..file }));
            Views::of(self).models.materialized().for_each(|model| self.manifest.discard(&model.id));
        }
        Ok(())
    }

    /// The model's table, if it can stand.
    async fn kept(&self, views: &Views, model: &Model) -> Result<Option<(Definition, Vec<Part>)>> {
        let (files, hash) = (self.manifest.parts(&model.id), views.models.hash(model));
        let mut definition = match (self.manifest.definitions.get(&model.id), files.first()) {
            (Some(definition), _) => definition.clone(),
            // Format 1 kept no definitions, and only these two of its tables as they are today.
            (None, Some(file)) if [CASE_SCORES, LAUNCH_CHECKS].contains(&model.id.as_str()) => {
                Definition::new(String::new(), &schema::stored(self.reader.open(file).await?.schema()))
            }
            (None, _) => return Ok(None),
        };
        let (stored, names) = (definition.schema()?, |schema: &SchemaRef| {
            schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>()
        });
        if !model.is_team && names(&stored) != names(&views.schema(model)?) {
            return Ok(None);
        }
        definition.hash = hash;
        let files = if files.len() > 1 || model.id == JOB_FAILURES {
            vec![self.flattened(model, files, &stored).await?]
        } else {
            files.to_vec()
        };
        Ok(Some((definition, files)))
    }

    /// In format 2 a key had the rows of the last file that named it, or none if that row was `_removed`.
    /// `job_failures` was not sorted by case.
    async fn flattened(&self, model: &Model, layers: &[Part], schema: &SchemaRef) -> Result<Part> {
        let key = if model.kept.is_per_case() { "case_id" } else { "_launch" };
        let (mut named, mut kept) = (HashSet::new(), Vec::<RecordBatch>::new());
        for layer in layers.iter().rev() {
            let stored = self.reader.open(layer).await?.schema().clone();
            let rows = self.reader.read_all(std::slice::from_ref(layer), &stored).await?;
            let rows = batch::padded(
                &rows,
                &batch::joined(schema, &columns(&[(key, Utf8View), ("_removed", Boolean)])),
                |name| name == "_removed",
            )?;
            let (keys, removed) = (batch::text(&rows, key), rows["_removed"].as_boolean());
            kept.push(batch::retain(&rows, |row| {
                !(named.contains(keys.value(row)) || removed.is_valid(row) && removed.value(row))
            })?);
            named.extend(keys.iter().flatten().map(String::from));
        }
        let rows = batch::stack(schema, kept.iter().rev())?;
        ParquetWriter::encode(schema.clone(), &if model.is_by_case() { batch::by_case(&rows)? } else { rows })
    }
}
