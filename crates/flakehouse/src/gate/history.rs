//! Reads the history of the cases being gated, and picks the runs that bear on their failures.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{filter_record_batch, not};
use arrow::datatypes::TimestampMicrosecondType;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{ident, lit};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::catalog::{LAUNCH_INDEX, OUTCOMES, Views, constant};
use crate::scan::{LaunchIndex, LaunchSet, Merge, Outcomes};
use crate::select::{Picks, Selector};
use crate::sizes::CHUNK_ROWS;
use crate::store::Keys;
use crate::{Project, Result, Settings, batch, schema};

const RUNS: &str = "case_id suite name launch_id launch_time environment commit_sha branch counted on_main \
    outcome retries flaky_run first_attempt_failed";

/// A plan for these `columns` of a table, for some `cases`.
pub(super) fn rows_of<'a>(
    views: &Views,
    table: &str,
    columns: &str,
    cases: impl Iterator<Item = &'a str>,
) -> Result<LogicalPlan> {
    // As literals, the ids reach the scan, which then reads these cases alone.
    let ids: Vec<_> = cases.dedup().map(lit).collect();
    let wanted = if ids.is_empty() { lit(false) } else { ident("case_id").in_list(ids, false) };
    let rows = views.scan(table)?.filter(wanted)?.project(columns.split(' ').map(ident))?;
    Ok(rows.sort([ident("case_id").sort(true, false)])?.build()?)
}

impl Project {
    /// The `reported` attempts beside their cases' outcomes, a few cases at a time. The outcomes are rows
    /// of the index, and come with its launches. While that lacks some uploads, they are single runs.
    pub(super) async fn history(
        &self,
        views: &Views,
        reported: RecordBatch,
    ) -> Result<(Option<Arc<LaunchIndex>>, BoxStream<'static, Result<Vec<RecordBatch>>>)> {
        let cases = || batch::text(&reported, "case_id").iter().flatten();
        let runs = rows_of(views, OUTCOMES, RUNS, cases())?;
        let columns = schema::stored(runs.schema().as_arrow());
        let (launches, outcomes) = match views.indexed()? {
            Some(snapshot) => {
                let (launches, files) = futures::try_join!(
                    LaunchIndex::read(&snapshot.reader, snapshot.manifest.parts(LAUNCH_INDEX)),
                    snapshot.reader.open_all(snapshot.manifest.parts(OUTCOMES))
                )?;
                let cases = Keys::only(Arc::new(cases().map(String::from).collect()));
                let columns = Outcomes::stored(&columns);
                // An expired run has no messages to compare, and the attempts below would not have it.
                let present =
                    |rows: RecordBatch| Ok(filter_record_batch(&rows, &not(rows["kept"].as_boolean())?)?);
                let sources = Outcomes::sources(&files, &launches, &columns, &cases).into_iter();
                let sources =
                    sources.map(|(rows, share)| (rows.map(move |rows| present(rows?)).boxed(), share));
                (Some(launches), (columns, sources.collect()))
            }
            None => {
                let rows = self.frame(runs).execute_stream().await?.map_err(Into::into).boxed();
                (None, (columns, vec![(rows, 4 * CHUNK_ROWS)]))
            }
        };
        // At worst, every run of a chunk's cases is picked.
        let (rows, most) =
            (reported.num_rows(), 4 * CHUNK_ROWS / launches.as_ref().map_or(1, |all| all.len() + 1) + 1);
        let slices: Vec<_> =
            (0..rows).step_by(most).map(|at| Ok(reported.slice(at, most.min(rows - at)))).collect();
        let reported = (reported.schema(), vec![(stream::iter(slices).boxed(), 1)]);
        Ok((launches, Merge::of_tables([reported, outcomes])))
    }
}

/// The launches before the one being gated.
pub(super) struct Earlier {
    launches: Arc<LaunchIndex>,
    gated_id: String,
    by_environment: HashMap<String, Vec<u32>>,
    tracks: BTreeMap<(String, bool), Vec<u32>>,
    /// By launch.
    incidents: Vec<bool>,
}

/// What the gate's SQL must see of some whole cases.
pub(super) struct Picked {
    pub(super) reported: RecordBatch,
    /// The rows of `track_runs`.
    pub(super) tracks: RecordBatch,
    /// The runs since each last passed on its job's branch.
    pub(super) recent: RecordBatch,
    /// The cases that have a history.
    pub(super) judged: Vec<String>,
}

impl Earlier {
    /// `gated` is the row of `gated_launch.sql`.
    pub(super) fn new(launches: Arc<LaunchIndex>, gated: &RecordBatch, incidents: &RecordBatch) -> Self {
        let [ids, environments] = ["launch_id", "environment"].map(|name| batch::text(&launches.rows, name));
        let (id, times) = (batch::text(gated, "launch_id").value(0), batch::times(&launches.rows));
        let stored_at = gated["stored_at"].as_primitive::<TimestampMicrosecondType>().iter().flatten().next();
        let mut earlier = launches.order.clone();
        earlier.retain(|&launch| {
            let key = (times[launch as usize], ids.value(launch as usize));
            key.1 != id && key < (stored_at.unwrap_or(i64::MAX), id)
        });
        let (tracks, incidents) = (launches.tracks(&earlier), launches.among(incidents));
        let by_environment =
            earlier.into_iter().into_group_map_by(|&launch| environments.value(launch as usize).into());
        Self { launches, gated_id: id.into(), by_environment, tracks, incidents }
    }

    /// Single `runs` in the form of the index, by these launches.
    pub(super) fn indexed(&self, runs: &RecordBatch) -> Result<Outcomes> {
        let launches = self.launches.numbers(runs);
        Outcomes::of(
            &Outcomes::marked(runs, false)?,
            &launches.values().iter().map(|&launch| LaunchSet::of(&[launch])).collect::<Vec<_>>(),
        )
    }

    pub(super) fn picks(
        &self,
        settings: &Settings,
        reported: &RecordBatch,
        outcomes: &Outcomes,
    ) -> Result<Picked> {
        // By case, the branch of each environment that it was reported in.
        let [cases, environments] = ["case_id", "environment"].map(|name| batch::text(reported, name));
        let (mut jobs, enough) = (HashMap::<_, HashMap<_, _>>::new(), constant("context_runs"));
        for (row, branch) in batch::text(reported, "branch").iter().enumerate() {
            let known = jobs.entry(cases.value(row)).or_default().entry(environments.value(row)).or_default();
            *known = branch.max(*known);
        }

        let (branches, on_main) =
            (batch::text(&self.launches.rows, "branch"), self.launches.rows["on_main"].as_boolean());
        let mut selector = Selector::new(outcomes, &self.launches, settings, &self.incidents);
        let (mut tracks, mut recent, mut judged) = (Picks::default(), Picks::default(), Vec::new());
        for rows in outcomes.cases() {
            let id = batch::text(&outcomes.rows, "case_id").value(rows.start);
            let jobs = jobs.remove(id).unwrap_or_default();
            selector.turn_to(rows);
            // Of a case with enough history on main in its job's environment, only that is judged. Its other
            // tracks need only show when they last ran.
            let is_known = jobs.keys().all(|&job| {
                let track = self.tracks.get(&(job.into(), true)).map_or(&[][..], Vec::as_slice);
                selector
                    .runs
                    .newest_first(track)
                    .filter(|&run| selector.is_executed(run))
                    .nth(enough - 1)
                    .is_some()
            });
            judged.push(id.into());
            for ((environment, _), track) in &self.tracks {
                match selector.runs.newest_first(track).next() {
                    _ if !is_known => selector.verdict(track, 0, &mut tracks),
                    _ if jobs.contains_key(environment.as_str()) => {
                        selector.verdict(track, u32::MAX, &mut tracks)
                    }
                    Some(newest) => selector.verdict(&[newest.launch], u32::MAX, &mut tracks),
                    None => {}
                }
            }
            for (environment, branch) in jobs {
                let launches = self.by_environment.get(environment).map_or(&[][..], Vec::as_slice);
                let is_own = |launch| branches.is_valid(launch) && Some(branches.value(launch)) == branch;
                for is_main in [true, false] {
                    let runs = selector.runs.newest_first(launches).filter(|run| {
                        on_main.value(run.launch as usize) == is_main
                            && (is_main || is_own(run.launch as usize))
                    });
                    recent.runs.extend(runs.take_while_inclusive(|&run| !selector.has_passed(run)));
                }
                let gated = self.launches.number((&self.gated_id, environment));
                recent.runs.extend(gated.and_then(|launch| selector.runs.at(launch)));
            }
        }
        let wanted = RUNS.split(' ').chain(["outdated"]).map(String::from).collect();
        let (tracks, recent) = (selector.rows(tracks, &wanted)?, selector.rows(recent, &wanted)?);
        Ok(Picked { reported: reported.clone(), tracks, recent, judged })
    }
}
