//! Playwright's JSON reporter. Cases have the same identity as in its JUnit XML.

use serde::{Deserialize, Deserializer};

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    output::Printed,
    syntax::json::{self, List, Loose, Prints, Text, Trimmed},
    time,
};

const SEPARATOR: &str = " › ";

#[derive(Deserialize)]
struct Document {
    suites: List<Suite>,
    #[serde(default)]
    errors: List<Thrown>,
    stats: Option<Stats>,
    config: Option<Config>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    fail_on_flaky_tests: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stats {
    start_time: Text,
    unexpected: u64,
    flaky: u64,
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
    #[serde(default)]
    tags: Loose<List<Text>>,
    tests: List<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    #[serde(default)]
    project_name: Text,
    #[serde(default)]
    expected_status: Text,
    #[serde(default)]
    annotations: Loose<List<Annotation>>,
    results: List<Trimmed<Outcome>>,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(rename = "type")]
    kind: Text,
    #[serde(default)]
    description: Text,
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
    /// Negative for a test that never ran.
    worker_index: Option<i64>,
    #[serde(default, deserialize_with = "chunks")]
    stdout: Printed,
    #[serde(default, deserialize_with = "chunks")]
    stderr: Printed,
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(default)]
    text: Printed,
}

fn chunks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Printed, D::Error> {
    json::pieces(deserializer, |all, chunk: Chunk| all.push(chunk.text.bytes()))
}

impl Prints for Outcome {
    fn output(&mut self) -> (Vec<&mut Printed>, bool) {
        (vec![&mut self.stdout, &mut self.stderr], &*self.status != "passed")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Thrown {
    message: Text,
    value: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::printed(input, |document: Document| {
        let (stats, before) = (document.stats.unwrap_or_default(), cases.shown());
        cases.saw_text(&stats.start_time);
        document.errors.iter().for_each(|error| cases.run_error(error.message.or(&error.value)));
        let first = cases.cases.len();
        // A top-level suite is a file, and its title is no part of a test's.
        document
            .suites
            .iter()
            .try_for_each(|suite| read_suite(suite, suite.file.or(&suite.title), "", cases))?;
        // Playwright refuses two tests of one title, so these come from `--repeat-each`.
        cases.join_repeats(first)?;
        cases.counts_failures(before, stats.unexpected);
        if stats.flaky > 0 && document.config.is_some_and(|config| config.fail_on_flaky_tests == Some(true)) {
            cases.run_error("a test passed only on a retry, and failOnFlakyTests is set");
        }
        Ok(())
    })
}

fn read_suite(suite: &Suite, file: &str, titles: &str, cases: &mut Cases) -> Result<(), Cause> {
    for spec in &suite.specs {
        for test in &spec.tests {
            let mut executions = Vec::new();
            for Trimmed(outcome) in &test.results {
                cases.saw_text(&outcome.start_time);
                executions.push(outcome.execution(&test.expected_status, cases)?);
            }
            if executions.is_empty() {
                executions.push(Execution::new(Status::Skipped, None, ""));
            }
            let owner = identity::join([&*test.project_name, &identity::of_file(file)], SEPARATOR);
            let mut carried = Carried::of_tags(&spec.tags.0);
            test.annotations.0.iter().for_each(|note| carried.mark(&note.kind, &note.description));
            let case = Case::new(&owner, &identity::join([titles, &spec.title], SEPARATOR), file, executions);
            // A test that skips itself changes what is expected of it.
            if !case.was_decided() && !matches!(&*test.expected_status, "" | "skipped") {
                cases.never_ran(&case.name);
            }
            cases.push(case.labelled(carried))?;
        }
    }
    suite.suites.iter().try_for_each(|inner| {
        read_suite(inner, file, &identity::join([titles, &inner.title], SEPARATOR), cases)
    })
}

impl Outcome {
    fn execution(&self, expected: &str, cases: &Cases) -> Result<Execution, Cause> {
        let thrown = self.errors.iter().chain(self.error.iter().filter(|_| self.errors.is_empty()));
        let message = &*message::several(thrown.map(|thrown| thrown.message.or(&thrown.value)));
        let (status, message) = match (&*self.status, expected) {
            // Playwright interrupts a test because others failed, and holds nothing against it.
            ("" | "skipped" | "interrupted", _) => (Status::Skipped, ""),
            (status, _) if status == expected => (Status::Passed, ""),
            ("passed", "failed") => (Status::Failed, "Passed, but is marked with test.fail()"),
            (status, _) => (status.parse()?, message),
        };
        let worker = self.worker_index.filter(|index| *index >= 0).map(|index| index.to_string());
        Ok(Execution::new(status, self.duration, message)
            .ran(time::of_report(&self.start_time), &worker.unwrap_or_default())
            .printed(&Printed::from_iter([&self.stdout, &self.stderr]).text(), cases))
    }
}
