//! The one read of attempts. It folds them into `outcomes`, and keeps what else later steps need.

use std::collections::HashSet;
use std::iter::repeat_n;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::HashMap;

use super::program::{LAUNCH_SUMS, Program};
use super::round::{Indexed, Listed, Round};
use super::sieve::{CODED, Sieve};
use super::sums::Sums;
use crate::catalog::{EXPIRED_RUNS, MODEL_RUNS, NOTABLE_ATTEMPTS, OUTCOMES};
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, LaunchSet, Merge, Outcomes, in_ranges};
use crate::schema::{ATTEMPTS, OF_LAUNCH};
use crate::sizes::CHUNK_ROWS;
use crate::store::order::Sorted;
use crate::store::writer::ParquetWriter;
use crate::store::{Keys, Part, Selection, Snapshot};
use crate::{Result, batch};

pub(super) struct Indexing {
    pub(super) snapshot: Snapshot,
    pub(super) launches: Arc<LaunchIndex>,
    /// Files of expired runs, of attempts that have arrived, and of their launches' earlier attempts.
    pub(super) files: [Vec<Part>; 3],
    pub(super) compares: bool,
    /// The attempts that have been read.
    pub(super) done: AtomicU64,
}

impl Snapshot {
    pub(super) async fn index(&self, round: &Round, listed: &Listed) -> Result<Indexed> {
        if !round.is_replay && listed.attempts.is_empty() {
            return Ok(Indexed::default());
        }
        let expired = self.manifest.parts(EXPIRED_RUNS).iter().filter(|_| round.is_replay).cloned().collect();
        let (snapshot, launches, compares) = (self.clone(), listed.index.clone(), round.compares);
        let files = [expired, round.arrived.clone(), listed.earlier.clone()];
        let indexing = Arc::new(Indexing { snapshot, launches, files, compares, done: 0.into() });
        let ranges = in_ranges(&self.project.store, &listed.attempts, |cases| indexing.clone().run(cases));
        Ok(ranges.await?.into_iter().fold(Indexed::default(), Indexed::absorb))
    }
}

impl Indexing {
    /// Indexes one range of `cases`.
    pub(super) async fn run(self: Arc<Self>, cases: Keys) -> Result<Indexed> {
        let (snapshot, launches, program) = (&self.snapshot, &self.launches, Program::of(&self.snapshot));
        let (store, notable) = (&snapshot.project.store, program.step(NOTABLE_ATTEMPTS).await?);
        let read = &program.fold(store).await?.columns_of("aliased_attempts")
            | &notable.columns_of("aliased_attempts");
        let attempts = batch::only(&ATTEMPTS, |name| read.contains(name) && !OF_LAUNCH.contains(&name));
        let coded = batch::coded(&attempts, |name| CODED.contains(&name));
        let outcomes = batch::only(&*program.columns(OUTCOMES).await?, |name| !LaunchIndex::gives(name));
        let (mut sources, mut kinds) = (Vec::new(), Vec::new());
        for (kind, (files, columns)) in self.files.iter().zip([&outcomes, &coded, &coded]).enumerate() {
            let opened =
                snapshot.attempts(files.clone(), !files.is_empty()).open(&snapshot.reader, columns).await?;
            let selection = Selection { keys: cases.clone(), lenient: kind == 0, ..Selection::all(columns) };
            // Each file costs something in each chunk, however few rows it gives.
            sources.extend(opened.sources(&selection, files.len().isqrt().clamp(1, 4)));
            kinds.resize(sources.len(), kind);
        }
        let total = self.files[1..].iter().flatten().map(|part| part.rows).sum();

        let mut writers = vec![
            (OUTCOMES, ParquetWriter::new(Outcomes::stored(&outcomes))?),
            (NOTABLE_ATTEMPTS, ParquetWriter::new(notable.schema().clone())?),
        ];
        if let Some(columns) = &program.team(store).await?.runs {
            writers.push((MODEL_RUNS, ParquetWriter::new(columns.clone())?));
        }
        let (sums, indexed) = (Sums::new(&program.columns(LAUNCH_SUMS).await?, launches), Indexed::default());
        let mut folding = Folding {
            of: &self,
            program: &program,
            attempts,
            outcomes,
            waiting: Default::default(),
            passes: Vec::new(),
            writers,
            sums,
            indexed,
        };
        let (mut chunks, mut sieve) = (Merge::new(sources), Sieve::new(launches, program.last_runs()));
        while let Some(chunk) = chunks.next().await? {
            let (expired, chunk) = chunk.split_at(kinds.partition_point(|&kind| kind == 0));
            folding.waiting[0].extend(expired.concat());
            let kinds = chunk
                .iter()
                .zip(&kinds[expired.len()..])
                .flat_map(|(pieces, &kind)| repeat_n(kind, pieces.len()));
            for (kind, (folded, clean)) in kinds.zip(sieve.sift(chunk)?) {
                folding.waiting[kind].push(folded);
                if !sieve.sets.is_empty() {
                    folding.passes.push(clean);
                }
            }
            let rows = chunk.iter().flatten().map(|rows| rows.num_rows() as u64).sum();
            store.report("checking", self.done.fetch_add(rows, Ordering::Relaxed) + rows, Some(total));
            // A sum costs much for each launch, so it waits for many passes of each.
            let enough = (24 * launches.len()).min(16 * CHUNK_ROWS);
            if folding.passes.iter().map(RecordBatch::num_rows).sum::<usize>() >= enough {
                folding.sum_passes().await?;
            }
            let (rows, pieces) = folding
                .waiting
                .iter()
                .flatten()
                .fold((0, 0), |(rows, pieces), more| (rows + more.num_rows(), pieces + 1));
            // Each piece keeps its dictionaries alive.
            if rows >= CHUNK_ROWS / 2 || pieces > 200 {
                folding.fold(std::mem::take(&mut sieve.sets)).await?;
            }
        }
        folding.fold(sieve.sets).await?;
        folding.sum_passes().await?;

        let Folding { writers, sums, mut indexed, .. } = folding;
        for (table, writer) in writers {
            indexed.tables.insert(table.into(), vec![writer.finish()?]);
        }
        let sums = sums.finish()?;
        indexed.tables.insert(LAUNCH_SUMS.into(), vec![ParquetWriter::encode(sums.schema(), &sums)?]);
        Ok(indexed)
    }
}

/// Takes what the sieve leaves, some thousands of rows at a time.
struct Folding<'a> {
    of: &'a Indexing,
    program: &'a Program,
    attempts: SchemaRef,
    outcomes: SchemaRef,
    /// The rows from each kind of file.
    waiting: [Vec<RecordBatch>; 3],
    /// Rows of `clean_passes`.
    passes: Vec<RecordBatch>,
    writers: Vec<(&'static str, ParquetWriter)>,
    sums: Sums<'a>,
    indexed: Indexed,
}

impl Folding<'_> {
    async fn sum_passes(&mut self) -> Result<()> {
        let passes = std::mem::take(&mut self.passes);
        if !passes.is_empty() {
            let passes = batch::stack(&self.program.columns("clean_passes").await?, &passes)?;
            let (step, inputs) =
                (self.program.step("pass_sums").await?, Inputs::default().with("clean_passes", passes));
            self.sums.add(&step.run(&inputs, self.of.snapshot.project.store.runtime()).await?);
        }
        Ok(())
    }

    async fn fold(&mut self, alike: Vec<(String, u32, LaunchSet)>) -> Result<()> {
        let (Indexing { snapshot, launches, compares, .. }, program) = (self.of, self.program);
        let ([expired, arrived, earlier], store) =
            (std::mem::take(&mut self.waiting), &snapshot.project.store);
        let unsorted =
            launches.fill(&batch::stack(&self.attempts, arrived.iter().chain(&earlier))?, OF_LAUNCH)?;
        let sorted = Sorted::attempts(&unsorted);
        if *compares {
            self.indexed.compare(&unsorted, arrived.iter().map(RecordBatch::num_rows).sum(), &sorted);
        }
        let inputs = Inputs::default().with("aliased_attempts", batch::pick(&unsorted, &sorted.rows)?);
        let runs = program.fold(store).await?.run(&inputs, store.runtime()).await?;
        let inputs = inputs.with("case_runs", runs.clone());
        self.sums.add(&program.step(LAUNCH_SUMS).await?.run(&inputs, store.runtime()).await?);

        // An expired run gives way to any attempts that are left of it, which come after it.
        let expired = Outcomes::marked(&batch::stack(&self.outcomes, &expired)?, true)?;
        let new = Outcomes::marked(&batch::conform(&runs, &self.outcomes)?, false)?;
        let mut new = batch::by_case(&batch::stack(&new.schema(), [&expired, &new])?)?;
        if !self.of.files[2].is_empty() {
            // A launch's other cases are as they were, and get no check.
            let met: HashSet<_> = arrived.iter().flat_map(|rows| batch::text(rows, "case_id")).collect();
            new = batch::retain_cases(&new, |case| met.contains(&Some(case)))?;
        }
        let alike: HashMap<_, _> =
            alike.iter().map(|(case, launch, set)| ((case.as_str(), *launch), set)).collect();
        let (ids, numbers) = (batch::text(&new, "case_id"), launches.numbers(&new));
        let set = |(row, &launch)| {
            alike.get(&(ids.value(row), launch)).map_or_else(|| LaunchSet::of(&[launch]), |&set| set.clone())
        };
        let outcomes = Outcomes::of(&new, &numbers.values().iter().enumerate().map(set).collect::<Vec<_>>())?
            .merged()?;
        let written =
            [outcomes, program.step(NOTABLE_ATTEMPTS).await?.run(&inputs, store.runtime()).await?, runs];
        self.writers.iter_mut().zip(&written).try_for_each(|((_, writer), rows)| writer.write(rows))
    }
}

impl Indexed {
    /// Counts the attempts that one upload has as a pass and another not. The first `arrived` are new.
    fn compare(&mut self, attempts: &RecordBatch, arrived: usize, sorted: &Sorted) {
        let [statuses, launches] = ["status", "launch_id"].map(|name| batch::text(attempts, name));
        for pair in sorted.rows.windows(2).filter(|pair| sorted.same(pair[0], pair[1])) {
            let (a, b) = (pair[0] as usize, pair[1] as usize);
            if a < arrived && (statuses.value(a) == "passed") != (statuses.value(b) == "passed") {
                self.disagreements.0 += 1;
                self.disagreements.1.get_or_insert_with(|| launches.value(a).into());
            }
        }
    }
}
