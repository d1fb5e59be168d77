//! The one read of attempts. It folds them into `outcomes`, and keeps what else later steps need.
//!
//! Nearly every run is one attempt that passed. Of a case's clean passes only the first is folded, and
//! the others add their launches to its outcome.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, AsArray, Int32Array, RecordBatch, StringViewArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp::eq;
use datafusion::common::{HashMap, internal_datafusion_err};
use datafusion::prelude::SessionContext;
use serde::{Deserialize, Serialize};

use super::counts::Sums;
use super::listing::Listed;
use super::program::Program;
use super::remote;
use super::update::Round;
use crate::catalog::{EXPIRED_RUNS, MODEL_RUNS, NOTABLE_ATTEMPTS, OUTCOMES};
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, LaunchSet, Merge, Outcomes, in_ranges};
use crate::schema::{ATTEMPTS, OF_LAUNCH};
use crate::store::order::Sorted;
use crate::store::writer::ParquetWriter;
use crate::store::{Draft, Keys, Part, Selection, Snapshot};
use crate::{Result, batch};

pub(super) const LAUNCH_SUMS: &str = "launch_sums";

/// What the attempts of a round came to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Indexed {
    /// The new rows of each table, and under `attempts` the files that were read.
    #[serde(skip)]
    pub(super) tables: BTreeMap<String, Vec<Part>>,
    /// How many attempts were reported twice with different statuses, and one of their launches.
    disagreements: (usize, Option<String>),
}

impl Indexed {
    pub(super) fn parts(&self, table: &str) -> Vec<Part> {
        self.tables.get(table).cloned().unwrap_or_default()
    }

    pub(super) fn absorb(mut self, later: Self) -> Self {
        later.tables.into_iter().for_each(|(table, parts)| self.tables.entry(table).or_default().extend(parts));
        let (count, launch) = later.disagreements;
        self.disagreements = (self.disagreements.0 + count, self.disagreements.1.or(launch));
        self
    }

    pub(super) fn warning(&self) -> Option<String> {
        let (count, Some(launch_id)) = &self.disagreements else { return None };
        Some(format!(
            "two uploads disagree on {count} of the same attempts, as in launch {launch_id:?}, and the failures \
             stand; if they are different jobs give each its own --environment, and a re-run its --run-attempt"
        ))
    }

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

pub(super) struct Indexing {
    pub(super) snapshot: Snapshot,
    pub(super) launches: Arc<LaunchIndex>,
    /// Files of expired runs, of attempts that have arrived, and of their launches' earlier attempts.
    pub(super) files: [Vec<Part>; 3],
    pub(super) compares: bool,
    /// The attempts that have been read.
    pub(super) done: AtomicU64,
}

impl Draft {
    pub(super) async fn index(&mut self, round: &Round, listed: &Listed, remote: Option<&SessionContext>) -> Result<Indexed> {
        let attempts = [listed.earlier.clone(), round.arrived.clone()].concat();
        let mut indexed = if let Some(context) = remote {
            self.send().await?;
            remote::run(context, self, round.compares).await?
        } else if round.is_replay || !attempts.is_empty() {
            let expired = self.manifest.parts(EXPIRED_RUNS).iter().filter(|_| round.is_replay).cloned().collect();
            let (snapshot, launches, compares) = (self.0.clone(), listed.index.clone(), round.compares);
            let files = [expired, round.arrived.clone(), listed.earlier.clone()];
            let indexing = Arc::new(Indexing { snapshot, launches, files, compares, done: 0.into() });
            let ranges = in_ranges(&self.project.store, &attempts, |cases| indexing.clone().run(cases));
            ranges.await?.into_iter().fold(Indexed::default(), Indexed::absorb)
        } else {
            Indexed::default()
        };
        indexed.tables.insert("attempts".into(), attempts);
        Ok(indexed)
    }
}

impl Indexing {
    /// Indexes one range of `cases`.
    pub(super) async fn run(self: Arc<Self>, cases: Keys) -> Result<Indexed> {
        let (snapshot, launches, program) = (&self.snapshot, &self.launches, Program::of(&self.snapshot));
        let (store, fold) = (&snapshot.project.store, program.fold(&snapshot.project.store).await?);
        let (notable, sum) = (program.step(NOTABLE_ATTEMPTS).await?, program.step(LAUNCH_SUMS).await?);
        let read = &fold.columns_of("aliased_attempts") | &notable.columns_of("aliased_attempts");
        let attempts = batch::only(&ATTEMPTS, |name| read.contains(name) && !OF_LAUNCH.contains(&name));
        let outcomes = batch::only(&*program.columns(OUTCOMES).await?, |name| !LaunchIndex::gives(name));
        let (mut sources, mut ends) = (Vec::new(), Vec::new());
        for (files, (columns, lenient)) in self.files.iter().zip([(&outcomes, true), (&attempts, false), (&attempts, false)]) {
            let opened = snapshot.attempts(files.clone(), !files.is_empty()).open(&snapshot.reader, columns).await?;
            sources.extend(opened.sources(&Selection { keys: cases.clone(), lenient, ..Selection::all(columns) }));
            ends.push(sources.len());
        }
        let total = self.files[1..].iter().flatten().map(|part| part.rows).sum();

        let mut writers = vec![
            (OUTCOMES, ParquetWriter::new(Outcomes::stored(&outcomes))?),
            (NOTABLE_ATTEMPTS, ParquetWriter::new(notable.schema().clone())?),
        ];
        if let Some(columns) = &program.team(store).await?.runs {
            writers.push((MODEL_RUNS, ParquetWriter::new(columns.clone())?));
        }
        let (mut chunks, mut sums, mut indexed) = (Merge::new(sources), Sums::new(sum.schema(), launches), Indexed::default());
        let mut sieve = Sieve { launches, last_runs: program.last_runs(), seen: vec![0; launches.len()], case: 0 };
        while let Some(chunk) = chunks.next().await? {
            let (expired, pieces) = (chunk[..ends[0]].concat(), chunk[ends[0]..].concat());
            let arrived = chunk[ends[0]..ends[1]].iter().flatten().count();
            let rows = pieces.iter().map(|rows| rows.num_rows() as u64).sum();
            store.report("checking", self.done.fetch_add(rows, Ordering::Relaxed) + rows, Some(total));
            let Sifted { folded, clean, sets } = sieve.sift(&pieces)?;

            let unsorted = launches.fill(&batch::stack(&attempts, &folded)?, OF_LAUNCH)?;
            let sorted = Sorted::attempts(&unsorted);
            if self.compares {
                indexed.compare(&unsorted, folded[..arrived].iter().map(RecordBatch::num_rows).sum(), &sorted);
            }
            let inputs = Inputs::default().with("aliased_attempts", batch::pick(&unsorted, &sorted.rows)?);
            let runs = fold.run(&inputs, store.runtime()).await?;
            let inputs = inputs.with("case_runs", runs.clone()).with("clean_passes", clean);
            sums.add(&sum.run(&inputs, store.runtime()).await?);

            let mut new = batch::by_case(&batch::stack(&outcomes, expired.iter().chain([&runs]))?)?;
            if arrived < pieces.len() {
                // A launch's other cases are as they were, and get no check.
                let met: HashSet<_> = pieces[..arrived].iter().flat_map(|rows| batch::text(rows, "case_id")).collect();
                new = batch::retain_cases(&new, |case| met.contains(&Some(case)))?;
            }
            let (ids, numbers) = (batch::text(&new, "case_id"), launches.numbers(&new));
            // An expired run gives way to the attempts that are left of it, which come after it.
            let keys = numbers.values().iter().enumerate().rev().map(|(row, &launch)| (ids.value(row), launch));
            let mut alike = sets;
            let mut sets: Vec<_> = keys.map(|key| alike.remove(&key).unwrap_or_else(|| LaunchSet::of(&[key.1]))).collect();
            sets.reverse();
            let written = [Outcomes::of(&new, &sets)?.merged()?, notable.run(&inputs, store.runtime()).await?, runs];
            writers.iter_mut().zip(&written).try_for_each(|((_, writer), rows)| writer.write(rows))?;
        }
        for (table, writer) in writers {
            indexed.tables.insert(table.into(), vec![writer.finish()?]);
        }
        indexed.tables.insert(LAUNCH_SUMS.into(), vec![ParquetWriter::encode(sum.schema().clone(), &sums.finish()?)?]);
        Ok(indexed)
    }
}

/// Parts the attempts that must be folded from the clean passes.
struct Sieve<'a> {
    launches: &'a LaunchIndex,
    /// So many of a case's newest runs are folded for the team's models.
    last_runs: usize,
    /// By launch: `case` if the present case has one attempt there, and one more if it has several.
    seen: Vec<u32>,
    case: u32,
}

struct Sifted<'a> {
    /// The attempts to fold, of each piece.
    folded: Vec<RecordBatch>,
    /// The rows of `clean_passes`.
    clean: RecordBatch,
    /// By the case and launch of a clean pass that is folded, all the launches that it stands for.
    sets: HashMap<(&'a str, u32), LaunchSet>,
}

/// Some attempts from one file.
struct Piece<'a> {
    launches: ScalarBuffer<u32>,
    files: &'a StringViewArray,
    /// Which passed at the first try of a job's first run.
    passed: BooleanBuffer,
}

impl Sieve<'_> {
    fn sift<'a>(&mut self, batches: &'a [RecordBatch]) -> Result<Sifted<'a>> {
        let (mut pieces, mut stretches) = (Vec::new(), Vec::<(&str, usize, Range<usize>)>::new());
        for rows in batches {
            let (ids, launches) = (batch::text(rows, "case_id"), self.launches.numbers(rows));
            if launches.null_count() > 0 {
                return Err(internal_datafusion_err!("an attempt is of a launch that is not listed").into());
            }
            stretches.extend(batch::stretches(ids).into_iter().map(|same| (ids.value(same.start), pieces.len(), same)));
            let mut passed = eq(&rows["status"], &StringViewArray::new_scalar("passed"))?.values().clone();
            for number in ["run_attempt", "attempt"] {
                passed = &passed & eq(&rows[number], &Int32Array::new_scalar(1))?.values();
            }
            pieces.push(Piece { launches: launches.values().clone(), files: rows["file"].as_string_view(), passed });
        }
        stretches.sort_by_key(|(id, ..)| *id);

        let mut is_clean: Vec<_> = batches.iter().map(|rows| vec![false; rows.num_rows()]).collect();
        let (mut sets, mut alike) = (HashMap::new(), Vec::new());
        for case in stretches.chunk_by(|a, b| a.0 == b.0) {
            let launches = || case.iter().flat_map(|(_, piece, rows)| &pieces[*piece].launches[rows.clone()]);
            self.case += 2;
            launches().for_each(|&launch| {
                let seen = &mut self.seen[launch as usize];
                *seen = self.case + u32::from(*seen >= self.case);
            });
            let newest = self.oldest_of_last_runs(launches());
            let mut finish = |alike: &mut Vec<u32>| {
                sets.extend((alike.len() > 1).then(|| ((case[0].0, alike[0]), LaunchSet::of(alike))));
                alike.clear();
            };
            let mut file = None;
            for (_, at, rows) in case {
                let Piece { launches, files, passed } = &pieces[*at];
                let mut view = None;
                for row in rows.clone() {
                    let launch = launches[row];
                    if !passed.value(row) || self.seen[launch as usize] != self.case || self.launches.rank(launch) >= newest {
                        continue;
                    }
                    // Equal views spare a comparison of the text.
                    let own = files.is_valid(row).then(|| files.views()[row]);
                    if view.replace(own) != Some(own) {
                        let own = own.map(|_| files.value(row));
                        if std::mem::replace(&mut file, own) != own {
                            finish(&mut alike);
                        }
                    }
                    is_clean[*at][row] = !alike.is_empty();
                    alike.push(launch);
                }
            }
            finish(&mut alike);
        }

        let columns = batch::only(&ATTEMPTS, |name| matches!(name, "launch_id" | "environment" | "duration_ms"));
        let (mut folded, mut clean) = (Vec::new(), Vec::new());
        for (rows, is_clean) in batches.iter().zip(is_clean) {
            let is_clean = BooleanBuffer::collect_bool(is_clean.len(), |row| is_clean[row]);
            folded.push(filter_record_batch(rows, &(!&is_clean).into())?);
            clean.push(filter_record_batch(&batch::conform(rows, &columns)?, &is_clean.into())?);
        }
        Ok(Sifted { folded, clean: batch::stack(&columns, &clean)?, sets })
    }

    /// The rank from which a case's runs are among those that the team's models read.
    fn oldest_of_last_runs<'a>(&self, launches: impl Iterator<Item = &'a u32>) -> u32 {
        if self.last_runs == 0 {
            return u32::MAX;
        }
        let mut ranks: Vec<_> = launches.map(|&launch| self.launches.rank(launch)).collect();
        ranks.sort();
        ranks.dedup();
        ranks[ranks.len().saturating_sub(self.last_runs)]
    }
}
