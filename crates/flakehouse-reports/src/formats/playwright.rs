//! Playwright's JSON reporter. Cases have the same identity as in its JUnit XML.

use serde::Deserialize;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    syntax::json::{self, List, Text},
};

const SEPARATOR: &str = " › ";

#[derive(Deserialize)]
struct Document {
    suites: List<Suite>,
    #[serde(default)]
    errors: List<Thrown>,
    stats: Option<Stats>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stats {
    #[serde(default)]
    start_time: Text,
}

#[derive(Deserialize)]
struct Suite {
    title: Text,
    #[serde(default)]
    file: Text,
    #[serde(default)]
    specs: List<Spec>,
    #[serde(default)]
    suites: List<Suite>,
}

#[derive(Deserialize)]
struct Spec {
    title: Text,
    tests: List<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    #[serde(default)]
    project_name: Text,
    #[serde(default)]
    expected_status: Text,
    results: List<Outcome>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    #[serde(default)]
    status: Text,
    duration: Option<f64>,
    #[serde(default)]
    start_time: Text,
    error: Option<Thrown>,
    #[serde(default)]
    errors: List<Thrown>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thrown {
    message: Text,
    value: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        cases.saw_text(document.stats.as_ref().map_or("", |stats| &stats.start_time));
        if let Some(error) = document.errors.first() {
            cases.run_error(error.message.or(&error.value));
        }
        // A top-level suite is a file, and its title is no part of a test's.
        document.suites.iter().try_for_each(|suite| read_suite(suite, suite.file.or(&suite.title), "", cases))
    })
}

fn read_suite(suite: &Suite, file: &str, titles: &str, cases: &mut Cases) -> Result<(), Cause> {
    for spec in &suite.specs {
        for test in &spec.tests {
            let mut executions = Vec::new();
            for outcome in &test.results {
                cases.saw_text(&outcome.start_time);
                executions.push(outcome.execution(&test.expected_status)?);
            }
            if executions.is_empty() {
                executions.push(Execution::new(Status::Skipped, None, ""));
            }
            let owner = identity::join([&*test.project_name, &identity::of_file(file)], SEPARATOR);
            cases.push(Case::new(
                &owner,
                &identity::join([titles, &spec.title], SEPARATOR),
                file,
                executions,
            ))?;
        }
    }
    suite.suites.iter().try_for_each(|inner| {
        read_suite(inner, file, &identity::join([titles, &inner.title], SEPARATOR), cases)
    })
}

impl Outcome {
    fn execution(&self, expected: &str) -> Result<Execution, Cause> {
        let thrown = self.errors.first().or(self.error.as_ref());
        let message = thrown.map_or("", |thrown| thrown.message.or(&thrown.value));
        let (status, message) = match (&*self.status, expected) {
            // Playwright interrupts a test because others failed, and holds nothing against it.
            ("" | "skipped" | "interrupted", _) => (Status::Skipped, ""),
            (status, _) if status == expected => (Status::Passed, ""),
            ("passed", "failed") => (Status::Failed, "Passed, but is marked with test.fail()"),
            (status, _) => (status.parse()?, message),
        };
        Ok(Execution::new(status, self.duration, message))
    }
}
