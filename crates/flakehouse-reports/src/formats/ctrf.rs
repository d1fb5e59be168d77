//! Common Test Report Format.

use serde::Deserialize;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    output::Printed,
    syntax::json::{self, Either, List, Loose, Pairs, Prints, Scalar, Text, Trimmed},
    time,
};

#[derive(Deserialize)]
struct Document {
    results: Results,
}

#[derive(Deserialize)]
struct Results {
    summary: Option<Summary>,
    tests: List<Trimmed<Test>>,
}

#[derive(Default, Deserialize)]
struct Summary {
    start: Option<f64>,
    #[serde(default)]
    tests: Loose<u64>,
    #[serde(default)]
    failed: Loose<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    name: Text,
    status: Text,
    #[serde(default)]
    raw_status: Text,
    duration: Option<f64>,
    #[serde(default)]
    message: Text,
    #[serde(default)]
    trace: Text,
    #[serde(default)]
    suite: Either<List<Text>, Text>,
    #[serde(default)]
    tags: Loose<List<Text>>,
    #[serde(default)]
    labels: Loose<Pairs<Scalar>>,
    #[serde(default, alias = "filepath")]
    file_path: Text,
    retries: Option<u64>,
    /// The name of `retries` in early reporters.
    retry: Option<u64>,
    flaky: Option<bool>,
    retry_attempts: Option<List<Trimmed<Retry>>>,
    #[serde(default)]
    start: Loose<f64>,
    #[serde(default)]
    thread_id: Scalar,
    #[serde(default)]
    stdout: Loose<Printed>,
    #[serde(default)]
    stderr: Loose<Printed>,
}

#[derive(Deserialize)]
struct Retry {
    attempt: Option<u64>,
    status: Text,
    duration: Option<f64>,
    #[serde(default)]
    message: Text,
    #[serde(default)]
    trace: Text,
    #[serde(default)]
    start: Loose<f64>,
    #[serde(default)]
    stdout: Loose<Printed>,
    #[serde(default)]
    stderr: Loose<Printed>,
}

impl Prints for Test {
    fn output(&mut self) -> (Vec<&mut Printed>, bool) {
        (vec![&mut self.stdout.0, &mut self.stderr.0], &*self.status != "passed")
    }
}

impl Prints for Retry {
    fn output(&mut self) -> (Vec<&mut Printed>, bool) {
        (vec![&mut self.stdout.0, &mut self.stderr.0], &*self.status != "passed")
    }
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |Document { results }| {
        let (summary, before, listed) =
            (results.summary.unwrap_or_default(), cases.shown(), results.tests.len());
        cases.saw(summary.start.and_then(time::of_epoch));
        let is_timed = results.tests.iter().any(|test| time::of_epoch(test.0.start.0).is_some());
        for Trimmed(test) in results.tests {
            // Playwright's word for a test that it stopped when the run was given up.
            if &*test.raw_status == "interrupted" {
                cases.never_ran(&test.name);
            }
            let place = (!is_timed).then(|| cases.next_place(None));
            cases.push(test.case(cases)?.listed(place))?;
        }
        cases.counts_failures(before, summary.failed.0);
        cases.counts_tests(listed, summary.tests.0);
        Ok(())
    })
}

impl Test {
    fn case(&self, cases: &Cases) -> Result<Case, Cause> {
        let titles: Vec<&str> = match &self.suite {
            Either::First(titles) => titles.iter().map(|title| &**title).collect(),
            Either::Second(name) if !name.is_empty() => name.split(" > ").collect(),
            _ => Vec::new(),
        };
        let suite = if titles.is_empty() {
            identity::of_file(&self.file_path)
        } else {
            identity::join(&titles, " > ")
        };
        let mut carried = Carried::of_tags(&self.tags.0);
        self.labels.0.0.iter().for_each(|(key, value)| carried.property(key, &value.0));
        let case = Case::new(&suite, &self.name, &self.file_path, self.executions(cases)?);
        Ok(case.titled_by(titles).by_file(identity::is_script(&self.file_path)).labelled(carried))
    }

    fn executions(&self, cases: &Cases) -> Result<Vec<Execution>, Cause> {
        let status = match (status(&self.status)?, self.raw_status.parse()) {
            (Status::Failed | Status::Pending, Ok(Status::Timeout)) => Status::Timeout,
            (status, _) => status,
        };
        let last = Execution::new(status, self.duration, &message::join(&self.message, &self.trace))
            .ran(time::of_epoch(self.start.0), &self.thread_id.0)
            .printed(&Printed::from_iter([&self.stdout.0, &self.stderr.0]).text(), cases);
        let retries = self.retries.or(self.retry);
        let mut listed: Vec<_> = self.retry_attempts.iter().flatten().map(|retry| &retry.0).collect();
        listed.sort_by_key(|retry| retry.attempt);
        let Some(&newest) = listed.last() else {
            let flaky = self.flaky == Some(true) && status == Status::Passed;
            return last.after_retries(retries.unwrap_or(0).max(u64::from(flaky)), &[]);
        };
        let mut executions =
            listed.iter().map(|retry| retry.execution(cases)).collect::<Result<Vec<_>, _>>()?;

        // The format now leaves the final attempt out of the list; earlier drafts had it in.
        let alike = self::status(&newest.status)?.is_failure() == status.is_failure();
        let lists_final = alike
            && match retries {
                _ if !status.is_failure() => true,
                Some(retries) => listed.len() as u64 > retries,
                None => newest.attempt.is_some() && newest.duration == self.duration,
            };
        match executions.last_mut() {
            Some(listed) if lists_final => listed.message = listed.message.take().or(last.message),
            _ => executions.push(last),
        }
        Ok(executions)
    }
}

impl Retry {
    fn execution(&self, cases: &Cases) -> Result<Execution, Cause> {
        Ok(Execution::new(status(&self.status)?, self.duration, &message::join(&self.message, &self.trace))
            .ran(time::of_epoch(self.start.0), "")
            .printed(&Printed::from_iter([&self.stdout.0, &self.stderr.0]).text(), cases))
    }
}

fn status(text: &str) -> Result<Status, Cause> {
    if text == "other" { Ok(Status::Pending) } else { text.parse() }
}
