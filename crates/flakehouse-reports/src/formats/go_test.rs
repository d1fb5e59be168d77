//! `go test -json`. Names are unique in a package, so a test that runs again is the same case. It is a
//! retry only in a later run of the package that has nothing but failed tests, as gotestsum makes them.

use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use regex::bytes::Regex;
use serde::Deserialize;

use crate::{
    Cached, Cause, Format, Status,
    cases::{Case, Cases, Execution, ended_in_failure},
    error::{Fault, excerpt},
    input::Input,
    labels::Carried,
    limits::MESSAGE_BYTES,
    output::Printed,
    stored_output,
    syntax::json::Text,
    time,
};

/// Go splits output into events far smaller than this, so a longer line is not one of them.
const LINE_BYTES: usize = 1 << 20;
/// While more tests than this are running in a package, they keep only a message's worth of output.
const CROWD: usize = 256;
/// The most that an [`Output`] takes.
const OUTPUT_BYTES: usize = 2 * MESSAGE_BYTES + crate::message::RAW_BYTES;

/// Before Go 1.21, a package that does not build has only this line.
static NOT_BUILT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]").expect("a valid pattern"));

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: Text,
    #[serde(default)]
    time: Text,
    #[serde(default)]
    package: Text,
    #[serde(default)]
    import_path: Text,
    #[serde(default)]
    failed_build: Text,
    #[serde(default)]
    test: Text,
    #[serde(default)]
    output: Text,
    elapsed: Option<f64>,
    #[serde(default)]
    key: Text,
    #[serde(default)]
    value: Text,
}

/// The part of some output that most likely says why it failed: a panic's start, else the end.
#[derive(Default)]
struct Output {
    text: String,
    panicked: bool,
}

impl Output {
    fn push(&mut self, line: &str) {
        if !self.panicked && line.starts_with("panic: ") {
            self.keep_last(MESSAGE_BYTES / 4);
            self.panicked = true;
        }
        if !self.panicked || self.text.len() < MESSAGE_BYTES {
            self.text.push_str(line);
        }
        if !self.panicked {
            self.keep_last(MESSAGE_BYTES);
        }
    }

    fn keep_last(&mut self, bytes: usize) {
        self.text.drain(..self.text.ceil_char_boundary(self.text.len().saturating_sub(bytes)));
    }
}

/// A test that has started and not ended.
#[derive(Default)]
struct Running {
    output: Output,
    /// More of its end than a message has room for.
    whole: Printed,
    started_at: Option<DateTime<Utc>>,
    /// What its `--- PASS` line said. Go loses the event when a test leaves a line unfinished.
    printed: Option<Status>,
}

#[derive(Default)]
struct Test {
    executions: Vec<Execution>,
    carried: Carried,
    /// How many of the executions are of earlier runs of the package.
    earlier: usize,
    failed_earlier: bool,
}

#[derive(Default)]
struct Package {
    tests: IndexMap<Text, Test>,
    /// The tests of its present run, by position.
    ran: Vec<usize>,
    /// A test panicked or never ended, and Go has not said since that the tests are through.
    crashed: bool,
    /// One of its runs ended so, and left the later tests out.
    was_cut_short: bool,
    running: IndexMap<Text, Running>,
    output: Output,
    /// It has started and not ended.
    open: bool,
    /// Go has printed the results of an earlier run.
    is_cached: bool,
    /// A test has failed since it started.
    blamed: bool,
    /// Why it last failed, if no test did.
    fault: Option<String>,
    /// The most tests that have been running at once.
    busiest: usize,
    /// What it has grown by since that was last counted.
    new_bytes: usize,
}

pub(crate) fn read(mut input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut packages: IndexMap<Text, Package> = IndexMap::new();
    let mut builds: IndexMap<Text, (Output, bool)> = IndexMap::new();
    let (mut line, mut cut_at) = (Vec::new(), None);
    while let Some(number) = input.next_line(&mut line, LINE_BYTES)? {
        let event = match serde_json::from_slice::<Event>(&line) {
            Ok(event) => event,
            Err(error) => {
                if let Some(found) = NOT_BUILT.captures(&line) {
                    cases.push(Case::outside(
                        &String::from_utf8_lossy(&found[1]),
                        "",
                        &String::from_utf8_lossy(&line),
                    ))?;
                }
                cut_at = (error.is_eof() && line.starts_with(b"{")).then_some(number).or(cut_at);
                continue;
            }
        };
        cut_at = None;
        if packages.is_empty() || &*event.action == "start" {
            cases.saw_text(&event.time);
        }
        match &*event.action {
            "build-output" | "build-fail" => {
                if !builds.contains_key(&event.import_path) {
                    cases.hold(event.import_path.len() + OUTPUT_BYTES).map_err(|cause| cause.at(number))?;
                }
                let (output, failed) = builds.entry(event.import_path).or_default();
                output.push(&event.output);
                *failed |= &*event.action == "build-fail";
            }
            _ => {
                if !packages.contains_key(&event.package) {
                    cases.hold(event.package.len() + 2 * OUTPUT_BYTES).map_err(|cause| cause.at(number))?;
                }
                let package = packages.entry(event.package.clone()).or_default();
                if let Some((output, unreported)) = builds.get_mut(&event.failed_build) {
                    package.output.text.clone_from(&output.text);
                    *unreported = false;
                }
                package.event(event, cases);
                cases.hold(std::mem::take(&mut package.new_bytes)).map_err(|cause| cause.at(number))?;
            }
        }
    }
    if let Some(number) = cut_at {
        return Err(Cause::truncated("it ends inside an event").at(number));
    }
    if packages.is_empty() && builds.is_empty() {
        return Err(Cause::WrongFormat(Format::GoTest).into());
    }
    for (name, package) in packages {
        if package.open {
            return Err(
                Cause::truncated(format!("the package {:?} starts and never ends", excerpt(&name))).into()
            );
        }
        if let Some(message) = package.fault {
            cases.push(Case::outside(&name, "", &message))?;
        }
        if package.was_cut_short {
            cases.run_error(&format!("{} crashed, so any later tests never ran", &*name));
        }
        for (test, Test { mut executions, carried, .. }) in package.tests {
            // Each package has a process of its own.
            executions.iter_mut().for_each(|execution| execution.trace.worker = Some((&*name).into()));
            let origin = (None, if package.is_cached { Cached::Yes } else { Cached::No });
            cases.push(Case { origin, ..Case::new(&name, &test, "", executions).labelled(carried) })?;
        }
    }
    for (target, (output, _)) in builds.iter().filter(|(_, (_, unreported))| *unreported) {
        cases.push(Case::outside(target.split(' ').next().unwrap_or_default(), "", &output.text))?;
    }
    Ok(())
}

impl Package {
    fn event(&mut self, event: Event, cases: &Cases) {
        match event.output.trim_end() {
            "FAIL" | "PASS" => self.crashed = false,
            line if event.test.is_empty() && line.starts_with("ok ") => {
                self.is_cached = line.contains("\t(cached)")
            }
            line => self.crashed |= line.starts_with("panic: ") || line.starts_with("fatal error: "),
        }
        let is_crowded = self.running.len() > CROWD;
        match (&*event.action, event.test.is_empty()) {
            ("attr", false) => {
                self.new_bytes += event.test.len() + event.key.len() + event.value.len() + size_of::<Test>();
                self.tests.entry(event.test).or_default().carried.property(&event.key, &event.value);
            }
            ("start", _) => self.open = true,
            ("output", _) => match self.running.get_mut(&event.test) {
                Some(test) => test.print(&event.test, &event.output, is_crowded),
                None => self.output.push(&event.output),
            },
            ("pass" | "skip", true) => self.end(false, cases),
            ("fail", true) => self.end(true, cases),
            ("run", false) => {
                self.open = true;
                self.tests.entry(event.test.clone()).or_default();
                let test = Running { started_at: time::of_report(&event.time), ..Running::default() };
                if let Some(lost) = self.running.insert(event.test.clone(), test) {
                    self.record_unfinished(event.test, lost, cases);
                } else if self.running.len() > self.busiest {
                    self.busiest += 1;
                    self.new_bytes += 2 * event.test.len() + MESSAGE_BYTES;
                }
            }
            // A parallel test waits for the others first.
            ("cont", false) => {
                self.running
                    .entry(event.test)
                    .and_modify(|test| test.started_at = time::of_report(&event.time));
            }
            (action @ ("pass" | "fail" | "skip"), false) => {
                self.open = true;
                let test = self.running.swap_remove(&event.test).unwrap_or_default();
                let ms = event.elapsed.map(|seconds| seconds * 1e3);
                let execution =
                    test.execution(action.parse().unwrap_or(Status::Failed), ms, &test.output.text, cases);
                self.record(event.test, execution);
            }
            _ => {}
        }
    }

    fn end(&mut self, failed: bool, cases: &Cases) {
        let mut unfinished = std::mem::take(&mut self.running);
        unfinished.sort_keys();
        for (name, mut test) in unfinished {
            // A benchmark that succeeds has no closing event, and a failed subtest fails its parent.
            let parent =
                name.rsplit_once('/').and_then(|(parent, _)| self.tests.get(parent)?.executions.last());
            if parent.is_some_and(|last| last.status == Status::Passed)
                || (name.starts_with("Benchmark") && !failed)
            {
                test.printed.get_or_insert(Status::Passed);
            }
            self.crashed |= test.printed.is_none();
            self.record_unfinished(name, test, cases);
        }
        let output = std::mem::take(&mut self.output);
        if failed && !self.blamed {
            self.fault = Some(output.text);
        }
        self.was_cut_short |= failed && self.crashed;
        (self.open, self.blamed, self.crashed) = (false, false, false);
        self.find_retries();
    }

    /// Ends a run of the package. If it was one of failed tests alone, its first results are retries.
    fn find_retries(&mut self) {
        let ran = std::mem::take(&mut self.ran);
        let mut tests = ran.iter().filter_map(|&index| self.tests.get_index(index));
        let is_rerun = tests.all(|(name, test)| name.contains('/') || test.failed_earlier);
        for index in ran {
            let test = &mut self.tests[index];
            let (earlier, new) = test.executions.split_at_mut(test.earlier);
            new[0].is_repeat = !is_rerun || ended_in_failure(earlier) != Some(true);
            test.failed_earlier |= new.iter().any(|execution| execution.status.is_failure());
            test.earlier = test.executions.len();
        }
    }

    fn record_unfinished(&mut self, name: Text, test: Running, cases: &Cases) {
        let output = if test.output.text.is_empty() { &self.output.text } else { &test.output.text };
        let failure = if output.contains("panic: test timed out") { Status::Timeout } else { Status::Failed };
        let message = if output.is_empty() { "The test started and never ended" } else { output };
        let execution = test.execution(test.printed.unwrap_or(failure), None, message, cases);
        self.record(name, execution);
    }

    fn record(&mut self, name: Text, execution: Execution) {
        self.new_bytes += name.len() + execution.bytes();
        self.blamed |= execution.status.is_failure();
        let entry = self.tests.entry(name);
        let (index, test) = (entry.index(), entry.or_default());
        if test.executions.len() == test.earlier {
            self.ran.push(index);
        }
        test.executions.push(Execution { is_repeat: true, ..execution });
    }
}

impl Running {
    /// The message is output too, and so is masked as that.
    fn execution(&self, status: Status, ms: Option<f64>, message: &str, cases: &Cases) -> Execution {
        let message = status.is_failure().then(|| stored_output(message)).flatten().unwrap_or_default();
        Execution::new(status, ms, &message).ran(self.started_at, "").printed(&self.whole.text(), cases)
    }

    fn print(&mut self, name: &str, line: &str, is_crowded: bool) {
        let verdict = line.split_once("--- ").and_then(|(_, rest)| rest.split_once(": "));
        match verdict {
            Some((word, rest)) if rest.split(' ').next() == Some(name) => self.printed = word.parse().ok(),
            _ if line.starts_with("=== ") => {}
            _ => {
                self.output.push(line);
                if is_crowded {
                    self.whole = Printed::default();
                } else {
                    self.whole.push(line.as_bytes());
                }
            }
        }
    }
}
