//! Jest's `--json`, which Vitest also writes.

use serde::Deserialize;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    syntax::json::{self, List, Loose, Text},
    time,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    start_time: Option<f64>,
    test_results: List<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    #[serde(alias = "testFilePath")]
    name: Text,
    #[serde(default)]
    status: Text,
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
    failure_messages: Option<List<Text>>,
    invocations: Option<u64>,
    #[serde(default)]
    retry_reasons: Loose<List<Text>>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |mut document: Document| {
        cases.saw(document.start_time.and_then(time::of_epoch));
        // Files come in the order they finished, and namesakes need one that holds.
        document.test_results.sort_by(|a, b| a.name.cmp(&b.name));
        for file in document.test_results {
            let suite = identity::of_file(&file.name);
            if &*file.status == "failed"
                && file.assertion_results.iter().all(|test| &*test.status != "failed")
            {
                cases.push(Case::outside(&suite, &file.name, &file.message))?;
            }
            for test in file.assertion_results {
                let name = identity::join(test.ancestor_titles.iter().chain([&test.title]), " > ");
                cases.push(Case::new(&suite, &name, &file.name, test.executions()?))?;
            }
        }
        Ok(())
    })
}

impl Test {
    fn executions(&self) -> Result<Vec<Execution>, Cause> {
        let status = match &*self.status {
            "pending" | "focused" => Status::Skipped,
            status => status.parse()?,
        };
        let failures = self.failure_messages.as_ref().map_or(&[][..], |list| list);
        let last = Execution::new(status, self.duration, failures.first().map_or("", |message| message));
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
