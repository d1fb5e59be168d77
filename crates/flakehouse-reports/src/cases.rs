//! What a format's reader fills in: cases, each with its executions in order.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Datelike, Utc};

use crate::{
    Attempt, Cause, Status,
    budget::{Budget, OVERHEAD},
    identity,
    labels::Carried,
    limits, message, number,
    syntax::json::Text,
    time,
};

/// An attempt that has no number yet.
#[derive(Clone, Debug)]
pub(crate) struct Execution {
    pub(crate) status: Status,
    pub(crate) duration_ms: Option<i64>,
    pub(crate) message: Option<String>,
}

impl Execution {
    /// The message is kept only for a failure.
    pub(crate) fn new(status: Status, ms: Option<f64>, message: &str) -> Self {
        Self {
            status,
            duration_ms: ms.and_then(number::whole_ms),
            message: status.is_failure().then(|| message::clean(message)).flatten(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Attempt>() + self.message.as_ref().map_or(0, |message| message.len() + OVERHEAD)
    }

    /// This attempt, after the failures that a count of retries implies. They have no duration,
    /// and as many messages as are known.
    pub(crate) fn after_retries(self, retries: u64, messages: &[Text]) -> Result<Vec<Self>, Cause> {
        if retries >= u64::from(limits::ATTEMPT) {
            return Err(Cause::TooManyRetries);
        }
        let failure = |i| Self::new(Status::Failed, None, messages.get(i).map_or("", |text: &Text| text));
        Ok((0..retries as usize).map(failure).chain([self]).collect())
    }
}

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) suite: String,
    pub(crate) name: String,
    pub(crate) file: Option<String>,
    pub(crate) carried: Carried,
    pub(crate) executions: Vec<Execution>,
}

impl Case {
    pub(crate) fn new(suite: &str, name: &str, file: &str, executions: Vec<Execution>) -> Self {
        let name = identity::stable(name);
        Self {
            suite: identity::stable(suite),
            name: if name.is_empty() { "(unnamed)".to_owned() } else { name },
            file: message::clean(file),
            carried: Carried::default(),
            executions,
        }
    }

    pub(crate) fn labelled(self, carried: Carried) -> Self {
        Self { carried, ..self }
    }

    /// What its attempts will take.
    pub(crate) fn bytes(&self) -> usize {
        let texts = self.suite.len() + self.name.len() + self.file.as_ref().map_or(0, String::len);
        let shared = texts + OVERHEAD + self.carried.labels.bytes();
        self.executions.iter().map(|execution| execution.bytes() + shared).sum()
    }

    /// A failure of the suite that no test accounts for.
    pub(crate) fn outside(suite: &str, file: &str, message: &str) -> Self {
        let execution = Execution::new(Status::Error, None, message);
        Self::new(suite, identity::OUTSIDE, file, vec![execution])
    }
}

/// The content of one report.
#[derive(Debug, Default)]
pub(crate) struct Cases {
    cases: Vec<Case>,
    attempts: usize,
    budget: Budget,
    pub(crate) started_at: Option<DateTime<Utc>>,
    pub(crate) notes: Vec<String>,
    pub(crate) has_run_error: bool,
}

impl Cases {
    pub(crate) fn new(budget: Budget) -> Self {
        Self { budget, ..Self::default() }
    }

    pub(crate) fn push(&mut self, case: Case) -> Result<(), Cause> {
        if case.executions.len() > limits::ATTEMPT as usize {
            return Err(Cause::TooManyRetries);
        }
        self.attempts += case.executions.len();
        if self.attempts > limits::LAUNCH_ATTEMPTS {
            return Err(Cause::TooManyAttempts);
        }
        self.budget.keep(case.bytes())?;
        self.cases.push(case);
        Ok(())
    }

    /// For readers that set something aside before they push its case.
    pub(crate) fn hold(&self, bytes: usize) -> Result<(), Cause> {
        self.budget.hold(bytes)
    }

    pub(crate) fn attempts(&self) -> usize {
        self.attempts
    }

    /// Warns of something that is no case's result.
    pub(crate) fn note(&mut self, what: &str, message: &str) {
        let message = message::clean(message).unwrap_or_default();
        self.notes.push(format!("{what}: {}", message.lines().next().unwrap_or_default()));
    }

    /// Warns that the run failed in a way that no case's result shows.
    pub(crate) fn run_error(&mut self, message: &str) {
        if !std::mem::replace(&mut self.has_run_error, true) {
            self.note("an error outside the tests", message);
        }
    }

    /// Offers a time at which the run was under way.
    pub(crate) fn saw(&mut self, time: Option<DateTime<Utc>>) {
        // Runners write the epoch, in any zone, when they have no time.
        let time = time.filter(|time| (1971..2262).contains(&time.year()));
        self.started_at = self.started_at.into_iter().chain(time).min();
    }

    pub(crate) fn saw_text(&mut self, time: &str) {
        self.saw(time::of_report(time));
    }

    /// The cases, with namesakes told apart by position: `name`, `name #2`.
    pub(crate) fn into_distinct(self) -> Vec<Case> {
        let mut renamed = Vec::new();
        let keys = self.cases.iter().map(|case| (case.suite.as_str(), case.name.as_str()));
        let taken: HashSet<_> = keys.clone().collect();
        if taken.len() < self.cases.len() {
            let mut positions = HashMap::new();
            for (index, (suite, name)) in keys.enumerate() {
                let position = positions.entry((suite, name)).or_insert(0_usize);
                *position += 1;
                if *position > 1 {
                    while taken.contains(&(suite, format!("{name} #{position}").as_str())) {
                        *position += 1;
                    }
                    renamed.push((index, format!("{name} #{position}")));
                }
            }
        }
        let mut cases = self.cases;
        for (index, name) in renamed {
            cases[index].name = name;
        }
        cases
    }
}
