//! A table's columns in Delta's words.

use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};
use itertools::Itertools;
use serde_json::{Value, json};

/// The column that the files lack, and that a log gives as each one's partition value.
pub(super) const PROJECT: &str = "project";

/// Nothing, if a column has a type that Delta has not, or two names differ only in case.
pub(super) fn of(columns: &Schema) -> Option<String> {
    let project = Field::new(PROJECT, DataType::Utf8, true).into();
    Some(record(&[project].into_iter().chain(columns.fields().iter().cloned()).collect())?.to_string())
}

fn record(fields: &Fields) -> Option<Value> {
    fields.iter().map(|field| field.name().to_lowercase()).all_unique().then_some(())?;
    let fields = fields.iter().map(|field| {
        Some(
            json!({"name": field.name(), "type": kind(field.data_type())?, "nullable": true, "metadata": {}}),
        )
    });
    Some(json!({"type": "struct", "fields": fields.collect::<Option<Vec<_>>>()?}))
}

fn kind(of: &DataType) -> Option<Value> {
    Some(match of {
        text if text.is_string() => "string".into(),
        DataType::Boolean => "boolean".into(),
        DataType::Int8 => "byte".into(),
        DataType::Int16 => "short".into(),
        DataType::Int32 => "integer".into(),
        DataType::Int64 => "long".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(TimeUnit::Microsecond, _) => "timestamp".into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "binary".into(),
        DataType::Decimal128(digits, scale @ 0..) => format!("decimal({digits},{scale})").into(),
        DataType::List(item) | DataType::LargeList(item) => {
            json!({"type": "array", "elementType": kind(item.data_type())?, "containsNull": true})
        }
        DataType::Struct(fields) => record(fields)?,
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { return None };
            let (key, value) = (kind(pair.first()?.data_type())?, kind(pair.last()?.data_type())?);
            json!({"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true})
        }
        _ => return None,
    })
}
