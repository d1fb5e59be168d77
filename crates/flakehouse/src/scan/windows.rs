//! Reads `sql/causes/cause_windows.sql` from the outcome index, with no row for a clean pass.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, Int64Array, Int64Builder, ListBuilder, RecordBatch};
use arrow::datatypes::DataType::{self, Boolean, Int64, Utf8View};
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{CaseRuns, LaunchIndex, Merge, Outcomes};
use crate::schema::{columns, time};
use crate::sizes::CHUNK_ROWS;
use crate::store::{Batches, ParquetFile, Selection};
use crate::{Result, batch};

pub(super) fn schema() -> SchemaRef {
    columns(&[
        ("case_id launch_id environment", Utf8View),
        ("launch_time", time()),
        ("on_main failed", Boolean),
        ("number runs", Int64),
        ("passed_in", DataType::new_list(Int64, true)),
    ])
}

pub(super) struct Windows {
    /// Whether each track is on a main branch, and its launches, newest first.
    tracks: Vec<(bool, Vec<u32>)>,
    runs: usize,
}

impl Windows {
    pub(super) fn new(launches: &LaunchIndex, incidents: &RecordBatch, runs: usize) -> Self {
        // They are numbered as in `cause_launches`, which has neither kind.
        let (is_incident, expired) = (launches.among(incidents), launches.rows["expired"].as_boolean());
        let calm = launches.order.iter().rev().copied();
        let calm = calm.filter(|&launch| !is_incident[launch as usize] && !expired.value(launch as usize));
        let tracks = launches.tracks(&calm.collect_vec()).into_iter();
        Self { tracks: tracks.map(|((_, on_main), track)| (on_main, track)).collect(), runs }
    }

    pub(super) fn scan(
        self: Arc<Self>,
        files: &[ParquetFile],
        launches: Arc<LaunchIndex>,
        selection: Selection,
    ) -> Batches {
        let stored = Outcomes::stored(&columns(&[("outcome", Utf8View), ("flaky_run", Boolean)]));
        let chunks = Merge::new(Outcomes::sources(files, &launches, &stored, &selection.keys)).rows(stored);
        let most: usize = self.tracks.iter().map(|(_, track)| track.len().min(self.runs)).sum();
        // A pass takes only a number, so a batch has room for many.
        let at_once = (32 * CHUNK_ROWS).div_ceil(most.max(1));
        let batches = chunks.map_ok(move |rows| {
            let (windows, launches, wanted, outcomes) =
                (self.clone(), launches.clone(), selection.columns.clone(), Outcomes::new(rows));
            let cases = stream::iter(outcomes.cases()).chunks(at_once);
            cases.map(move |cases| windows.fold(&outcomes, cases, &launches, &wanted))
        });
        batches.try_flatten().boxed()
    }

    fn fold(
        &self,
        outcomes: &Outcomes,
        cases: Vec<Range<usize>>,
        launches: &LaunchIndex,
        wanted: &SchemaRef,
    ) -> Result<RecordBatch> {
        let (results, flaky) =
            (batch::text(&outcomes.rows, "outcome"), outcomes.rows["flaky_run"].as_boolean());
        // By row, on a side branch and on a main one: whether it failed, if it is evidence there.
        let evidence = results.iter().enumerate().map(|(row, outcome)| {
            match outcome.filter(|_| !outcomes.is_kept(row)) {
                Some("pass") => [Some(flaky.value(row)); 2],
                Some("fail") => [None, Some(true)],
                _ => [None; 2],
            }
        });
        let (evidence, mut case) = (evidence.collect_vec(), CaseRuns::new(outcomes, launches));
        let (mut found, mut passed_in) = (Vec::new(), ListBuilder::new(Int64Builder::new()));
        for rows in cases {
            case.turn_to(rows);
            for (on_main, track) in &self.tracks {
                let runs = track.iter().zip(1i64..).filter_map(|(&launch, number)| {
                    let run = case.at(launch)?;
                    Some((run, evidence[run.row as usize][usize::from(*on_main)]?, number))
                });
                let (mut passes, mut oldest) = (Vec::new(), None);
                for (run, failed, number) in runs.take(self.runs) {
                    if failed {
                        found.push((run, true, number, 1));
                        passed_in.append_null();
                    } else {
                        passes.push(number);
                        oldest = Some((run, false, number, passes.len() as i64));
                    }
                }
                if let Some(oldest) = oldest {
                    found.push(oldest);
                    passed_in.values().append_slice(if *on_main { &passes } else { &[] });
                    passed_in.append(*on_main);
                }
            }
        }
        let (runs, failed, numbers, counts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            found.into_iter().multiunzip();
        let rows = outcomes.gather(launches, &runs, |name| batch::has(wanted, name))?;
        let rows = batch::with(
            &batch::with(&rows, "failed", BooleanArray::from(failed))?,
            "passed_in",
            passed_in.finish(),
        )?;
        batch::with(
            &batch::with(&rows, "number", Int64Array::from(numbers))?,
            "runs",
            Int64Array::from(counts),
        )
    }
}
