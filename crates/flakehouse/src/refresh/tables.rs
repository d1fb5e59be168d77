//! Puts a round's rows into the tables. One by case is written anew, unless the round has few cases.
//! Any other gets a further file, which takes along the last files that are not much larger: so there
//! are few, and each row is rewritten few times.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::Utf8View;
use arrow::datatypes::SchemaRef;
use futures::StreamExt;

use super::program::Program;
use super::round::{Indexed, Listed};
use crate::catalog::{JOB_FAILURES, Kept, Model, Models, NOTABLE_ATTEMPTS, OUTCOMES};
use crate::engine::{Inputs, Step};
use crate::scan::{Files, Merge, Outcomes, spool};
use crate::schema::columns;
use crate::sizes::{CHUNK_ROWS, TINY_FILE_ROWS};
use crate::store::manifest::Definition;
use crate::store::order::{Launches, retain_launches};
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, KeySet, Keys, Part, Selection, Snapshot, join_files};
use crate::{Result, batch};

/// What a table is from now on.
pub(super) struct Update {
    pub(super) table: String,
    pub(super) schema: SchemaRef,
    /// The error is why a team's model has no rows.
    pub(super) files: Result<Vec<Part>, String>,
}

impl Update {
    pub(super) fn whole(table: &str, rows: &RecordBatch) -> Result<Self> {
        Ok(Self {
            table: table.into(),
            schema: rows.schema(),
            files: Ok(vec![ParquetWriter::encode(rows.schema(), rows)?]),
        })
    }
}

impl Draft {
    /// Returns a warning for each model that has failed.
    pub(super) fn set_tables(&mut self, updates: impl IntoIterator<Item = Update>) -> Vec<String> {
        let (models, mut warnings) = (Models::of(&self.manifest), Vec::new());
        for Update { table, schema, files } in updates {
            if let Some(model) = models.by_id(&table) {
                let mut definition = Definition::new(models.hash(model), &schema);
                definition.error = files.clone().err();
                warnings.extend(
                    definition.error.iter().map(|cause| format!("model {} has failed: {cause}", model.name)),
                );
                self.manifest.definitions.insert(table.clone(), definition);
            }
            // An empty table keeps one file, so that other engines find its columns.
            let (filled, mut empty): (Vec<_>, Vec<_>) =
                files.into_iter().flatten().partition(|part| part.rows > 0);
            empty.truncate(usize::from(filled.is_empty()));
            self.manifest.tables.insert(table, [filled, empty].concat());
        }
        warnings
    }
}

/// Takes from `stored` the last files, which are to be merged with the `new` ones. One of `tiny` rows always is.
fn take_tail(stored: &mut Vec<Part>, new: &[Part], tiny: u64) -> Vec<Part> {
    let mut taken = Vec::new();
    let (mut rows, mut bytes) =
        new.iter().fold((0, 0), |(rows, bytes), part| (rows + part.rows, bytes + part.bytes));
    // The index grows in bits rather than rows.
    while let Some(part) = stored
        .pop_if(|part| rows > 0 && (part.rows <= tiny || part.rows <= 2 * rows && part.bytes <= 2 * bytes))
    {
        (rows, bytes) = (rows + part.rows, bytes + part.bytes);
        taken.insert(0, part);
    }
    taken
}

impl Snapshot {
    /// Fetches the tables all at once, since a round reads them in turn. A failure shows again there.
    pub(super) async fn prefetch_tables(&self) {
        let models = Models::of(&self.manifest);
        let read = models.materialized().filter(|model| model.kept != Kept::Stored);
        let parts = read.flat_map(|model| match self.manifest.parts(&model.id) {
            [.., last] if model.id == NOTABLE_ATTEMPTS || model.id == JOB_FAILURES => {
                std::slice::from_ref(last)
            }
            parts => parts,
        });
        self.reader.open_all(&parts.cloned().collect::<Vec<_>>()).await.ok();
    }

    /// Runs a step on these `inputs`, and on the stored rows of these `cases` for each table that it reads.
    pub(super) async fn run_stored(
        &self,
        step: &Step,
        mut inputs: Inputs,
        cases: Keys,
    ) -> Result<RecordBatch> {
        for (table, columns) in step.reads() {
            let Some(definition) = self.manifest.definitions.get(&table) else { continue };
            let schema = batch::only(&*definition.schema()?, |name| columns.contains(name));
            let files = self.files(Models::built_in(&table));
            inputs = inputs.with(&table, files.read_all(&self.reader, &schema, cases.clone()).await?);
        }
        step.run(&inputs, self.project.store.runtime()).await
    }

    /// The files of a table with rows by launch, where the `new` ones replace those of the stale launches.
    pub(super) async fn replaced(
        &self,
        model: &Model,
        schema: &SchemaRef,
        new: Vec<Part>,
        Listed { stale, index, .. }: &Listed,
    ) -> Result<Vec<Part>> {
        let (mut stored, mut kept) = (self.manifest.parts(&model.id).to_vec(), Vec::new());
        // A round writes a row for each launch anyway.
        let mut taken = take_tail(&mut stored, &new, TINY_FILE_ROWS.max(index.len() as u64));
        for part in stored {
            let files = if stale.is_empty() { &[] } else { std::slice::from_ref(&part) };
            let launches =
                self.reader.read_all(files, &columns(&[("launch_id environment", Utf8View)])).await?;
            if Launches::of(&launches).owned().any(|launch| stale.contains(&launch)) {
                &mut taken
            } else {
                &mut kept
            }
            .push(part);
        }
        if taken.is_empty() {
            return Ok([kept, new].concat());
        }
        let read = async |files| {
            let files = if model.is_by_case() { Files::by_case(files) } else { Files::Unordered(files) };
            Result::<_>::Ok(files.open(&self.reader, schema).await?.read(Selection::all(schema)))
        };
        let stale = stale.clone();
        let older = read(taken)
            .await?
            .map(move |rows| retain_launches(&rows?, |launch| !stale.contains(launch)))
            .boxed();
        let rows = match model.is_by_case() {
            true => Merge::new([(older, CHUNK_ROWS), (read(new).await?, CHUNK_ROWS)]).rows(schema.clone()),
            false => older.chain(read(new).await?).boxed(),
        };
        kept.push(spool(schema.clone(), rows).await?);
        Ok(kept)
    }

    /// The files of a table by case, where the `new` ones replace the rows of these few `cases`. They
    /// leave the large files, so that a small job's next upload rewrites none of those.
    pub(super) async fn renewed(
        &self,
        table: &str,
        schema: &SchemaRef,
        new: &[Part],
        cases: &KeySet,
    ) -> Result<Vec<Part>> {
        let (mut files, ids) = (self.manifest.parts(table).to_vec(), columns(&[("case_id", Utf8View)]));
        let (taken, others) = (take_tail(&mut files, new, TINY_FILE_ROWS), Keys::default().without(cases));
        let read = async |files, keys| {
            Result::<_>::Ok(
                Files::by_case(files)
                    .open(&self.reader, schema)
                    .await?
                    .read(Selection::of_cases(schema, keys)),
            )
        };
        for file in &mut files {
            let own = Files::by_case(vec![file.clone()]);
            if own.read_all(&self.reader, &ids, Keys::only(cases.clone())).await?.num_rows() > 0 {
                *file = spool(schema.clone(), read(vec![file.clone()], others.clone()).await?).await?;
            }
        }
        let rows = [read(taken, others).await?, read(new.to_vec(), Keys::default()).await?];
        files.push(
            spool(schema.clone(), Merge::new(rows.map(|rows| (rows, CHUNK_ROWS))).rows(schema.clone()))
                .await?,
        );
        Ok(files)
    }

    /// `outcomes` and `notable_attempts`, with the rows that were `indexed`.
    pub(super) async fn extended_index(
        &self,
        program: &Program,
        listed: &Listed,
        indexed: &Indexed,
    ) -> Result<[Update; 2]> {
        let (mut files, mut new) =
            (self.manifest.parts(OUTCOMES).to_vec(), join_files(indexed.parts(OUTCOMES))?);
        let (schema, taken) = (program.columns(OUTCOMES).await?, take_tail(&mut files, &new, TINY_FILE_ROWS));
        if !taken.is_empty() {
            let (stored, opened) =
                (Outcomes::stored(&schema), self.reader.open_all(&[taken, new].concat()).await?);
            let rows = Merge::new(Outcomes::sources(&opened, &listed.index, &stored, &Keys::default()))
                .rows(stored.clone());
            new = vec![spool(stored, rows.map(|rows| Outcomes::new(rows?).merged()).boxed()).await?];
        }
        let outcomes = Update { table: OUTCOMES.into(), schema, files: Ok([files, new].concat()) };

        let (model, schema) = (Models::built_in(NOTABLE_ATTEMPTS), program.columns(NOTABLE_ATTEMPTS).await?);
        let files =
            self.replaced(model, &schema, join_files(indexed.parts(NOTABLE_ATTEMPTS))?, listed).await?;
        Ok([outcomes, Update { table: NOTABLE_ATTEMPTS.into(), schema, files: Ok(files) }])
    }
}
