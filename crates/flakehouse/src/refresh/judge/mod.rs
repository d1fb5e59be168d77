//! Checks and judges the cases that a round has touched, and writes the tables by case anew. It walks
//! the outcome index and those tables side by side, some whole cases at a time.

mod examine;
mod settle;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::counts::Incidents;
use super::decisions::Decisions;
use super::index::Indexed;
use super::listing::Listed;
use super::program::Program;
use super::select::tracks;
use super::tables::Update;
use super::update::Round;
use crate::catalog::{CASE_PATHS, CASE_SCORES, DECIDING_TRACKS, LATEST_TRACKS, MODEL_RUNS, OUTCOMES, Views};
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, Merge, Outcomes, in_ranges};
use crate::schema::{Log, columns};
use crate::sizes::WIDE_CHUNK_ROWS;
use crate::store::writer::ParquetWriter;
use crate::store::{Batches, Keys, Part, Selection, Snapshot};
use crate::{Defect, Result, batch};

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
#[derive(Default)]
struct Findings {
    /// The file of each table, or why a team's model has failed.
    tables: BTreeMap<String, Result<ParquetWriter, String>>,
    spans: Vec<Defect>,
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
        incidents: Incidents,
        decisions: Decisions,
    ) -> Result<Arc<Self>> {
        let (snapshot, launches, moved) = (snapshot.clone(), listed.index.clone(), listed.moved.clone());
        let mut is_incident = vec![false; launches.len()];
        launches
            .numbers(&incidents.rows)
            .iter()
            .flatten()
            .for_each(|launch| is_incident[launch as usize] = true);
        // A launch that has moved may have left a track on the other kind of branch.
        let left = moved
            .iter()
            .flat_map(|&launch| [false, true].map(|on_main| (launches.key(launch).environment, on_main)));
        let touched = tracks(&launches, &[&listed.arrived[..], &incidents.changed].concat())
            .into_keys()
            .chain(left)
            .collect();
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
        let tracks = tracks(&launches, &launches.order);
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

    /// Gives the tables by case, and the defects of the cases that it met.
    pub(super) async fn run(self: Arc<Self>) -> Result<(Vec<Update>, Vec<Defect>)> {
        let files = [self.snapshot.manifest.parts(OUTCOMES), &self.indexed.parts(OUTCOMES)].concat();
        let ranges =
            in_ranges(&self.snapshot.project.store, &files, |cases| self.clone().run_range(cases)).await?;
        let updates = self.tables.iter().map(|(table, schema)| {
            let files: Result<Vec<_>, _> = ranges.iter().map(|(tables, _)| tables[table].clone()).collect();
            Update { table: table.clone(), schema: schema.clone(), files }
        });
        Ok((updates.collect(), ranges.into_iter().flat_map(|(_, spans)| spans).collect()))
    }

    async fn run_range(
        self: Arc<Self>,
        cases: Keys,
    ) -> Result<(BTreeMap<String, Result<Part, String>>, Vec<Defect>)> {
        let (Snapshot { manifest, reader, .. }, mut findings) = (&self.snapshot, Findings::default());
        let (mut names, mut sources) = (Vec::<(&str, SchemaRef)>::new(), Vec::new());
        let mut add = |name, schema: &SchemaRef, rows: Vec<(Batches, usize)>| {
            names.extend(std::iter::repeat_n((name, schema.clone()), rows.len() + 1));
            sources.extend(rows.into_iter().chain([(stream::empty().boxed(), 1)]));
        };
        let stored = Outcomes::stored(&*self.program.columns(OUTCOMES).await?);
        for (files, is_new) in
            [(manifest.parts(OUTCOMES).to_vec(), false), (self.indexed.parts(OUTCOMES), true)]
        {
            let mark = move |rows: RecordBatch| {
                batch::with(&rows, "new", BooleanArray::from(vec![is_new; rows.num_rows()]))
            };
            let files = Outcomes::sources(&reader.open_all(&files).await?, &self.launches, &stored, &cases)
                .into_iter();
            let marked = files.map(|(rows, share)| (rows.map(move |rows| mark(rows?)).boxed(), share));
            add(OUTCOMES, &batch::joined(&stored, &columns(&[("new", Boolean)])), marked.collect());
        }
        for (table, schema) in &self.tables {
            findings.tables.insert(table.clone(), Ok(ParquetWriter::new(schema.clone())?));
            let own = [manifest.parts(table), &self.indexed.parts(table)].concat();
            let (checked, others) = self.round.checked.split(&cases);
            let stored = match table.as_str() {
                CASE_SCORES => vec![(own, checked), (self.round.scores.clone(), others)],
                _ => vec![(own, cases.clone())],
            };
            for (files, keys) in stored {
                let (files, selection) = (reader.open_all(&files).await?, Selection::of_cases(schema, keys));
                add(
                    table,
                    schema,
                    files
                        .iter()
                        .map(|file| (file.scan(&selection, WIDE_CHUNK_ROWS), WIDE_CHUNK_ROWS))
                        .collect(),
                );
            }
        }
        let open = batch::by_case(&batch::from_structs(Log::Defects.schema(), &self.round.open)?)?;
        for (name, rows) in [("decisions", &self.decisions.rows), ("open_defects", &open)] {
            let own = filter_record_batch(rows, &cases.mask(rows))?;
            add(name, rows.schema_ref(), vec![(stream::iter([Ok(own)]).boxed(), 1)]);
        }

        let mut chunks = Merge::new(sources);
        while let Some(pieces) = chunks.next().await? {
            let by_name = names.iter().zip(&pieces).into_group_map_by(|((name, _), _)| *name).into_iter();
            let chunk = by_name.map(|(name, pieces)| {
                let rows = batch::stack(&pieces[0].0.1, pieces.iter().flat_map(|(_, rows)| *rows))?;
                Ok((name, batch::by_case(&rows)?))
            });
            let chunk: Chunk = chunk.collect::<Result<_>>()?;
            let outcomes = Outcomes::new(chunk[OUTCOMES].clone());
            let shown = self.examine(&outcomes, &chunk).await?;
            self.settle(&chunk, shown, &mut findings).await?;
        }
        let tables = findings.tables.into_iter().map(|(table, writer)| match writer {
            Ok(writer) => Ok((table, Ok(writer.finish()?))),
            Err(cause) => Ok((table, Err(cause))),
        });
        Ok((tables.collect::<Result<_>>()?, findings.spans))
    }

    /// Runs a step, and puts its rows in order of case for the next.
    async fn step(&self, name: &str, inputs: &Inputs) -> Result<RecordBatch> {
        batch::by_case(
            &self.program.step(name).await?.run(inputs, self.snapshot.project.store.runtime()).await?,
        )
    }
}
