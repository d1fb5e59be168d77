//! Leaves out the attempts that cannot show a case to have become slower. Few tracks have a run after which
//! their median time is much higher, and `sql/slower_cases.sql` then folds and fits only those.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::compute::kernels::cmp::neq;
use arrow::datatypes::DataType::{Int32, Int64, Utf8View};
use arrow::datatypes::{Int32Type, Int64Type, SchemaRef};
use futures::{StreamExt, stream};
use itertools::izip;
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
        let mut splits: Vec<_> = (self.context..=times.len().saturating_sub(self.context)).collect();
        let (mut counts, mut tried) = (vec![(0, 0); times.len() + 1], None);
        // Any time will do. One just under the usual rules out most, with no median taken.
        let mean = times.iter().copied().map(u64::from).sum::<u64>() / times.len().max(1) as u64;
        let mut low = mean * 200 / (200 + self.percent);
        loop {
            let high = low + (low * self.percent / 100).max(self.ms);
            let (mut quick, mut slow) = (0, 0);
            for (time, count) in times.iter().copied().map(u64::from).zip(&mut counts[1..]) {
                (quick, slow) = (quick + usize::from(time < low), slow + usize::from(time >= high));
                *count = (quick, slow);
            }
            // A split is out if it has mostly `low` or more before it, and mostly less than `high` after.
            splits.retain(|&at| 2 * counts[at].0 >= at || 2 * (slow - counts[at].1) >= times.len() - at);
            let Some(&split) = splits.last() else { return false };
            if tried.replace(split) == Some(split) {
                return true;
            }
            low = (*times[..split].to_vec().select_nth_unstable((split - 1) / 2).1).into();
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
    /// With another attempt of the same run.
    #[cold]
    fn and(self, other: Self) -> Self {
        let last = if other.attempt > self.attempt { other } else { self };
        let is_unsure =
            self.seen != other.seen && (self.attempt == other.attempt || last.seen == Seen::NoPass);
        if is_unsure { Self { seen: Seen::Unsure, ..last } } else { last }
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
    /// By source.
    codes: Vec<LaunchCodes>,
    /// By launch, with one more for those that are not listed.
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
            runs: vec![Last::default(); launches.len() + 1],
            wanted: vec![0; launches.len() + 1],
            case: 0,
            launches,
        }
    }

    fn pick(&mut self, chunk: Vec<Vec<RecordBatch>>) -> Result<Vec<RecordBatch>> {
        let (mut pieces, unlisted) = (Vec::new(), self.launches.len() as u32);
        self.codes.resize_with(chunk.len(), LaunchCodes::default);
        for (codes, batches) in self.codes.iter_mut().zip(&chunk) {
            for rows in batches {
                let launches = codes.numbers(rows, |launch| self.launches.number(launch).unwrap_or(unlisted));
                pieces.push(Piece::new(rows, launches)?);
            }
        }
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
            let (last, own) = (&mut known[launch as usize], Last { case, attempt: (run, attempt), seen });
            *last = if last.case == case { last.and(own) } else { own };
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
