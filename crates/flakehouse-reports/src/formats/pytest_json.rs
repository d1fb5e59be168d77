//! pytest-json-report. It marks a test that was rerun, but has only its last attempt.

use serde::Deserialize;

use super::pytest::{self, Phases};
use crate::{
    Status,
    cases::{Cases, Execution},
    error::Fault,
    input::Input,
    message,
    syntax::json::{self, List, Loose, Pairs, Scalar, Text},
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
    #[serde(default)]
    exitcode: i64,
    #[serde(default)]
    summary: Summary,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    collected: u64,
    deselected: u64,
    failed: u64,
    error: u64,
}

#[derive(Deserialize)]
struct Node {
    nodeid: Text,
    outcome: Text,
    #[serde(default)]
    longrepr: Text,
    #[serde(default)]
    keywords: Loose<List<Text>>,
    #[serde(default)]
    user_properties: Loose<List<Pairs<Scalar>>>,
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
        let (before, listed) = (cases.shown(), document.tests.len());
        for broken in document.collectors.iter().filter(|node| &*node.outcome == "failed") {
            let execution = Execution::new(Status::Error, None, &broken.longrepr);
            cases.push(pytest::case(&broken.nodeid, vec![execution]))?;
        }
        for test in document.tests {
            let (mut phases, was_set_up) = (Phases::default(), test.setup.is_some());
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
            // A test in which the run was stopped has only its set-up, and is said to have passed.
            let was_stopped = !phases.has_result() && overall == Status::Passed && was_set_up;
            if was_stopped {
                cases.never_ran(&test.nodeid);
            }
            let execution = phases.execution(if was_stopped { Status::Aborted } else { overall });
            let mut carried = pytest::markers(&test.nodeid, test.keywords.0.iter().map(|keyword| &**keyword));
            let properties = test.user_properties.0.iter().flat_map(|pairs| &pairs.0);
            properties.for_each(|(key, value)| carried.property(key, &value.0));
            let executions = execution.after_retries(u64::from(&*test.outcome == "rerun"), &[])?;
            cases.push(pytest::case(&test.nodeid, executions).labelled(carried))?;
        }
        let Summary { collected, deselected, failed, error } = document.summary;
        cases.counts_tests(listed, collected.saturating_sub(deselected));
        cases.counts_failures(before, failed.saturating_add(error));
        pytest::exited_with(document.exitcode, before, cases);
        Ok(())
    })
}
