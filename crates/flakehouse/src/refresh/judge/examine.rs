//! Finds the cases that a round has touched, and runs the SQL that reads their runs.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch};
use itertools::Itertools;

use super::{Chunk, Judge};
use crate::catalog::{CASE_PATHS, LATEST_TRACKS, Models};
use crate::engine::Inputs;
use crate::scan::{Outcomes, Run};
use crate::select::{Picks, Selector};
use crate::sizes::WIDE_CHUNK_ROWS;
use crate::{Detector, Result, batch};

/// What the runs of a chunk's cases show.
#[derive(Default)]
pub(super) struct Shown<'a> {
    pub(super) touched: HashSet<&'a str>,
    /// Those that have lost their last counted run.
    pub(super) uncounted: HashSet<&'a str>,
    /// The rows of `checks`, `latest_tracks` and `case_paths`.
    pub(super) rows: [Vec<RecordBatch>; 3],
}

impl Judge {
    pub(super) async fn examine<'a>(
        &self,
        outcomes: &'a Outcomes,
        chunk: &'a Chunk<'_>,
    ) -> Result<Shown<'a>> {
        let (settings, launches, mut shown) =
            (&self.snapshot.manifest.settings, &self.launches, Shown::default());
        let mut selector = Selector::new(outcomes, launches, settings, &self.is_incident);
        let ids = |table| batch::text(&chunk[table], "case_id").iter().flatten();
        let (decided, by_evidence) =
            (ids("decisions").collect::<HashSet<_>>(), settings.detector == Detector::Evidence);
        let known_files: HashMap<_, _> =
            ids(CASE_PATHS).zip(batch::text(&chunk[CASE_PATHS], "file")).collect();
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
                    selector.latest(track, latest);
                }
                let last = || selector.runs.newest_first(&launches.order).take(path_runs);
                let file =
                    |run: &Run| files.is_valid(run.row as usize).then(|| files.value(run.row as usize));
                let naming = last().find(|run| file(run).is_some()).or_else(|| last().next());
                paths.runs.extend(naming.filter(|run| known_files.get(id) != Some(&file(run))));

                if has_moved && selector.runs.newest_first(&launches.counted).next().is_none() {
                    shown.uncounted.insert(id);
                }
                let is_decided = decided.contains(id);
                // A replay finds nothing at the earlier checks of a case that never failed.
                let only_last = self.round.is_replay && !is_decided && !selector.has_trouble();
                let due =
                    self.due(&selector, outcomes, rows, has_moved || by_evidence && met_incident, only_last);
                if let Some(since) = due.filter(|_| self.round.checked.contains(id)) {
                    let flakes = self
                        .tracks
                        .values()
                        .filter(|_| by_evidence)
                        .filter_map(|track| selector.may_flake(track, since));
                    let dense = flakes.min().map(|rank| rank.max(since));
                    selector.rule(
                        since,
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
                found.push(batch::detach(&self.step(name, &inputs).await?)?);
            }
        }
        Ok(shown)
    }

    /// The rank from which the case's counted runs get a check, if any does. Each run after
    /// the newest known one does. All that arrived late cause one check, of the window as it was until now.
    fn due(
        &self,
        selector: &Selector,
        outcomes: &Outcomes,
        rows: Range<usize>,
        is_late: bool,
        only_last: bool,
    ) -> Option<u32> {
        let (launches, is_new) = (&self.launches, outcomes.rows["new"].as_boolean());
        let counted = launches.rows["counted"].as_boolean();
        let first_new = rows.clone().find(|&row| is_new.value(row)).unwrap_or(rows.end);
        if !only_last && first_new == rows.start && !rows.clone().any(|row| outcomes.is_kept(row)) {
            return Some(0);
        }
        let mut since = None;
        for run in selector.runs.newest_first(&launches.counted).take(if only_last { 1 } else { usize::MAX })
        {
            let (launch, rank) = (run.launch, launches.rank(run.launch));
            if outcomes.is_kept(run.row as usize)
                || (rows.start..first_new).any(|row| outcomes.launches(row).contains(launch))
            {
                let mut arrived = (first_new..rows.end).flat_map(|row| outcomes.launches(row).iter());
                let is_late = is_late
                    || arrived.any(|other| counted.value(other as usize) && launches.rank(other) <= rank);
                return if is_late { Some(rank) } else { since };
            }
            since = Some(rank);
        }
        since
    }
}
