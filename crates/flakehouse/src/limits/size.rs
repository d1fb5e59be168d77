//! The bytes that values take once they are copied. Arrow's own figures count whole shared buffers.

use arrow::array::{Array, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::datatypes::DataType;

/// About what an offset or a view adds to a value.
const SLOT: usize = 8;

pub(super) fn of_batch(rows: &RecordBatch) -> usize {
    rows.columns().iter().map(|column| of_array(column)).sum()
}

pub(super) fn of_array(array: &dyn Array) -> usize {
    match array.as_string_view_opt() {
        Some(text) => viewed(text.views()).sum(),
        None => fixed(array).map_or_else(|| of_rows(array).iter().sum(), |width| width * array.len()),
    }
}

pub(super) fn of_widest(array: &dyn Array) -> usize {
    let widest = match array.as_string_view_opt() {
        Some(text) => viewed(text.views()).max(),
        None => fixed(array).or_else(|| of_rows(array).into_iter().max()),
    };
    widest.unwrap_or(0)
}

fn viewed(views: &[u128]) -> impl Iterator<Item = usize> {
    views.iter().map(|&view| SLOT + view as u32 as usize)
}

/// The size of each row.
pub(super) fn of_rows(array: &dyn Array) -> Vec<usize> {
    match array.data_type() {
        DataType::Utf8 => spans(array.as_string::<i32>().value_offsets()),
        DataType::LargeUtf8 => spans(array.as_string::<i64>().value_offsets()),
        DataType::Binary => spans(array.as_binary::<i32>().value_offsets()),
        DataType::LargeBinary => spans(array.as_binary::<i64>().value_offsets()),
        DataType::Utf8View => viewed(array.as_string_view().views()).collect(),
        DataType::BinaryView => viewed(array.as_binary_view().views()).collect(),
        DataType::List(_) => nested(array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values()),
        DataType::LargeList(_) => {
            nested(array.as_list::<i64>().value_offsets(), array.as_list::<i64>().values())
        }
        DataType::Map(..) => nested(array.as_map().value_offsets(), array.as_map().entries()),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().fold(vec![0; array.len()], |sums, field| {
                sums.into_iter().zip(of_rows(field)).map(|(sum, bytes)| sum + bytes).collect()
            })
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let values = of_rows(array.as_any_dictionary().values());
            array.as_any_dictionary().normalized_keys().into_iter().map(|key| values[key]).collect()
        }
        _ => {
            let average = || array.to_data().get_slice_memory_size().unwrap_or(0) / array.len().max(1);
            vec![fixed(array).unwrap_or_else(average); array.len()]
        }
    }
}

fn fixed(array: &dyn Array) -> Option<usize> {
    match array.data_type() {
        DataType::Null | DataType::Boolean => Some(1),
        other => other.primitive_width(),
    }
}

fn spans<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<usize> {
    offsets.windows(2).map(|ends| SLOT + (ends[1] - ends[0]).as_usize()).collect()
}

fn nested<O: OffsetSizeTrait>(offsets: &[O], items: &dyn Array) -> Vec<usize> {
    let row = |ends: &[O]| SLOT + of_array(&items.slice(ends[0].as_usize(), (ends[1] - ends[0]).as_usize()));
    offsets.windows(2).map(row).collect()
}
