//! Puts newly folded runs among the known ones, and marks where checks fall.

use std::collections::{BTreeSet, HashSet};

use arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;

use super::Scope;
use crate::catalog::MARKS;
use crate::sizes::THINNING_STEP;
use crate::store::order::{CaseKey, Launches, Sorted};
use crate::{Result, batch};

/// Runs by case, with the columns `due` (a check happens at this run), `recounted` (its share of
/// `launch_checks` is wanted) and `ever_archived`.
pub(super) struct Lineup {
    pub(super) runs: RecordBatch,
    /// The runs of the cases whose turn it is to have their carried runs thinned.
    pub(super) thinned: BooleanBuffer,
    /// What was known of the cases whose past has changed. Its share of `launch_checks` is taken back.
    pub(super) superseded: RecordBatch,
    /// The cases that are left out, because a run fell among their settled ones.
    pub(super) too_late: BTreeSet<String>,
}

pub(super) struct Marks<'a> {
    /// The attempts that cause checks, unless all do.
    pub(super) arrived: Option<&'a RecordBatch>,
    /// Whether nothing has been counted or checked before.
    pub(super) is_replay: bool,
    /// Whether the known runs are the carried ones, and not all of history.
    pub(super) is_carried: bool,
    pub(super) checked: &'a Scope,
    pub(super) ever_archived: HashSet<&'a str>,
}

#[derive(Clone, Copy)]
struct Run {
    row: u32,
    /// The row that it was until now.
    known: Option<u32>,
}

/// The marks of some rows, as they are chosen.
struct Marked {
    rows: Vec<u32>,
    marks: [BooleanBufferBuilder; MARKS.len()],
}

impl Marked {
    fn new() -> Self {
        Self { rows: Vec::new(), marks: MARKS.map(|_| BooleanBufferBuilder::new(0)) }
    }

    fn push(&mut self, rows: impl Iterator<Item = u32>, due: bool, recounted: bool, ever_archived: bool) {
        let before = self.rows.len();
        self.rows.extend(rows);
        for (column, mark) in self.marks.iter_mut().zip([due, recounted, ever_archived]) {
            column.append_n(self.rows.len() - before, mark);
        }
    }

    fn finish(self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut marks = MARKS.into_iter().zip(self.marks);
        marks.try_fold(batch::pick(rows, &self.rows)?, |rows, (name, mut mark)| {
            batch::with(&rows, name, BooleanArray::from(mark.finish()))
        })
    }
}

/// `folded` is sorted by case.
pub(super) fn line_up(
    schema: &SchemaRef,
    known: &[RecordBatch],
    folded: RecordBatch,
    marks: &Marks,
) -> Result<Lineup> {
    let rows = batch::stack(schema, known.iter().chain([&folded]))?;
    let (ids, known) = (batch::text(&rows, "case_id"), rows.num_rows() - folded.num_rows());
    let (mut lined, mut superseded, mut too_late) = (Marked::new(), Marked::new(), BTreeSet::new());
    if known == 0 {
        for case in batch::stretches(ids) {
            let id = ids.value(case.start);
            lined.push(
                case.start as u32..case.end as u32,
                marks.checked.contains(id),
                true,
                marks.ever_archived.contains(id),
            );
        }
        let thinned = BooleanBuffer::new_set(rows.num_rows());
        return Ok(Lineup {
            runs: lined.finish(&rows)?,
            thinned,
            superseded: superseded.finish(&rows)?,
            too_late,
        });
    }

    let (cases, launches, times) = (CaseKey::column(&rows), Launches::of(&rows), batch::times(&rows));
    let launch = |row: u32| launches.keys[launches.of_row[row as usize] as usize];
    let is_folded = |row: u32| row as usize >= known;
    // A run that was folded again sorts after its known copy, and replaces it.
    let sorted = Sorted::new(&cases, &launches, times, |_| 0);
    let copies = sorted.rows.chunk_by(|&a, &b| sorted.same_run(a, b));
    let mut runs: Vec<_> = copies
        .map(|copies| Run {
            row: copies[copies.len() - 1],
            known: copies.iter().copied().rfind(|&row| !is_folded(row)),
        })
        .collect();

    let arrived: Option<HashSet<_>> = marks.arrived.map(|attempts| {
        let launches = Launches::of(attempts);
        CaseKey::column(attempts)
            .into_iter()
            .zip(launches.of_row.iter().map(|&at| launches.keys[at as usize]))
            .collect()
    });
    let has_arrived = |run: &Run| {
        is_folded(run.row)
            && arrived
                .as_ref()
                .is_none_or(|arrived| arrived.contains(&(cases[run.row as usize], launch(run.row))))
    };
    let (settled, time) = (rows["settled"].as_boolean(), |row: u32| times[row as usize]);
    let mut thinned = BooleanBufferBuilder::new(runs.len());
    for case in runs.chunk_by_mut(|a, b| cases[a.row as usize] == cases[b.row as usize]) {
        case.sort_by(|a, b| time(a.row).cmp(&time(b.row)).then_with(|| launch(a.row).cmp(&launch(b.row))));
        let id = ids.value(case[0].row as usize);
        let past = case.iter().rposition(|run| run.known.is_some()).map_or(0, |newest| newest + 1);
        let (past, newer) = case.split_at(past);
        let late = past.iter().position(|run| is_folded(run.row));
        let is_settled = |run: &Run| run.known.is_some_and(|row| settled.value(row as usize));
        // A run that moves back in time can unsettle others, whose neighbours are not carried.
        let has_moved = past.iter().any(|run| run.known.is_some_and(|row| time(run.row) < time(row)));
        if late.is_some_and(|late| past[if has_moved { 0 } else { late }..].iter().any(is_settled)) {
            too_late.insert(id.to_owned());
            continue;
        }

        let before = past.iter().filter(|run| run.known.is_some()).count();
        thinned
            .append_n(case.len(), !marks.is_carried || before / THINNING_STEP < case.len() / THINNING_STEP);

        // Each run after the newest known one is checked in turn. All that arrived late cause one
        // check, of the window as it was until now.
        let (checked, archived) = (marks.checked.contains(id), marks.ever_archived.contains(id));
        let recounts_past = late.is_some() && !marks.is_replay;
        if let Some((newest, older)) = past.split_last() {
            let recounted = |run: &Run| recounts_past || is_folded(run.row);
            for same in older.chunk_by(|a, b| recounted(a) == recounted(b)) {
                lined.push(same.iter().map(|run| run.row), false, recounted(&same[0]), archived);
            }
            let due = checked && (marks.is_replay || past.iter().any(has_arrived));
            lined.push([newest.row].into_iter(), due, recounted(newest), archived);
        }
        lined.push(newer.iter().map(|run| run.row), checked, true, archived);
        superseded.push(
            past.iter().filter_map(|run| run.known.filter(|_| recounts_past)),
            false,
            true,
            archived,
        );
    }
    Ok(Lineup {
        runs: lined.finish(&rows)?,
        thinned: thinned.finish(),
        superseded: superseded.finish(&rows)?,
        too_late,
    })
}
