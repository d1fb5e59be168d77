//! Checks and judges the cases that a round has touched, and writes the tables by case anew.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType::Boolean;
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::prelude::DataFrame;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::counts::Incidents;
use super::index::Indexed;
use super::listing::Listed;
use super::program::Program;
use super::select::{Picks, Selector, tracks};
use super::tables::Update;
use super::team::last_runs;
use super::update::Round;
use crate::catalog::{
    CASE_PATHS, CASE_SCORES, DECIDING_TRACKS, INCIDENTS, LATEST_TRACKS, MODEL_RUNS, Models, OUTCOMES, Views,
    own_context,
};
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, Merge, Outcomes, in_ranges};
use crate::schema::{Log, columns};
use crate::sizes::WIDE_CHUNK_ROWS;
use crate::store::writer::ParquetWriter;
use crate::store::{Batches, Keys, Part, Selection, Snapshot};
use crate::{Defect, Detector, Result, batch};

/// The rows of `decisions`, in order of case.
pub(super) struct Decisions {
    pub(super) rows: RecordBatch,
}

impl Decisions {
    /// The cases with a decision that is yet to be applied.
    pub(super) fn pending(&self) -> impl Iterator<Item = &str> {
        let cases = batch::text(&self.rows, "case_id").iter().zip(self.rows["settled"].as_boolean().values());
        cases.filter_map(|(case, is_settled)| case.filter(|_| !is_settled))
    }
}

impl Snapshot {
    pub(super) async fn decisions(&self, program: &Program, round: &Round) -> Result<Decisions> {
        let schema = program.columns("decisions").await?;
        if self.manifest.parts(Log::Triage.name()).is_empty() {
            return Ok(Decisions { rows: RecordBatch::new_empty(schema) });
        }
        let frame =
            DataFrame::new(own_context(&self.project.store).state(), Views::of(self).plan("decisions")?);
        let rows = batch::by_case(&batch::stack(&schema, &frame.collect().await?)?)?;
        let (cases, sequences) =
            (batch::text(&rows, "case_id"), rows["sequence"].as_primitive::<Int64Type>());
        let is_settled =
            |row| sequences.value(row) as u64 <= round.since || !round.checked.contains(cases.value(row));
        Ok(Decisions { rows: batch::with(&rows, "settled", batch::mask(rows.num_rows(), is_settled))? })
    }
}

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

/// What the runs of a chunk's cases show.
#[derive(Default)]
struct Shown<'a> {
    touched: HashSet<&'a str>,
    /// Those that have lost their last counted run.
    uncounted: HashSet<&'a str>,
    /// The rows of `checks`, `latest_tracks` and `case_paths`.
    rows: [Vec<RecordBatch>; 3],
}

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
                model.step.as_ref().map_or(columns(&[]), |step| step.schema().clone()),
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

    /// Runs the SQL that reads runs, on those that bear on the touched cases.
    async fn examine<'a>(&self, outcomes: &'a Outcomes, chunk: &'a Chunk<'_>) -> Result<Shown<'a>> {
        let (settings, launches, mut shown) =
            (&self.snapshot.manifest.settings, &self.launches, Shown::default());
        let mut selector = Selector::new(outcomes, launches, settings, &self.is_incident);
        let ids = |table| batch::text(&chunk[table], "case_id").iter().flatten().collect::<HashSet<_>>();
        let (decided, with_path, by_evidence) =
            (ids("decisions"), ids(CASE_PATHS), settings.detector == Detector::Evidence);
        let (is_new, files) = (outcomes.rows["new"].as_boolean(), batch::text(&outcomes.rows, "file_path"));
        let path_runs = Models::built_in(CASE_PATHS).kept.last().unwrap_or(1) as usize;

        let mut cases = outcomes.cases().into_iter().peekable();
        while cases.peek().is_some() {
            let mut picks: [Picks; 4] = Default::default();
            while let Some(rows) =
                cases.next_if(|_| picks.iter().all(|picks| picks.runs.len() < WIDE_CHUNK_ROWS))
            {
                let (id, [rule, evidence, latest, paths]) =
                    (batch::text(&outcomes.rows, "case_id").value(rows.start), &mut picks);
                let ran_in = |among: &[u32]| {
                    among
                        .iter()
                        .any(|&launch| rows.clone().any(|row| outcomes.launches(row).contains(launch)))
                };
                // New rows come last.
                let (has_new, has_moved) =
                    (is_new.value(rows.end - 1), self.round.is_replay || ran_in(&self.moved));
                let met_incident = !self.round.is_replay && ran_in(&self.incidents.changed);
                if !(has_new || has_moved || met_incident) {
                    continue;
                }
                shown.touched.insert(id);
                selector.turn_to(rows.clone());
                for (_, track) in self.tracks.iter().filter(|(key, _)| self.touched.contains(key)) {
                    selector.verdict(track, u32::MAX, latest);
                }
                let has_one_file =
                    rows.clone().map(|row| files.is_valid(row).then(|| files.value(row))).all_equal();
                let needed = if !has_one_file { path_runs } else { usize::from(!with_path.contains(id)) };
                paths.runs.extend(selector.runs.newest_first(&launches.order).take(needed));

                if has_moved && selector.runs.newest_first(&launches.counted).next().is_none() {
                    shown.uncounted.insert(id);
                }
                let is_decided = decided.contains(id);
                // A replay finds nothing at the earlier checks of a case that never failed.
                let is_calm = self.round.is_replay && !is_decided && !selector.has_trouble();
                let (due, since) =
                    self.due(&selector, outcomes, rows, has_moved || by_evidence && met_incident, is_calm);
                if due > 0 && self.round.checked.contains(id) {
                    let flakes = self
                        .tracks
                        .values()
                        .filter(|_| by_evidence)
                        .filter_map(|track| selector.may_flake(track, since));
                    let dense = flakes.min().map(|rank| rank.max(since));
                    selector.rule(
                        due,
                        if is_decided { 0 } else { dense.unwrap_or(u32::MAX) },
                        is_decided,
                        rule,
                    );
                    dense
                        .into_iter()
                        .cartesian_product(self.tracks.values())
                        .for_each(|(dense, track)| selector.verdict(track, dense, evidence));
                }
            }
            let [rule, evidence, latest, paths] = picks;
            let steps = [
                ("checks", vec![("numbered_runs", rule), ("track_runs", evidence)]),
                (LATEST_TRACKS, vec![("track_runs", latest)]),
                (CASE_PATHS, vec![("case_runs", paths)]),
            ];
            for ((name, given), found) in
                steps.into_iter().zip(&mut shown.rows).filter(|((_, given), _)| !given[0].1.runs.is_empty())
            {
                let (step, mut inputs) = (self.program.step(name).await?, Inputs::default());
                for (input, picks) in given {
                    inputs = inputs.with(input, selector.rows(picks, &step.columns_of(input))?);
                }
                found.push(self.step(name, &inputs).await?);
            }
        }
        Ok(shown)
    }

    /// How many of the case's newest counted runs get a check, and the rank of the first. Each run after
    /// the newest known one does. All that arrived late cause one check, of the window as it was until now.
    fn due(
        &self,
        selector: &Selector,
        outcomes: &Outcomes,
        rows: Range<usize>,
        is_late: bool,
        is_calm: bool,
    ) -> (usize, u32) {
        let (launches, is_new) = (&self.launches, outcomes.rows["new"].as_boolean());
        let [expired, counted] = ["expired", "counted"].map(|name| launches.rows[name].as_boolean());
        let first_new = rows.clone().find(|&row| is_new.value(row)).unwrap_or(rows.end);
        let (mut due, mut since) = (0, u32::MAX);
        for run in selector.runs.newest_first(&launches.counted).take(if is_calm { 1 } else { usize::MAX }) {
            let (launch, rank) = (run.launch, launches.rank(run.launch));
            if expired.value(launch as usize)
                || (rows.start..first_new).any(|row| outcomes.launches(row).contains(launch))
            {
                let mut arrived = (first_new..rows.end).flat_map(|row| outcomes.launches(row).iter());
                let is_late = is_late
                    || arrived.any(|other| counted.value(other as usize) && launches.rank(other) <= rank);
                return if is_late { (due + 1, rank) } else { (due, since) };
            }
            (due, since) = (due + 1, rank);
        }
        (due, since)
    }

    /// Runs the rest of the SQL on the touched cases, and writes their rows among those of the others.
    async fn settle<'a>(
        &'a self,
        chunk: &'a Chunk<'_>,
        shown: Shown<'a>,
        findings: &mut Findings,
    ) -> Result<()> {
        let Shown { mut touched, uncounted, rows: [checks, tracks, paths] } = shown;
        // A replay starts from nothing: a case whose attempts are all gone goes too.
        let is_gone =
            |case: &str| uncounted.contains(case) || self.round.is_replay && !touched.contains(case);
        let scores = batch::retain_cases(&chunk[CASE_SCORES], |case| {
            !(is_gone(case) && self.round.checked.contains(case))
        })?;
        let stored_tracks = &chunk[LATEST_TRACKS];
        let (ids, environments) =
            (batch::text(stored_tracks, "case_id"), batch::text(stored_tracks, "environment"));
        let keys: HashSet<_> =
            self.touched.iter().map(|(environment, on_main)| (environment.as_str(), *on_main)).collect();
        let on_main = stored_tracks["on_main"].as_boolean();
        let is_judged = |row| {
            keys.contains(&(environments.value(row), on_main.value(row))) && touched.contains(ids.value(row))
        };
        let other_tracks = batch::retain(stored_tracks, |row| !is_judged(row))?;
        touched.extend(self.decisions.pending());
        let own = |rows: &RecordBatch| batch::retain_cases(rows, |case| touched.contains(case));
        let others = |rows: &RecordBatch| batch::retain_cases(rows, |case| !touched.contains(case));
        // Gives the table's rows of the touched cases.
        let write = |findings: &mut Findings, table: &str, kept: RecordBatch, new: &[RecordBatch]| {
            let rows = batch::by_case(&batch::stack(&self.tables[table], new.iter().chain([&kept]))?)?;
            findings
                .tables
                .get_mut(table)
                .into_iter()
                .flatten()
                .try_for_each(|writer| writer.write(&rows))?;
            own(&rows)
        };

        let inputs =
            Inputs::default().with("track_wording", write(findings, LATEST_TRACKS, other_tracks, &tracks)?);
        write(
            findings,
            DECIDING_TRACKS,
            others(&chunk[DECIDING_TRACKS])?,
            &[self.step(DECIDING_TRACKS, &inputs).await?],
        )?;
        let renewed: HashSet<_> = paths.iter().flat_map(|rows| batch::text(rows, "case_id")).collect();
        let other_paths = batch::retain_cases(&chunk[CASE_PATHS], |case| !renewed.contains(&Some(case)))?;
        let mut inputs = Inputs::default()
            .with(CASE_PATHS, write(findings, CASE_PATHS, other_paths, &paths)?)
            .with("checks", batch::stack(&self.program.columns("checks").await?, &checks)?)
            .with("decisions", own(&chunk["decisions"])?)
            .with("open_defects", own(&chunk["open_defects"])?);
        for name in ["case_steps", "case_states"] {
            inputs = inputs.clone().with(name, self.step(name, &inputs).await?);
        }
        let mut new = vec![self.step(CASE_SCORES, &inputs).await?];
        let checked: HashSet<_> = batch::text(&new[0], "case_id").iter().flatten().collect();
        let unchecked =
            batch::retain_cases(&scores, |case| touched.contains(case) && !checked.contains(case))?;
        if unchecked.num_rows() > 0 {
            new.push(
                self.step("unchecked_scores", &inputs.clone().with("previous_scores", unchecked)).await?,
            );
        }
        inputs = inputs.with(CASE_SCORES, write(findings, CASE_SCORES, others(&scores)?, &new)?);
        findings.spans.extend(batch::to_structs(&self.step("defects", &inputs).await?)?);

        let Some(runs) = chunk.get(MODEL_RUNS) else { return Ok(()) };
        let runs =
            write(findings, MODEL_RUNS, last_runs(runs, &self.launches, self.program.last_runs())?, &[])?;
        inputs = inputs
            .with("case_runs", self.launches.fill(&runs, crate::schema::OF_LAUNCH)?)
            .with(INCIDENTS, self.incidents.rows.clone());
        for model in &self.program.team(&self.snapshot.project.store).await?.models {
            let id = model.model.id.as_str();
            if findings.tables.get(id).is_some_and(Result::is_ok) {
                match model
                    .run(&inputs)
                    .await
                    .and_then(|rows| write(findings, id, others(&chunk[id])?, &[rows]))
                {
                    Ok(rows) => inputs = inputs.with(id, rows),
                    Err(error) if error.is_storage() => return Err(error),
                    Err(error) => drop(findings.tables.insert(id.into(), Err(error.message()))),
                }
            }
        }
        Ok(())
    }
}
