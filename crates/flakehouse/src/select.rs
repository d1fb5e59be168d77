//! Picks the runs that the SQL must see. A clean pass says only "one more", and a run's number says
//! that for it. So the files give the same answers on these few as on every run, and a property holds them to that.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;

use crate::catalog::constant;
use crate::scan::{CaseRuns, LaunchIndex, Outcomes, Run};
use crate::{Result, Settings, batch};

/// The columns of `outcomes` that tell which runs to pick.
pub(crate) const TELLING: [&str; 3] = ["outcome", "retries", "flaky_run"];

/// Runs that were picked, by case.
#[derive(Default)]
pub(crate) struct Picks {
    pub(crate) runs: Vec<Run>,
    /// Each one's number among the runs that it was picked from.
    places: Vec<i64>,
    /// Whether each is `due` and `decided`, where the rule picked them.
    marks: Vec<[bool; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Clean,
    Skipped,
    Failed,
    PassedOnRetry,
    /// It passed more than once.
    Repeated,
}

impl Kind {
    fn is_trouble(self) -> bool {
        matches!(self, Self::Failed | Self::PassedOnRetry)
    }
}

/// How much of a track's past to list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Whole,
    /// It leaves out most of an old flaky period, whose places are then closed up.
    Leaping,
    /// As for a case that has never failed.
    Context,
}

/// Picks from one case after another.
pub(crate) struct Selector<'a> {
    pub(crate) runs: CaseRuns<'a>,
    outcomes: &'a Outcomes,
    launches: &'a LaunchIndex,
    settings: &'a Settings,
    /// By launch. Only the verdict needs it.
    incidents: &'a [bool],
    commits: &'a StringViewArray,
    on_main: &'a BooleanBuffer,
    scored: &'a BooleanBuffer,
    outdated: &'a BooleanBuffer,
    /// By stored row.
    kinds: Vec<Kind>,
    rows: Range<usize>,
    context: usize,
    clearing: usize,
    /// How far back a run can bear on a verdict.
    reach: usize,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(
        outcomes: &'a Outcomes,
        launches: &'a LaunchIndex,
        settings: &'a Settings,
        incidents: &'a [bool],
    ) -> Self {
        let rows = &outcomes.rows;
        let (retries, flaky) = (rows["retries"].as_primitive::<Int64Type>(), rows["flaky_run"].as_boolean());
        let kinds = batch::text(rows, "outcome").iter().enumerate().map(|(row, outcome)| match outcome {
            None => Kind::Skipped,
            Some("fail") => Kind::Failed,
            _ if flaky.value(row) => Kind::PassedOnRetry,
            _ if retries.value(row) > 0 => Kind::Repeated,
            _ => Kind::Clean,
        });
        let (context, clearing) = (constant("context_runs"), constant("clearing_runs"));
        let reach =
            (settings.verdict_window as usize).max(clearing + constant("recent_preceding") + 1) + context;
        let (runs, kinds) = (CaseRuns::new(outcomes, launches), kinds.collect());
        let [on_main, scored, outdated] =
            ["on_main", "scored", "outdated"].map(|name| launches.rows[name].as_boolean().values());
        Self {
            runs,
            outcomes,
            launches,
            settings,
            incidents,
            commits: batch::text(&launches.rows, "commit_sha"),
            on_main,
            scored,
            outdated,
            kinds,
            rows: 0..0,
            context,
            clearing,
            reach,
        }
    }

    pub(crate) fn turn_to(&mut self, rows: Range<usize>) {
        self.runs.turn_to(rows.clone());
        self.rows = rows;
    }

    fn kind(&self, run: Run) -> Kind {
        self.kinds[run.row as usize]
    }

    /// Whether the case with these `rows` ever ended a run with a failure.
    pub(crate) fn has_failed(&self, rows: Range<usize>) -> bool {
        self.kinds[rows].contains(&Kind::Failed)
    }

    /// Whether the run has an outcome.
    pub(crate) fn is_executed(&self, run: Run) -> bool {
        self.kind(run) != Kind::Skipped
    }

    /// Whether the run ended with a pass.
    pub(crate) fn has_passed(&self, run: Run) -> bool {
        !matches!(self.kind(run), Kind::Skipped | Kind::Failed)
    }

    /// Whether an attempt of the case ever failed.
    pub(crate) fn has_trouble(&self) -> bool {
        self.kinds[self.rows.clone()].iter().any(|kind| kind.is_trouble())
    }

    /// The runs near the one `at` that tested its commit, itself among them.
    fn on_same_commit<'b>(&'b self, runs: &'b [Run], at: usize) -> impl Iterator<Item = usize> + 'b {
        let commit = |at: usize| self.commits.value(runs[at].launch as usize);
        let near = at.saturating_sub(self.context)..runs.len().min(at + self.context + 1);
        near.filter(move |&other| other == at || !commit(at).is_empty() && commit(other) == commit(at))
    }

    /// A rank before which no verdict in these `launches` is `flaky`, of those from the rank `since` on.
    /// That takes a pass on retry, a pass and a failure on one commit, or a second streak.
    pub(crate) fn may_flake(&self, launches: &[u32], since: u32) -> Option<u32> {
        let (runs, _) = self.has_trouble().then(|| self.tails(launches, since, Tail::Whole).next())??;
        let (failed, mut streaks) =
            (|at: usize| runs.get(at).is_some_and(|&run| self.kind(run) == Kind::Failed), 0);
        let first = (0..runs.len()).rev().find(|&at| {
            streaks +=
                usize::from(failed(at) && !failed(at + 1) && self.on_main.value(runs[at].launch as usize));
            streaks > 1
                || self.kind(runs[at]) == Kind::PassedOnRetry
                || failed(at) && !self.on_same_commit(&runs, at).all(failed)
        });
        first.map(|at| self.launches.rank(runs[at].launch))
    }

    /// For `score_history` at the counted runs from the rank `since` on: the first and last of those, any
    /// from the rank `dense` on, any that could be flagged and the next, and what their windows hold.
    pub(crate) fn rule(&self, since: u32, dense: u32, decided: bool, picks: &mut Picks) {
        let Settings { window, threshold, min_executions, .. } = *self.settings;
        let (window, least_failures) = (window as usize, (threshold * min_executions).div_ceil(100) as usize);
        let (_, due) = self.launches.split(&self.launches.counted, since);
        let (earlier, _) = self.launches.split(&self.launches.scored, since);
        let Some(last) = self.runs.newest_first(due).next() else { return };
        let oldest = self.runs.newest_first(earlier).take(window).last();
        let (_, in_window) =
            self.launches.split(earlier, oldest.map_or(since, |run| self.launches.rank(run.launch)));
        let (head, rest) = due.split_at(1 + due.iter().take_while(|&&it| self.runs.at(it).is_none()).count());
        let (middle, tail) = self.launches.split(rest, dense.min(self.launches.rank(last.launch)));

        // The places of the window's failures, and the runs that a later window may yet need.
        let (mut failures, mut waiting, mut place) = (VecDeque::new(), Vec::new(), 0);
        for (mut launches, is_due, is_edge) in
            [(in_window, false, false), (head, true, true), (middle, true, false), (tail, true, true)]
        {
            while let Some(run) =
                self.next(&mut launches, !is_edge && failures.len() < least_failures, &mut place)
            {
                let (before, is_scored) = (failures.len(), self.scored.value(run.launch as usize));
                while failures.pop_front_if(|failure| *failure + window <= place).is_some() {}
                if is_scored && self.kind(run) == Kind::Failed {
                    failures.push_back(place);
                }
                if is_due && (is_edge || failures.len().max(before) >= least_failures) {
                    let needed = waiting.drain(..).filter(|&(_, earlier, _)| earlier + window > place);
                    for (run, place, is_due) in needed.chain([(run, place, true)]) {
                        picks.runs.push(run);
                        picks.places.push(place as i64);
                        picks.marks.push([is_due, decided]);
                    }
                } else if is_scored && self.kind(run) != Kind::Clean {
                    waiting.push((run, place, is_due));
                }
            }
        }
    }

    /// Takes the first run off these `launches`, or if it `leaps`, the first that is no clean pass.
    /// It adds the scored runs up to that one to `place`.
    // A replay spends its time here, and on its own this loop stays in registers.
    #[inline(never)]
    fn next(&self, launches: &mut &[u32], leaps: bool, place: &mut usize) -> Option<Run> {
        let (mut left, mut scored) = (launches.iter(), 0);
        let run = left.by_ref().filter_map(|&launch| self.runs.at(launch)).find(|&run| {
            scored += usize::from(self.scored.value(run.launch as usize));
            !leaps || self.kind(run) != Kind::Clean
        });
        (*launches, *place) = (left.as_slice(), *place + scored);
        run
    }

    /// For `launch_checks`: the failures in a track's `launches` from the rank `since` on, and the result before each.
    pub(crate) fn failures(&self, launches: &[u32], since: u32, picks: &mut Picks) {
        let is_due = |run: Run| self.kind(run) == Kind::Failed && self.launches.rank(run.launch) >= since;
        let (_, mut left) = self.launches.split(launches, since);
        while let Some(run) = self.next(&mut left, true, &mut 0) {
            if is_due(run) {
                let earlier = &launches[..launches.len() - left.len() - 1];
                let before = self.runs.newest_first(earlier).find(|&run| self.is_executed(run));
                picks.runs.extend(before.filter(|&run| !is_due(run)).into_iter().chain([run]));
            }
        }
    }

    /// Whether the run keeps a flaky period going.
    fn prolongs(&self, run: Run) -> bool {
        let (kind, launch) = (self.kind(run), run.launch as usize);
        (kind == Kind::PassedOnRetry || kind == Kind::Failed && self.on_main.value(launch))
            && !self.incidents[launch]
    }

    /// Whether no failed attempt in these `launches` bears on the newest verdict. One in an incident
    /// does only while it is in that verdict's context.
    fn is_calm(&self, launches: &[u32]) -> bool {
        let mut age = 0;
        for run in self.runs.newest_first(launches) {
            let launch = run.launch as usize;
            match self.kind(run) {
                Kind::Skipped => continue,
                kind if kind.is_trouble() && (age <= self.context || !self.incidents[launch]) => {
                    return false;
                }
                _ => age += usize::from(!self.outdated.value(launch)),
            }
            if age > self.reach {
                break;
            }
        }
        true
    }

    /// The case's two tracks in these `launches`, newest first, as far back as anything bears on the
    /// verdicts from the last run before the rank `dense` on. Each comes with its count of runs from that rank.
    pub(crate) fn tails(
        &self,
        launches: &[u32],
        dense: u32,
        tail: Tail,
    ) -> impl Iterator<Item = (Vec<Run>, usize)> {
        let kinds = &self.kinds[self.rows.clone()];
        let tails = [false, true]
            .into_iter()
            .filter(|&skipped| kinds.iter().any(|&kind| (kind == Kind::Skipped) == skipped));
        tails.map(move |skipped| {
            let is_notable = !skipped && self.has_trouble() && tail != Tail::Context;
            let is_current = |run: Run| !self.outdated.value(run.launch as usize);
            let is_foothold = |run: Run| self.prolongs(run) && is_current(run);
            let (mut runs, mut newer, mut calm, mut is_past_streak) = (Vec::new(), 0, 0, false);
            let mut left = launches;
            while let Some(&launch) = left.split_off_last() {
                let Some(run) =
                    self.runs.at(launch).filter(|&run| (self.kind(run) == Kind::Skipped) == skipped)
                else {
                    continue;
                };
                newer += usize::from(self.launches.rank(launch) >= dense);
                calm = if self.kind(run).is_trouble() { 0 } else { calm + 1 };
                runs.push(run);
                let age = runs.len() - newer;
                let is_enough =
                    age > self.context && (!is_notable || age > self.reach && calm > self.clearing);
                if is_enough && is_current(run) {
                    break;
                }
                if tail == Tail::Leaping && age > self.reach + self.context + 1 {
                    is_past_streak |= self.kind(run) != Kind::Failed && is_current(run);
                    if is_past_streak && is_foothold(run) {
                        // No calm fits between two failures so near.
                        let mut near = left.len().saturating_sub(self.clearing)..left.len();
                        let farthest = near.find(|&at| self.runs.at(left[at]).is_some_and(is_foothold));
                        left = farthest.map_or(left, |at| &left[..=at]);
                    }
                }
            }
            (runs, newer)
        })
    }

    /// For `track_runs`, to give the verdicts from the rank `dense` on, and the failures behind them.
    pub(crate) fn verdict(&self, launches: &[u32], dense: u32, picks: &mut Picks) {
        self.pick(self.tails(launches, dense, Tail::Leaping), picks);
    }

    /// The same for the newest verdict alone. It spares the cases that an outage hit, which are most.
    pub(crate) fn latest(&self, launches: &[u32], picks: &mut Picks) {
        let tail = if self.has_trouble() && !self.is_calm(launches) { Tail::Leaping } else { Tail::Context };
        self.pick(self.tails(launches, u32::MAX, tail), picks);
    }

    /// Of those `tails`, each failure in reach with the runs that can contradict or end it, and enough
    /// of the older ones to tell when the present streak and flaky period began.
    fn pick(&self, tails: impl Iterator<Item = (Vec<Run>, usize)>, picks: &mut Picks) {
        for (runs, newer) in tails.filter(|(runs, _)| !runs.is_empty()) {
            let (oldest, mut kept) = (runs.len() - 1, vec![false; runs.len()]);
            let (edge, mut keep) = (oldest.min(newer + self.reach), |at: usize| kept[at.min(oldest)] = true);
            let (failed, launch) =
                (|at: &usize| self.kind(runs[*at]) == Kind::Failed, |at: usize| runs[at].launch as usize);
            let outdated = |at: usize| self.outdated.value(launch(at));
            (0..=newer).chain([newer + self.context]).for_each(&mut keep);
            for at in (0..=edge).filter(|&at| self.kind(runs[at]).is_trouble()) {
                keep(at);
                if failed(&at) {
                    keep(at.saturating_sub(1));
                    self.on_same_commit(&runs, at).flat_map(|other| [other, other + 1]).for_each(&mut keep);
                }
            }
            // The run at the edge has no true neighbour before it, and is too old for that to matter.
            (edge..=oldest)
                .take_while(|at| failed(at) || outdated(*at))
                .last()
                .into_iter()
                .flat_map(|start| [start, start + 1])
                .for_each(&mut keep);
            // Of failures that go on beyond the edge with no calm, only the two ends tell anything. The places
            // between them are closed up, or a flake's rows would grow with its age.
            let mut failures = (edge..=oldest).filter(|&at| self.prolongs(runs[at]));
            let near = failures.next();
            let far = failures.try_fold(near.unwrap_or(oldest), |far, at| match at - far <= self.clearing {
                true => Ok(at),
                false => Err(far),
            });
            let (Ok(far) | Err(far)) = far;
            near.into_iter().flat_map(|near| [edge, near, far]).for_each(&mut keep);
            // A run of an outdated commit stands for the one before it, and is no neighbour of the next.
            for at in 0..oldest {
                kept[at + 1] |= kept[at] && outdated(at);
            }
            for at in (0..oldest).rev() {
                kept[at] |= kept[at + 1] && outdated(at + 1);
            }
            let (first, mut place) = (picks.runs.len(), runs.len() as i64 + 1);
            for (at, &run) in runs.iter().enumerate() {
                place -= i64::from(kept[at] || near.is_none_or(|near| at < near || at > far));
                if kept[at] {
                    picks.runs.push(run);
                    picks.places.push(place);
                }
            }
            picks.runs[first..].reverse();
            picks.places[first..].reverse();
        }
    }

    /// The rows of the `picks`, with the `wanted` columns of outcomes and launches.
    pub(crate) fn rows(&self, picks: Picks, wanted: &BTreeSet<String>) -> Result<RecordBatch> {
        let Picks { runs, places, marks } = picks;
        let rows = self.outcomes.gather(self.launches, &runs, |name| wanted.contains(name))?;
        if places.is_empty() {
            return Ok(rows);
        }
        if !marks.is_empty() {
            let mark = |which: usize| batch::mask(marks.len(), |row| marks[row][which]);
            let rows = batch::with(&rows, "run", Int64Array::from(places))?;
            return batch::with(&batch::with(&rows, "due", mark(0))?, "decided", mark(1));
        }
        let ranks =
            Int64Array::from_iter_values(runs.iter().map(|run| self.launches.rank(run.launch).into()));
        let incidents: BooleanArray =
            batch::mask(runs.len(), |row| self.incidents[runs[row].launch as usize]);
        let rows = batch::with(&batch::with(&rows, "run", ranks)?, "place", Int64Array::from(places))?;
        batch::with(&rows, "incident", incidents)
    }
}
