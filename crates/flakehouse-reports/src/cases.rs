//! What a format's reader fills in: cases, each with its executions in order, and the run's errors.

use chrono::{DateTime, Datelike, Utc};
use indexmap::{IndexMap, map::Entry};

use crate::{
    Attempt, Cached, Cause, Status, Trace,
    budget::{Budget, OVERHEAD},
    identity,
    labels::Carried,
    limits, message,
    naming::Key,
    number,
    order::Listed,
    runner::Runner,
    syntax::json::Text,
    time,
};

/// How many errors of the run are kept from one report.
const RUN_ERRORS: usize = 10;

/// An attempt that has no number yet.
#[derive(Clone, Debug)]
pub(crate) struct Execution {
    pub(crate) status: Status,
    pub(crate) duration_ms: Option<i64>,
    pub(crate) message: Option<String>,
    /// It is no retry of the one before, and shares its number: the graver of them stands.
    pub(crate) is_repeat: bool,
    /// Its position follows from `listed` or else its time, once the whole launch is read.
    pub(crate) trace: Trace,
    pub(crate) listed: Option<Listed>,
}

impl Execution {
    /// The message is kept only for a failure.
    pub(crate) fn new(status: Status, ms: Option<f64>, message: &str) -> Self {
        Self {
            status,
            duration_ms: ms.and_then(number::whole_ms),
            message: status.is_failure().then(|| message::clean(message)).flatten(),
            is_repeat: false,
            trace: Trace::default(),
            listed: None,
        }
    }

    /// Notes when it began, and on which `worker` unless that is empty.
    pub(crate) fn ran(mut self, started_at: Option<DateTime<Utc>>, worker: &str) -> Self {
        self.trace.started_at = started_at.filter(is_plausible);
        self.trace.worker = (!worker.is_empty()).then(|| identity::stable(worker).into());
        self
    }

    /// The output is kept only for a failure.
    pub(crate) fn printed(mut self, output: &str, cases: &Cases) -> Self {
        self.trace.output = self.status.is_failure().then(|| cases.output(output)).flatten();
        self
    }

    /// Adds a further error of this attempt, such as its teardown's.
    pub(crate) fn failed_too(&mut self, error: Option<&str>) {
        self.message = message::clean(&message::several(self.message.as_deref().into_iter().chain(error)));
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Attempt>()
            + self.trace.bytes()
            + self.message.as_ref().map_or(0, |message| message.len() + OVERHEAD)
    }

    /// This attempt, after the failures that a count of retries implies. They have no duration,
    /// and as many messages as are known.
    pub(crate) fn after_retries(self, retries: u64, messages: &[Text]) -> Result<Vec<Self>, Cause> {
        if retries >= u64::from(limits::ATTEMPT) {
            return Err(Cause::TooManyRetries);
        }
        let worker = self.trace.worker.clone().unwrap_or_default();
        let failure = |i| {
            Self::new(Status::Failed, None, messages.get(i).map_or("", |text: &Text| text)).ran(None, &worker)
        };
        Ok((0..retries as usize).map(failure).chain([self]).collect())
    }
}

/// Runners write the epoch, in any zone, when they have no time.
fn is_plausible(time: &DateTime<Utc>) -> bool {
    (1971..2262).contains(&time.year())
}

/// Whether the last attempt that has an outcome failed. `None` if none has one.
pub(crate) fn ended_in_failure(executions: &[Execution]) -> Option<bool> {
    executions.chunk_by(|_, next| next.is_repeat).rev().find_map(|attempt| {
        let failed = attempt.iter().any(|e| e.status.is_failure());
        (failed || attempt.iter().any(|e| e.status == Status::Passed)).then_some(failed)
    })
}

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) suite: String,
    pub(crate) name: String,
    pub(crate) file: Option<String>,
    pub(crate) carried: Carried,
    pub(crate) executions: Vec<Execution>,
    /// The path that a title was cut from, if that is not `file`.
    pub(crate) path: Option<Box<str>>,
    /// Its suite is only a title, which another file may have too.
    pub(crate) by_file: bool,
    /// Its own name, if it is one row of the data-driven test `name`.
    pub(crate) row: Option<Box<str>>,
    /// See [`Naming::name`](crate::naming::Naming::name).
    pub(crate) former: Option<Box<Key>>,
    /// When its report says that the run began, and whether a cache may have brought that back.
    pub(crate) origin: (Option<DateTime<Utc>>, Cached),
}

impl Case {
    pub(crate) fn new(suite: &str, name: &str, file: &str, executions: Vec<Execution>) -> Self {
        let stable = identity::stable(name);
        let case = Self {
            suite: identity::stable(suite),
            name: if stable.is_empty() { "(unnamed)".to_owned() } else { stable },
            file: message::clean(file),
            carried: Carried::default(),
            executions,
            path: None,
            by_file: false,
            row: None,
            former: None,
            origin: (None, Cached::No),
        };
        case.titled_by([suite, name])
    }

    /// A failure of the suite that no test accounts for.
    pub(crate) fn outside(suite: &str, file: &str, message: &str) -> Self {
        let execution = Execution::new(Status::Error, None, message);
        Self::new(suite, identity::OUTSIDE, file, vec![execution])
    }

    pub(crate) fn labelled(self, carried: Carried) -> Self {
        Self { carried, ..self }
    }

    /// Remembers the first of these titles that is a file's absolute path.
    pub(crate) fn titled_by<'a>(mut self, titles: impl IntoIterator<Item = &'a str>) -> Self {
        let is_path = |title: &&str| identity::without_checkout(title).len() < title.len();
        self.path = self.path.or_else(|| titles.into_iter().find(is_path).map(Box::from));
        self
    }

    pub(crate) fn by_file(self, by_file: bool) -> Self {
        Self { by_file, ..self }
    }

    pub(crate) fn listed(mut self, listed: Option<Listed>) -> Self {
        self.executions.iter_mut().for_each(|execution| execution.listed = listed);
        self
    }

    /// Adds a later result, which can be a retry only after a failure.
    pub(crate) fn ran_again(&mut self, execution: Execution) {
        let is_repeat = self.executions.last().is_some_and(|last| !last.status.is_failure());
        self.executions.push(Execution { is_repeat, ..execution });
    }

    /// Adds another run of the same test that was no retry. The last attempts of all runs share a
    /// number, so the case fails if any of them did.
    pub(crate) fn repeated(&mut self, mut other: Self) {
        let Some(last) = other.executions.pop() else { return };
        let lasts = self.executions.iter().rposition(|execution| !execution.is_repeat).unwrap_or(0);
        self.executions.splice(lasts..lasts, other.executions);
        self.executions.push(Execution { is_repeat: true, ..last });
    }

    pub(crate) fn key(&self) -> Key {
        (self.suite.clone(), self.name.clone())
    }

    pub(crate) fn failed(&self) -> bool {
        ended_in_failure(&self.executions) == Some(true)
    }

    pub(crate) fn was_decided(&self) -> bool {
        ended_in_failure(&self.executions).is_some()
    }

    /// What its attempts will take.
    pub(crate) fn bytes(&self) -> usize {
        let file = self.file.as_deref().map_or(0, str::len);
        let more: usize = [&self.path, &self.row].into_iter().flatten().map(|text| text.len()).sum();
        let texts = self.suite.len() + self.name.len() + file + more + if self.by_file { file } else { 0 };
        let shared = texts + OVERHEAD + self.carried.labels.bytes();
        self.executions.iter().map(|execution| execution.bytes() + shared).sum()
    }
}

/// How much a report has shown so far. A summary is held against what came after one of these.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shown {
    attempts: u64,
    failed_attempts: u64,
    failed_cases: u64,
}

/// The content of one report.
#[derive(Debug, Default)]
pub(crate) struct Cases {
    pub(crate) cases: Vec<Case>,
    shown: Shown,
    budget: Budget,
    listed: u32,
    pub(crate) started_at: Option<DateTime<Utc>>,
    pub(crate) notes: Vec<String>,
    pub(crate) run_errors: Vec<String>,
    /// Who wrote the report, if its format does not say.
    pub(crate) runner: Option<Runner>,
    /// The path of what was tested, if the report names it.
    pub(crate) module: Option<String>,
}

impl Cases {
    pub(crate) fn new(budget: Budget) -> Self {
        Self { budget, ..Self::default() }
    }

    pub(crate) fn push(&mut self, case: Case) -> Result<(), Cause> {
        if case.executions.len() > limits::ATTEMPT as usize {
            return Err(Cause::TooManyRetries);
        }
        self.shown.attempts += case.executions.len() as u64;
        if self.attempts() > limits::LAUNCH_ATTEMPTS {
            return Err(Cause::TooManyAttempts);
        }
        self.budget.keep(case.bytes())?;
        self.shown.failed_attempts += case.executions.iter().filter(|e| e.status.is_failure()).count() as u64;
        self.shown.failed_cases += u64::from(case.failed());
        // It stands for tests that did not run, so no history may excuse it.
        if case.name == identity::OUTSIDE {
            let why = case.executions.first().and_then(|e| e.message.as_deref()).unwrap_or("it failed");
            self.run_error(&identity::join([&case.suite, why], ": "));
        }
        self.cases.push(case);
        Ok(())
    }

    /// The next place in a list that keeps the order of running, in a part of it that `began` then.
    pub(crate) fn next_place(&mut self, began: Option<DateTime<Utc>>) -> Listed {
        self.listed = self.listed.saturating_add(1);
        Listed { began: began.filter(is_plausible), file: 0, place: self.listed }
    }

    /// Adds a case that ran after those that were added before it.
    pub(crate) fn push_next(&mut self, case: Case) -> Result<(), Cause> {
        let place = self.next_place(None);
        self.push(case.listed(Some(place)))
    }

    /// Makes one case of those with one name, from the `first` on, for a runner whose names are unique.
    pub(crate) fn join_repeats(&mut self, first: usize) -> Result<(), Cause> {
        let mut joined = IndexMap::<Key, Case>::new();
        for case in self.cases.drain(first..) {
            match joined.entry(case.key()) {
                Entry::Vacant(entry) => drop(entry.insert(case)),
                Entry::Occupied(entry) if entry.get().executions.len() >= limits::ATTEMPT as usize => {
                    return Err(Cause::TooManyRetries);
                }
                Entry::Occupied(mut entry) => entry.get_mut().repeated(case),
            }
        }
        self.cases.extend(joined.into_values());
        Ok(())
    }

    /// What is stored of a failure's output.
    pub(crate) fn output(&self, text: &str) -> Option<Box<str>> {
        self.budget.output(text)
    }

    /// For readers that set something aside before they push its case.
    pub(crate) fn hold(&self, bytes: usize) -> Result<(), Cause> {
        self.budget.hold(bytes)
    }

    pub(crate) fn attempts(&self) -> usize {
        self.shown.attempts as usize
    }

    pub(crate) fn shown(&self) -> Shown {
        self.shown
    }

    /// Whether a case that was pushed after `since` ended in failure.
    pub(crate) fn failed_since(&self, since: Shown) -> bool {
        self.shown.failed_cases > since.failed_cases
    }

    /// Warns of something that is no case's result.
    pub(crate) fn note(&mut self, what: &str, message: &str) {
        self.notes.push(format!("{what}: {}", message::first_line(message)));
    }

    /// The run failed or was cut short, in a way that no test's result accounts for.
    pub(crate) fn run_error(&mut self, message: &str) {
        if self.run_errors.len() < RUN_ERRORS {
            let line = Some(message::first_line(message)).filter(|line| !line.is_empty());
            let line = line.unwrap_or_else(|| "the runner gives no reason".to_owned());
            if !self.run_errors.contains(&line) {
                self.run_errors.push(line);
            }
        }
    }

    /// The report says, in these words, that the run failed.
    pub(crate) fn says_failed(&mut self, since: Shown, words: &str) {
        if !self.failed_since(since) && self.run_errors.is_empty() {
            self.run_error(&format!("the report says {words}, and no test failed"));
        }
    }

    /// The report's summary counts this many failures.
    pub(crate) fn counts_failures(&mut self, since: Shown, counted: u64) {
        self.shows_failures(self.shown.failed_attempts - since.failed_attempts, counted);
    }

    /// For a format that counts something other than attempts.
    pub(crate) fn shows_failures(&mut self, shown: u64, counted: u64) {
        if counted > shown {
            self.run_error(&format!("the report counts {counted} failure(s) or error(s), and shows {shown}"));
        }
    }

    /// The report's summary counts this many tests, and it lists `listed`.
    pub(crate) fn counts_tests(&mut self, listed: usize, counted: u64) {
        if counted > listed as u64 {
            self.run_error(&format!("{} of {counted} tests never ran", counted - listed as u64));
        }
    }

    /// A test that was to run did not, as when the runner stops at a first failure.
    pub(crate) fn never_ran(&mut self, name: &str) {
        const WORDS: &str = "tests never ran, such as ";
        if !self.run_errors.iter().any(|error| error.starts_with(WORDS)) {
            self.run_error(&format!("{WORDS}{name}"));
        }
    }

    /// Offers a time at which the run was under way.
    pub(crate) fn saw(&mut self, time: Option<DateTime<Utc>>) {
        self.started_at = self.started_at.into_iter().chain(time.filter(is_plausible)).min();
    }

    pub(crate) fn saw_text(&mut self, time: &str) {
        self.saw(time::of_report(time));
    }
}
