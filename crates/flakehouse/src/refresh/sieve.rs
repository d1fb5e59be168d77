//! Parts the attempts that must be folded from the clean passes. Nearly every run is one attempt that
//! passed. Of those only a case's first is folded, and the others add their launches to its outcome.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{AsArray, Int32Array, Int32DictionaryArray, Int64Array, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::eq;
use itertools::Itertools;

use crate::scan::{LaunchIndex, LaunchSet};
use crate::store::order::LaunchCodes;
use crate::{Result, batch};

/// The columns that it takes as dictionaries.
pub(super) const CODED: [&str; 4] = ["launch_id", "environment", "status", "file"];

pub(super) struct Sieve<'a> {
    launches: &'a LaunchIndex,
    codes: Vec<LaunchCodes>,
    /// So many of a case's newest runs are folded for the team's models.
    last_runs: usize,
    /// By launch: `case` if the present case has one attempt there, and one more if it has several.
    seen: Vec<u32>,
    case: u32,
    /// The case and launch of each folded pass that stands for others, with the launches of them all.
    pub(super) sets: Vec<(String, u32, LaunchSet)>,
}

/// Some attempts from one file.
struct Piece<'a> {
    launches: Vec<u32>,
    files: &'a Int32DictionaryArray,
    file_codes: Cow<'a, [i32]>,
    /// Which passed at the first try of a job's first run.
    passed: BooleanBuffer,
    folded: Vec<u32>,
}

impl<'a> Piece<'a> {
    fn new(rows: &'a RecordBatch, launches: Vec<u32>) -> Result<Self> {
        let files = rows["file"].as_dictionary();
        let mut passed = eq(&rows["status"], &StringArray::new_scalar("passed"))?.values().clone();
        for number in ["run_attempt", "attempt"] {
            passed = &passed & eq(&rows[number], &Int32Array::new_scalar(1))?.values();
        }
        Ok(Self { launches, files, file_codes: batch::codes(files), passed, folded: Vec::new() })
    }
}

impl<'a> Sieve<'a> {
    pub(super) fn new(launches: &'a LaunchIndex, last_runs: usize) -> Self {
        Self {
            launches,
            codes: Vec::new(),
            last_runs,
            seen: vec![0; launches.len()],
            case: 0,
            sets: Vec::new(),
        }
    }

    /// Of each batch of a `chunk`: the attempts to fold, and the rows of `clean_passes`. There the others have
    /// the launch -1.
    pub(super) fn sift(&mut self, chunk: &[Vec<RecordBatch>]) -> Result<Vec<(RecordBatch, RecordBatch)>> {
        let pieces = self.launches.numbered(chunk, &mut self.codes)?.into_iter();
        let mut pieces: Vec<_> = pieces.map(|(rows, launches)| Piece::new(rows, launches)).try_collect()?;
        let stretches = batch::pieces_of_cases(chunk.iter().flatten());

        let mut alike = Vec::new();
        for case in stretches.chunk_by(|a, b| a.0 == b.0) {
            let launches = || case.iter().flat_map(|(_, piece, rows)| &pieces[*piece].launches[rows.clone()]);
            self.case += 2;
            let (lone, seen) = (self.case, &mut self.seen[..]);
            launches()
                .for_each(|&launch| seen[launch as usize] = lone + u32::from(seen[launch as usize] >= lone));
            if self.last_runs > 0 {
                let mut newest: Vec<_> = launches().map(|&launch| self.launches.rank(launch)).collect();
                newest.sort();
                newest.dedup();
                let newest =
                    newest.iter().rev().take(self.last_runs).map(|&rank| self.launches.order[rank as usize]);
                newest.for_each(|launch| seen[launch as usize] = lone + 1);
            }
            let mut finish = |alike: &mut Vec<u32>| {
                self.sets
                    .extend((alike.len() > 1).then(|| (case[0].0.into(), alike[0], LaunchSet::of(alike))));
                alike.clear();
            };
            let mut file = None;
            for (_, piece, rows) in case {
                let Piece { launches, files, file_codes, passed, folded } = &mut pieces[*piece];
                let mut last_code = i32::MIN;
                for ((row, &launch), &code) in
                    rows.clone().zip(&launches[rows.clone()]).zip(&file_codes[rows.clone()])
                {
                    if !passed.value(row) || seen[launch as usize] != lone {
                        folded.push(row as u32);
                        continue;
                    }
                    if std::mem::replace(&mut last_code, code) != code {
                        let own = usize::try_from(code)
                            .ok()
                            .map(|code| files.values().as_string::<i32>().value(code));
                        if std::mem::replace(&mut file, own) != own {
                            finish(&mut alike);
                        }
                        folded.extend(alike.is_empty().then_some(row as u32));
                    }
                    alike.push(launch);
                }
            }
            finish(&mut alike);
        }

        let sifted = chunk.iter().flatten().zip(pieces).map(|(rows, Piece { launches, folded, .. })| {
            let mut launches: Vec<_> = launches.iter().map(|&launch| i64::from(launch)).collect();
            folded.iter().for_each(|&row| launches[row as usize] = -1);
            let clean = [
                ("launch", Arc::new(Int64Array::from(launches)) as _),
                ("duration_ms", rows["duration_ms"].clone()),
            ];
            Ok((batch::pick(rows, &folded)?, RecordBatch::try_from_iter(clean)?))
        });
        sifted.collect()
    }
}
