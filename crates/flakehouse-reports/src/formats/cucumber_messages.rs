//! Cucumber's messages: one event a line, linked by ids.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::Deserialize;

use super::gherkin::{Steps, Tag};
use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::{Fault, excerpt},
    identity,
    input::Input,
    labels::Carried,
    syntax::json::{self, List, Scalar, Text},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    gherkin_document: Option<Document>,
    pickle: Option<Pickle>,
    test_run_started: Option<RunEvent>,
    test_case: Option<TestCase>,
    test_case_started: Option<Started>,
    test_step_finished: Option<StepFinished>,
    test_case_finished: Option<Finished>,
    test_run_hook_finished: Option<HookFinished>,
    parse_error: Option<Thrown>,
    test_run_finished: Option<RunEvent>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    uri: Text,
    feature: Option<Feature>,
}

#[derive(Deserialize)]
struct Feature {
    name: Text,
}

/// A scenario, or one row of an outline.
#[derive(Deserialize)]
struct Pickle {
    id: Text,
    uri: Text,
    name: Text,
    #[serde(default)]
    tags: List<Tag>,
    #[serde(skip)]
    executions: Vec<Execution>,
}

#[derive(Deserialize)]
struct RunEvent {
    timestamp: Option<Seconds>,
    #[serde(default)]
    message: Text,
    success: Option<bool>,
    exception: Option<Thrown>,
}

#[derive(Deserialize)]
struct Thrown {
    #[serde(default)]
    message: Text,
}

#[derive(Deserialize)]
struct HookFinished {
    result: StepResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestCase {
    id: Text,
    pickle_id: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    id: Text,
    test_case_id: Text,
    timestamp: Option<Seconds>,
    #[serde(default)]
    worker_id: Scalar,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StepFinished {
    test_case_started_id: Text,
    test_step_result: StepResult,
}

#[derive(Deserialize)]
struct StepResult {
    status: Text,
    duration: Option<Seconds>,
    #[serde(default)]
    message: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Finished {
    test_case_started_id: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Seconds {
    seconds: i64,
    nanos: u32,
}

impl Seconds {
    fn time(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(self.seconds, self.nanos)
    }
}

/// One run. Its ids mean nothing in another that follows it in the same file.
#[derive(Default)]
struct Run {
    features: HashMap<Text, Text>,
    pickles: IndexMap<Text, Pickle>,
    pickle_ids: HashMap<Text, Text>,
    /// By the id of its start: that, and the attempt's steps so far.
    running: IndexMap<Text, (Started, Steps)>,
    has_unwritten: bool,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut run = Run::default();
    let mut finished = false;
    json::values(input, |mut envelope: Envelope| {
        let Some(end) = envelope.test_run_finished.take() else {
            finished &= envelope.pickle.is_none() && envelope.test_run_started.is_none();
            return run.event(envelope, cases);
        };
        finished = true;
        if !end.message.is_empty() {
            cases.run_error(&end.message);
        }
        if let Some(exception) = &end.exception {
            cases.run_error(&exception.message);
        }
        let (before, has_unwritten) = (cases.shown(), run.has_unwritten);
        std::mem::take(&mut run).finish(cases)?;
        if end.success == Some(false) {
            if has_unwritten {
                cases.run_error("the run failed, and has steps that are undefined or pending");
            }
            cases.says_failed(before, "success: false");
        }
        Ok(())
    })?;
    if finished { Ok(()) } else { Err(Cause::truncated("it has no testRunFinished message").into()) }
}

impl Envelope {
    /// The most that a [`Run`] keeps of it.
    fn bytes(&self) -> usize {
        let texts = [
            self.gherkin_document
                .as_ref()
                .map(|d| d.uri.len() + d.feature.as_ref().map_or(0, |f| f.name.len())),
            self.pickle.as_ref().map(|pickle| 2 * pickle.id.len() + pickle.uri.len() + pickle.name.len()),
            self.test_case.as_ref().map(|case| case.id.len() + case.pickle_id.len()),
            self.test_case_started
                .as_ref()
                .map(|started| 2 * started.id.len() + started.test_case_id.len() + started.worker_id.0.len()),
        ];
        let tags = self
            .pickle
            .iter()
            .flat_map(|pickle| &pickle.tags)
            .map(|tag| tag.as_ref().len() + size_of::<Tag>());
        let message = self.test_step_finished.as_ref().map_or(0, |step| step.test_step_result.message.len());
        texts.into_iter().flatten().map(|bytes| bytes + 2 * size_of::<Pickle>()).chain(tags).sum::<usize>()
            + message
    }
}

impl Run {
    fn event(&mut self, envelope: Envelope, cases: &mut Cases) -> Result<(), Cause> {
        cases.hold(envelope.bytes())?;
        if let Some(Document { uri, feature: Some(feature) }) = envelope.gherkin_document {
            self.features.insert(uri, feature.name);
        } else if let Some(pickle) = envelope.pickle {
            self.pickles.insert(pickle.id.clone(), pickle);
        } else if let Some(RunEvent { timestamp: Some(time), .. }) = envelope.test_run_started {
            cases.saw(time.time());
        } else if let Some(case) = envelope.test_case {
            self.pickle_ids.insert(case.id, case.pickle_id);
        } else if let Some(started) = envelope.test_case_started {
            self.running.insert(started.id.clone(), (started, Steps::default()));
        } else if let Some(StepFinished { test_case_started_id: id, test_step_result: step }) =
            envelope.test_step_finished
        {
            let (_, steps) = self.running.get_mut(&id).ok_or_else(|| unknown(&id))?;
            let ms = step.duration.map(|d| d.seconds as f64 * 1e3 + f64::from(d.nanos) / 1e6);
            steps.add(&step.status, ms, &step.message)?;
        } else if let Some(Finished { test_case_started_id: id }) = envelope.test_case_finished {
            let (case, steps) = self.running.swap_remove(&id).ok_or_else(|| unknown(&id))?;
            self.record(&case, steps)?;
        } else if let Some(hook) =
            envelope.test_run_hook_finished.filter(|hook| &*hook.result.status == "FAILED")
        {
            cases.run_error(hook.result.message.or("a hook of the run failed"));
        } else if let Some(error) = envelope.parse_error {
            cases.run_error(&error.message);
        }
        Ok(())
    }

    fn record(&mut self, started: &Started, steps: Steps) -> Result<(), Cause> {
        let (case, time) = (&started.test_case_id, started.timestamp.as_ref().and_then(Seconds::time));
        let id = self.pickle_ids.get(case).ok_or_else(|| unknown(case))?;
        self.has_unwritten |= steps.is_unwritten;
        let executions = &mut self.pickles.get_mut(id).ok_or_else(|| unknown(id))?.executions;
        let is_repeat = executions.last().is_some_and(|last| last.status == Status::Passed);
        executions.push(Execution { is_repeat, ..steps.execution().ran(time, &started.worker_id.0) });
        Ok(())
    }

    fn finish(mut self, cases: &mut Cases) -> Result<(), Cause> {
        for (case, mut steps) in std::mem::take(&mut self.running).into_values() {
            cases.run_error("the run ended before a scenario did");
            steps.add("aborted", None, "The run ended before the scenario did")?;
            self.record(&case, steps)?;
        }
        // Pickles that a filter leaves out never become test cases.
        let planned = self.pickle_ids.values().filter_map(|id| self.pickles.get(id));
        if let Some(name) =
            planned.filter(|pickle| pickle.executions.is_empty()).map(|pickle| &pickle.name).min()
        {
            cases.never_ran(name);
        }
        self.pickles.sort_by(|_, a, _, b| a.uri.cmp(&b.uri));
        for pickle in self.pickles.into_values().filter(|pickle| !pickle.executions.is_empty()) {
            let path = identity::without_checkout(&pickle.uri);
            let suite = self.features.get(&pickle.uri).map_or(path, |name| name.or(path));
            cases.push(
                Case::new(suite, &pickle.name, &pickle.uri, pickle.executions)
                    .by_file(true)
                    .labelled(Carried::of_tags(&pickle.tags)),
            )?;
        }
        Ok(())
    }
}

fn unknown(id: &str) -> Cause {
    Cause::UnknownId(excerpt(id))
}
