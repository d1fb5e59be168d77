//! The result that Cypress passes to `after:run` and returns from `cypress.run()`.

use serde::Deserialize;

use super::mocha::{Stats, Thrown};
use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    syntax::json::{self, List, Loose, Text},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    #[serde(default)]
    started_tests_at: Text,
    #[serde(default)]
    total_failed: Loose<u64>,
    runs: Option<List<Run>>,
    /// With no `runs`: why Cypress could not start.
    message: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    stats: Option<Stats>,
    /// The run was cancelled before this file.
    skipped_spec: Option<bool>,
    spec: Spec,
    #[serde(default)]
    error: Text,
    tests: Option<List<Test>>,
}

#[derive(Deserialize)]
struct Spec {
    relative: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    title: List<Text>,
    state: Text,
    duration: Option<f64>,
    #[serde(default)]
    display_error: Text,
    #[serde(default)]
    attempts: List<Try>,
}

/// From Cypress 13 on, it has only its state.
#[derive(Deserialize)]
struct Try {
    state: Text,
    duration: Option<f64>,
    error: Option<Thrown>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        cases.saw_text(&document.started_tests_at);
        let Some(runs) = document.runs else {
            cases.run_error(&document.message.ok_or(Cause::WrongFormat(Format::Cypress))?);
            return Ok(());
        };
        let before_all = cases.shown();
        for run in runs {
            let before = cases.shown();
            let suite = identity::of_file(&run.spec.relative);
            if !run.error.is_empty() {
                cases.push(Case::outside(&suite, &suite, &run.error))?;
            }
            if run.skipped_spec == Some(true) {
                cases.never_ran(&suite);
            }
            for test in run.tests.iter().flatten() {
                let case = Case::new(&suite, &identity::join(&test.title, " "), &suite, test.executions()?);
                // Cypress skips the tests after a hook that failed.
                if &*test.state == "skipped" && cases.failed_since(before) {
                    cases.never_ran(&case.name);
                } else if &*test.state == "failed" && !case.failed() {
                    cases.run_error(&format!("{} passed too seldom for Cypress", case.name));
                }
                cases.push_next(case.titled_by([&*run.spec.relative]))?;
            }
            cases.counts_failures(before, run.stats.map_or(0, |stats| stats.failures.0));
        }
        cases.counts_failures(before_all, document.total_failed.0);
        Ok(())
    })
}

impl Test {
    fn executions(&self) -> Result<Vec<Execution>, Cause> {
        let mut executions = Vec::new();
        let (last, earlier) = self.attempts.split_last().unzip();
        for attempt in earlier.unwrap_or_default() {
            let message = attempt.error.as_ref().map(Thrown::text).unwrap_or_default();
            executions.push(Execution::new(status(&attempt.state)?, attempt.duration, &message));
        }
        let state = last.map_or(&self.state, |last| &last.state);
        let duration = last.and_then(|last| last.duration).or(self.duration);
        executions.push(Execution::new(status(state)?, duration, &self.display_error));
        Ok(executions)
    }
}

/// Cypress calls `it.skip` pending.
fn status(state: &str) -> Result<Status, Cause> {
    if state == "pending" { Ok(Status::Skipped) } else { state.parse() }
}
