//! Turns the columns of someone else's Parquet file into attempts.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringViewArray, UInt32Array,
    new_null_array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Float64Type, Int64Type, Schema, TimeUnit};
use datafusion::common::HashMap;
use flakehouse_reports::table::{Column, DurationUnit, Located, Options};
use flakehouse_reports::{Labels, Status, stored_message, stored_output};

use super::UploadError;
use super::labels::LabelsBuilder;
use super::rows::complete;
use crate::schema::{self, time};
use crate::{Result, batch};

/// The years 1 to 9999, in microseconds. Anything else is a number in the wrong unit.
const TIMES: std::ops::Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;

pub(super) struct Columns<'a> {
    file: &'a str,
    options: &'a Options,
    places: Vec<(Column, usize)>,
    /// The columns that become labels, by their keys.
    labels: Vec<(String, usize)>,
    /// A column `labels` that is a map already.
    label_map: Option<usize>,
    pub(super) left_out: Vec<String>,
    /// The rows of the file before the present batch.
    rows_before: u64,
}

impl<'a> Columns<'a> {
    pub(super) fn locate(file: &'a str, options: &'a Options, schema: &Schema) -> Result<Self> {
        let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let Located { columns: places, labels, mut left_out, .. } =
            options.locate(&names).map_err(|source| UploadError::Columns { file: file.into(), source })?;
        let label_map = schema.index_of("labels").ok();
        let label_map = label_map.filter(|&at| matches!(schema.field(at).data_type(), DataType::Map(..)));
        left_out.retain(|name| name != "labels" || label_map.is_none());
        Ok(Self { file, options, places, labels, label_map, left_out, rows_before: 0 })
    }

    pub(super) fn has(&self, wanted: Column) -> bool {
        self.places.iter().any(|(column, _)| *column == wanted)
    }

    /// Holds the file to the documented schema, where an import would convert what it can.
    pub(super) fn check_types(&self, schema: &Schema) -> Result<()> {
        if !self.has(Column::LaunchTime) {
            return Err(UploadError::NoTime { file: self.file.into() }.into());
        }
        for &(column, place) in &self.places {
            let found = match schema.field(place).data_type() {
                DataType::Dictionary(_, values) => values.as_ref(),
                plain => plain,
            };
            let (fits, expected) = match column {
                Column::LaunchTime => (matches!(found, DataType::Timestamp(..)), "a timestamp"),
                Column::RunAttempt | Column::Attempt | Column::DurationMs => (found.is_numeric(), "a number"),
                // DuckDB writes an untyped NULL as INT32, so an optional column is judged by its values.
                Column::LaunchId | Column::Name | Column::Status => (found.is_string(), "text"),
                _ => (!found.is_nested(), "text"),
            };
            if !fits && !found.is_null() {
                return Err(self.wrong_type(column, found, expected));
            }
        }
        Ok(())
    }

    pub(super) fn convert(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let columns = Column::ALL.iter().map(|&column| Ok((column.as_str(), self.column(rows, column)?)));
        let columns = columns.chain([self.labels(rows).map(|labels| ("labels", labels))]);
        let converted = RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>>>()?)?;
        self.rows_before += rows.num_rows() as u64;
        complete(&converted)
    }

    fn labels(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        if self.labels.is_empty() && self.label_map.is_none() {
            return Ok(new_null_array(&schema::labels(), rows.num_rows()));
        }
        let text = |column: &ArrayRef| {
            let found = column.data_type().to_string();
            let wrong =
                |_| UploadError::Type { file: self.file.into(), column: "labels", found, expected: "text" };
            Result::<_>::Ok(cast(column, &DataType::Utf8View).map_err(wrong)?.as_string_view().clone())
        };
        let columns = self.labels.iter().map(|(key, at)| Ok((key.as_str(), text(rows.column(*at))?)));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let map = self.label_map.map(|at| rows.column(at).as_map());
        let map =
            map.map(|map| Result::<_>::Ok((map, text(map.keys())?, text(map.values())?))).transpose()?;
        let mut built = LabelsBuilder::default();
        for row in 0..rows.num_rows() {
            let mapped = map.iter().filter(|(map, ..)| map.is_valid(row)).flat_map(|(map, keys, values)| {
                let entries = map.value_offsets()[row] as usize..map.value_offsets()[row + 1] as usize;
                entries.map(move |at| (keys.value(at), values, at))
            });
            let cells = mapped.chain(columns.iter().map(|(key, values)| (*key, values, row)));
            let mut labels = Labels::new();
            for (key, values, at) in cells.filter(|(_, values, at)| values.is_valid(*at)) {
                labels.insert(key, values.value(at)).map_err(|source| UploadError::Label {
                    file: self.file.into(),
                    row: self.rows_before + row as u64 + 1,
                    source,
                })?;
            }
            built.push(labels.iter())?;
        }
        built.finish()
    }

    fn column(&self, rows: &RecordBatch, column: Column) -> Result<ArrayRef> {
        let place = self.places.iter().find(|(found, _)| *found == column);
        let raw = place.map_or_else(
            || new_null_array(&DataType::Null, rows.num_rows()),
            |(_, at)| rows.column(*at).clone(),
        );
        let read = |kind: &DataType, expected| {
            cast(&raw, kind).map_err(|_| self.wrong_type(column, raw.data_type(), expected))
        };
        let text = || Result::<_>::Ok(read(&DataType::Utf8View, "text")?.as_string_view().clone());
        // A cast gives null for what it cannot read, and that must not pass for an empty cell.
        let number = || {
            let (numbers, given) = (read(&DataType::Float64, "a number")?, raw.logical_nulls());
            let is_given = |row| given.as_ref().is_none_or(|given| given.is_valid(row));
            self.require(column, raw.len(), "this is not a number", |row| {
                numbers.is_valid(row) || !is_given(row)
            })?;
            Result::<_>::Ok(numbers.as_primitive::<Float64Type>().clone())
        };
        Ok(match column {
            Column::LaunchId | Column::Name => {
                let text = text()?;
                self.require(column, text.len(), "it is empty", |row| {
                    text.is_valid(row) && !text.value(row).is_empty()
                })?;
                Arc::new(text)
            }
            Column::Environment | Column::Suite => match text()? {
                text if text.null_count() == 0 => Arc::new(text),
                text => {
                    Arc::new(StringViewArray::from_iter_values(text.iter().map(Option::unwrap_or_default)))
                }
            },
            Column::Source => {
                self.translate::<_, StringViewArray>(column, &text()?, |source| match source {
                    "" | "automated" => Ok("automated"),
                    "manual" => Ok("manual"),
                    other => Err(format!("{other:?} is neither automated nor manual")),
                })?
            }
            Column::Status => self.translate::<_, StringViewArray>(column, &text()?, |status| {
                self.options
                    .mapping
                    .status(status)
                    .map(|status| status.as_str())
                    .map_err(|cause| cause.to_string())
            })?,
            Column::LaunchTime if place.is_none() => Arc::new(Int64Array::from(vec![0; raw.len()])),
            Column::StartedAt | Column::Position | Column::Output
                if raw.logical_null_count() == raw.len() =>
            {
                new_null_array(&DataType::Null, raw.len())
            }
            Column::LaunchTime | Column::StartedAt if raw.data_type().is_temporal() => {
                let micros = cast(&read(&time(), "a timestamp")?, &DataType::Int64)?;
                let times = micros.as_primitive::<Int64Type>();
                let sound = |row| match times.is_valid(row) {
                    true => TIMES.contains(&times.value(row)),
                    false => column == Column::StartedAt,
                };
                self.require(column, times.len(), "it is empty or out of range", sound)?;
                micros
            }
            Column::LaunchTime | Column::StartedAt => {
                self.translate::<_, Int64Array>(column, &text()?, |time| {
                    let is_due = column == Column::LaunchTime || !time.is_empty();
                    let time = is_due.then(|| self.options.mapping.time(time)).transpose();
                    Ok(time.map_err(|cause| cause.to_string())?.map(|time| time.timestamp_micros()))
                })?
            }
            Column::Position => {
                let numbers = number()?;
                let is_whole =
                    |number: f64| number.fract() == 0.0 && (0.0..=i32::MAX.into()).contains(&number);
                let sound = |row| numbers.is_null(row) || is_whole(numbers.value(row));
                self.require(column, numbers.len(), "it must be a whole number from 0", sound)?;
                cast(&numbers, &DataType::Int32)?
            }
            Column::Message => {
                Arc::new(text()?.iter().map(|text| stored_message(text?)).collect::<StringViewArray>())
            }
            Column::Output => {
                let (text, statuses) = (text()?, self.column(rows, Column::Status)?);
                let failed =
                    statuses.as_string_view().iter().flatten().flat_map(str::parse).map(Status::is_failure);
                let kept =
                    text.iter().zip(failed).map(|(text, failed)| stored_output(text.filter(|_| failed)?));
                Arc::new(kept.collect::<StringViewArray>())
            }
            Column::RunAttempt | Column::Attempt => {
                let first = f64::from(self.options.first_number(column));
                let numbers: Vec<f64> = number()?
                    .iter()
                    .map(|number| number.map_or(1.0, |number| number + 1.0 - first))
                    .collect();
                let sound =
                    |row: usize| numbers[row].fract() == 0.0 && (1.0..=65535.0).contains(&numbers[row]);
                let mut range = format!("it must be a whole number from {first} to {}", first + 65534.0);
                if column == Column::Attempt && numbers.contains(&0.0) && first == 1.0 {
                    range += "; if it counts from 0, name it with --column retry=HEADER";
                }
                self.require(column, numbers.len(), &range, sound)?;
                Arc::new(Int32Array::from_iter_values(numbers.iter().map(|&number| number as i32)))
            }
            Column::DurationMs => {
                let unit = match raw.data_type() {
                    DataType::Duration(TimeUnit::Second) => DurationUnit::S,
                    DataType::Duration(TimeUnit::Millisecond) => DurationUnit::Ms,
                    DataType::Duration(TimeUnit::Microsecond) => DurationUnit::Us,
                    DataType::Duration(TimeUnit::Nanosecond) => DurationUnit::Ns,
                    _ => self.options.mapping.duration_unit,
                };
                Arc::new(number()?.unary_opt::<_, Int64Type>(|duration| unit.to_ms(duration)))
            }
            _ => {
                let text = text()?;
                arrow::compute::nullif(&text, &batch::mask(text.len(), |row| text.views()[row] as u32 == 0))?
            }
        })
    }

    /// Reads each distinct text once. A null is read as an empty text.
    fn translate<T, Out: Array + From<Vec<T>>>(
        &self,
        column: Column,
        texts: &StringViewArray,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<ArrayRef> {
        let (mut values, mut known) = (Vec::new(), HashMap::new());
        let indices = texts.iter().map(Option::unwrap_or_default).enumerate().map(|(row, text)| {
            if let Some(&index) = known.get(text) {
                return Ok(index);
            }
            values.push(read(text).map_err(|cause| self.wrong_value(column, row, cause))?);
            Ok(*known.entry(text).or_insert(values.len() as u32 - 1))
        });
        let indices = UInt32Array::from(indices.collect::<Result<Vec<_>>>()?);
        Ok(take(&Out::from(values), &indices, None)?)
    }

    fn require(
        &self,
        column: Column,
        rows: usize,
        otherwise: &str,
        test: impl Fn(usize) -> bool,
    ) -> Result<()> {
        (0..rows)
            .find(|&row| !test(row))
            .map_or(Ok(()), |row| Err(self.wrong_value(column, row, otherwise.into())))
    }

    fn wrong_value(&self, column: Column, row: usize, cause: String) -> crate::Error {
        let row = self.rows_before + row as u64 + 1;
        UploadError::Value { file: self.file.into(), row, column: column.as_str(), cause }.into()
    }

    fn wrong_type(&self, column: Column, found: &DataType, expected: &'static str) -> crate::Error {
        UploadError::Type {
            file: self.file.into(),
            column: column.as_str(),
            found: found.to_string(),
            expected,
        }
        .into()
    }
}
