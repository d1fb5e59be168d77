//! Writes any Arrow table to a temporary Parquet file, which is then imported like a user's own.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::compute::{BatchCoalescer, cast};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ffi_stream::ArrowArrayStreamReader;
use arrow_pyarrow::FromPyArrow;
use flakehouse::UploadError;
use flakehouse::reports::table::Options;
use parquet::arrow::ArrowWriter;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::{InputError, StoreError, raised};

/// What errors call the table.
pub(crate) const NAME: &str = "the table";
const BATCH_ROWS: usize = 64 << 10;

/// It reads on the caller's thread, since the rows may come from a cursor that belongs to it. A table
/// with no rows gives no file, whatever its columns.
pub(crate) fn to_parquet(table: &Bound<'_, PyAny>, options: &Options) -> PyResult<Option<File>> {
    let py = table.py();
    let batches = open(table).map_err(|cause| refused(py, cause))?;
    let columns = batches.schema();
    let mut batches = batches.filter(|rows| !rows.as_ref().is_ok_and(|rows| rows.num_rows() == 0)).peekable();
    if py.detach(|| batches.peek().is_none()) {
        return Ok(None);
    }
    let schema = stored_schema(&columns, options)?;
    let mut writer = ArrowWriter::try_new(tempfile::tempfile().map_err(unwritten)?, schema.clone(), None)
        .map_err(unreadable)?;
    // An upload is known by its bytes, which must not depend on how its rows were cut into batches.
    let mut even = BatchCoalescer::new(schema.clone(), BATCH_ROWS);
    while let Some(rows) = py.detach(|| batches.next()) {
        py.check_signals()?;
        let rows = rows.map_err(unreadable)?;
        for start in (0..rows.num_rows()).step_by(BATCH_ROWS) {
            let slice = rows.slice(start, BATCH_ROWS.min(rows.num_rows() - start));
            py.detach(|| {
                even.push_batch(convert(&slice, &schema)?).map_err(unreadable)?;
                even.next_completed_batch().iter().try_for_each(|rows| writer.write(rows)).map_err(unwritten)
            })?;
            py.check_signals()?;
        }
    }
    py.detach(|| {
        even.finish_buffered_batch().map_err(unreadable)?;
        even.next_completed_batch().iter().try_for_each(|rows| writer.write(rows)).map_err(unwritten)?;
        writer.into_inner().map(Some).map_err(unwritten)
    })
}

fn open(table: &Bound<'_, PyAny>) -> PyResult<Box<dyn RecordBatchReader + Send>> {
    if table.hasattr("__arrow_c_stream__")? {
        return Ok(Box::new(ArrowArrayStreamReader::from_pyarrow_bound(table)?));
    }
    let rows = RecordBatch::from_pyarrow_bound(table)?;
    Ok(Box::new(RecordBatchIterator::new([Ok(rows.clone())], rows.schema())))
}

/// Arrow refuses an object that is no table, such as one column, with a `ValueError` or a `TypeError`.
fn refused(py: Python<'_>, cause: PyErr) -> PyErr {
    let is_input = cause.is_instance_of::<PyValueError>(py) || cause.is_instance_of::<PyTypeError>(py);
    if is_input { unreadable(cause.value(py)) } else { cause }
}

/// A column that the import leaves out keeps only its name, so its type need not be one of Parquet's.
fn stored_schema(schema: &Schema, options: &Options) -> PyResult<SchemaRef> {
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let located = options.locate(&names).map_err(|source| UploadError::Columns { file: NAME.into(), source });
    let located = located.map_err(raised)?;
    let used =
        located.columns.iter().map(|column| column.1).chain(located.labels.iter().map(|label| label.1));
    let used: Vec<_> = used.collect();
    let fields = schema.fields().iter().enumerate().map(|(place, field)| {
        let kind = match field.data_type() {
            kind @ DataType::Map(..) if field.name() == "labels" => kind.clone(),
            _ if !used.contains(&place) => DataType::Null,
            DataType::Dictionary(_, values) => plain(values),
            DataType::RunEndEncoded(_, values) => plain(values.data_type()),
            kind if kind.is_nested() => {
                return Err(unreadable(format!("the column {} has the nested type {kind}", field.name())));
            }
            kind => plain(kind),
        };
        Ok(Field::new(field.name(), kind, true))
    });
    Ok(Arc::new(Schema::new(fields.collect::<PyResult<Vec<_>>>()?)))
}

fn plain(kind: &DataType) -> DataType {
    if kind.is_string() { DataType::Utf8View } else { kind.clone() }
}

fn convert(rows: &RecordBatch, schema: &SchemaRef) -> PyResult<RecordBatch> {
    let columns = rows.columns().iter().zip(schema.fields()).map(|(column, field)| match field.data_type() {
        DataType::Null => Ok(Arc::new(NullArray::new(column.len())) as ArrayRef),
        kind => cast(column, kind),
    });
    columns
        .collect::<Result<_, _>>()
        .and_then(|all| RecordBatch::try_new(schema.clone(), all))
        .map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> PyErr {
    InputError::new_err(format!("{NAME}: {cause}"))
}

fn unwritten(cause: impl std::fmt::Display) -> PyErr {
    StoreError::new_err(format!("{NAME} cannot be written to a temporary file: {cause}"))
}
