//! The result that Cypress passes to `after:run` and returns from `cypress.run()`.

use serde::Deserialize;

use super::mocha::Thrown;
use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    syntax::json::{self, List, Text},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    #[serde(default)]
    started_tests_at: Text,
    runs: List<Run>,
}

#[derive(Deserialize)]
struct Run {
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
        for run in document.runs {
            let suite = identity::of_file(&run.spec.relative);
            if !run.error.is_empty() {
                cases.push(Case::outside(&suite, &suite, &run.error))?;
            }
            for test in run.tests.iter().flatten() {
                cases.push(Case::new(
                    &suite,
                    &identity::join(&test.title, " "),
                    &suite,
                    test.executions()?,
                ))?;
            }
        }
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
