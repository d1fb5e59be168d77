//! Leaves out the attempts that cannot show a case to have become slower. Few tracks have a run after which
//! their median time is much higher, and `sql/slower_cases.sql` then folds and fits only those.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::DataType::{Int32, Int64, Utf8View};
use arrow::datatypes::{Int32Type, Int64Type, SchemaRef};
use futures::{StreamExt, stream};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{LaunchIndex, Merge, Opened};
use crate::schema::columns;
use crate::store::order::LaunchCodes;
use crate::store::{Batches, Selection};
use crate::{Result, batch};

/// The least that `sql/case_durations.sql` asks of a track's last passes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rise {
    pub(crate) window: usize,
    /// The passes on each side of the step.
    pub(crate) context: usize,
    pub(crate) percent: u64,
    pub(crate) ms: u64,
}

impl Rise {
    /// False only if no split of the `times`, which are oldest first, has medians so far apart.
    fn may_be_in(&self, times: &[u32]) -> bool {
        // Whether the split after each time is still possible.
        let (mut is_open, mut tried) = (vec![true; times.len().saturating_sub(self.context)], None);
        // Any time will do. One just under the usual rules out most splits, with no median taken.
        let mean = times.iter().copied().map(u64::from).sum::<u64>() / times.len().max(1) as u64;
        let step = |time: u64| u32::try_from((time * self.percent / 100).max(self.ms)).unwrap_or(u32::MAX);
        let mut low = (mean as u32).saturating_sub(step(mean) / 2);
        loop {
            let high = low.saturating_add(step(low.into()));
            let vote = |is_so: bool| 2 * i32::from(is_so) - 1;
            let (mut quick_before, mut slow_after) =
                (0, times.iter().map(|&time| vote(time >= high)).sum::<i32>());
            // A split is out if it has mostly `low` or more before it, and mostly less than `high` after.
            for (&time, is_open) in times.iter().zip(&mut is_open) {
                quick_before += vote(time < low);
                slow_after -= vote(time >= high);
                *is_open &= quick_before.max(slow_after) >= 0;
            }
            let last = is_open.iter().rposition(|&is_open| is_open).filter(|last| last + 1 >= self.context);
            let Some(last) = last else { return false };
            if tried.replace(last) == Some(last) {
                return true;
            }
            low = *times[..=last].to_vec().select_nth_unstable(last / 2).1;
        }
    }
}

/// The columns to read for these `wanted` ones.
pub(super) fn read(wanted: &SchemaRef) -> SchemaRef {
    let telling = columns(&[
        ("case_id launch_id environment status", Utf8View),
        ("run_attempt attempt", Int32),
        ("duration_ms", Int64),
    ]);
    batch::coded(&batch::joined(wanted, &telling), |name| {
        matches!(name, "launch_id" | "environment" | "status")
    })
}

pub(super) fn scan(attempts: &Opened, launches: Arc<LaunchIndex>, rise: Rise, wanted: Selection) -> Batches {
    let sources = attempts.sources(&Selection { columns: read(&wanted.columns), ..wanted.clone() }, 1);
    let state = (Merge::new(sources), Screen::new(launches, rise), wanted.columns);
    let rows = stream::try_unfold(state, |(mut chunks, mut screen, columns)| async {
        let Some(chunk) = chunks.next().await? else { return Ok(None) };
        let rows = batch::by_case(&batch::stack(&columns, &screen.pick(chunk)?)?)?;
        Ok(Some((rows, (chunks, screen, columns))))
    });
    rows.boxed()
}

/// What a run came to, as far as its attempts tell without a fold.
#[derive(Clone, Copy, Default, PartialEq)]
enum Seen {
    /// Its last attempt passed in so many milliseconds.
    Passed(u32),
    Untimed,
    #[default]
    NoPass,
    Unsure,
}

#[derive(Clone, Copy, Default)]
struct Last {
    /// The count of the case that the rest is of.
    case: u32,
    attempt: (i32, i32),
    seen: Seen,
}

impl Last {
    /// Adds another attempt of the same run.
    #[cold]
    #[inline(never)]
    fn add(&mut self, attempt: (i32, i32), seen: Seen) {
        let last = if attempt > self.attempt { seen } else { self.seen };
        let is_unsure = seen != self.seen && (attempt == self.attempt || last == Seen::NoPass);
        (self.attempt, self.seen) = (attempt.max(self.attempt), if is_unsure { Seen::Unsure } else { last });
    }
}

/// Some attempts from one file.
struct Piece<'a> {
    launches: Vec<u32>,
    attempts: [&'a [i32]; 2],
    seen: Vec<Seen>,
    picked: Vec<u32>,
}

impl<'a> Piece<'a> {
    fn new(rows: &'a RecordBatch, launches: Vec<u32>) -> Result<Self> {
        let times = rows["duration_ms"].as_primitive::<Int64Type>();
        let mut seen: Vec<_> =
            times.values().iter().map(|&ms| ms.try_into().map_or(Seen::Unsure, Seen::Passed)).collect();
        if let Some(timed) = times.nulls() {
            (!timed.inner()).set_indices().for_each(|row| seen[row] = Seen::Untimed);
        }
        let others = neq(&rows["status"], &StringArray::new_scalar("passed"))?;
        others.values().set_indices().for_each(|row| seen[row] = Seen::NoPass);
        let attempts =
            ["run_attempt", "attempt"].map(|name| &rows[name].as_primitive::<Int32Type>().values()[..]);
        Ok(Self { launches, attempts, seen, picked: Vec::new() })
    }
}

struct Screen {
    rise: Rise,
    launches: Arc<LaunchIndex>,
    /// The launches of each environment on a main branch.
    tracks: Vec<Vec<u32>>,
    codes: Vec<LaunchCodes>,
    /// By launch.
    runs: Vec<Last>,
    /// By launch, the last case whose attempts there the SQL must see.
    wanted: Vec<u32>,
    case: u32,
}

impl Screen {
    fn new(launches: Arc<LaunchIndex>, rise: Rise) -> Self {
        let tracks = launches.tracks(&launches.order).into_iter().filter(|((_, on_main), _)| *on_main);
        Self {
            rise,
            tracks: tracks.map(|(_, track)| track).collect(),
            codes: Vec::new(),
            runs: vec![Last::default(); launches.len()],
            wanted: vec![0; launches.len()],
            case: 0,
            launches,
        }
    }

    fn pick(&mut self, chunk: Vec<Vec<RecordBatch>>) -> Result<Vec<RecordBatch>> {
        let pieces = self.launches.numbered(&chunk, &mut self.codes)?.into_iter();
        let mut pieces: Vec<_> = pieces.map(|(rows, launches)| Piece::new(rows, launches)).try_collect()?;
        for case in batch::pieces_of_cases(chunk.iter().flatten()).chunk_by(|a, b| a.0 == b.0) {
            self.case += 1;
            case.iter().for_each(|(_, piece, rows)| self.enter(&pieces[*piece], rows.clone()));
            if self.want() {
                for (_, piece, rows) in case {
                    let Piece { launches, picked, .. } = &mut pieces[*piece];
                    let wanted = rows.clone().filter(|&row| self.wanted[launches[row] as usize] == self.case);
                    picked.extend(wanted.map(|row| row as u32));
                }
            }
        }
        let pieces = chunk.iter().flatten().zip(pieces).filter(|(_, piece)| !piece.picked.is_empty());
        pieces.map(|(rows, piece)| Ok(batch::pick(rows, &piece.picked)?)).collect()
    }

    fn enter(&mut self, piece: &Piece, rows: Range<usize>) {
        let ([runs, attempts], case) = (piece.attempts.map(|numbers| &numbers[rows.clone()]), self.case);
        let known = &mut self.runs[..];
        for (&launch, &run, &attempt, &seen) in
            izip!(&piece.launches[rows.clone()], runs, attempts, &piece.seen[rows])
        {
            match &mut known[launch as usize] {
                last if last.case == case => last.add((run, attempt), seen),
                last => *last = Last { case, attempt: (run, attempt), seen },
            }
        }
    }

    /// Whether the case may have become slower. If so, it marks the runs that the SQL must see.
    fn want(&mut self) -> bool {
        let needs: Vec<_> = self.tracks.iter().map(|track| self.needs(track)).collect();
        let may_have = needs.iter().any(|(may_have, _)| *may_have);
        let wanted =
            self.tracks.iter().zip(needs).filter(|_| may_have).flat_map(|(track, (_, from))| &track[from..]);
        wanted.for_each(|&launch| self.wanted[launch as usize] = self.case);
        may_have
    }

    /// Whether it may have in this `track`, and the first place there that bears on the case.
    fn needs(&self, track: &[u32]) -> (bool, usize) {
        let (mut times, mut newest, mut oldest) = (Vec::with_capacity(self.rise.window), None, 0);
        for (at, &launch) in track.iter().enumerate().rev() {
            let run = self.runs[launch as usize];
            match run.seen {
                _ if run.case != self.case => {}
                Seen::Unsure => return (true, 0),
                Seen::Untimed | Seen::NoPass => {}
                // The window's oldest pass is smoothed with the one before it.
                Seen::Passed(_) if times.len() == self.rise.window => {
                    oldest = at;
                    break;
                }
                Seen::Passed(ms) => {
                    times.push(ms);
                    newest.get_or_insert(at);
                }
            }
        }
        times.reverse();
        // A track's newest pass tells whether the case has left the others.
        if self.rise.may_be_in(&times) { (true, oldest) } else { (false, newest.unwrap_or(track.len())) }
    }
}

#[cfg(test)]
mod tests;
