//! Finds the results that a build cache has brought back from an earlier launch.
//!
//! Such a report is the same to the byte. So the first attempt of each is stored with its own
//! time or else the report's as `started_at`, and is known again by that and its duration.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use datafusion::prelude::{ident, lit};
use flakehouse_reports::table::Row;
use flakehouse_reports::{Attempt, Cached, Origin, Status};
use serde::Deserialize;

use super::if_allowed;
use crate::catalog::present_views;
use crate::schema::moment;
use crate::{Launch, Project, Result, batch, case_id, restarting};

/// The skipped attempt that stands for a replayed case.
pub(super) fn as_replayed(row: Row) -> Row {
    Row {
        status: Status::Skipped,
        duration_ms: None,
        message: Some("Did not run: a build cache replayed an earlier result."),
        position: None,
        started_at: None,
        worker: None,
        output: None,
        ..row
    }
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Mark {
    case_id: String,
    started_at: i64,
    duration_ms: Option<i64>,
}

impl Project {
    /// Whether each of the `attempts` is an earlier launch's.
    pub(super) async fn replayed(
        &self,
        launch: &Launch,
        attempts: &[Attempt],
        origins: &[Origin],
    ) -> Result<Vec<bool>> {
        let mark = |origin: &Origin| {
            let Attempt { suite, name, duration_ms, trace, .. } = &attempts[origin.attempts.start];
            let started_at = origin.started_at.filter(|_| origin.cached == Cached::Maybe)?;
            let started_at = trace.started_at.unwrap_or(started_at).timestamp_micros();
            Some(Mark { case_id: case_id(suite, name), started_at, duration_ms: *duration_ms })
        };
        let marks: Vec<_> = origins.iter().filter_map(mark).collect();
        let known = match origins.iter().filter_map(|origin| mark(origin).and(origin.started_at)).min() {
            Some(since) => if_allowed(restarting(|| self.stored_marks(launch, &marks, since)).await)?,
            None => None,
        };
        let (known, mut replayed) = (known.unwrap_or_default(), vec![false; attempts.len()]);
        for origin in origins {
            let is_replayed =
                origin.cached == Cached::Yes || mark(origin).is_some_and(|mark| known.contains(&mark));
            replayed[origin.attempts.clone()].fill(is_replayed);
        }
        Ok(replayed)
    }

    /// What other launches, and earlier runs of this one, have of these cases since their reports were written.
    async fn stored_marks(
        &self,
        launch: &Launch,
        marks: &[Mark],
        since: DateTime<Utc>,
    ) -> Result<HashSet<Mark>> {
        // A report's time may be of any zone.
        let since = (since.min(launch.time.unwrap_or(since)) - TimeDelta::days(1)).timestamp_micros();
        let is_since = ident("launch_time").gt_eq(moment(since));
        let is_theirs =
            ident("case_id").in_list(marks.iter().map(|mark| lit(&mark.case_id)).collect(), false);
        let is_other = ident("launch_id")
            .not_eq(lit(&launch.id))
            .or(ident("run_attempt").lt(lit(launch.run_attempt as i32)));
        let attempts = present_views(self).await?.scan("attempts")?;
        let attempts =
            attempts.filter(is_since.and(is_theirs).and(is_other).and(ident("started_at").is_not_null()))?;
        let rows = self
            .rows(attempts.project(["case_id", "started_at", "duration_ms"].map(ident))?.build()?)
            .await?;
        Ok(batch::to_structs(&rows)?.into_iter().collect())
    }
}
