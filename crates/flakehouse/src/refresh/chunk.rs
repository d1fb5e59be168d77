//! What a pass does with some whole cases. It folds their attempts and checks their runs. Few rows
//! come of that, so those of several chunks then go through the models together.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter_record_batch, not};
use arrow::datatypes::{SchemaRef, UInt32Type};

use super::by_launch::{Sums, negated};
use super::line_up::{Lineup, Marks, line_up};
use super::pass::{Findings, Known, Pass};
use super::program::{PerCase, Program};
use crate::catalog::{CARRIED_RUNS, CASE_SCORES, INCIDENTS, LAUNCH_CHECKS};
use crate::engine::{Inputs, Step};
use crate::sizes::CHUNK_ROWS;
use crate::store::Keys;
use crate::store::order::Sorted;
use crate::store::writer::ParquetWriter;
use crate::{Detector, Result, batch};

/// The rows that each of a pass's inputs has of some cases.
pub(super) struct Chunk {
    pub(super) carried: Vec<RecordBatch>,
    pub(super) expired: Vec<RecordBatch>,
    pub(super) history: Vec<RecordBatch>,
    pub(super) refolded: Vec<RecordBatch>,
    pub(super) arrived: Vec<RecordBatch>,
    pub(super) scores: Vec<RecordBatch>,
    pub(super) decisions: Vec<RecordBatch>,
    pub(super) open_defects: Vec<RecordBatch>,
    /// The present rows of each of [`Pass::by_environment`].
    pub(super) stored: Vec<Vec<RecordBatch>>,
}

/// One thread's share of a pass.
pub(super) struct Worker<'a> {
    pass: &'a Pass,
    program: &'a Program,
    /// What waits for the models, by the name under which they read it.
    waiting: BTreeMap<&'a str, Vec<RecordBatch>>,
    writers: BTreeMap<&'a str, ParquetWriter>,
    launch_checks: Sums,
    findings: Findings,
}

impl<'a> Worker<'a> {
    pub(super) fn new(pass: &'a Pass) -> Result<Self> {
        let program = pass.program.as_ref();
        let tables = program.tables().filter(|(id, _)| !pass.failed.contains(*id));
        let writers = tables
            .map(|(id, schema)| Ok((id, ParquetWriter::new(schema.clone())?)))
            .collect::<Result<_>>()?;
        let launch_checks = Sums::new(program.launch_checks.schema());
        Ok(Self {
            pass,
            program,
            waiting: BTreeMap::new(),
            writers,
            launch_checks,
            findings: Findings::default(),
        })
    }

    pub(super) async fn check(&mut self, chunk: Chunk) -> Result<()> {
        let (pass, program) = (self.pass, self.program);
        let mut attempts = batch::stack(&program.attempts, chunk.arrived.iter().chain(&chunk.refolded))?;
        let arrived = attempts.slice(0, chunk.arrived.iter().map(RecordBatch::num_rows).sum());
        if pass.compares || !chunk.refolded.is_empty() {
            let sorted = Sorted::attempts(&attempts);
            self.note_disagreements(&attempts, if pass.compares { arrived.num_rows() } else { 0 }, &sorted);
            attempts = batch::pick(&attempts, &sorted.rows)?;
        }
        let mut known = chunk.carried;
        known.push(flagged(&batch::stack(&program.carried, &chunk.expired)?, true)?);
        known.push(pass.fold(batch::stack(&program.attempts, &chunk.history)?).await?);

        let decisions = batch::stack(pass.decisions.schema_ref(), &chunk.decisions)?;
        let actions = batch::text(&decisions, "case_id").iter().zip(batch::text(&decisions, "action"));
        let by_verdict = pass.snapshot.manifest.settings.detector == Detector::Evidence;
        let marks = Marks {
            // A verdict can change with an incident, and no new attempt.
            arrived: Some(&arrived).filter(|_| !chunk.refolded.is_empty() && !by_verdict),
            is_replay: matches!(pass.known, Known::Nothing),
            is_carried: matches!(pass.known, Known::Carried(_)),
            checked: &pass.checked,
            ever_archived: actions
                .filter(|(_, action)| *action == Some("archive"))
                .filter_map(|(case, _)| case)
                .collect(),
        };
        let lineup = line_up(&program.carried, &known, pass.fold(attempts).await?, &marks)?;

        let inputs =
            Inputs::default().with(INCIDENTS, pass.incidents.clone()).with("decisions", decisions.clone());
        if lineup.superseded.num_rows() > 0 {
            let (_, counts) = pass.checks(&inputs, &lineup.superseded).await?;
            self.launch_checks.add(negated(&counts)?)?;
        }
        let (checks, counts) = pass.checks(&inputs, &lineup.runs).await?;
        self.launch_checks.add(counts)?;

        let met: HashSet<_> = batch::text(&checks, "case_id").iter().flatten().collect();
        let scores = by_case(batch::stack(self.schema(CASE_SCORES), &chunk.scores)?)?;
        let cases = batch::text(&scores, "case_id");
        // A replay starts from nothing: a case whose attempts are all gone goes too.
        let is_gone = |case| marks.is_replay && pass.checked.contains(case) && !met.contains(case);
        let scores = batch::retain(&scores, |row| !is_gone(cases.value(row)))?;
        let mut results = vec![
            ("case_runs", pass.carry(&inputs, &lineup).await?),
            ("checks", checks.clone()),
            ("previous_scores", scores),
            ("decisions", decisions.clone()),
            ("open_defects", batch::stack(pass.open_defects.schema_ref(), &chunk.open_defects)?),
        ];
        for ((id, schema), stored) in pass.by_environment().zip(&chunk.stored) {
            results.push((id, pass.in_environments(&batch::stack(schema, stored)?, false)?));
        }
        let on_time = Keys::default().without(&Arc::new(lineup.too_late.clone()));
        for (name, mut rows) in results {
            if !lineup.too_late.is_empty() {
                rows = filter_record_batch(&rows, &on_time.mask(&rows, "case_id"))?;
            }
            self.waiting.entry(name).or_default().push(batch::detach(&rows)?);
        }
        self.findings.too_late.extend(lineup.too_late);
        if self.waiting.values().flatten().map(RecordBatch::num_rows).sum::<usize>() >= CHUNK_ROWS {
            self.settle().await?;
        }
        Ok(())
    }

    fn schema(&self, table: &str) -> &'a SchemaRef {
        self.program.tables().find(|(id, _)| *id == table).expect("a pass writes that table").1
    }

    /// Runs the models on the cases that wait, and finds where their defects open and close.
    async fn settle(&mut self) -> Result<()> {
        let program = self.program;
        let mut inputs = Inputs::default().with(INCIDENTS, self.pass.incidents.clone());
        let mut given = BTreeMap::new();
        for (name, batches) in std::mem::take(&mut self.waiting) {
            let rows = batch::stack(&batches[0].schema(), &batches)?;
            inputs = inputs.with(name, rows.clone());
            given.insert(name, rows);
        }
        let Some(runs) = given.get("case_runs") else { return Ok(()) };
        self.write(CARRIED_RUNS, runs)?;
        let steps = by_case(self.pass.step(&program.case_steps, &inputs).await?)?;
        inputs = inputs.with("case_steps", steps);
        let states = by_case(self.pass.step(&program.case_states, &inputs).await?)?;
        let all_checked = states["checked_run"].null_count() == 0 && {
            let checked: HashSet<_> = batch::text(&states, "case_id").iter().collect();
            batch::text(&given["previous_scores"], "case_id").iter().all(|case| checked.contains(&case))
        };
        inputs = inputs.with("case_states", states);

        for PerCase { model, step, limits } in &program.per_case {
            if self.pass.failed.contains(&model.id) || self.findings.failures.contains_key(&model.id) {
                continue;
            }
            let rows = match (step.clone(), limits) {
                (Err(cause), _) => Err(cause),
                (Ok(step), None) => {
                    let mut rows = match given.get(model.id.as_str()) {
                        Some(unchanged) => {
                            let changed =
                                inputs.clone().with("case_runs", self.pass.in_environments(runs, true)?);
                            let changed = self.pass.step(&step, &changed).await?;
                            by_case(batch::stack(step.schema(), [unchanged, &changed])?)?
                        }
                        None => self.pass.step(&step, &inputs).await?,
                    };
                    if model.id == CASE_SCORES && !all_checked {
                        let unchecked = self.pass.step(&program.unchecked_scores, &inputs).await?;
                        rows = by_case(batch::stack(step.schema(), [&rows, &unchecked])?)?;
                    }
                    self.write(&model.id, &rows).map(|()| Ok(rows))?
                }
                (Ok(step), Some(limits)) => {
                    // A team's model is defined by the attempts that are left.
                    let runs = filter_record_batch(runs, &not(runs["expired"].as_boolean())?)?;
                    let (inputs, runtime) = (inputs.clone().with("case_runs", runs), limits.runtime.clone());
                    let rows = limits.hold(0, async move { step.run(&inputs, &runtime).await }).await;
                    match rows.and_then(|rows| self.write(&model.id, &rows).map(|()| rows)) {
                        Err(error) if !error.is_storage() => Err(error.message()),
                        rows => Ok(rows?),
                    }
                }
            };
            match rows {
                Ok(rows) => inputs = inputs.with(&model.id, rows),
                Err(cause) => drop(self.findings.failures.insert(model.id.clone(), cause)),
            }
        }
        self.findings.spans.extend(batch::to_structs(&self.pass.step(&program.defects, &inputs).await?)?);
        Ok(())
    }

    fn write(&mut self, table: &str, rows: &RecordBatch) -> Result<()> {
        self.writers.get_mut(table).expect("a pass writes that table").write(rows)
    }

    pub(super) async fn finish(mut self) -> Result<Findings> {
        self.settle().await?;
        for (table, writer) in self.writers {
            if !self.findings.failures.contains_key(table) {
                self.findings.tables.insert(table.into(), vec![writer.finish()?]);
            }
        }
        let counts = self.launch_checks.finish()?;
        self.findings
            .tables
            .insert(LAUNCH_CHECKS.into(), vec![ParquetWriter::encode(counts.schema(), &counts)?]);
        Ok(self.findings)
    }

    /// Counts the attempts that one upload has as a pass and another not. The first `arrived` are new.
    fn note_disagreements(&mut self, attempts: &RecordBatch, arrived: usize, sorted: &Sorted) {
        let [statuses, launches] = ["status", "launch_id"].map(|name| batch::text(attempts, name));
        for pair in sorted.rows.windows(2).filter(|pair| sorted.same(pair[0], pair[1])) {
            let (a, b) = (pair[0] as usize, pair[1] as usize);
            if a < arrived && (statuses.value(a) == "passed") != (statuses.value(b) == "passed") {
                self.findings.disagreements.0 += 1;
                self.findings.disagreements.1.get_or_insert_with(|| launches.value(a).into());
            }
        }
    }
}

impl Pass {
    async fn step(&self, step: &Step, inputs: &Inputs) -> Result<RecordBatch> {
        step.run(inputs, self.snapshot.project.store.runtime()).await
    }

    /// The runs of these attempts, which are sorted by case.
    async fn fold(&self, attempts: RecordBatch) -> Result<RecordBatch> {
        if attempts.num_rows() == 0 {
            return Ok(RecordBatch::new_empty(self.program.carried.clone()));
        }
        flagged(
            &self.step(&self.program.fold, &Inputs::default().with("aliased_attempts", attempts)).await?,
            false,
        )
    }

    /// The rows of `checks`, and what they add to `launch_checks`.
    async fn checks(&self, inputs: &Inputs, runs: &RecordBatch) -> Result<(RecordBatch, RecordBatch)> {
        let inputs = inputs.clone().with("case_runs", runs.clone());
        let checks = by_case(self.step(&self.program.checks, &inputs).await?)?;
        let counts = self.step(&self.program.launch_checks, &inputs.with("checks", checks.clone())).await?;
        Ok((checks, counts))
    }

    /// The runs to carry. More than are needed do no harm, so most cases keep all that they have.
    async fn carry(&self, inputs: &Inputs, Lineup { runs, thinned, .. }: &Lineup) -> Result<RecordBatch> {
        let numbered = batch::with(runs, "row", UInt32Array::from_iter_values(0..runs.num_rows() as u32))?;
        let numbered = filter_record_batch(&numbered, &thinned.clone().into())?;
        let needed = self.step(&self.program.carry, &inputs.clone().with("case_runs", numbered)).await?;
        let [mut kept, mut settled] = [&!thinned, runs["settled"].as_boolean().values()].map(|marks| {
            let mut builder = BooleanBufferBuilder::new(marks.len());
            builder.append_buffer(marks);
            builder
        });
        let rows = needed["row"].as_primitive::<UInt32Type>().values();
        for (&row, is_settled) in rows.iter().zip(needed["settled"].as_boolean().values()) {
            kept.set_bit(row as usize, true);
            settled.set_bit(row as usize, is_settled);
        }
        let runs = batch::with(runs, "settled", BooleanArray::from(settled.finish()))?;
        Ok(filter_record_batch(&batch::conform(&runs, &self.program.carried)?, &kept.finish().into())?)
    }

    /// The rows of the environments that have `changed`, or of the others.
    fn in_environments(&self, rows: &RecordBatch, changed: bool) -> Result<RecordBatch> {
        let names = batch::text(rows, "environment");
        let has_changed = |row| self.environments.as_ref().is_none_or(|all| all.contains(names.value(row)));
        batch::retain(rows, |row| has_changed(row) == changed)
    }
}

/// The runs as ones that are not `settled`, and that have `expired` or not.
fn flagged(runs: &RecordBatch, expired: bool) -> Result<RecordBatch> {
    let all = |value| {
        BooleanArray::from(if value {
            BooleanBuffer::new_set(runs.num_rows())
        } else {
            BooleanBuffer::new_unset(runs.num_rows())
        })
    };
    batch::with(&batch::with(runs, "settled", all(false))?, "expired", all(expired))
}

/// A step's input must be sorted by case, and its output need not be.
fn by_case(rows: RecordBatch) -> Result<RecordBatch> {
    let cases = batch::text(&rows, "case_id");
    let mut stretches = batch::stretches(cases);
    stretches.sort_by_key(|same| cases.value(same.start));
    Ok(batch::pick(&rows, &stretches.into_iter().flatten().map(|row| row as u32).collect::<Vec<_>>())?)
}
