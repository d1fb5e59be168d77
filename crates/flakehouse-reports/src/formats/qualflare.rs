//! Qualflare's JSON. Durations are in nanoseconds, and `attempts` includes the final one.

use serde::Deserialize;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    syntax::json::{self, List, Loose, Text},
};

#[derive(Deserialize)]
struct Document {
    metadata: Option<Metadata>,
    suites: List<Suite>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    timestamp: Text,
}

#[derive(Deserialize)]
struct Suite {
    name: Text,
    cases: Option<List<Test>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    name: Text,
    #[serde(default)]
    class_name: Text,
    #[serde(deserialize_with = "json::status")]
    status: Status,
    duration: Option<f64>,
    #[serde(default)]
    error: Text,
    retry_count: Option<u64>,
    is_flaky: Option<bool>,
    attempts: Option<List<Try>>,
    #[serde(default)]
    properties: Loose<Properties>,
    #[serde(default)]
    tags: Loose<List<Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Properties {
    file: Text,
    project: Text,
}

#[derive(Deserialize)]
struct Try {
    attempt: Option<u64>,
    #[serde(deserialize_with = "json::status")]
    status: Status,
    duration: Option<f64>,
    #[serde(default)]
    message: Text,
    #[serde(default)]
    trace: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        cases.saw_text(document.metadata.as_ref().map_or("", |metadata| &metadata.timestamp));
        for suite in document.suites {
            for test in suite.cases.iter().flatten() {
                let Properties { file, project } = &test.properties.0;
                let named = test.class_name == suite.name || test.name.starts_with(&*test.class_name);
                let class = if named { "" } else { &test.class_name };
                let owner = identity::join([project, &*suite.name, class], " > ");
                let case =
                    Case::new(&owner, &test.name, file, test.executions()?).titled_by([&*suite.name, class]);
                if test.status.is_failure() && !case.failed() {
                    cases.run_error(&format!(
                        "{} is said to have failed, and its last attempt did not",
                        case.name
                    ));
                }
                cases.push(case.labelled(Carried::of_tags(&test.tags.0)))?;
            }
        }
        Ok(())
    })
}

impl Test {
    fn executions(&self) -> Result<Vec<Execution>, Cause> {
        let ms = |ns: Option<f64>| ns.map(|ns| ns / 1e6);
        let mut tries: Vec<_> = self.attempts.iter().flatten().collect();
        if tries.is_empty() {
            let flaky = self.is_flaky == Some(true) && self.status == Status::Passed;
            let retries = self.retry_count.unwrap_or(0).max(u64::from(flaky));
            return Execution::new(self.status, ms(self.duration), &self.error).after_retries(retries, &[]);
        }
        tries.sort_by_key(|t| t.attempt);
        Ok(tries
            .iter()
            .map(|t| Execution::new(t.status, ms(t.duration), &message::join(&t.message, &t.trace)))
            .collect())
    }
}
