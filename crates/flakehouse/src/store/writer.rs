//! Encodes Parquet, into memory or a temporary file, before anything touches the store.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use chrono::DateTime;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use tempfile::SpooledTempFile;

use super::Part;
use super::manifest::{LaunchKey, Span};
use super::part::SPOOLED_BYTES;
use crate::schema::ATTEMPTS;
use crate::sizes::{ATTEMPTS_ROW_GROUP, TABLE_ROW_GROUP};
use crate::{Result, batch};

/// The footer key under which a file of attempts describes itself.
pub(crate) const SPAN_KEY: &str = "flakehouse.span";

pub(crate) struct ParquetWriter {
    writer: ArrowWriter<SpooledTempFile>,
    schema: SchemaRef,
    rows: u64,
}

impl ParquetWriter {
    pub(crate) fn new(schema: SchemaRef) -> Result<Self> {
        Self::with_row_groups(schema, TABLE_ROW_GROUP)
    }

    fn with_row_groups(schema: SchemaRef, rows: usize) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(rows))
            .set_data_page_row_count_limit(64 << 10)
            .set_write_batch_size(8 << 10)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_statistics_enabled("case_id".into(), EnabledStatistics::Page)
            .set_column_statistics_enabled("launch_time".into(), EnabledStatistics::Chunk)
            // The search for suspects skips a row group that has neither.
            .set_column_statistics_enabled("position".into(), EnabledStatistics::Chunk)
            .set_column_statistics_enabled("started_at".into(), EnabledStatistics::Chunk);
        // A model may give its own columns of those names any type.
        let deltas = ["duration_ms", "started_at"].into_iter().filter(|name| {
            let kind = schema.fields().find(name).map(|(_, field)| field.data_type());
            kind.is_some_and(|kind| kind.is_integer() || matches!(kind, DataType::Timestamp(..)))
        });
        let properties = deltas.fold(properties, |properties, name| {
            properties
                .set_column_dictionary_enabled(name.into(), false)
                .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED)
        });
        // Without Arrow's own metadata, other engines see plain strings and not string views.
        let options =
            ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let writer =
            ArrowWriter::try_new_with_options(SpooledTempFile::new(SPOOLED_BYTES), schema.clone(), options)?;
        Ok(Self { writer, schema, rows: 0 })
    }

    pub(crate) fn encode(schema: SchemaRef, rows: &RecordBatch) -> Result<Part> {
        let mut writer = Self::new(schema)?;
        writer.write(rows)?;
        writer.finish()
    }

    pub(crate) fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.rows += rows.num_rows() as u64;
        self.writer.write(&batch::conform(rows, &self.schema)?)?;
        // Long messages must not make a row group that no reader can hold.
        if self.writer.in_progress_size() > 32 << 20 {
            self.writer.flush()?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Part> {
        Part::spooled(self.writer.into_inner()?, self.rows)
    }
}

/// Writes attempts that arrive sorted by case, and notes what they cover.
pub(crate) struct AttemptsWriter {
    file: ParquetWriter,
    span: Option<Span>,
}

impl AttemptsWriter {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self { file: ParquetWriter::with_row_groups(ATTEMPTS.clone(), ATTEMPTS_ROW_GROUP)?, span: None })
    }

    pub(crate) fn encode(rows: &RecordBatch) -> Result<Option<(Part, Span)>> {
        let mut writer = Self::new()?;
        writer.write(rows)?;
        writer.finish()
    }

    pub(crate) fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let time = |micros: Option<&i64>| DateTime::from_timestamp_micros(*micros?);
        let times = batch::times(rows);
        let Some((first, last)) = time(times.iter().min()).zip(time(times.iter().max())) else {
            return Ok(());
        };
        let (ids, environments) = (batch::text(rows, "launch_id"), batch::text(rows, "environment"));
        let span = self.span.get_or_insert_with(|| {
            let launch =
                LaunchKey { launch_id: ids.value(0).into(), environment: environments.value(0).into() };
            Span { first, last, launch: Some(launch) }
        });
        (span.first, span.last) = (span.first.min(first), span.last.max(last));
        span.launch.take_if(|only| {
            (0..rows.num_rows())
                .any(|row| ids.value(row) != only.launch_id || environments.value(row) != only.environment)
        });
        self.file.write(rows)
    }

    /// The file, unless it would be empty.
    pub(crate) fn finish(mut self) -> Result<Option<(Part, Span)>> {
        let Some(span) = self.span else { return Ok(None) };
        let json = serde_json::to_string(&span).map_err(std::io::Error::from)?;
        self.file.writer.append_key_value_metadata(KeyValue::new(SPAN_KEY.into(), json));
        Ok(Some((self.file.finish()?, span)))
    }
}
