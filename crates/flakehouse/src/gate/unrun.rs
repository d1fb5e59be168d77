//! Finds the cases that an excused failure kept from running. Most runners stop at the first.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::DataType::Utf8View;
use datafusion::common::ScalarValue;
use datafusion::prelude::{ident, lit};
use flakehouse_reports::{Attempt, Report, Status};
use itertools::Itertools;

use crate::catalog::{CASE_PATHS, OUTCOMES, Views};
use crate::schema::columns;
use crate::{Case, Launch, Project, Result, batch, case_id};

/// How many of them an error names.
const NAMED: usize = 20;
/// How many cases stand in for a muted one.
const PEERS: usize = 3;

impl Project {
    /// The rows of `sql/gate/unrun_cases.sql`, for a report whose `failures` are all excused. `ids` has the
    /// cases that are stored under another id, and `views` has `gated`.
    pub(super) async fn unrun_cases(
        &self,
        views: &Views,
        launch: &Launch,
        (report, ids): (&Report, &HashMap<String, String>),
        failures: &RecordBatch,
    ) -> Result<Vec<Case>> {
        let failed = batch::retain(failures, |row| !failures["new_flake"].as_boolean().value(row))?;
        let mut excused = batch::text(&failed, "case_id").iter().flatten().map(lit).collect_vec();
        if excused.is_empty() {
            return Ok(Vec::new());
        }
        let stored_id = |attempt: &Attempt| {
            let id = case_id(&attempt.suite, &attempt.name);
            ids.get(&id).cloned().unwrap_or(id)
        };
        // A muted case may never have passed here. Cases that passed beside it, or else of its suite, show the job.
        if failed["muted_until"].logical_null_count() < failed.num_rows() {
            let passed = report.attempts.iter().filter(|attempt| attempt.status == Status::Passed);
            let mut peers = passed.take(PEERS).map(stored_id).collect_vec();
            if peers.is_empty() {
                let suites = batch::text(&failed, "suite").iter().flatten().map(lit).collect();
                let is_peer = ident("suite")
                    .in_list(suites, false)
                    .and(ident("case_id").in_list(excused.clone(), true));
                let found = views
                    .scan(CASE_PATHS)?
                    .filter(is_peer)?
                    .sort_by([ident("name")])?
                    .limit(0, Some(PEERS))?;
                let found = self.rows(found.build()?).await?;
                peers.extend(batch::text(&found, "case_id").iter().flatten().map(String::from));
            }
            excused.extend(peers.into_iter().map(lit));
        }
        let text =
            |text: &Option<String>| lit(ScalarValue::Utf8View(text.clone().filter(|text| !text.is_empty())));
        let is_here = ident("environment").eq(lit(&launch.environment));
        let runs = views.scan(OUTCOMES)?.filter(ident("case_id").in_list(excused, false).and(is_here))?;
        let read = "case_id launch_id launch_time branch on_main commit_sha outcome".split(' ').map(ident);
        let stated = [text(&launch.branch).alias("job_branch"), text(&launch.commit_sha).alias("job_commit")];
        let views = views.bind_plan("excused_runs", runs.project(read.chain(stated))?.build()?);
        let usual = self.rows(views.plan("usual_launches")?).await?;
        let Some(&since) = batch::times(&usual).iter().min() else { return Ok(Vec::new()) };

        let launches = batch::text(&usual, "launch_id").iter().flatten().chain([launch.id.as_str()]);
        let results = self.job_results(&views, &launch.environment, launches, since).await?;
        if results.num_rows() == 0 {
            return Ok(Vec::new());
        }
        let ran = report
            .attempts
            .iter()
            .filter(|attempt| attempt.status == Status::Passed || attempt.status.is_failure());
        let ran = RecordBatch::try_new(
            columns(&[("case_id", Utf8View)]),
            vec![Arc::new(StringViewArray::from_iter_values(ran.map(stored_id)))],
        )?;
        let views = views
            .bind_rows("usual_launches", usual)?
            .bind_rows("job_results", results)?
            .bind_rows("reported_cases", ran)?;
        batch::to_structs(&self.rows(views.plan("unrun_cases")?).await?)
    }
}

/// The error of a run that left out these `cases`, if there are any.
pub(super) fn error(cases: &[Case], report: &Report) -> Option<String> {
    let names = cases.iter().take(NAMED).map(Case::to_string);
    let more = (cases.len() > NAMED).then(|| format!("and {} more", cases.len() - NAMED));
    (!cases.is_empty()).then(|| {
        format!(
            "{} of the cases that this job usually runs did not run, so the runner may have stopped at the failure. \
             To keep going, {}. They are: {}",
            cases.len(),
            report.keep_going(),
            names.chain(more).join(", "),
        )
    })
}
