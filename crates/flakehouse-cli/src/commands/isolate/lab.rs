//! Runs the case after some tests, and holds the report against what was asked for.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use flakehouse_reports::{Attempt, Report, Status};
use itertools::Itertools;

use super::runners::{Selector, Test};
use super::search::Trials;
use crate::app::App;
use crate::commands::test_command::{Run, Runner};
use crate::output::count;

pub(super) struct Lab<'a> {
    app: &'a App,
    runner: Runner,
    selector: &'a Selector,
    case: &'a Test,
    /// The suites and names that this checkout has, once it has been found to lack one of history's.
    present: Option<HashSet<(String, String)>>,
    pub(super) runs: u32,
    /// Whether the runner has left out a test that it was given, or has run them in another order.
    pub(super) has_strayed: bool,
}

impl<'a> Lab<'a> {
    pub(super) fn new(app: &'a App, runner: Runner, selector: &'a Selector, case: &'a Test) -> Self {
        Self { app, runner, selector, case, present: None, runs: 0, has_strayed: false }
    }

    pub(super) fn command(&self, before: &[Test], shuffle: usize) -> Result<Vec<String>> {
        let is_present = |test: &&Test| {
            self.present.as_ref().is_none_or(|all| all.contains(&(test.suite.clone(), test.name.clone())))
        };
        self.selector.command(&before.iter().filter(is_present).chain([self.case]).collect_vec(), shuffle)
    }

    /// The report, if the case ran. The error has what the command printed.
    async fn run(&mut self, words: &[String]) -> Result<Result<Report>> {
        self.runs += 1;
        let Run { report, output_tail, .. } =
            self.runner.run(self.runs, words).await?.context("interrupted; nothing was stored")?;
        let report = report.and_then(|report| {
            self.own(&report).is_some().then_some(report).context("the report does not have it")
        });
        Ok(report.map_err(|cause| {
            anyhow::anyhow!("the case did not run: {cause}. The command printed:\n{}", output_tail.trim_end())
        }))
    }

    fn own<'r>(&self, report: &'r Report) -> Option<&'r Attempt> {
        first_attempts(report)
            .find(|attempt| attempt.suite == self.case.suite && attempt.name == self.case.name)
    }
}

fn first_attempts(report: &Report) -> impl Iterator<Item = &Attempt> {
    report.attempts.iter().filter(|attempt| {
        attempt.attempt == 1 && (attempt.status.is_failure() || attempt.status == Status::Passed)
    })
}

impl Trials<Test> for Lab<'_> {
    fn shuffles(&self) -> usize {
        self.selector.shuffles()
    }

    async fn fails(&mut self, before: &[Test], shuffle: usize) -> Result<bool> {
        let mut report = self.run(&self.command(before, shuffle)?).await?;
        // pytest runs nothing if it is given a test that has since been renamed.
        if let Some(whole) =
            self.selector.whole().filter(|_| report.is_err() && !before.is_empty() && self.present.is_none())
        {
            self.app.note(
                &format!("run {}", self.runs),
                "the case did not run; running the whole suite, to learn which tests it has",
            );
            self.present = Some(
                self.run(whole)
                    .await??
                    .attempts
                    .into_iter()
                    .map(|attempt| (attempt.suite, attempt.name))
                    .collect(),
            );
            report = self.run(&self.command(before, shuffle)?).await?;
        }
        let report = report?;
        let own = self.own(&report).context("the case did not run")?;
        // A subtest's parent runs with it, and Maven runs all the rows of a test.
        let stem = |name: &'_ str| name.split(['/', '(', '[']).next().map(String::from);
        let others = first_attempts(&report).filter(|other| stem(&other.name) != stem(&own.name));
        if before.is_empty()
            && let strays @ 1.. = others.count()
        {
            bail!(
                "asked to run the case alone, the command also ran {}; leave out what chooses tests in it",
                count(strays, "other")
            );
        }
        let earlier = report.attempts.iter().filter(|other| other.trace.position < own.trace.position);
        let mut earlier = earlier.sorted_by_key(|other| other.trace.position);
        self.has_strayed |= !before
            .iter()
            .all(|test| earlier.any(|other| other.suite == test.suite && other.name == test.name));

        let company = match before {
            [] => "alone".into(),
            [test] => format!("with {}", test.name),
            tests => format!("with {}", count(tests.len(), "test")),
        };
        let outcome = if own.status.is_failure() { "failed" } else { "passed" };
        self.app.note(&format!("run {}", self.runs), &format!("{outcome} {company}"));
        Ok(own.status.is_failure())
    }
}
