//! Reads `sql/blame/placed_runs.sql` from the outcome index, with no row for a clean pass.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType::{Boolean, Int64, Utf8View};
use arrow::datatypes::SchemaRef;
use datafusion::common::HashMap;
use futures::StreamExt;

use super::{CaseRuns, LaunchIndex, Merge, Outcomes};
use crate::schema::columns;
use crate::store::{Batches, ParquetFile, Selection};
use crate::{Result, batch};

/// The columns that say where a run stands among the others.
const PLACED: [&str; 5] = ["side", "place", "last_place", "main_place", "commit_passed"];

pub(super) fn schema() -> SchemaRef {
    columns(&[
        ("case_id launch_id environment outcome", Utf8View),
        ("flaky_run", Boolean),
        ("side", Utf8View),
        ("retries place last_place main_place", Int64),
        ("commit_passed", Boolean),
    ])
}

/// Runs that were kept at an expiry are among the rows.
pub(super) fn scan(files: &[ParquetFile], launches: Arc<LaunchIndex>, selection: Selection) -> Batches {
    let read = batch::joined(&selection.columns, &columns(&[("outcome", Utf8View), ("flaky_run", Boolean)]));
    let stored = Outcomes::stored(&batch::only(&read, |name| !PLACED.contains(&name)));
    let groups = Groups::of(&launches);
    let chunks = Merge::new(Outcomes::sources(files, &launches, &stored, &selection.keys)).rows(stored);
    chunks.map(move |rows| groups.pick(&Outcomes::new(rows?), &launches, &selection.columns)).boxed()
}

/// By launch, numbers that are equal for launches which belong together.
struct Groups {
    sides: StringViewArray,
    /// Of its branch, of its environment's main branches, and of its commit, each within its environment.
    numbers: Vec<[usize; 3]>,
    has_commit: Vec<bool>,
    count: usize,
}

impl Groups {
    fn of(launches: &LaunchIndex) -> Self {
        let rows = &launches.rows;
        let [environments, branches, commits] =
            ["environment", "branch", "commit_sha"].map(|name| batch::text(rows, name));
        let [on_main, outdated] = ["on_main", "outdated"].map(|name| rows[name].as_boolean());
        let side = |(row, branch): (usize, Option<_>)| {
            (outdated.value(row) || !on_main.value(row)).then(|| branch.unwrap_or(""))
        };
        let (sides, mut known): (StringViewArray, _) =
            (branches.iter().enumerate().map(side).collect(), HashMap::new());
        let numbers = environments.iter().zip(&sides).zip(commits).map(|((environment, side), commit)| {
            [(false, side), (false, None), (true, commit)].map(|key| {
                let next = known.len();
                *known.entry((environment, key)).or_insert(next)
            })
        });
        let (numbers, count) = (numbers.collect(), known.len());
        let has_commit = commits.iter().map(|commit| commit.is_some_and(|it| !it.is_empty())).collect();
        Self { sides: sides.clone(), numbers, has_commit, count }
    }

    fn pick(&self, outcomes: &Outcomes, launches: &LaunchIndex, wanted: &SchemaRef) -> Result<RecordBatch> {
        let (results, flaky) =
            (batch::text(&outcomes.rows, "outcome"), outcomes.rows["flaky_run"].as_boolean());
        // By row, whether it passed, and whether an attempt failed.
        let results = results
            .iter()
            .zip(flaky.values())
            .map(|(outcome, flaky)| outcome.map(|outcome| (outcome == "pass", outcome == "fail" || flaky)));
        let results: Vec<_> = results.collect();
        let (mut case, mut runs, mut commits_passed) =
            (CaseRuns::new(outcomes, launches), Vec::new(), Vec::new());
        let [mut places, mut last_places, mut main_places]: [Vec<i64>; 3] = Default::default();
        // The results of each branch, and the passes of each commit.
        let mut counts = vec![0; self.count];
        for rows in outcomes.cases() {
            if !results[rows.clone()].iter().flatten().any(|&(_, has_failed)| has_failed) {
                continue;
            }
            case.turn_to(rows);
            counts.fill(0);
            for run in launches.order.iter().filter_map(|&launch| case.at(launch)) {
                let Some((passed, has_failed)) = results[run.row as usize] else { continue };
                let [branch, main, commit] = self.numbers[run.launch as usize];
                counts[branch] += 1;
                counts[commit] += i64::from(passed);
                if has_failed {
                    runs.push(run);
                    places.push(counts[branch]);
                    main_places.push(counts[main]);
                }
            }
            for run in &runs[last_places.len()..] {
                let [branch, _, commit] = self.numbers[run.launch as usize];
                last_places.push(counts[branch]);
                commits_passed.push(counts[commit] > 0 && self.has_commit[run.launch as usize]);
            }
        }
        let sides =
            take(&self.sides, &UInt32Array::from_iter_values(runs.iter().map(|run| run.launch)), None)?;
        let rows =
            batch::with(&outcomes.gather(launches, &runs, |name| batch::has(wanted, name))?, "side", sides)?;
        let rows = batch::with(&rows, "commit_passed", BooleanArray::from(commits_passed))?;
        [("place", places), ("last_place", last_places), ("main_place", main_places)]
            .into_iter()
            .try_fold(rows, |rows, (name, numbers)| batch::with(&rows, name, Int64Array::from(numbers)))
    }
}
