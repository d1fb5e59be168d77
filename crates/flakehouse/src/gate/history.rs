//! Reads the history of the cases being gated, and picks the runs that bear on their failures.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use datafusion::prelude::{ident, lit};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use crate::catalog::{LAUNCH_INDEX, NOTABLE_ATTEMPTS, OUTCOMES, Views};
use crate::scan::{LaunchIndex, LaunchSet, Outcomes, Table};
use crate::schema;
use crate::select::{Picks, Selector, tracks};
use crate::sizes::CHUNK_ROWS;
use crate::store::Keys;
use crate::{Project, Result, Settings, batch};

const RUNS: &str = "case_id launch_id launch_time environment commit_sha branch counted on_main \
    suite name outcome retries flaky_run first_attempt_failed";
const ATTEMPTS: &str = "case_id launch_id launch_time environment branch run_attempt attempt status message";

impl Project {
    /// The outcomes and the notable attempts of these `cases`. The outcomes are rows of the index, and come
    /// with its launches, unless it lacks some uploads: then they are single runs.
    pub(super) async fn history(
        &self,
        views: &Views,
        cases: BTreeSet<String>,
    ) -> Result<(Option<Arc<LaunchIndex>>, [Table; 2])> {
        // As literals, the ids reach the scan, which then reads these cases alone.
        let ids: Vec<_> = cases.iter().map(lit).collect();
        let wanted = if ids.is_empty() { lit(false) } else { ident("case_id").in_list(ids, false) };
        let plan = |table, columns: &str| {
            let rows = views.scan(table)?.filter(wanted.clone())?.project(columns.split(' ').map(ident))?;
            rows.sort([ident("case_id").sort(true, false)])?.build()
        };
        let read = async |plan| {
            let rows = self.frame(plan);
            let schema = schema::stored(rows.schema().as_arrow());
            Result::<_>::Ok((schema, vec![(rows.execute_stream().await?.map_err(Into::into).boxed(), 4 * CHUNK_ROWS)]))
        };
        let (runs, attempts) = (plan(OUTCOMES, RUNS)?, read(plan(NOTABLE_ATTEMPTS, ATTEMPTS)?).await?);
        let Some(snapshot) = views.indexed()? else { return Ok((None, [read(runs).await?, attempts])) };
        let (launches, files) = futures::try_join!(
            LaunchIndex::read(&snapshot.reader, snapshot.manifest.parts(LAUNCH_INDEX)),
            snapshot.reader.open_all(snapshot.manifest.parts(OUTCOMES))
        )?;
        let columns = Outcomes::stored(runs.schema().as_arrow());
        let outcomes = Outcomes::sources(&files, &launches, &columns, &Keys::only(cases));
        Ok((Some(launches), [(columns, outcomes), attempts]))
    }
}

/// What the gate knows beside the history.
pub(super) struct Gated {
    /// The row of `gated_launch.sql`.
    pub(super) launch: RecordBatch,
    pub(super) incidents: RecordBatch,
    pub(super) index: Option<Arc<LaunchIndex>>,
    pub(super) settings: Settings,
}

impl Gated {
    /// For some whole cases, the `wanted` columns of `track_runs`, and of the runs since each last passed
    /// on its job's branch. `outcomes` are their rows from [`Project::history`].
    pub(super) fn picks(
        &self,
        reported: &RecordBatch,
        outcomes: RecordBatch,
        wanted: [BTreeSet<String>; 2],
    ) -> Result<[RecordBatch; 2]> {
        let (launches, outcomes) = match &self.index {
            Some(launches) => (launches.clone(), Outcomes::new(outcomes)),
            None => {
                let launches = LaunchIndex::of_runs(&outcomes)?;
                let sets: Vec<_> =
                    launches.numbers(&outcomes).values().iter().map(|&one| LaunchSet::of(&[one])).collect();
                (Arc::new(launches), Outcomes::of(&outcomes, &sets)?)
            }
        };
        let [ids, environments, branches] =
            ["launch_id", "environment", "branch"].map(|name| batch::text(&launches.rows, name));
        let (id, on_main) =
            (batch::text(&self.launch, "launch_id").value(0), launches.rows["on_main"].as_boolean());
        let stored_at =
            self.launch["stored_at"].as_primitive::<TimestampMicrosecondType>().iter().flatten().next();
        let mut earlier = launches.order.clone();
        earlier.retain(|&launch| {
            let key = (batch::times(&launches.rows)[launch as usize], ids.value(launch as usize));
            key.1 != id && key < (stored_at.unwrap_or(i64::MAX), id)
        });
        let by_environment =
            earlier.iter().copied().into_group_map_by(|&launch| environments.value(launch as usize));

        let [cases, places, job_branches] =
            ["case_id", "environment", "branch"].map(|name| batch::text(reported, name));
        let mut jobs = HashMap::<_, HashMap<_, _>>::new();
        for (row, branch) in job_branches.iter().enumerate() {
            let known = jobs.entry(cases.value(row)).or_default().entry(places.value(row)).or_insert(branch);
            *known = branch.max(*known);
        }

        let (tracks, incidents) = (tracks(&launches, &earlier), launches.among(&self.incidents));
        let mut selector = Selector::new(&outcomes, &launches, &self.settings, &incidents);
        let (mut judged, mut unanswered) = (Picks::default(), Picks::default());
        for rows in outcomes.cases() {
            let jobs = &jobs[batch::text(&outcomes.rows, "case_id").value(rows.start)];
            selector.turn_to(rows);
            // Other environments speak only for a case that has no history on main in its job's.
            let is_known = jobs.keys().all(|&job| {
                let track = tracks.get(&(job.into(), true));
                track.is_some_and(|track| {
                    selector.runs.newest_first(track).any(|run| selector.is_executed(run))
                })
            });
            for ((environment, _), track) in &tracks {
                match selector.runs.newest_first(track).next() {
                    _ if !is_known => selector.verdict(track, 0, &mut judged),
                    _ if jobs.contains_key(environment.as_str()) => {
                        selector.verdict(track, u32::MAX, &mut judged)
                    }
                    Some(newest) => selector.verdict(&[newest.launch], u32::MAX, &mut judged),
                    None => {}
                }
            }
            for (&job, &branch) in jobs {
                let in_job = by_environment.get(job).map_or(&[][..], Vec::as_slice);
                let since_pass = |is_there: &dyn Fn(usize) -> bool| {
                    let there =
                        selector.runs.newest_first(in_job).filter(|run| is_there(run.launch as usize));
                    there.take_while_inclusive(|&run| !selector.has_passed(run)).collect::<Vec<_>>()
                };
                let is_own =
                    |launch: usize| branches.is_valid(launch) && Some(branches.value(launch)) == branch;
                unanswered.runs.extend(since_pass(&|launch| on_main.value(launch)));
                unanswered.runs.extend(since_pass(&|launch| !on_main.value(launch) && is_own(launch)));
                unanswered
                    .runs
                    .extend(launches.number((id, job)).and_then(|launch| selector.runs.at(launch)));
            }
        }
        Ok([selector.rows(judged, &wanted[0])?, selector.rows(unanswered, &wanted[1])?])
    }
}
