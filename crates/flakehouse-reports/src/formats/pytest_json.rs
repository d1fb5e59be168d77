//! pytest-json-report. It marks a test that was rerun, but has only its last attempt.

use serde::Deserialize;

use super::pytest::{self, Phases};
use crate::{
    Status,
    cases::{Cases, Execution},
    error::Fault,
    input::Input,
    message,
    output::Printed,
    syntax::json::{self, List, Loose, Pairs, Prints, Scalar, Text, Trimmed},
    time,
};

#[derive(Deserialize)]
struct Document {
    /// When the run ended.
    created: Option<f64>,
    duration: Option<f64>,
    #[serde(default)]
    collectors: List<Node>,
    tests: List<Trimmed<Node>>,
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
    #[serde(default)]
    stdout: Printed,
    #[serde(default)]
    stderr: Printed,
}

impl Prints for Node {
    fn output(&mut self) -> (Vec<&mut Printed>, bool) {
        let phases = [&mut self.setup, &mut self.call, &mut self.teardown].into_iter().flatten();
        let streams = phases.flat_map(|phase| [&mut phase.stdout, &mut phase.stderr]);
        (streams.collect(), matches!(&*self.outcome, "failed" | "error"))
    }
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
        for Trimmed(mut test) in document.tests {
            let output: Printed = test.output().0.into_iter().map(|stream| &*stream).collect();
            // xdist names the worker in a line that it puts there.
            let banner =
                test.setup.as_ref().and_then(|setup| setup.longrepr.strip_prefix("[gw")?.split_once(']'));
            let worker = banner.map(|(number, _)| format!("gw{number}")).unwrap_or_default();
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
            let execution = phases
                .execution(if was_stopped { Status::Aborted } else { overall })
                .ran(None, &worker)
                .printed(&output.text(), cases);
            let mut carried = pytest::markers(&test.nodeid, test.keywords.0.iter().map(|keyword| &**keyword));
            let properties = test.user_properties.0.iter().flat_map(|pairs| &pairs.0);
            properties.for_each(|(key, value)| carried.property(key, &value.0));
            let executions = execution.after_retries(u64::from(&*test.outcome == "rerun"), &[])?;
            cases.push_next(pytest::case(&test.nodeid, executions).labelled(carried))?;
        }
        let Summary { collected, deselected, failed, error } = document.summary;
        cases.counts_tests(listed, collected.saturating_sub(deselected));
        cases.counts_failures(before, failed.saturating_add(error));
        pytest::exited_with(document.exitcode, before, cases);
        Ok(())
    })
}
