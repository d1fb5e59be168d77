//! Mocha's JSON reporter. A test has no status there: the lists it appears in give it.

use std::collections::HashMap;

use serde::Deserialize;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    message,
    syntax::json::{self, List, Loose, Text},
};

#[derive(Deserialize)]
struct Document {
    stats: Option<Stats>,
    tests: List<Test>,
    #[serde(default)]
    pending: List<Test>,
    #[serde(default)]
    failures: List<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Stats {
    pub(super) start: Text,
    pub(super) tests: Loose<u64>,
    pub(super) failures: Loose<u64>,
    /// Mochawesome's count of failed hooks.
    pub(super) other: Loose<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_title: Text,
    #[serde(default)]
    file: Text,
    duration: Option<f64>,
    current_retry: Option<u64>,
    /// Only a test that passed has a speed.
    #[serde(default)]
    speed: Text,
    err: Option<Thrown>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Thrown {
    message: Loose<Text>,
    #[serde(alias = "estack")]
    stack: Loose<Text>,
}

impl Thrown {
    pub(super) fn text(&self) -> String {
        message::join(&self.message.0, &self.stack.0)
    }
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::printed(input, |document: Document| {
        let (stats, before) = (document.stats.unwrap_or_default(), cases.shown());
        cases.saw_text(&stats.start);
        let mut pending = Tally::of(&document.pending);
        let mut failures = Tally::of(&document.failures);
        for test in &document.tests {
            let status = if !test.message().is_empty() {
                failures.take(test);
                Status::Failed
            } else if test.speed.is_empty() && pending.take(test) {
                Status::Skipped
            } else {
                Status::Passed
            };
            cases.push_next(test.case(status)?)?;
        }
        // A hook that failed is only among the failures, and the tests after it are nowhere.
        for hook in document.failures.iter().filter(|failure| failures.take(failure)) {
            cases.run_error(&format!("{}: {}", &*hook.full_title, hook.message()));
            cases.push(hook.case(Status::Error)?)?;
        }
        cases.counts_failures(before, stats.failures.0);
        cases.counts_tests(document.tests.len(), stats.tests.0);
        Ok(())
    })
}

impl Test {
    fn message(&self) -> String {
        self.err.as_ref().map(Thrown::text).unwrap_or_default()
    }

    fn case(&self, status: Status) -> Result<Case, Cause> {
        let last = Execution::new(status, self.duration, &self.message());
        let executions = last.after_retries(self.current_retry.unwrap_or(0), &[])?;
        Ok(Case::new(&identity::of_file(&self.file), &self.full_title, &self.file, executions))
    }
}

/// How many tests of each name a list has that are not yet accounted for.
struct Tally<'a>(HashMap<(&'a str, &'a str), usize>);

impl<'a> Tally<'a> {
    fn of(tests: &'a [Test]) -> Self {
        let mut counts = HashMap::new();
        for test in tests {
            *counts.entry((&*test.file, &*test.full_title)).or_default() += 1;
        }
        Self(counts)
    }

    fn take(&mut self, test: &'a Test) -> bool {
        let left = self.0.get_mut(&(&*test.file, &*test.full_title)).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    }
}
