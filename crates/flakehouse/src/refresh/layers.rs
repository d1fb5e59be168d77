//! Replaces some keys of a materialized table, at a cost that does not grow with the others.
//!
//! A table is a stack of sorted files, and a key has the rows of the last that names it. New rows
//! go on top, and take with them the files below that are not much larger. So a table has few
//! files, and each row is rewritten few times.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringViewArray, new_null_array};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};

use crate::catalog::{Model, Models};
use crate::scan::{Files, Merge, spool};
use crate::schema::columns;
use crate::sizes::{CHUNK_ROWS, FEW_NEW_ROWS, TINY_FILE_ROWS};
use crate::store::manifest::Definition;
use crate::store::{Draft, Key, KeySet, Keys, Part, REMOVED, Reader, Selection};
use crate::{Result, batch};

/// New rows for a materialized table.
pub(super) struct Rows {
    pub(super) schema: SchemaRef,
    /// No two share a key.
    pub(super) files: Vec<Part>,
    /// The keys whose rows these replace, unless they replace all.
    pub(super) keys: Option<KeySet>,
}

impl Draft {
    /// Makes the model's table follow, or records why it cannot. Returns a warning in that case.
    pub(super) async fn update_tables(
        &mut self,
        updates: Vec<(Arc<Model>, Result<Rows, String>)>,
    ) -> Result<Vec<String>> {
        let (models, mut stacking) = (Models::of(&self.manifest), Vec::new());
        for (model, rows) in updates {
            let (reader, below) = (self.reader.clone(), self.manifest.parts(&model.id).to_vec());
            stacking.push(datafusion::common::runtime::SpawnedTask::spawn(async move {
                let stacked = match (rows, model.kept.key()) {
                    (Ok(rows), Some(key)) => {
                        Ok((rows.schema.clone(), stack(&reader, key, below, rows).await?))
                    }
                    (rows, _) => rows.map(|rows| (rows.schema, rows.files)),
                };
                Result::<_>::Ok((model, stacked))
            }));
        }
        let mut warnings = Vec::new();
        for task in stacking {
            let (model, stacked) = task.join_unwind().await??;
            let (schema, files) = stacked.clone().unwrap_or_else(|_| (columns(&[]), Vec::new()));
            let mut definition = Definition::new(models.hash(&model), &schema);
            definition.error = stacked.err();
            warnings.extend(
                definition.error.iter().map(|cause| format!("model {} has failed: {cause}", model.name)),
            );
            self.manifest.definitions.insert(model.id.clone(), definition);
            self.manifest.tables.insert(model.id.clone(), files);
        }
        Ok(warnings)
    }

    /// Gives each table that has replaced rows one file, which any engine can read as it is.
    pub(crate) async fn flatten_tables(&mut self) -> Result<()> {
        for model in Models::of(&self.manifest).materialized() {
            let (files, definition) = (self.files(model), self.manifest.definitions.get(&model.id));
            if let Some((key, definition)) = files.key().zip(definition).filter(|_| files.parts().count() > 1)
            {
                let columns = keyed(&definition.schema()?, key);
                let rows = files.open(&self.reader, &columns).await?.read(Selection::all(&columns));
                self.manifest.tables.insert(model.id.clone(), vec![spool(columns, rows).await?]);
            }
        }
        Ok(())
    }
}

/// The columns of a table's files.
pub(super) fn keyed(schema: &SchemaRef, key: Key) -> SchemaRef {
    batch::joined(schema, &columns(&[(key.column(), Utf8View)]))
}

async fn stack(
    reader: &Reader,
    key: Key,
    mut below: Vec<Part>,
    Rows { schema, mut files, keys }: Rows,
) -> Result<Vec<Part>> {
    let new_rows: u64 = files.iter().map(|part| part.rows).sum();
    let mut taken = Vec::new();
    match &keys {
        None => below.clear(),
        Some(keys) => {
            let mut rows = new_rows.max(keys.len() as u64);
            while let Some(part) = below.pop_if(|part| part.rows <= TINY_FILE_ROWS.max(2 * rows)) {
                rows += part.rows;
                taken.insert(0, part);
            }
        }
    }
    if taken.is_empty() && below.is_empty() && (files.len() == 1 || new_rows > FEW_NEW_ROWS) {
        return Ok(files);
    }
    // With files below it, a file must also name the keys that have lost all their rows.
    let mut stored = keyed(&schema, key);
    if !below.is_empty() {
        stored = batch::joined(&stored, &columns(&[(REMOVED, Boolean)]));
    }
    let read = async |files, keys| {
        let opened = Files::Layers { key, files }.open(reader, &stored).await?;
        Result::<_>::Ok(opened.read(Selection { keys, ..Selection::all(&stored) }))
    };
    let mut sources = vec![read(taken, keys.iter().fold(Keys::default(), Keys::without)).await?];
    if let Some(keys) = keys.filter(|_| !below.is_empty()) {
        sources.push(stream::iter([removals(&stored, key, &keys)]).boxed());
    }
    if new_rows <= FEW_NEW_ROWS {
        sources.push(read(std::mem::take(&mut files), Keys::default()).await?);
    }
    let merged =
        Merge::new(key, sources.into_iter().map(|rows| (rows, CHUNK_ROWS))).rows(stored.clone(), true);
    let merged = spool(stored.clone(), merged).await?;
    below.extend(Some(merged).filter(|merged| merged.rows > 0 || files.is_empty()));
    below.extend(files);
    Ok(below)
}

fn removals(schema: &SchemaRef, key: Key, keys: &KeySet) -> Result<RecordBatch> {
    let columns = schema.fields().iter().map(|field| match field.name().as_str() {
        REMOVED => Arc::new(BooleanArray::from(vec![true; keys.len()])) as ArrayRef,
        name if name == key.column() => Arc::new(StringViewArray::from_iter_values(keys.iter())),
        _ => new_null_array(field.data_type(), keys.len()),
    });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect())?)
}
