//! Small moves on Arrow batches. Column names and types are this crate's own, so a miss is a bug.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Int32DictionaryArray, RecordBatch,
    RecordBatchOptions, StringViewArray, UInt32Array, new_null_array,
};
use arrow::compute::{
    CastOptions, cast_with_options, concat_batches, filter_record_batch, take_record_batch,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimestampMicrosecondType};
use arrow::error::ArrowError;
use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

pub(crate) fn text<'a>(batch: &'a RecordBatch, name: &str) -> &'a StringViewArray {
    batch[name].as_string_view()
}

pub(crate) fn times(batch: &RecordBatch) -> &[i64] {
    batch["launch_time"].as_primitive::<TimestampMicrosecondType>().values()
}

/// The batch in `schema`: columns are matched by name and cast. A missing one is an error.
pub(crate) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    padded(batch, schema, |_| false)
}

/// Like [`conform`], with nulls for each missing column that `may_lack` accepts.
pub(crate) fn padded(
    batch: &RecordBatch,
    schema: &SchemaRef,
    may_lack: impl Fn(&str) -> bool,
) -> Result<RecordBatch> {
    if Arc::ptr_eq(batch.schema_ref(), schema) {
        return Ok(batch.clone());
    }
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let columns = schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
        Some(column) if column.data_type() == field.data_type() => Ok(column.clone()),
        Some(column) => cast_with_options(column, field.data_type(), &exact),
        None if may_lack(field.name()) => Ok(new_null_array(field.data_type(), batch.num_rows())),
        None => Err(ArrowError::SchemaError(format!("the column {} is missing", field.name()))),
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &options)?)
}

/// All the batches as one, in `schema`.
pub(crate) fn stack<'a>(
    schema: &SchemaRef,
    batches: impl IntoIterator<Item = &'a RecordBatch>,
) -> Result<RecordBatch> {
    let filled = batches.into_iter().filter(|batch| batch.num_rows() > 0);
    let batches: Vec<_> = filled.map(|batch| conform(batch, schema)).collect::<Result<_>>()?;
    match <[_; 1]>::try_from(batches) {
        Ok([only]) => Ok(only),
        Err(batches) => Ok(concat_batches(schema, &batches)?),
    }
}

/// The given rows of a batch, in the given order.
pub(crate) fn pick(batch: &RecordBatch, rows: &[u32]) -> Result<RecordBatch, ArrowError> {
    if rows.len() == batch.num_rows() && rows.is_sorted_by(|a, b| a < b) {
        return Ok(batch.clone());
    }
    take_record_batch(batch, &UInt32Array::from(rows.to_vec()))
}

/// The stretches of equal text in a column that has no nulls. Arrow's `partition` compares the
/// bytes of every long text, where rows that come from one dictionary already have equal views.
pub(crate) fn stretches(column: &StringViewArray) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::<Range<usize>>::new(), 0);
    for same in column.views().chunk_by(|a, b| a == b) {
        let end = start + same.len();
        match found.last_mut() {
            Some(last) if column.value(last.start) == column.value(start) => last.end = end,
            _ => found.push(start..end),
        }
        start = end;
    }
    found
}

/// Each case's rows in these batches, in order of case: its id, the batch's place, and a stretch of that.
pub(crate) fn pieces_of_cases<'a>(
    batches: impl IntoIterator<Item = &'a RecordBatch>,
) -> Vec<(&'a str, usize, Range<usize>)> {
    let mut pieces = Vec::new();
    for (place, ids) in batches.into_iter().map(|rows| text(rows, "case_id")).enumerate() {
        pieces.extend(stretches(ids).into_iter().map(|same| (ids.value(same.start), place, same)));
    }
    pieces.sort_by_key(|(id, ..)| *id);
    pieces
}

/// The schema with the text columns that `wanted` accepts as dictionaries. A file gives those as it
/// stores them, which is far quicker where few rows need their text.
pub(crate) fn coded(schema: &Schema, wanted: impl Fn(&str) -> bool) -> SchemaRef {
    let fields =
        schema.fields().iter().map(|field| match field.data_type().is_string() && wanted(field.name()) {
            true => Arc::new(Field::new_dictionary(
                field.name(),
                DataType::Int32,
                DataType::Utf8,
                field.is_nullable(),
            )),
            false => field.clone(),
        });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Each row's place in the dictionary, or -1 for a null.
pub(crate) fn codes(column: &Int32DictionaryArray) -> Cow<'_, [i32]> {
    match column.null_count() {
        0 => Cow::Borrowed(column.keys().values()),
        nulls if nulls == column.len() => vec![-1; nulls].into(),
        _ => column.keys().iter().map(|code| code.unwrap_or(-1)).collect(),
    }
}

/// The rows in order of case. Those of one case keep their order.
pub(crate) fn by_case(rows: &RecordBatch) -> Result<RecordBatch> {
    let places = pieces_of_cases([rows]).into_iter().flat_map(|(.., same)| same);
    Ok(pick(rows, &places.map(|row| row as u32).collect::<Vec<_>>())?)
}

/// The rows of the cases that `test` accepts.
pub(crate) fn retain_cases(rows: &RecordBatch, test: impl Fn(&str) -> bool) -> Result<RecordBatch> {
    let (cases, mut mask) = (text(rows, "case_id"), BooleanBufferBuilder::new(rows.num_rows()));
    stretches(cases).into_iter().for_each(|same| mask.append_n(same.len(), test(cases.value(same.start))));
    Ok(filter_record_batch(rows, &mask.finish().into())?)
}

/// The columns of `first`, then those of `second` that it lacks.
pub(crate) fn joined(first: &Schema, second: &Schema) -> SchemaRef {
    let more = second.fields().iter().filter(|field| !has(first, field.name()));
    Arc::new(Schema::new(first.fields().iter().chain(more).cloned().collect::<Vec<_>>()))
}

pub(crate) fn has(schema: &Schema, column: &str) -> bool {
    schema.fields().find(column).is_some()
}

/// The schema with only the columns that `wanted` accepts.
pub(crate) fn only(schema: &Schema, wanted: impl Fn(&str) -> bool) -> SchemaRef {
    let fields = schema.fields().iter().filter(|field| wanted(field.name()));
    Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()))
}

/// The batch with this column added, or put in place of its namesake.
pub(crate) fn with(batch: &RecordBatch, name: &str, column: impl Array + 'static) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
    match fields.iter().position(|field| field.name() == name) {
        Some(index) => columns[index] = Arc::new(column),
        None => {
            fields.push(Arc::new(Field::new(name, column.data_type().clone(), true)));
            columns.push(Arc::new(column));
        }
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

pub(crate) fn mask(rows: usize, test: impl FnMut(usize) -> bool) -> BooleanArray {
    arrow::buffer::BooleanBuffer::collect_bool(rows, test).into()
}

pub(crate) fn retain(batch: &RecordBatch, test: impl FnMut(usize) -> bool) -> Result<RecordBatch> {
    Ok(filter_record_batch(batch, &mask(batch.num_rows(), test))?)
}

/// Copies the rows out of the buffers and pages that they lie in, so that keeping a few does not keep those.
pub(crate) fn detach(batch: &RecordBatch) -> Result<RecordBatch> {
    let batch = take_record_batch(batch, &UInt32Array::from_iter_values(0..batch.num_rows() as u32))?;
    let columns = batch.columns().iter().map(|column| match column.as_string_view_opt() {
        Some(text) => Arc::new(text.gc()) as ArrayRef,
        None => column.clone(),
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect())?)
}

pub(crate) fn to_structs<T: DeserializeOwned>(batch: &RecordBatch) -> Result<Vec<T>> {
    Ok(serde_arrow::from_record_batch(batch).map_err(|error| ArrowError::ExternalError(error.into()))?)
}

pub(crate) fn from_structs<T: Serialize>(schema: SchemaRef, rows: &[T]) -> Result<RecordBatch> {
    let built = serde_arrow::to_record_batch(schema.fields(), &rows);
    Ok(built.map_err(|error| ArrowError::ExternalError(error.into()))?)
}
