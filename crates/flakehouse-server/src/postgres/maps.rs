//! The protocol has no maps, so a column such as `labels` is sent as JSON text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow::json::writer::{EncoderOptions, make_encoder};

fn is_map(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Map(..))
}

pub(super) fn schema_as_text(schema: &Schema) -> Schema {
    let as_text = |field: &FieldRef| match is_map(field) {
        true => Arc::new(Field::new(field.name(), DataType::Utf8, true)),
        false => field.clone(),
    };
    Schema::new(schema.fields().iter().map(as_text).collect::<Vec<_>>())
}

pub(super) fn rows_as_text(rows: RecordBatch) -> Result<RecordBatch, ArrowError> {
    if !rows.schema_ref().fields().iter().any(|field| is_map(field)) {
        return Ok(rows);
    }
    let options = EncoderOptions::default();
    let columns = rows.schema_ref().fields().iter().zip(rows.columns()).map(|(field, column)| {
        if !is_map(field) {
            return Ok(column.clone());
        }
        let mut encoder = make_encoder(field, column, &options)?;
        let texts = (0..column.len()).map(|row| {
            let mut json = Vec::new();
            column.is_valid(row).then(|| {
                encoder.encode(row, &mut json);
                String::from_utf8_lossy(&json).into_owned()
            })
        });
        Ok(Arc::new(texts.collect::<StringArray>()) as ArrayRef)
    });
    RecordBatch::try_new(
        schema_as_text(rows.schema_ref()).into(),
        columns.collect::<Result<_, ArrowError>>()?,
    )
}
