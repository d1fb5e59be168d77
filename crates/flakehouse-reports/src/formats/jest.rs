//! Jest's `--json`, which Vitest also writes.

use std::collections::HashSet;

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    syntax::json::{self, List, Loose, Text},
    time,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    start_time: Option<f64>,
    test_results: List<File>,
    success: Option<bool>,
    /// Only Jest has it.
    was_interrupted: Option<bool>,
    run_exec_error: Option<IgnoredAny>,
    #[serde(default)]
    snapshot: Loose<Snapshot>,
    #[serde(default)]
    num_total_tests: u64,
    #[serde(default)]
    num_failed_tests: u64,
    /// Jest counts files as suites. Vitest counts `describe` blocks too.
    #[serde(default)]
    num_total_test_suites: u64,
    #[serde(default)]
    num_failed_test_suites: u64,
    #[serde(default)]
    num_runtime_error_test_suites: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    failure: bool,
    unmatched: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(alias = "testFilePath")]
    name: Text,
    #[serde(default)]
    status: Text,
    start_time: Option<f64>,
    #[serde(default, alias = "failureMessage")]
    message: Text,
    #[serde(alias = "testResults")]
    assertion_results: List<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    #[serde(default)]
    ancestor_titles: List<Text>,
    title: Text,
    status: Text,
    duration: Option<f64>,
    #[serde(default)]
    start_at: Loose<f64>,
    failure_messages: Option<List<Text>>,
    invocations: Option<u64>,
    #[serde(default)]
    retry_reasons: Loose<List<Text>>,
    #[serde(default)]
    tags: Loose<List<Text>>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::printed(input, |mut document: Document| {
        cases.saw(document.start_time.and_then(time::of_epoch));
        // Files come in the order they finished, and namesakes need one that holds.
        document.test_results.sort_by(|a, b| a.name.cmp(&b.name));
        let before = cases.shown();
        // A file that several `projects` run comes once for each, unnamed and in no lasting order.
        for files in document.test_results.chunk_by(|a, b| a.name == b.name) {
            let first = cases.cases.len();
            for file in files {
                let suite = identity::of_file(&file.name);
                if &*file.status == "failed" && file.failures().next().is_none() {
                    cases.push(Case::outside(&suite, &file.name, &file.message))?;
                }
                for test in &file.assertion_results {
                    let name = identity::join(test.ancestor_titles.iter().chain([&test.title]), " > ");
                    let case = Case::new(&suite, &name, &file.name, test.executions()?);
                    // Vitest lists tests as they are written, in whatever order they ran.
                    let began = file.start_time.and_then(time::of_epoch);
                    let place = document.was_interrupted.map(|_| cases.next_place(began));
                    cases.push(case.listed(place).labelled(Carried::of_tags(&test.tags.0)))?;
                }
            }
            if files.len() > 1 {
                cases.join_repeats(first)?;
            }
        }
        match document.was_interrupted {
            Some(was_interrupted) => document.check_jest(was_interrupted, cases),
            None if document.success == Some(false) => document.check_vitest(cases),
            None => {}
        }
        cases.counts_failures(before, document.num_failed_tests);
        let listed = document.test_results.iter().map(|file| file.assertion_results.len()).sum();
        cases.counts_tests(listed, document.num_total_tests);
        if document.success == Some(false) {
            cases.says_failed(before, "success: false");
        }
        Ok(())
    })
}

impl Document {
    fn check_jest(&self, was_interrupted: bool, cases: &mut Cases) {
        let files = self.test_results.len() as u64;
        if was_interrupted || self.run_exec_error.is_some() {
            cases.run_error("the run was interrupted");
        }
        if self.num_total_test_suites > files {
            cases.run_error(&format!("only {files} of {} test files ran", self.num_total_test_suites));
        }
        let unexplained =
            self.test_results.iter().filter(|f| &*f.status == "failed" && f.failures().next().is_none());
        if self.num_runtime_error_test_suites > unexplained.count() as u64 {
            cases.run_error("a test file has an error outside its tests");
        }
        if self.snapshot.0.failure && self.snapshot.0.unmatched == 0 {
            cases.run_error("snapshots are obsolete or were not written");
        }
    }

    /// A failed hook shows only as a failed suite more than the failed tests make.
    fn check_vitest(&self, cases: &mut Cases) {
        let mut explained = HashSet::new();
        for (index, file) in self.test_results.iter().enumerate() {
            explained.extend((&*file.status == "failed").then_some((index, &[][..])));
            for titles in file.failures().map(|test| &test.ancestor_titles) {
                explained.extend((0..=titles.len()).map(|depth| (index, &titles[..depth])));
            }
            // A test that is meant to be left out is `skipped` or `todo`.
            let left = file
                .assertion_results
                .iter()
                .find(|test| &*test.status == "pending" && test.invocations.is_none());
            if let Some(test) = left {
                cases.never_ran(&test.title);
            }
        }
        if self.num_failed_test_suites > explained.len() as u64 {
            cases.run_error("a suite failed outside its tests, as in a beforeAll or afterAll hook");
        }
    }
}

impl File {
    fn failures(&self) -> impl Iterator<Item = &Test> {
        self.assertion_results.iter().filter(|test| &*test.status == "failed")
    }
}

impl Test {
    fn executions(&self) -> Result<Vec<Execution>, Cause> {
        let status = match &*self.status {
            "pending" | "focused" => Status::Skipped,
            status => status.parse()?,
        };
        let failures = self.failure_messages.as_ref().map_or(&[][..], |list| list);
        let last =
            Execution::new(status, self.duration, &message::several(failures.iter().map(|text| &**text)))
                .ran(time::of_epoch(self.start_at.0), "");
        let reasons = &self.retry_reasons.0;
        match self.invocations {
            Some(invocations) => last.after_retries(invocations.saturating_sub(1), reasons),
            // Vitest has no count, but keeps the errors of the attempts before a pass.
            None if status == Status::Passed && reasons.is_empty() => {
                last.after_retries(failures.len() as u64, failures)
            }
            None => last.after_retries(reasons.len() as u64, reasons),
        }
    }
}
