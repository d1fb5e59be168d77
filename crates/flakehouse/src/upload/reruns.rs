//! Puts a job's run among the other runs of its launch. A re-run answers only its own job's failures.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use chrono::{TimeDelta, Utc};
use datafusion::prelude::{ident, lit};
use itertools::Itertools;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::catalog::Views;
use crate::schema::moment;
use crate::{Launch, Project, Result, batch};

/// No CI system lets a job be run again after longer than this.
const RERUN_WITHIN: TimeDelta = TimeDelta::days(30);

/// By case, the `run_attempt` and `attempt` of a failure that stands in another job.
pub(crate) type Standing = HashMap<String, (u32, u32)>;

#[derive(Deserialize)]
struct JobResult {
    case_id: String,
    job_id: String,
    run_attempt: u32,
    attempt: u32,
    passed: bool,
}

impl Launch {
    /// The `job_id` of the upload `key`: that, and a mark each for the job's name and its run.
    pub(super) fn job_id(&self, key: &str) -> String {
        [key.to_owned()].into_iter().chain(self.marks()).join("-")
    }

    fn marks(&self) -> Vec<String> {
        let mark = |text: &String| hex::encode(&Sha256::digest(text)[..4]);
        self.job.iter().flat_map(|name| [name].into_iter().chain(&self.job_run)).map(mark).collect()
    }

    /// Whether its job may have run before in this launch.
    pub(crate) fn may_be_rerun(&self) -> bool {
        self.job.is_some() && (self.run_attempt > 1 || self.job_run.is_some())
    }
}

impl Project {
    /// The rows of `job_results` for some `launches`, none of which is from before `since`.
    pub(crate) async fn job_results<'a>(
        &self,
        views: &Views,
        environment: &str,
        launches: impl Iterator<Item = &'a str>,
        since: i64,
    ) -> Result<RecordBatch> {
        let chosen = ident("launch_id").in_list(launches.unique().map(lit).collect(), false);
        let chosen = ident("launch_time")
            .gt_eq(moment(since))
            .and(chosen)
            .and(ident("environment").eq(lit(environment)));
        let attempts = views.scan("aliased_attempts")?.filter(chosen)?.build()?;
        self.rows(views.bind_plan("aliased_attempts", attempts).plan("job_results")?).await
    }

    /// The launch with its true `run_attempt`, where CI does not count those, and the failures that are not its own.
    pub(crate) async fn among_reruns(&self, views: &Views, launch: &Launch) -> Result<(Launch, Standing)> {
        let (mut launch, mut standing) = (launch.clone(), Standing::new());
        if !launch.may_be_rerun() {
            return Ok((launch, standing));
        }
        let since = (launch.time.unwrap_or_else(Utc::now) - RERUN_WITHIN).timestamp_micros();
        let results =
            self.job_results(views, &launch.environment, [launch.id.as_str()].into_iter(), since).await?;
        let (mut results, marks): (Vec<JobResult>, _) = (batch::to_structs(&results)?, launch.marks());
        let mark = |result: &JobResult, at: usize| result.job_id.split('-').nth(at + 1).map(String::from);
        // A re-run's pass may be stored beside its job's own failure, if another job's stood too.
        results.sort_by_key(|result| (result.run_attempt, result.passed));
        let (own, others): (Vec<_>, Vec<_>) =
            results.iter().partition(|result| mark(result, 0).as_ref() == marks.first());

        if let Some(run) = marks.get(1) {
            let known = own.iter().find(|result| mark(result, 1).as_ref() == Some(run));
            let next = own.last().map_or(1, |last| last.run_attempt + 1);
            launch.run_attempt = known.map_or(next, |known| known.run_attempt).max(launch.run_attempt);
        }
        let last: HashMap<_, _> =
            others.iter().filter_map(|result| Some(((&result.case_id, mark(result, 0)?), result))).collect();
        for result in
            last.into_values().filter(|result| !result.passed && result.run_attempt < launch.run_attempt)
        {
            let at = standing.entry(result.case_id.clone()).or_default();
            *at = (result.run_attempt, result.attempt).max(*at);
        }
        Ok((launch, standing))
    }
}
