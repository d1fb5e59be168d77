//! What is read from the reports of one launch.

use std::{collections::HashMap, ops::Deref};

use chrono::{DateTime, Utc};

use crate::{Attempt, Format, Labels, Status};

/// The reports of one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Every attempt, a case's together and in order. Two results of a case share an `attempt`
    /// only if the runner repeated the test without retrying it, as `go test -count` does.
    pub attempts: Vec<Attempt>,
    /// The earliest timestamp in the reports.
    pub started_at: Option<DateTime<Utc>>,
    /// A SHA-256 of the content, whatever the files' names, order and compression.
    pub digest: [u8; 32],
    /// The files read.
    pub files: Vec<ReportFile>,
    /// Files passed over, and warnings.
    pub notes: Vec<String>,
    /// Whether the run failed in a way that no test accounts for, such as in a global set-up. A note says how.
    pub has_run_error: bool,
}

/// One file of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReportFile {
    /// Its name or path.
    pub name: String,
    /// The format it was read as.
    pub format: Format,
    /// How many attempts it holds.
    pub attempts: usize,
}

/// A case whose history may be stored under another name: the one that version 0.1 gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rename {
    /// The case, as the position of its first attempt in [`Report::attempts`].
    pub first_attempt: usize,
    /// Its former suite.
    pub former_suite: String,
    /// Its former name. Several cases may have had one.
    pub former_name: String,
}

/// A [`Report`] with its labels, its cases' former names and the run's errors. A [`Reader`](crate::Reader) gives one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DetailedReport {
    pub(crate) report: Report,
    /// One for each attempt.
    pub(crate) labels: Vec<Labels>,
    pub(crate) renames: Vec<Rename>,
    pub(crate) run_errors: Vec<String>,
    /// Whether the runner's only exit status for failed tests is 1.
    pub(crate) fails_with_one: bool,
}

impl DetailedReport {
    /// The labels of each of [`Report::attempts`], in the same order.
    pub fn labels(&self) -> &[Labels] {
        &self.labels
    }

    /// The cases that had another name, in the order of their attempts.
    pub fn renames(&self) -> &[Rename] {
        &self.renames
    }

    /// How the run failed or was cut short, where no test accounts for it. One line each.
    pub fn run_errors(&self) -> &[String] {
        &self.run_errors
    }

    /// Holds the runner's exit status against the reports: one that no failed test explains is an
    /// error of the run.
    pub fn exited_with(&mut self, code: i64) {
        let mut results = HashMap::new();
        for attempt in self.attempts.iter().filter(|a| a.status.is_failure() || a.status == Status::Passed) {
            let result = results.entry((&attempt.suite, &attempt.name)).or_default();
            *result = (attempt.attempt, attempt.status.is_failure()).max(*result);
        }
        let failed = results.values().filter(|(_, failed)| *failed).count() as i64;
        let why = match code {
            0 => return,
            _ if failed == 0 => "and the reports show no failure",
            // Some runners exit with the number of failures.
            1..124 if !self.fails_with_one || code == 1 => return,
            _ if code == failed && !self.fails_with_one => return,
            _ => "which means that it was stopped or crashed",
        };
        self.run_errors.push(format!("the runner exited with {code}, {why}"));
        self.report.has_run_error = true;
    }

    /// The report alone.
    pub fn into_report(self) -> Report {
        self.report
    }
}

impl Deref for DetailedReport {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.report
    }
}

impl From<Report> for DetailedReport {
    fn from(report: Report) -> Self {
        let labels = vec![Labels::new(); report.attempts.len()];
        let run_errors = report.has_run_error.then(|| "the run has an error outside its tests".to_owned());
        Self {
            report,
            labels,
            renames: Vec::new(),
            run_errors: run_errors.into_iter().collect(),
            fails_with_one: false,
        }
    }
}
