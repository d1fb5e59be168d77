//! From a row's cells to its values.

use std::{borrow::Cow, collections::HashMap};

use chrono::{DateTime, Utc};

use super::{Column, Decimal, Options, mapping::is_blank};
use crate::{Cause, Status, attempt::fold, error::excerpt, identity, limits, message, number, stored_output};

/// Rows of one launch repeat their time, so a small cache saves nearly all parsing.
const CACHED_TIME_BYTES: usize = 2 << 20;

/// One attempt of a table. Text is trimmed, and an empty cell is `None` or `""`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// The launch; never empty.
    pub launch_id: &'a str,
    /// `None` only when the table has no such column.
    pub launch_time: Option<DateTime<Utc>>,
    /// The platform or matrix entry.
    pub environment: &'a str,
    /// The commit tested.
    pub commit_sha: Option<&'a str>,
    /// Its branch.
    pub branch: Option<&'a str>,
    /// `automated` or `manual`.
    pub source: Option<&'a str>,
    /// A link to the CI job.
    pub url: Option<&'a str>,
    /// The case's suite.
    pub suite: &'a str,
    /// The case's name; never empty.
    pub name: &'a str,
    /// The CI re-run; 1 if not given.
    pub run_attempt: u32,
    /// The runner's own try, if given.
    pub attempt: Option<u32>,
    /// How the attempt ended.
    pub status: Status,
    /// How long it took.
    pub duration_ms: Option<i64>,
    /// Cut to [`limits::MESSAGE_BYTES`].
    pub message: Option<&'a str>,
    /// The case's source file.
    pub file: Option<&'a str>,
    /// The upload of reports that brought the attempt.
    pub job_id: Option<&'a str>,
    /// Its place in that job's order of running. It is at most `i32::MAX`.
    pub position: Option<u32>,
    /// When it began.
    pub started_at: Option<DateTime<Utc>>,
    /// The process or thread that ran it.
    pub worker: Option<&'a str>,
    /// If it failed, what [`stored_output`] keeps of its output.
    pub output: Option<&'a str>,
}

impl Row<'_> {
    /// The bytes of its text, by which a caller can bound the rows that it gathers.
    pub fn bytes(&self) -> usize {
        let optional =
            [self.commit_sha, self.branch, self.url, self.message, self.file, self.worker, self.output];
        let texts = [self.launch_id, self.environment, self.suite, self.name];
        texts.into_iter().chain(optional.into_iter().flatten()).map(str::len).sum()
    }
}

/// A row's text, indexed by `Column`.
pub(super) type Cells<'a> = [&'a str; Column::ALL.len()];

pub(super) struct RowReader<'m> {
    options: &'m Options,
    timed: bool,
    decimal: Option<Decimal>,
    /// A lone point may set off thousands, as it does where the separator is a semicolon.
    doubt_points: bool,
    last_time: (String, DateTime<Utc>),
    times: HashMap<String, DateTime<Utc>>,
    /// What the last row borrows, where its cells needed cleaning.
    suite: String,
    name: String,
    message: Option<String>,
    output: Option<String>,
}

impl<'m> RowReader<'m> {
    pub(super) fn new(
        options: &'m Options,
        timed: bool,
        decimal: Option<Decimal>,
        doubt_points: bool,
    ) -> Self {
        let doubt_points = doubt_points && decimal.or(options.mapping.decimal).is_none();
        Self {
            options,
            timed,
            decimal,
            doubt_points,
            last_time: Default::default(),
            times: HashMap::new(),
            suite: String::new(),
            name: String::new(),
            message: None,
            output: None,
        }
    }

    pub(super) fn row<'a>(&'a mut self, cells: &Cells<'a>) -> Result<Row<'a>, Cause> {
        let text = |column: Column| cells[column as usize].trim();
        let given = |column| Some(text(column)).filter(|text| !text.is_empty());
        let required = |column| given(column).ok_or(Cause::EmptyCell(column));
        let is_long = |&column: &Column| {
            !matches!(column, Column::Message | Column::Output) && text(column).len() > limits::CELL_BYTES
        };
        if let Some(column) = Column::ALL.into_iter().find(is_long) {
            return Err(Cause::LongCell(column));
        }
        let launch_id = required(Column::LaunchId)?;
        let name = required(Column::Name)?;
        let launch_time = self.timed.then(|| self.time(text(Column::LaunchTime))).transpose()?;
        let duration_ms = given(Column::DurationMs).map_or(Ok(None), |text| self.duration(text))?;
        self.message = given(Column::Message).and_then(message::clean);
        let status = self.options.mapping.status(text(Column::Status))?;
        self.output = given(Column::Output).filter(|_| status.is_failure()).and_then(stored_output);
        let filled = |column| given(column).filter(|text| !is_blank(text));
        let started_at = filled(Column::StartedAt).map(|text| self.options.mapping.time(text)).transpose()?;
        Ok(Row {
            launch_id,
            name: Some(normal(name, &mut self.name))
                .filter(|name| !name.is_empty())
                .ok_or(Cause::EmptyCell(Column::Name))?,
            status,
            launch_time,
            environment: text(Column::Environment),
            commit_sha: given(Column::CommitSha),
            branch: given(Column::Branch),
            source: given(Column::Source).map(source).transpose()?,
            url: given(Column::Url),
            suite: normal(text(Column::Suite), &mut self.suite),
            run_attempt: ordinal(Column::RunAttempt, text(Column::RunAttempt), 1)?.unwrap_or(1),
            attempt: ordinal(
                Column::Attempt,
                text(Column::Attempt),
                self.options.first_number(Column::Attempt),
            )?,
            duration_ms,
            message: self.message.as_deref(),
            file: given(Column::File),
            job_id: given(Column::JobId),
            position: filled(Column::Position).map(position).transpose()?,
            started_at,
            worker: given(Column::Worker),
            output: self.output.as_deref(),
        })
    }

    fn duration(&self, text: &str) -> Result<Option<i64>, Cause> {
        if self.doubt_points && text.contains('.') && number::decimal_of(text).is_none() {
            return Err(Cause::AmbiguousNumber(excerpt(text)));
        }
        self.options.mapping.duration_assuming(text, self.decimal)
    }

    fn time(&mut self, text: &str) -> Result<DateTime<Utc>, Cause> {
        if text.is_empty() || text != self.last_time.0 {
            self.last_time.1 = match self.times.get(text) {
                Some(&time) => time,
                None => {
                    if self.times.len() * text.len() >= CACHED_TIME_BYTES {
                        self.times.clear();
                    }
                    let time = self.options.mapping.time(text)?;
                    *self.times.entry(text.to_owned()).or_insert(time)
                }
            };
            text.clone_into(&mut self.last_time.0);
        }
        Ok(self.last_time.1)
    }
}

fn normal<'a>(text: &'a str, spare: &'a mut String) -> &'a str {
    match identity::normal(text) {
        Cow::Borrowed(text) => text,
        Cow::Owned(text) => {
            *spare = text;
            spare
        }
    }
}

fn source(text: &str) -> Result<&str, Cause> {
    if matches!(text, "automated" | "manual") {
        return Ok(text);
    }
    match fold(text).as_str() {
        "automated" | "automatic" | "automation" | "auto" => Ok("automated"),
        "manual" => Ok("manual"),
        _ => Err(Cause::not_one_of("source", text, ["automated", "manual"])),
    }
}

/// A data frame writes whole numbers as `2.0` once their column has a gap.
fn whole(text: &str) -> &str {
    match text.split_once(['.', ',']) {
        Some((whole, "0" | "00")) => whole,
        _ => text,
    }
}

fn position(text: &str) -> Result<u32, Cause> {
    let number = whole(text).parse().ok().filter(|number| i32::try_from(*number).is_ok());
    number.ok_or_else(|| Cause::BadPosition(excerpt(text)))
}

/// A number from 1, out of a column whose first is `first`.
fn ordinal(column: Column, text: &str, first: u32) -> Result<Option<u32>, Cause> {
    match whole(text).parse::<u32>().map(|number| number.saturating_add(1 - first)) {
        Ok(number @ 1..=limits::ATTEMPT) => Ok(Some(number)),
        _ if is_blank(text) => Ok(None),
        _ if first == 0 => Err(Cause::BadRetry(excerpt(text))),
        Ok(0) if column == Column::Attempt => Err(Cause::AttemptZero),
        _ => Err(Cause::BadAttempt(column, excerpt(text))),
    }
}
