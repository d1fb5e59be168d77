//! The gate's judgement of a launch that is already stored.

use arrow::array::RecordBatch;
use datafusion::prelude::{ident, lit};
use flakehouse_reports::{Attempt, Report};
use itertools::Itertools;
use serde::Deserialize;

use super::GateRules;
use crate::catalog::present_views;
use crate::{Launch, Project, Result, batch, restarting};

#[derive(Deserialize)]
struct Stored {
    suite: String,
    name: String,
    branch: Option<String>,
    commit_sha: Option<String>,
    run_attempt: u32,
    attempt: u32,
    status: String,
    message: Option<String>,
}

impl Project {
    /// The rows that the gate gives for these cases in a stored launch, each by the last run of its job.
    pub async fn blame(
        &self,
        launch_id: &str,
        environment: &str,
        case_ids: &[String],
    ) -> Result<RecordBatch> {
        let wanted = ident("launch_id").eq(lit(launch_id)).and(ident("environment").eq(lit(environment)));
        let wanted = wanted.and(ident("case_id").in_list(case_ids.iter().map(lit).collect(), false));
        let columns =
            ["suite", "name", "branch", "commit_sha", "run_attempt", "attempt", "status", "message"];
        let read = || async {
            let attempts = present_views(self).await?.scan("aliased_attempts")?;
            self.rows(attempts.filter(wanted.clone())?.project(columns.map(ident))?.build()?).await
        };
        let stored: Vec<Stored> = batch::to_structs(&restarting(read).await?)?;

        let mut launch = Launch::new(launch_id);
        launch.environment = environment.into();
        if let Some(last) = stored.iter().max_by_key(|row| row.run_attempt) {
            (launch.branch, launch.commit_sha) = (last.branch.clone(), last.commit_sha.clone());
            launch.run_attempt = last.run_attempt;
        }
        let ran = stored.into_iter().filter(|row| !["skipped", "pending"].contains(&row.status.as_str()));
        let cases = ran.into_group_map_by(|row| (row.suite.clone(), row.name.clone())).into_values();
        let attempts = cases.flat_map(|rows| rows.into_iter().max_set_by_key(|row| row.run_attempt));
        let attempts = attempts.filter_map(|Stored { suite, name, attempt, status, message, .. }| {
            Some(Attempt {
                suite,
                name,
                file: None,
                attempt,
                status: status.parse().ok()?,
                duration_ms: None,
                message,
            })
        });
        let report = Report {
            attempts: attempts.collect(),
            started_at: None,
            digest: [0; 32],
            files: Vec::new(),
            notes: Vec::new(),
            has_run_error: false,
        };
        let (report, rules) = (report.into(), GateRules::default());
        Ok(restarting(|| self.judge(&launch, &report, &rules)).await?.0)
    }
}
