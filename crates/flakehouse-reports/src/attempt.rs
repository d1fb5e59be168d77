//! What every reader yields.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Cause, budget::OVERHEAD};

/// One execution of a case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The class, file or package that holds the case. It may be empty.
    pub suite: String,
    /// The case's name, unique within its suite.
    pub name: String,
    /// The source file, as reported. It is no part of the case's identity.
    pub file: Option<String>,
    /// The position among the case's attempts, from 1, in the order they ran.
    pub attempt: u32,
    /// How it ended.
    pub status: Status,
    /// How long it took, if the report says.
    pub duration_ms: Option<i64>,
    /// Why it failed, cut to [`MESSAGE_BYTES`](crate::limits::MESSAGE_BYTES).
    pub message: Option<String>,
    /// When and where it ran, and what it printed.
    pub trace: Trace,
}

/// What a report tells of how an attempt ran. Each part is `None` where it does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trace {
    /// Its place among the report's attempts, from 1, in the order of running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<DateTime<Utc>>,
    /// The process or thread that ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<Box<str>>,
    /// If it failed, what [`stored_output`](crate::stored_output) keeps of its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Box<str>>,
}

impl Trace {
    /// What its worker takes. Output has an allowance of its own.
    pub(crate) fn bytes(&self) -> usize {
        self.worker.as_deref().map_or(0, |worker| worker.len() + OVERHEAD)
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It did what was expected.
    Passed,
    /// An assertion failed.
    Failed,
    /// Something other than an assertion went wrong.
    Error,
    /// It ran out of time.
    Timeout,
    /// It was stopped before its end.
    Aborted,
    /// It did not run.
    Skipped,
    /// It is not written yet, or reached no verdict.
    Pending,
}

impl Status {
    /// Every status.
    pub const ALL: [Self; 7] =
        [Self::Passed, Self::Failed, Self::Error, Self::Timeout, Self::Aborted, Self::Skipped, Self::Pending];

    /// The name stored in the `status` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Aborted => "aborted",
            Self::Skipped => "skipped",
            Self::Pending => "pending",
        }
    }

    /// Whether it counts as a failure.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Error | Self::Timeout | Self::Aborted)
    }

    fn spelled(word: &str) -> Option<Self> {
        Some(match word {
            "passed" | "pass" | "passing" | "ok" | "success" | "successful" | "succeeded" | "xpass"
            | "xpassed" => Self::Passed,
            "failed" | "fail" | "failing" | "failure" | "notok" | "nok" => Self::Failed,
            "error" | "errored" | "broken" | "crashed" => Self::Error,
            "timeout" | "timedout" => Self::Timeout,
            "aborted" | "abort" | "cancelled" | "canceled" | "interrupted" => Self::Aborted,
            "skipped" | "skip" | "ignored" | "disabled" | "notrun" | "notexecuted" | "xfail" | "xfailed" => {
                Self::Skipped
            }
            "pending" | "todo" | "untested" | "inconclusive" => Self::Pending,
            _ => return None,
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Takes the usual spellings, in any case: `pass`, `OK`, `FAIL`, `timed out`, `not_run`.
impl FromStr for Status {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        Self::spelled(text)
            .or_else(|| Self::spelled(&fold(text)))
            .ok_or_else(|| Cause::not_one_of("status", text, Self::ALL.map(Self::as_str)))
    }
}

/// A word without its case, spaces and punctuation.
pub(crate) fn fold(text: &str) -> String {
    let letters = text.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
