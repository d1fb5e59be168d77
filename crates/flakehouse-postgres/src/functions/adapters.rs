//! What the dialect puts around a value whose type it cannot know, so that DataFusion treats it as Postgres would.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, IntervalUnit, TimeUnit};
use datafusion::common::Result;
use datafusion::logical_expr::ScalarUDF;

use super::define::adapter;
use crate::session::Settings;
use crate::wire::{Style, sendable};

const MOMENT: DataType = DataType::Timestamp(TimeUnit::Nanosecond, None);

pub(super) fn all(settings: &Settings) -> Vec<ScalarUDF> {
    let style = Style::of(settings);
    vec![
        adapter("pg_text", is_written_otherwise, |_| DataType::Utf8, move |column| written(column, style)),
        adapter(
            "pg_output",
            |kind| is_written_otherwise(kind) || *kind == DataType::Boolean,
            |_| DataType::Utf8,
            move |column| written(column, style),
        ),
        adapter("pg_rounded", |kind| kind.is_floating() || kind.is_decimal(), rounded_type, rounded),
        adapter("pg_moment", |kind| *kind == DataType::Date32, |_| MOMENT, |dates| Ok(cast(dates, &MOMENT)?)),
        adapter(
            "pg_justified",
            |kind| matches!(kind, DataType::Duration(_)),
            |_| DataType::Interval(IntervalUnit::MonthDayNano),
            |times| Ok(sendable(times)?),
        ),
    ]
}

fn is_written_otherwise(kind: &DataType) -> bool {
    kind.is_floating() || kind.is_nested() || kind.is_temporal() && *kind != DataType::Date32
}

fn written(column: &ArrayRef, style: Style) -> Result<ArrayRef> {
    let column = sendable(column)?;
    Ok(Arc::new((0..column.len()).map(|row| style.text(&column, row)).collect::<Result<StringArray, _>>()?))
}

fn rounded_type(kind: &DataType) -> DataType {
    if kind.is_floating() { DataType::Float64 } else { DataType::Decimal128(38, 0) }
}

fn rounded(numbers: &ArrayRef) -> Result<ArrayRef> {
    let numbers = cast(numbers, &rounded_type(numbers.data_type()))?;
    Ok(match numbers.as_primitive_opt::<Float64Type>() {
        Some(floats) => Arc::new(floats.unary::<_, Float64Type>(f64::round_ties_even)),
        None => numbers,
    })
}
