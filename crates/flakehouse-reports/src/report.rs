//! What is read from the reports of one launch.

use std::{
    collections::HashMap,
    io::{self, Read},
    ops::Range,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Format, Labels, Status,
    runner::{self, Runner},
};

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
    pub(crate) labels: Vec<Labels>,
    pub(crate) renames: Vec<Rename>,
    pub(crate) run_errors: Vec<String>,
    pub(crate) origins: Vec<Origin>,
    /// Who wrote the reports, if that is known and one for all.
    pub(crate) runner: Option<Runner>,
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

/// A case whose history may be stored under another name: the one that the first release gave it.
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

/// Whether some results are an earlier run's, which a build cache has brought back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cached {
    /// Nothing suggests it.
    No,
    /// They are, if another launch had them with the same time.
    Maybe,
    /// They are.
    Yes,
}

/// Some attempts from one of the files that a build cache might bring back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// Their positions in [`Report::attempts`]. It is never empty.
    pub attempts: Range<usize>,
    /// When the file says that they began.
    pub started_at: Option<DateTime<Utc>>,
    /// Whether they are an earlier run's.
    pub cached: Cached,
}

impl Report {
    /// The labels of each attempt that was read, in the order of [`Self::attempts`].
    pub fn labels(&self) -> &[Labels] {
        &self.labels
    }

    /// Whether the run failed in a way that no test accounts for, such as in a global set-up.
    pub fn has_run_error(&self) -> bool {
        !self.run_errors.is_empty()
    }

    /// The cases that had another name, in the order of their attempts.
    pub fn renames(&self) -> &[Rename] {
        &self.renames
    }

    /// How the run failed or was cut short, where no test accounts for it. One line each.
    pub fn run_errors(&self) -> &[String] {
        &self.run_errors
    }

    /// What tells a replayed result from a new one, in the order of the attempts.
    pub fn origins(&self) -> &[Origin] {
        &self.origins
    }

    /// Decides which results are replayed, for a caller that reads a project's launches in turn.
    /// `was_seen` gets the first attempt and the time of each of the [`origins`](Self::origins).
    pub fn find_replays(&mut self, mut was_seen: impl FnMut(&Attempt, DateTime<Utc>) -> bool) {
        for Origin { attempts, started_at, cached } in &mut self.origins {
            let was_seen = started_at.is_some_and(|time| was_seen(&self.attempts[attempts.start], time));
            if *cached == Cached::Maybe {
                *cached = if was_seen { Cached::Yes } else { Cached::No };
            }
        }
        let new = self.origins.iter().filter(|origin| origin.cached != Cached::Yes);
        self.started_at = new.filter_map(|origin| origin.started_at).min().or(self.started_at);
    }

    /// How to have its runner go on after a failure, as in "give nextest --no-fail-fast".
    pub fn keep_going(&self) -> &'static str {
        Runner::keep_going(self.runner)
    }

    /// Adds a warning for the user.
    pub fn note(&mut self, text: &str) {
        self.notes.push(text.into());
    }

    /// Takes the errors of the run that only the runner's `output` shows, such as a missed coverage threshold.
    pub fn printed(&mut self, output: impl Read) -> io::Result<()> {
        let errors = runner::run_errors(output)?;
        self.run_errors.extend(errors.iter().map(|line| format!("the runner printed: {line}")));
        Ok(())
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
        // pytest has another status only if the run failed.
        let fails_with_one = self.runner == Some(Runner::Pytest);
        let why = match code {
            0 => return,
            _ if failed == 0 => "and the reports show no failure",
            7 if self.runner == Some(Runner::Mocha) && failed != 7 => "which is Node's for an uncaught error",
            // Some runners exit with the number of failures.
            1..124 if !fails_with_one || code == 1 => return,
            _ if code == failed && !fails_with_one => return,
            _ => "which means that it was stopped or crashed",
        };
        self.run_errors.push(format!("the runner exited with {code}, {why}"));
    }
}
