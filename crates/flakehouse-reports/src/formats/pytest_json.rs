//! pytest-json-report. It marks a test that was rerun, but has only its last attempt.

use serde::Deserialize;

use super::pytest::{self, Phases};
use crate::{
    Status,
    cases::{Cases, Execution},
    error::Fault,
    input::Input,
    message,
    syntax::json::{self, List, Text},
    time,
};

#[derive(Deserialize)]
struct Document {
    /// When the run ended.
    created: Option<f64>,
    duration: Option<f64>,
    #[serde(default)]
    collectors: List<Node>,
    tests: List<Node>,
}

#[derive(Deserialize)]
struct Node {
    nodeid: Text,
    outcome: Text,
    #[serde(default)]
    longrepr: Text,
    setup: Option<Box<Phase>>,
    call: Option<Box<Phase>>,
    teardown: Option<Box<Phase>>,
}

#[derive(Deserialize)]
struct Phase {
    outcome: Text,
    duration: Option<f64>,
    crash: Option<Crash>,
    #[serde(default)]
    longrepr: Text,
}

#[derive(Deserialize)]
struct Crash {
    message: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        cases.saw(document.created.and_then(|end| time::of_epoch(end - document.duration.unwrap_or(0.0))));
        for broken in document.collectors.iter().filter(|node| &*node.outcome == "failed") {
            let execution = Execution::new(Status::Error, None, &broken.longrepr);
            cases.push(pytest::case(&broken.nodeid, vec![execution]))?;
        }
        for test in document.tests {
            let mut phases = Phases::default();
            for (name, phase) in [("setup", test.setup), ("call", test.call), ("teardown", test.teardown)] {
                let Some(phase) = phase else { continue };
                let summary = phase.crash.as_ref().map_or("", |crash| &crash.message);
                phases.add(name, &phase.outcome, phase.duration, &message::join(summary, &phase.longrepr))?;
            }
            let overall = test.outcome.parse().unwrap_or(Status::Aborted);
            // A failed subtest or a crashed worker shows in no phase.
            if matches!(overall, Status::Failed | Status::Error) {
                phases.add("call", &test.outcome, None, "")?;
            }
            let retries = u64::from(&*test.outcome == "rerun");
            cases.push(pytest::case(&test.nodeid, phases.execution(overall).after_retries(retries, &[])?))?;
        }
        Ok(())
    })
}
