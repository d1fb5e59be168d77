//! pytest-reportlog: a line for each phase of each attempt.

use indexmap::IndexMap;
use serde::Deserialize;

use super::pytest::{self, Phases};
use crate::{
    Cause, Status,
    cases::{Cases, Execution},
    error::Fault,
    input::Input,
    syntax::json::{self, Either, Text},
    time,
};

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "$report_type")]
    kind: Text,
    #[serde(default)]
    nodeid: Text,
    #[serde(default)]
    when: Text,
    #[serde(default)]
    outcome: Text,
    duration: Option<f64>,
    start: Option<f64>,
    #[serde(default)]
    longrepr: Either<Text, Exception>,
}

#[derive(Deserialize)]
struct Exception {
    reprcrash: Crash,
}

#[derive(Deserialize)]
struct Crash {
    message: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut tests: IndexMap<Text, Vec<Phases>> = IndexMap::new();
    let mut finished = false;
    json::values(input, |line: Line| {
        let message = match &line.longrepr {
            Either::First(message) | Either::Second(Exception { reprcrash: Crash { message } }) => message,
            Either::Neither => "",
        };
        match &*line.kind {
            "SessionStart" => finished = false,
            "SessionFinish" => finished = true,
            "CollectReport" if &*line.outcome == "failed" => {
                cases.push(pytest::case(&line.nodeid, vec![Execution::new(Status::Error, None, message)]))?;
            }
            "TestReport" | "SubTestReport" | "SubtestReport" => {
                cases.saw(line.start.and_then(time::of_epoch));
                cases.hold(line.nodeid.len() / 2 + message.len() + 2 * size_of::<Phases>())?;
                let tries = tests.entry(line.nodeid).or_default();
                if &*line.when == "setup" || tries.is_empty() {
                    tries.push(Phases::default());
                }
                // A subtest's time is within its test's.
                let seconds = line.duration.filter(|_| &*line.kind == "TestReport");
                tries
                    .last_mut()
                    .map_or(Ok(()), |phases| phases.add(&line.when, &line.outcome, seconds, message))?;
            }
            _ => {}
        }
        Ok(())
    })?;
    if !finished {
        return Err(Cause::truncated("it has no SessionFinish line").into());
    }
    for (node_id, tries) in tests {
        let executions = tries.into_iter().map(|phases| phases.execution(Status::Aborted));
        cases.push(pytest::case(&node_id, executions.collect()))?;
    }
    Ok(())
}
