//! The columns a table may have.

use std::{fmt, str::FromStr};

use serde::Serialize;

use crate::{Cause, attempt::fold};

/// A column of `attempts` that a table can fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    /// Required: the launch.
    LaunchId,
    /// When the launch ran.
    LaunchTime,
    /// The platform or matrix entry.
    Environment,
    /// The commit tested.
    CommitSha,
    /// Its branch.
    Branch,
    /// `automated` or `manual`.
    Source,
    /// A link to the CI job.
    Url,
    /// The case's suite.
    Suite,
    /// Required: the case's name.
    Name,
    /// The CI re-run, from 1.
    RunAttempt,
    /// The runner's own try, from 1.
    Attempt,
    /// Required: how the attempt ended.
    Status,
    /// How long it took.
    DurationMs,
    /// Why it failed.
    Message,
    /// The case's source file.
    File,
    /// The upload of reports that brought the attempt, such as one shard's.
    JobId,
    /// The attempt's place in its job's order of running.
    Position,
    /// When the attempt began.
    StartedAt,
    /// The process or thread that ran it.
    Worker,
    /// What a failed attempt printed.
    Output,
}

impl Column {
    /// Every column, in the order of declaration.
    pub const ALL: [Self; 20] = [
        Self::LaunchId,
        Self::LaunchTime,
        Self::Environment,
        Self::CommitSha,
        Self::Branch,
        Self::Source,
        Self::Url,
        Self::Suite,
        Self::Name,
        Self::RunAttempt,
        Self::Attempt,
        Self::Status,
        Self::DurationMs,
        Self::Message,
        Self::File,
        Self::JobId,
        Self::Position,
        Self::StartedAt,
        Self::Worker,
        Self::Output,
    ];

    /// Its name in `attempts`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::LaunchId => "launch_id",
            Self::LaunchTime => "launch_time",
            Self::Environment => "environment",
            Self::CommitSha => "commit_sha",
            Self::Branch => "branch",
            Self::Source => "source",
            Self::Url => "url",
            Self::Suite => "suite",
            Self::Name => "name",
            Self::RunAttempt => "run_attempt",
            Self::Attempt => "attempt",
            Self::Status => "status",
            Self::DurationMs => "duration_ms",
            Self::Message => "message",
            Self::File => "file",
            Self::JobId => "job_id",
            Self::Position => "position",
            Self::StartedAt => "started_at",
            Self::Worker => "worker",
            Self::Output => "output",
        }
    }

    pub(crate) fn is_required(self) -> bool {
        matches!(self, Self::LaunchId | Self::Name | Self::Status)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Column {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        let word = fold(text);
        let found = Self::ALL.into_iter().find(|column| fold(column.as_str()) == word);
        found.ok_or_else(|| Cause::not_one_of("column", text, Self::ALL.map(Self::as_str)))
    }
}
