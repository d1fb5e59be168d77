//! What is read from the reports of one launch.

use std::ops::Deref;

use chrono::{DateTime, Utc};

use crate::{Attempt, Format, Labels};

/// The reports of one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Every attempt, a case's together and in order. (`suite`, `name`, `attempt`) is unique.
    pub attempts: Vec<Attempt>,
    /// The earliest timestamp in the reports.
    pub started_at: Option<DateTime<Utc>>,
    /// A SHA-256 of the content, whatever the files' names, order and compression.
    pub digest: [u8; 32],
    /// The files read.
    pub files: Vec<ReportFile>,
    /// Files passed over, and warnings.
    pub notes: Vec<String>,
    /// Whether the run failed in a way that no attempt shows, such as in a global set-up. A note says how.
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

/// A [`Report`] together with the labels that it carries. A [`Reader`](crate::Reader) gives one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DetailedReport {
    pub(crate) report: Report,
    /// One for each attempt.
    pub(crate) labels: Vec<Labels>,
}

impl DetailedReport {
    /// The labels of each of [`Report::attempts`], in the same order.
    pub fn labels(&self) -> &[Labels] {
        &self.labels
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
        Self { labels: vec![Labels::new(); report.attempts.len()], report }
    }
}
