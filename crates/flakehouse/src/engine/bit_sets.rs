//! Sets of whole numbers as bits, so that SQL can compare very many pairs of them.
//!
//! `bit_set(numbers)` makes one of a list, and `shared_bits(a, b)` counts the numbers that two have in common.
//! A set is its words that have any bit, in order, each after its place.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder, Int64Array};
use arrow::datatypes::DataType::{self, BinaryView, Int64};
use arrow::datatypes::Int64Type;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use itertools::Itertools;

/// The functions that Flakehouse's SQL has beside DataFusion's own.
pub(super) fn bit_set_functions() -> Vec<Arc<ScalarUDF>> {
    let function = |name, arguments, result, call: fn(&[ArrayRef]) -> ArrayRef| {
        let call = move |values: &[_]| Ok(call(&ColumnarValue::values_to_arrays(values)?).into());
        Arc::new(create_udf(name, arguments, result, Volatility::Immutable, Arc::new(call)))
    };
    vec![
        function("bit_set", vec![DataType::new_list(Int64, true)], BinaryView, bit_set),
        function("shared_bits", vec![BinaryView, BinaryView], Int64, shared_bits),
    ]
}

fn bit_set(arguments: &[ArrayRef]) -> ArrayRef {
    let mut sets = BinaryViewBuilder::new();
    for list in arguments[0].as_list::<i32>().iter() {
        let numbers =
            list.iter().flat_map(|list| list.as_primitive::<Int64Type>()).flatten().sorted().collect_vec();
        let words = numbers
            .chunk_by(|a, b| a >> 6 == b >> 6)
            .flat_map(|same| [same[0] >> 6, same.iter().fold(0, |word, number| word | 1 << (number & 63))]);
        sets.append_value(words.flat_map(i64::to_le_bytes).collect_vec());
    }
    Arc::new(sets.finish())
}

fn shared_bits(arguments: &[ArrayRef]) -> ArrayRef {
    let count = |(a, b): (Option<&[u8]>, Option<&[u8]>)| {
        let (mut a, mut b, mut shared) = (a?.as_chunks::<8>().0, b?.as_chunks::<8>().0, 0);
        while let ([place, word, later @ ..], [other_place, other, others @ ..]) = (a, b) {
            let [place, word, other_place, other] =
                [place, word, other_place, other].map(|bytes| i64::from_le_bytes(*bytes));
            shared += if place == other_place { (word & other).count_ones() } else { 0 };
            (a, b) =
                (if place <= other_place { later } else { a }, if other_place <= place { others } else { b });
        }
        Some(i64::from(shared))
    };
    Arc::new(
        arguments[0]
            .as_binary_view()
            .iter()
            .zip(arguments[1].as_binary_view())
            .map(count)
            .collect::<Int64Array>(),
    )
}
