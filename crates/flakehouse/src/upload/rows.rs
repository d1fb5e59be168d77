//! Builds batches of attempts from rows.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, AsArray, Int32Builder, Int64Array, Int64Builder, RecordBatch, StringViewArray,
    StringViewBuilder, UInt32Array,
};
use arrow::compute::take;
use arrow::datatypes::Int64Type;
use datafusion::common::HashMap;
use flakehouse_reports::table::Row;

use super::labels::LabelsBuilder;
use crate::schema::{ATTEMPTS, MAX_DURATION_MS, OPTIONAL};
use crate::{Result, batch, case_id};

const TEXTS: [&str; 14] = [
    "suite",
    "name",
    "launch_id",
    "environment",
    "commit_sha",
    "branch",
    "source",
    "url",
    "status",
    "message",
    "file",
    "job_id",
    "worker",
    "output",
];

pub(super) struct Rows {
    texts: [StringViewBuilder; TEXTS.len()],
    times: Int64Builder,
    starts: Int64Builder,
    run_attempts: Int32Builder,
    attempts: Int32Builder,
    positions: Int32Builder,
    durations: Int64Builder,
    labels: LabelsBuilder,
}

impl Default for Rows {
    fn default() -> Self {
        Self {
            texts: TEXTS.map(|_| StringViewBuilder::new().with_deduplicate_strings()),
            times: Int64Builder::new(),
            starts: Int64Builder::new(),
            run_attempts: Int32Builder::new(),
            attempts: Int32Builder::new(),
            positions: Int32Builder::new(),
            durations: Int64Builder::new(),
            labels: LabelsBuilder::default(),
        }
    }
}

impl Rows {
    /// A missing time or attempt number is filled in later, once the whole table has been seen.
    pub(super) fn push<'a>(
        &mut self,
        row: &Row,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        let texts = [
            Some(row.suite),
            Some(row.name),
            Some(row.launch_id),
            Some(row.environment),
            row.commit_sha,
            row.branch,
            row.source.or(Some("automated")),
            row.url,
            Some(row.status.as_str()),
            row.message,
            row.file,
            row.job_id,
            row.worker,
            row.output,
        ];
        self.texts.iter_mut().zip(texts).for_each(|(column, text)| column.append_option(text));
        self.times.append_value(row.launch_time.map_or(0, |time| time.timestamp_micros()));
        self.starts.append_option(row.started_at.map(|time| time.timestamp_micros()));
        self.run_attempts.append_value(row.run_attempt as i32);
        self.attempts.append_value(row.attempt.unwrap_or(1) as i32);
        self.positions.append_option(row.position.map(|position| position as i32));
        self.durations.append_option(row.duration_ms);
        self.labels.push(labels)
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    /// The rows so far, leaving none.
    pub(super) fn take(&mut self) -> Result<RecordBatch> {
        let Self {
            texts,
            mut times,
            mut starts,
            mut run_attempts,
            mut attempts,
            mut positions,
            mut durations,
            labels,
        } = std::mem::take(self);
        let texts = TEXTS.into_iter().zip(texts.map(|mut column| Arc::new(column.finish()) as ArrayRef));
        let others: [(&str, ArrayRef); 7] = [
            ("launch_time", Arc::new(times.finish())),
            ("started_at", Arc::new(starts.finish())),
            ("run_attempt", Arc::new(run_attempts.finish())),
            ("attempt", Arc::new(attempts.finish())),
            ("position", Arc::new(positions.finish())),
            ("duration_ms", Arc::new(durations.finish())),
            ("labels", labels.finish()?),
        ];
        complete(&RecordBatch::try_from_iter(texts.chain(others))?)
    }
}

/// Adds `case_id`, drops durations that cannot be true, and gives the batch the stored schema.
pub(super) fn complete(rows: &RecordBatch) -> Result<RecordBatch> {
    let (suites, names) = (batch::text(rows, "suite"), batch::text(rows, "name"));
    let mut ids = Vec::new();
    let mut known = HashMap::new();
    let cases = (0..rows.num_rows()).map(|row| {
        *known.entry((suites.value(row), names.value(row))).or_insert_with_key(|(suite, name)| {
            ids.push(case_id(suite, name));
            ids.len() as u32 - 1
        })
    });
    let cases = UInt32Array::from_iter_values(cases);
    let rows = batch::with(rows, "case_id", take(&StringViewArray::from_iter_values(ids), &cases, None)?)?;
    let durations = rows["duration_ms"].as_primitive::<Int64Type>();
    let durations: Int64Array = durations.unary_opt(|ms| (0..=MAX_DURATION_MS).contains(&ms).then_some(ms));
    batch::padded(&batch::with(&rows, "duration_ms", durations)?, &ATTEMPTS, |name| OPTIONAL.contains(&name))
}
