//! What all cases add up to by launch: `launch_checks`, and from that the incidents, which verdicts must ignore.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use futures::TryStreamExt;

use super::decisions::Decisions;
use super::program::Program;
use super::round::{Indexed, Listed, Round};
use super::sums::Sums;
use super::tables::Update;
use crate::catalog::{INCIDENTS, LAUNCH_CHECKS, Models, OUTCOMES, Views};
use crate::engine::Inputs;
use crate::scan::{LaunchIndex, Merge, Outcomes, in_ranges};
use crate::select::{Picks, Selector, TELLING};
use crate::sizes::CHUNK_ROWS;
use crate::store::order::{Launches, retain_launches};
use crate::store::{Draft, Keys, Snapshot};
use crate::{Result, batch};

impl Snapshot {
    /// Counts `launch_checks` anew from the earliest launch that has arrived. Only cases that have failed add to it.
    pub(super) async fn count_checks(
        &self,
        program: &Arc<Program>,
        round: &Round,
        listed: &Listed,
        indexed: &Indexed,
        decisions: &Decisions,
    ) -> Result<Option<Update>> {
        let launches = &listed.index;
        let changed = listed.arrived.iter().chain(&listed.moved);
        let since = changed.map(|&launch| launches.rank(launch)).min().or(round.is_replay.then_some(0));
        let Some(since) = since.filter(|_| round.recounts) else { return Ok(None) };
        let files = [self.manifest.parts(OUTCOMES), &indexed.parts(OUTCOMES)].concat();
        let shares = in_ranges(&self.project.store, &files, |cases| {
            let (snapshot, program, launches) = (self.clone(), program.clone(), launches.clone());
            let (files, inputs) =
                (files.clone(), Inputs::default().with("decisions", decisions.rows.clone()));
            async move {
                let step = program.step(LAUNCH_CHECKS).await?;
                let wanted = ["numbered_runs", "counted_runs"].map(|input| step.columns_of(input));
                let is_read =
                    |name: &str| TELLING.contains(&name) || wanted.iter().any(|wanted| wanted.contains(name));
                let columns = Outcomes::stored(&batch::only(&*program.columns(OUTCOMES).await?, is_read));
                let files = snapshot.reader.open_all(&files).await?;
                let mut chunks =
                    Merge::new(Outcomes::sources(&files, &launches, &columns, &cases)).rows(columns);
                let mut tracks = launches.tracks(&launches.order);
                tracks.retain(|_, track| track.last().is_some_and(|&newest| launches.rank(newest) >= since));

                let mut sums = Sums::new(step.schema(), &launches);
                while let Some(rows) = chunks.try_next().await? {
                    let outcomes = Outcomes::new(rows);
                    let mut selector = Selector::new(&outcomes, &launches, &snapshot.manifest.settings, &[]);
                    let mut cases = outcomes.cases();
                    cases.retain(|rows| selector.has_failed(rows.clone()));
                    let mut cases = cases.into_iter().peekable();
                    while cases.peek().is_some() {
                        let (mut rule, mut failures) = (Picks::default(), Picks::default());
                        while let Some(rows) =
                            cases.next_if(|_| rule.runs.len() + failures.runs.len() < CHUNK_ROWS)
                        {
                            selector.turn_to(rows);
                            selector.rule(since, u32::MAX, false, &mut rule);
                            tracks.values().for_each(|track| selector.failures(track, since, &mut failures));
                        }
                        let inputs = inputs.clone().with("numbered_runs", selector.rows(rule, &wanted[0])?);
                        let inputs = inputs.with("counted_runs", selector.rows(failures, &wanted[1])?);
                        sums.add(&step.run(&inputs, snapshot.project.store.runtime()).await?);
                    }
                }
                sums.finish()
            }
        });
        let (shares, schema) = (shares.await?, program.step(LAUNCH_CHECKS).await?.schema());
        let expired = launches.rows["expired"].as_boolean();
        let keep = |rows: &RecordBatch, is_new: bool| {
            let numbers = launches.numbers(rows);
            let is_due = |launch: u32| launches.rank(launch) >= since && !expired.value(launch as usize);
            batch::retain(rows, |row| is_due(numbers.value(row)) == is_new)
        };
        let mut sums = Sums::new(schema, launches);
        sums.add(&keep(&self.reader.read_all(self.manifest.parts(LAUNCH_CHECKS), schema).await?, false)?);
        sums.add(&keep(&batch::stack(schema, &shares)?, true)?);
        Update::whole(LAUNCH_CHECKS, &sums.finish()?).map(Some)
    }
}

/// The rows of `incidents`, and the launches that have just become one or ceased to be.
pub(super) struct Incidents {
    pub(super) rows: RecordBatch,
    pub(super) changed: Vec<u32>,
}

impl Draft {
    pub(super) async fn find_incidents(
        &mut self,
        program: &Program,
        launches: &LaunchIndex,
    ) -> Result<Incidents> {
        let step = program.step(INCIDENTS).await?;
        let before = self.reader.read_all(self.manifest.parts(INCIDENTS), step.schema()).await?;
        let found = self.run_stored(step, Inputs::default(), Keys::default()).await?;
        // An expired launch cannot be judged again, and its runs may still be in a window.
        let horizon = self.manifest.expired_before.map_or(i64::MIN, |time| time.timestamp_micros());
        let keys = |rows: &RecordBatch| Launches::of(rows).owned().collect::<HashSet<_>>();
        let (present, expired) =
            (keys(&found), batch::retain(&before, |row| batch::times(&before)[row] < horizon)?);
        let rows = batch::stack(
            step.schema(),
            [&retain_launches(&expired, |launch| !present.contains(launch))?, &found],
        )?;
        if Views::of(self).built(Models::built_in(INCIDENTS)).is_none() || rows != before {
            self.set_tables([Update::whole(INCIDENTS, &rows)?]);
        }
        let changed = &keys(&before) ^ &keys(&rows);
        let changed =
            changed.iter().filter_map(|launch| launches.number((&launch.launch_id, &launch.environment)));
        Ok(Incidents { changed: changed.collect(), rows })
    }
}
