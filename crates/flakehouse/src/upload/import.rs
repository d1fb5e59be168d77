//! Imports tables of many launches, of any size: sorted in chunks, then merged into one file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::path::PathBuf;

use arrow::array::{Int32Array, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use chrono::{DateTime, Utc};
use flakehouse_reports::table::{Column, Mapping, Options};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::columns::Columns;
use super::launch::upload_key;
use super::rows::Rows;
use super::{UploadError, Uploaded};
use crate::scan::{Files, spool_attempts};
use crate::schema::ATTEMPTS;
use crate::store::Part;
use crate::store::manifest::{LaunchKey, Span, latest_time};
use crate::store::order::{Launches, Sorted};
use crate::store::writer::AttemptsWriter;
use crate::{Project, Result, Store, batch};

const BATCH_ROWS: usize = 64 << 10;

/// A table to read.
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) content: File,
    /// `None` for a file found under `results/`, which must have the documented schema.
    pub(crate) options: Option<Options>,
    /// The setting `keep_output`.
    pub(crate) keeps_output: bool,
}

impl Table {
    /// The key of the upload that this table becomes.
    pub(crate) fn key(&mut self) -> Result<String> {
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
        let mut hash = || {
            self.content.rewind()?;
            loop {
                match self.content.read(&mut buffer)? {
                    0 => return self.content.rewind(),
                    read => hasher.update(&buffer[..read]),
                }
            }
        };
        hash().map_err(|source| UploadError::Unreadable { file: self.name.clone(), source })?;
        upload_key(&self.options, &hasher.finalize())
    }
}

impl Project {
    /// Stores tables of many launches, each as one upload: CSV or JSON Lines, gzipped or not, or
    /// Parquet. If any of them is bad, none is stored.
    pub async fn import(&self, paths: &[PathBuf], mapping: &Mapping) -> Result<Vec<Uploaded>> {
        self.import_with(paths, &mapping.clone().into()).await
    }

    /// Like [`Self::import`], with columns that become labels, or attempts that count from 0.
    pub async fn import_with(&self, paths: &[PathBuf], options: &Options) -> Result<Vec<Uploaded>> {
        let mut files = Vec::new();
        for path in paths {
            let name = path.display().to_string();
            let content =
                seekable(path).map_err(|source| UploadError::Unreadable { file: name.clone(), source })?;
            files.push(self.prepare_import(name, content, options).await?);
        }
        let mut uploads = Vec::new();
        for file in files {
            uploads.push(self.publish_import(file).await?);
        }
        Ok(uploads)
    }

    /// Like [`Self::import_with`], for one open file. Errors call it `name`.
    pub async fn import_file(&self, name: &str, content: File, options: &Options) -> Result<Uploaded> {
        self.publish_import(self.prepare_import(name.into(), content, options).await?).await
    }

    async fn prepare_import(
        &self,
        name: String,
        content: File,
        options: &Options,
    ) -> Result<(Prepared, String)> {
        let (options, keeps_output) = (Some(options.clone()), self.keeps_output().await?);
        let mut table = Table { name: name.clone(), content, options, keeps_output };
        let key = table.key()?;
        Ok((prepare(&self.store, table).await?.ok_or(UploadError::Empty(name))?, key))
    }

    async fn publish_import(&self, (prepared, key): (Prepared, String)) -> Result<Uploaded> {
        let Prepared { part, span, left_out } = prepared;
        let backfill = span.launch.is_none();
        Ok(Uploaded { left_out, ..self.publish(part, &key, backfill).await? })
    }
}

/// A table is read twice, for its key and for its rows, so a pipe is copied first.
fn seekable(path: &std::path::Path) -> std::io::Result<File> {
    let mut source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ if path.is_file() => return File::open(path),
        _ => Box::new(File::open(path)?),
    };
    let mut copy = tempfile::tempfile()?;
    std::io::copy(&mut source, &mut copy)?;
    Ok(copy)
}

/// A table as a sorted file of attempts.
pub(crate) struct Prepared {
    pub(crate) part: Part,
    pub(crate) span: Span,
    left_out: Vec<String>,
}

/// Gives nothing if the table has no attempts.
pub(crate) async fn prepare(store: &Store, table: Table) -> Result<Option<Prepared>> {
    let (name, keeps_output) = (table.name.clone(), table.keeps_output);
    let (sender, mut receiver) = mpsc::channel(4);
    let reader = spawn_blocking(move || read(table, &sender));

    let chunk_bytes = (store.memory_budget() / 4).min(512 << 20);
    let mut launches = LaunchTimes::default();
    let (mut sorted, mut chunk, mut bytes, mut done) = (Vec::new(), Vec::new(), 0, 0);
    let mut encoding = None;
    loop {
        let rows: Option<RecordBatch> = receiver.recv().await;
        if let Some(rows) = &rows {
            launches.note(rows);
            bytes += rows.get_array_memory_size();
            done += rows.num_rows() as u64;
            store.report("reading", done, None);
            chunk.push(match keeps_output {
                true => rows.clone(),
                false => batch::with(rows, "output", StringViewArray::new_null(rows.num_rows()))?,
            });
        }
        if rows.is_none() || bytes >= chunk_bytes {
            // One chunk is sorted and encoded while the next is read.
            if let Some(previous) = encoding.take() {
                sorted.extend(Result::<Result<Option<_>>>::Ok(previous.await?)??);
            }
            let full = std::mem::take(&mut chunk);
            (encoding, bytes) = (Some(spawn_blocking(move || sort_chunk(full))), 0);
        }
        if rows.is_none() {
            break;
        }
    }
    let Found { times: has_times, attempts: is_numbered, left_out } = reader.await??;
    if let Some(last) = encoding {
        sorted.extend(last.await??);
    }

    let times = launches.finish(has_times);
    if let Some((launch, &time)) = times.iter().max_by_key(|(launch, time)| (**time, &launch.launch_id))
        && let Some(time) =
            DateTime::from_timestamp_micros(time).filter(|time| *time > latest_time(Utc::now()))
    {
        return Err(
            UploadError::Future { what: format!("{name}: the launch {:?}", launch.launch_id), time }.into()
        );
    }
    let (files, total, mut done) =
        (Files::by_case(sorted.into_iter().map(|(part, _): (Part, Span)| part).collect()), done, 0);
    let reader = store.reader();
    let file = spool_attempts(&reader, files, |rows| {
        done += rows.num_rows() as u64;
        store.report("merging", done, Some(total));
        let launches = Launches::of(&rows);
        let time_of: Vec<i64> = launches.owned().map(|launch| times[&launch]).collect();
        let times = TimestampMicrosecondArray::from_iter_values(
            launches.of_row.iter().map(|&at| time_of[at as usize]),
        );
        let rows = batch::with(&rows, "launch_time", times.with_timezone("UTC"))?;
        let order = Sorted::attempts(&rows);
        let sorted = batch::pick(&rows, &order.rows)?;
        if is_numbered { Ok(sorted) } else { number_repeats(&name, &sorted, &order) }
    });
    Ok(file.await?.map(|(part, span)| Prepared { part, span, left_out }))
}

fn sort_chunk(pieces: Vec<RecordBatch>) -> Result<Option<(Part, Span)>> {
    let rows = batch::stack(&ATTEMPTS, &pieces)?;
    drop(pieces);
    let mut writer = AttemptsWriter::new()?;
    for slice in Sorted::attempts(&rows).rows.chunks(BATCH_ROWS) {
        writer.write(&batch::pick(&rows, slice)?)?;
    }
    writer.finish()
}

/// Numbers a case's repeats within a launch in row order, which sorting and merging have kept.
fn number_repeats(file: &str, sorted: &RecordBatch, order: &Sorted) -> Result<RecordBatch> {
    let runs = order.rows.chunk_by(|&a, &b| order.same(a, b));
    let numbers = Int32Array::from_iter_values(runs.flat_map(|run| 1..=run.len() as i32));
    if let Some(row) = numbers.values().iter().position(|&number| number > u16::MAX.into()) {
        let launch_id = batch::text(sorted, "launch_id").value(row).into();
        return Err(UploadError::Repeats { file: file.into(), launch_id }.into());
    }
    batch::with(sorted, "attempt", numbers)
}

/// Each launch's place of first appearance, and its earliest time.
#[derive(Default)]
struct LaunchTimes(HashMap<LaunchKey, (i64, i64)>);

impl LaunchTimes {
    fn note(&mut self, rows: &RecordBatch) {
        let launches = Launches::of(rows);
        for (launch, time) in launches.owned().zip(launches.earliest(batch::times(rows))) {
            let place = self.0.len() as i64;
            let known = self.0.entry(launch).or_insert((place, time));
            known.1 = known.1.min(time);
        }
    }

    /// One time for each launch. Without stated times, they are a microsecond apart and end now.
    fn finish(self, stated: bool) -> HashMap<LaunchKey, i64> {
        let start = Utc::now().timestamp_micros() - self.0.len() as i64;
        self.0
            .into_iter()
            .map(|(launch, (place, time))| (launch, if stated { time } else { start + place }))
            .collect()
    }
}

/// Which of the columns that can be inferred a table has, and which it has that are not read.
#[derive(Default)]
struct Found {
    times: bool,
    attempts: bool,
    left_out: Vec<String>,
}

fn read(
    Table { name, mut content, options, .. }: Table,
    batches: &mpsc::Sender<RecordBatch>,
) -> Result<Found> {
    let mut magic = Vec::new();
    (&content).take(4).read_to_end(&mut magic)?;
    content.rewind()?;
    match &options {
        Some(options) if magic != b"PAR1" => read_text(&name, content, options, batches),
        _ => read_parquet(&name, content, options.as_ref(), batches),
    }
}

fn read_text(
    name: &str,
    content: File,
    options: &Options,
    batches: &mpsc::Sender<RecordBatch>,
) -> Result<Found> {
    let (mut rows, mut found, mut outcome) = (Rows::default(), Found::default(), Ok(true));
    let send = |rows: &mut Rows| Result::<_>::Ok(batches.blocking_send(rows.take()?).is_ok());
    let left_out = options.read(name, content, |row, labels| {
        found.times |= row.launch_time.is_some();
        found.attempts |= row.attempt.is_some();
        let pushed = rows.push(&row, labels.iter());
        outcome = pushed.and_then(|()| if rows.len() == BATCH_ROWS { send(&mut rows) } else { Ok(true) });
        if matches!(outcome, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome?;
    send(&mut rows)?;
    Ok(Found { left_out, ..found })
}

fn read_parquet(
    name: &str,
    content: File,
    options: Option<&Options>,
    batches: &mpsc::Sender<RecordBatch>,
) -> Result<Found> {
    let unreadable = |source| UploadError::Parquet { file: name.into(), source };
    let builder = ParquetRecordBatchReaderBuilder::try_new(content.try_clone()?).map_err(unreadable)?;
    let schema = builder.schema().clone();
    let documented = Options::default();
    let mut columns = Columns::locate(name, options.unwrap_or(&documented), &schema)?;
    if options.is_none() {
        columns.check_types(&schema)?;
    }
    let options = crate::store::with_views(&schema);
    let builder =
        ParquetRecordBatchReaderBuilder::try_new_with_options(content, options).map_err(unreadable)?;
    for rows in builder.with_batch_size(BATCH_ROWS).build().map_err(unreadable)? {
        let rows = columns.convert(&rows.map_err(|error| unreadable(error.into()))?)?;
        if batches.blocking_send(rows).is_err() {
            break;
        }
    }
    Ok(Found {
        times: columns.has(Column::LaunchTime),
        attempts: columns.has(Column::Attempt),
        left_out: columns.left_out,
    })
}
