//! pytest-reportlog: a line for each phase of each attempt.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use super::pytest::{self, Phases};
use crate::{
    Cause, Status,
    cases::{Cases, Execution},
    error::Fault,
    input::Input,
    labels::Carried,
    order::Listed,
    output::Printed,
    syntax::json::{self, Either, List, Loose, Pairs, Scalar, Text},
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
    #[serde(default)]
    keywords: Loose<Pairs<IgnoredAny>>,
    #[serde(default)]
    user_properties: Loose<List<(Text, Scalar)>>,
    #[serde(default, rename = "_subtest.context")]
    subtest: Loose<Subtest>,
    #[serde(default)]
    worker_id: Text,
    #[serde(default)]
    exitstatus: i64,
    /// All that the test has printed so far.
    #[serde(default, deserialize_with = "sections")]
    sections: Printed,
}

fn sections<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Printed, D::Error> {
    json::pieces(deserializer, |all, (_, text): (IgnoredAny, Printed)| all.push_line(text.bytes()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subtest {
    msg: Scalar,
    kwargs: Pairs<Scalar>,
}

#[derive(Deserialize)]
struct Exception {
    reprcrash: Crash,
}

#[derive(Deserialize)]
struct Crash {
    message: Text,
}

#[derive(Default)]
struct Test {
    tries: Vec<Try>,
    /// By worker, the try that it was last at.
    latest: HashMap<Text, usize>,
    carried: Carried,
}

#[derive(Default)]
struct Try {
    phases: Phases,
    was_set_up: bool,
    was_torn_down: bool,
    /// A plugin has said that another try follows.
    is_retried: bool,
    failed_subtests: String,
    started_at: Option<DateTime<Utc>>,
    /// Its place, where pytest is too old to give times.
    listed: Option<Listed>,
    worker: Text,
    output: Option<Box<str>>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut tests: IndexMap<Text, Test> = IndexMap::new();
    let (before, mut statuses, mut finished) = (cases.shown(), Vec::new(), false);
    json::values(input, |line: Line| {
        match &*line.kind {
            "SessionStart" => finished = false,
            "SessionFinish" => {
                finished = true;
                cases.hold(size_of::<i64>())?;
                statuses.push(line.exitstatus);
            }
            "CollectReport" if &*line.outcome == "failed" => {
                cases.push(pytest::case(
                    &line.nodeid,
                    vec![Execution::new(Status::Error, None, line.message())],
                ))?;
            }
            "TestReport" | "SubTestReport" | "SubtestReport" => {
                cases.saw(line.start.and_then(time::of_epoch));
                let test = tests.entry(line.nodeid.clone()).or_default();
                let tries = test.tries.len();
                test.add(&line, cases)?;
                let new = 2 * size_of::<Try>() + line.nodeid.len() + line.worker_id.len();
                let labels = if &*line.when == "teardown" { test.carried.labels.bytes() } else { 0 };
                cases.hold((test.tries.len() - tries) * new + labels + line.message().len())?;
            }
            _ => {}
        }
        Ok(())
    })?;
    if !finished {
        return Err(Cause::truncated("it has no SessionFinish line").into());
    }
    for (node_id, Test { tries, carried, .. }) in tests {
        if tries.last().is_some_and(|last| !last.phases.has_result()) {
            cases.never_ran(&node_id);
        }
        let (mut executions, mut is_retry) = (Vec::new(), false);
        for attempt in tries {
            // The flaky plugin leaves out the result of an attempt that it retries.
            let is_retried = attempt.is_retried || !attempt.phases.has_result();
            let execution =
                attempt.phases.execution(Status::Aborted).ran(attempt.started_at, &attempt.worker);
            let mut execution = Execution { is_repeat: !is_retry, listed: attempt.listed, ..execution };
            execution.trace.output = attempt.output;
            // Which subtests failed is a part of the failure, or a flaky one would excuse the others.
            if !attempt.failed_subtests.is_empty() {
                let message = execution.message.unwrap_or_default();
                execution.message = crate::message::clean(&format!("{}{message}", attempt.failed_subtests));
            }
            executions.push(execution);
            is_retry = is_retried;
        }
        cases.push(pytest::case(&node_id, executions).labelled(carried))?;
    }
    statuses.into_iter().for_each(|status| pytest::exited_with(status, before, cases));
    Ok(())
}

impl Line {
    fn message(&self) -> &str {
        match &self.longrepr {
            Either::First(message) | Either::Second(Exception { reprcrash: Crash { message } }) => message,
            Either::Neither => "",
        }
    }
}

impl Test {
    /// With pytest-rerunfailures, an attempt's subtests are logged before its set-up.
    fn add(&mut self, line: &Line, cases: &mut Cases) -> Result<(), Cause> {
        let is_over = |&index: &usize| {
            let Try { was_set_up, was_torn_down, is_retried, .. } = self.tries[index];
            was_torn_down
                || (was_set_up && &*line.when == "setup")
                || (is_retried && &*line.when != "teardown")
        };
        let index = self.latest.get(&line.worker_id).copied().filter(|index| !is_over(index));
        let index = index.unwrap_or_else(|| {
            let started_at = line.start.and_then(time::of_epoch);
            let listed = started_at.is_none().then(|| cases.next_place(None));
            self.tries.push(Try { started_at, listed, worker: line.worker_id.clone(), ..Try::default() });
            self.latest.insert(line.worker_id.clone(), self.tries.len() - 1);
            self.tries.len() - 1
        });
        let attempt = &mut self.tries[index];
        if &*line.kind != "TestReport" {
            return attempt.add_subtest(line);
        }
        attempt.was_set_up |= &*line.when == "setup";
        attempt.was_torn_down |= &*line.when == "teardown";
        attempt.is_retried |= matches!(&*line.outcome, "rerun" | "retried");
        if attempt.was_torn_down {
            self.carried =
                pytest::markers(&line.nodeid, line.keywords.0.0.iter().map(|(keyword, _)| &**keyword));
            line.user_properties.0.iter().for_each(|(key, value)| self.carried.property(key, &value.0));
        }
        attempt.phases.add(&line.when, &line.outcome, line.duration, line.message())?;
        if attempt.phases.failed() {
            attempt.output = cases.output(&line.sections.text()).or(attempt.output.take());
        }
        Ok(())
    }
}

impl Try {
    /// Only a failure tells anything of the test, and its time is within the test's.
    fn add_subtest(&mut self, line: &Line) -> Result<(), Cause> {
        if &*line.outcome != "failed" {
            return Ok(());
        }
        let Subtest { msg, kwargs } = &line.subtest.0;
        let values = kwargs.0.iter().map(|(key, value)| format!("{}={}", &**key, &*value.0));
        let title = crate::identity::join([msg.0.to_string()].into_iter().chain(values), " ");
        if !title.is_empty() && self.failed_subtests.len() < crate::limits::NAME_BYTES {
            self.failed_subtests += &format!("[{}] ", crate::error::excerpt(&title));
        }
        self.phases.add("call", "failed", None, line.message())
    }
}
