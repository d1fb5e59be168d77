//! Writes query results for people and programs, keeping users' text inert in each format.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::json::writer::{EncoderOptions, JsonArray, WriterBuilder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use comfy_table::{CellAlignment, Table, presets};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::Result;

/// How rows are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns for a terminal. Control characters are shown as escapes.
    Table,
    /// One array of objects, nulls included.
    Json,
    /// With a header. Text that a spreadsheet would run as a formula gets a leading `'`.
    Csv,
    /// CSV with all text as it is, and maps as JSON, to import again. A spreadsheet may run some of it.
    RawCsv,
    /// An Arrow IPC stream.
    Arrow,
    /// A zstd Parquet file.
    Parquet,
}

impl std::str::FromStr for Format {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name {
            "table" => Self::Table,
            "json" => Self::Json,
            "csv" => Self::Csv,
            "raw-csv" => Self::RawCsv,
            "arrow" => Self::Arrow,
            "parquet" => Self::Parquet,
            _ => return Err("expected table, json, csv, raw-csv, parquet or arrow"),
        })
    }
}

/// Runs `frame`, and reads its rows as structs with the names of its columns.
pub async fn rows_as<T: serde::de::DeserializeOwned>(
    frame: datafusion::prelude::DataFrame,
) -> Result<Vec<T>> {
    let mut json = RowWriter::new(Format::Json, frame.schema().inner().clone(), Vec::new())?;
    frame.collect().await?.iter().try_for_each(|rows| json.write(rows))?;
    let rows = serde_json::from_slice(&json.finish()?);
    Ok(rows
        .map_err(|cause| datafusion::common::exec_datafusion_err!("the rows are not as expected: {cause}"))?)
}

enum Sink<W: Write + Send> {
    Table(Table, W),
    Json(arrow::json::Writer<W, JsonArray>),
    /// With whether formulas are defused.
    Csv(Box<arrow::csv::Writer<W>>, bool),
    Arrow(Box<arrow::ipc::writer::StreamWriter<W>>),
    Parquet(Box<ArrowWriter<W>>),
}

/// Writes batches as they come. Only a table is held back, to align it.
pub struct RowWriter<W: Write + Send>(Sink<W>);

impl<W: Write + Send> RowWriter<W> {
    /// Starts a result with these columns. Of two named `x`, the second is written as `x_2`.
    pub fn new(format: Format, schema: SchemaRef, out: W) -> Result<Self> {
        let schema = distinct_names(&schema);
        let mut writer = Self(match format {
            Format::Table => {
                let names = schema.fields().iter().map(|field| printable(field.name()).into_owned());
                let numeric = schema.fields().iter().map(|field| field.data_type().is_numeric());
                Sink::Table(table(names.zip(numeric)), out)
            }
            Format::Json => Sink::Json(WriterBuilder::new().with_explicit_nulls(true).build(out)),
            Format::Csv | Format::RawCsv => {
                Sink::Csv(arrow::csv::Writer::new(out).into(), format == Format::Csv)
            }
            Format::Arrow => Sink::Arrow(arrow::ipc::writer::StreamWriter::try_new(out, &schema)?.into()),
            Format::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
                Sink::Parquet(ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?.into())
            }
        });
        if matches!(format, Format::Csv | Format::RawCsv) {
            // A result without rows still has its header.
            writer.write(&RecordBatch::new_empty(schema))?;
        }
        Ok(writer)
    }

    /// Adds rows.
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
        let rows = &RecordBatch::try_new_with_options(
            distinct_names(rows.schema_ref()),
            rows.columns().to_vec(),
            &options,
        )?;
        match &mut self.0 {
            Sink::Table(table, _) => {
                let columns = rows.columns().iter().map(|column| as_text(column.as_ref()));
                let columns: Vec<_> = columns.collect::<Result<_>>()?;
                for row in 0..rows.num_rows() {
                    table.add_row(columns.iter().map(|column| printable(column.value(row))));
                }
            }
            Sink::Json(json) => json.write(rows)?,
            Sink::Csv(csv, defuses) => csv.write(&for_csv(rows, *defuses)?)?,
            Sink::Arrow(stream) => stream.write(rows)?,
            Sink::Parquet(file) => file.write(rows)?,
        }
        Ok(())
    }

    /// Ends the result and gives the output back.
    pub fn finish(self) -> Result<W> {
        let mut out = match self.0 {
            Sink::Table(table, mut out) => writeln!(out, "{}", table.trim_fmt()).map(|()| out)?,
            Sink::Json(mut json) => {
                json.finish()?;
                let mut out = json.into_inner();
                writeln!(out).map(|()| out)?
            }
            Sink::Csv(csv, _) => csv.into_inner(),
            Sink::Arrow(stream) => stream.into_inner()?,
            Sink::Parquet(file) => file.into_inner()?,
        };
        out.flush()?;
        Ok(out)
    }
}

/// A word that a shell passes on unchanged.
///
/// ```
/// use flakehouse::render::shell_word;
///
/// assert_eq!([shell_word("days=30"), shell_word("it's $(x)")], ["days=30", r"'it'\''s $(x)'"]);
/// ```
pub fn shell_word(text: &str) -> String {
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.,/:=".contains(&byte));
    if plain && !text.is_empty() { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// An empty table in the one style of all terminal output, from each column's heading and whether
/// it is aligned to the right.
pub fn table(columns: impl IntoIterator<Item = (impl ToString, bool)>) -> Table {
    let (names, right): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(name, right)| (name.to_string(), right)).unzip();
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(names);
    for (column, right) in table.column_iter_mut().zip(right) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if right { CellAlignment::Right } else { CellAlignment::Left });
    }
    table
}

pub use flakehouse_reports::printable;

/// A join may give two columns one name, and a JSON object would lose one.
fn distinct_names(schema: &Schema) -> SchemaRef {
    let mut taken = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let numbered = (2..).map(|number| format!("{}_{number}", field.name()));
        let free =
            std::iter::once(field.name().clone()).chain(numbered).find(|name| taken.insert(name.clone()));
        field.as_ref().clone().with_name(free.unwrap_or_default()).with_nullable(true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn as_text(column: &dyn Array) -> Result<StringArray> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::default())?;
    Ok(StringArray::from_iter_values((0..column.len()).map(|row| formatter.value(row).to_string())))
}

/// Unlike the display form, JSON can be read back whatever a key or a value holds.
fn as_json(field: &FieldRef, column: &dyn Array) -> Result<StringArray> {
    let options = EncoderOptions::default();
    let mut encoder = make_encoder(field, column, &options)?;
    let cells = (0..column.len()).map(|row| {
        column.is_valid(row).then(|| {
            let mut json = Vec::new();
            encoder.encode(row, &mut json);
            String::from_utf8_lossy(&json).into_owned()
        })
    });
    Ok(cells.collect())
}

/// The batch as CSV can hold it: lists as text and, if it `defuses`, no text that starts a formula.
fn for_csv(rows: &RecordBatch, defuses: bool) -> Result<RecordBatch> {
    fn guarded(text: &str, defuses: bool) -> Cow<'_, str> {
        if defuses && text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
            format!("'{text}").into()
        } else {
            text.into()
        }
    }
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        let column: ArrayRef = match column.data_type() {
            DataType::Map(..) if !defuses => Arc::new(as_json(field, column.as_ref())?),
            kind if kind.is_nested() => Arc::new(as_text(column.as_ref())?),
            kind if kind.is_string()
                || matches!(kind, DataType::Dictionary(_, values) if values.is_string()) =>
            {
                let text = cast(column, &DataType::Utf8View)?;
                Arc::new(
                    text.as_string_view()
                        .iter()
                        .map(|text| text.map(|text| guarded(text, defuses)))
                        .collect::<StringArray>(),
                )
            }
            _ => column.clone(),
        };
        fields.push(Field::new(guarded(field.name(), defuses), column.data_type().clone(), true));
        columns.push(column);
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}
