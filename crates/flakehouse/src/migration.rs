//! Opens what earlier formats stored. Nothing else knows of them.
//!
//! Their attempts and logs read as they are. A table that still has the columns of today's is kept,
//! since it may hold what checks found under earlier settings, or on attempts that have expired. The
//! indexes are missing, so the first refresh builds those and all that follows from them.

use std::collections::HashSet;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;

use crate::catalog::{CASE_SCORES, DECIDING_TRACKS, JOB_FAILURES, LAUNCH_CHECKS, Model, Views};
use crate::schema::{self, columns};
use crate::store::manifest::{Definition, FORMAT};
use crate::store::writer::ParquetWriter;
use crate::store::{Part, Snapshot};
use crate::{Result, batch};

/// The name of an upload's file. Format 2 put `_` before some, to hide their labels from format 1.
pub(crate) fn present_name(stem: &str) -> &str {
    stem.strip_prefix('_')
        .filter(|name| name.starts_with("upload-") || name.starts_with("backfill-"))
        .unwrap_or(stem)
}

impl Snapshot {
    /// The snapshot as the present format has it. The store changes only with the next commit.
    pub(crate) async fn migrated(mut self) -> Result<Self> {
        if !(1..FORMAT).contains(&self.manifest.format) {
            return Ok(self);
        }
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
