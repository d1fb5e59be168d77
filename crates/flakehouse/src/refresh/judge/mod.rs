//! Checks and judges the cases that a round has touched, and writes the tables by case anew. It walks
//! the outcome index and those tables side by side, some whole cases at a time.

mod examine;
mod record;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::counts::Incidents;
use super::decisions::Decisions;
use super::program::Program;
use super::round::{Indexed, Listed, Round};
use super::tables::Update;
use crate::catalog::{CASE_PATHS, CASE_SCORES, DECIDING_TRACKS, LATEST_TRACKS, MODEL_RUNS, OUTCOMES, Views};
use crate::defects::Scope;
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, Merge, Outcomes, in_ranges};
use crate::schema::{Log, columns};
use crate::sizes::{SMALL_PART, TINY_FILE_ROWS, WIDE_CHUNK_ROWS};
use crate::store::writer::ParquetWriter;
use crate::store::{KeySet, Keys, Part, Selection, Snapshot, join_files};
use crate::{Result, batch};

pub(super) struct Judge {
    snapshot: Snapshot,
    program: Arc<Program>,
    round: Round,
    launches: Arc<LaunchIndex>,
    indexed: Arc<Indexed>,
    decisions: Decisions,
    incidents: Incidents,
    /// By launch.
    is_incident: Vec<bool>,
    moved: Vec<u32>,
    /// The launches of each environment and kind of branch, and the keys of those to judge again.
    tracks: BTreeMap<(String, bool), Vec<u32>>,
    touched: HashSet<(String, bool)>,
    /// The columns of each table to write.
    tables: BTreeMap<String, SchemaRef>,
}

/// What one range of cases came to.
struct Findings {
    /// The file of each table, or why a team's model has failed.
    tables: BTreeMap<String, Result<ParquetWriter, String>>,
    spans: ParquetWriter,
}

/// The rows that each source has of some whole cases.
type Chunk<'a> = BTreeMap<&'a str, RecordBatch>;

impl Judge {
    pub(super) async fn new(
        snapshot: &Snapshot,
        program: Arc<Program>,
        round: Round,
        listed: &Listed,
        indexed: Arc<Indexed>,
        mut incidents: Incidents,
        decisions: Decisions,
    ) -> Result<Arc<Self>> {
        let (snapshot, launches, moved) = (snapshot.clone(), listed.index.clone(), listed.moved.clone());
        let is_incident = launches.among(&incidents.rows);
        // A launch that has moved may have left a track on the other kind of branch.
        let left = moved
            .iter()
            .flat_map(|&launch| [false, true].map(|on_main| (launches.key(launch).environment, on_main)));
        let touched = launches
            .tracks(&[&listed.arrived[..], &incidents.changed].concat())
            .into_keys()
            .chain(left)
            .collect();
        incidents.changed.retain(|&launch| (launch as usize) < listed.known);
        let mut tables = BTreeMap::new();
        for table in [CASE_SCORES, LATEST_TRACKS, DECIDING_TRACKS, CASE_PATHS] {
            tables.insert(table.into(), program.columns(table).await?);
        }
        let (team, views) = (program.team(&snapshot.project.store).await?, Views::of(&snapshot));
        tables.extend(team.runs.clone().map(|columns| (MODEL_RUNS.into(), columns)));
        for model in team.models.iter().filter(|each| !views.has_failed(&each.model)) {
            tables.insert(
                model.model.id.clone(),
                model.step.as_ref().map_or(columns(&[("case_id", Utf8View)]), |step| step.schema().clone()),
            );
        }
        let tracks = launches.tracks(&launches.order);
        Ok(Arc::new(Self {
            snapshot,
            program,
            round,
            launches,
            indexed,
            decisions,
            incidents,
            is_incident,
            moved,
            tracks,
            touched,
            tables,
        }))
    }

    /// Gives the tables by case, and the defects of the cases that it met. It may be told that those are `few`.
    pub(super) async fn run(self: Arc<Self>, few: Option<KeySet>) -> Result<(Vec<Update>, Vec<Part>)> {
        let (snapshot, mut updates) = (&self.snapshot, Vec::new());
        let files = [snapshot.manifest.parts(OUTCOMES), &self.indexed.parts(OUTCOMES)].concat();
        let ranges = match &few {
            Some(few) => vec![self.clone().run_range(Keys::only(few.clone())).await?],
            None => in_ranges(&snapshot.project.store, &files, |cases| self.clone().run_range(cases)).await?,
        };
        for (table, schema) in &self.tables {
            let mut files: Result<Vec<_>, _> =
                ranges.iter().map(|(tables, _)| tables[table].clone()).collect();
            if let Ok(new) = &mut files {
                *new = match &few {
                    Some(few) => snapshot.renewed(table, schema, new, few).await?,
                    None => join_files(std::mem::take(new))?,
                };
            }
            updates.push(Update { table: table.clone(), schema: schema.clone(), files });
        }
        Ok((updates, ranges.into_iter().map(|(_, spans)| spans).collect()))
    }

    /// The cases of the round, if it can touch no others and they are a small part of all.
    pub(super) async fn few_cases(&self) -> Result<Option<KeySet>> {
        let (new, rows) =
            (self.indexed.parts(OUTCOMES), |files: &[Part]| files.iter().map(|file| file.rows).sum());
        let (arrived, known): (u64, u64) = (rows(&new), rows(self.snapshot.manifest.parts(CASE_PATHS)));
        let is_alone = self.moved.is_empty() && self.incidents.changed.is_empty() && !self.round.is_replay;
        if !(is_alone
            && matches!(self.round.checked, Scope::All)
            && TINY_FILE_ROWS + SMALL_PART * arrived < known)
        {
            return Ok(None);
        }
        let ids = self.snapshot.reader.read_all(&new, &columns(&[("case_id", Utf8View)])).await?;
        let ids = batch::text(&ids, "case_id").iter().flatten().chain(self.decisions.pending());
        Ok(Some(Arc::new(ids.map(String::from).collect())))
    }

    async fn run_range(
        self: Arc<Self>,
        cases: Keys,
    ) -> Result<(BTreeMap<String, Result<Part, String>>, Part)> {
        let Snapshot { manifest, reader, .. } = &self.snapshot;
        let spans = ParquetWriter::new(self.program.columns("defects").await?)?;
        let mut findings = Findings { tables: BTreeMap::new(), spans };
        let stored = Outcomes::stored(&*self.program.columns(OUTCOMES).await?);
        let mut outcomes = Vec::new();
        for (files, is_new) in
            [(manifest.parts(OUTCOMES).to_vec(), false), (self.indexed.parts(OUTCOMES), true)]
        {
            let mark = move |rows: RecordBatch| {
                batch::with(&rows, "new", BooleanArray::from(vec![is_new; rows.num_rows()]))
            };
            let files = Outcomes::sources(&reader.open_all(&files).await?, &self.launches, &stored, &cases)
                .into_iter();
            outcomes.extend(files.map(|(rows, share)| (rows.map(move |rows| mark(rows?)).boxed(), share)));
        }
        let mut sources =
            BTreeMap::from([(OUTCOMES, (batch::joined(&stored, &columns(&[("new", Boolean)])), outcomes))]);
        for (table, schema) in &self.tables {
            findings.tables.insert(table.clone(), Ok(ParquetWriter::new(schema.clone())?));
            let own = [manifest.parts(table), &self.indexed.parts(table)].concat();
            let (checked, others) = self.round.checked.split(&cases);
            let stored = match table.as_str() {
                CASE_SCORES => vec![(own, checked), (self.round.scores.clone(), others)],
                _ => vec![(own, cases.clone())],
            };
            let mut scans = Vec::new();
            for (files, keys) in stored {
                let (files, selection) = (reader.open_all(&files).await?, Selection::of_cases(schema, keys));
                scans.extend(
                    files.iter().map(|file| (file.scan(&selection, WIDE_CHUNK_ROWS), WIDE_CHUNK_ROWS)),
                );
            }
            sources.insert(table, (schema.clone(), scans));
        }
        let open = batch::by_case(&batch::from_structs(Log::Defects.schema(), &self.round.open)?)?;
        for (name, rows) in [("decisions", &self.decisions.rows), ("open_defects", &open)] {
            let own = batch::retain_cases(rows, |case| cases.contains(case))?;
            sources.insert(name, (rows.schema(), vec![(stream::iter([Ok(own)]).boxed(), 1)]));
        }

        let names: Vec<_> = sources.keys().copied().collect();
        let mut chunks = Merge::of_tables(sources.into_values());
        while let Some(chunk) = chunks.try_next().await? {
            let chunk: Chunk = names.iter().copied().zip(chunk).collect();
            let outcomes = Outcomes::new(chunk[OUTCOMES].clone());
            let shown = self.examine(&outcomes, &chunk).await?;
            self.record(&chunk, shown, &mut findings).await?;
        }
        let tables = findings.tables.into_iter().map(|(table, writer)| match writer {
            Ok(writer) => Ok((table, Ok(writer.finish()?))),
            Err(cause) => Ok((table, Err(cause))),
        });
        Ok((tables.collect::<Result<_>>()?, findings.spans.finish()?))
    }

    /// Runs a step, and puts its rows in order of case for the next.
    async fn step(&self, name: &str, inputs: &Inputs) -> Result<RecordBatch> {
        batch::by_case(
            &self.program.step(name).await?.run(inputs, self.snapshot.project.store.runtime()).await?,
        )
    }
}
