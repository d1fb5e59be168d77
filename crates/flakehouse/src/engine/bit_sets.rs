//! Sets of whole numbers as bits, so that SQL can compare very many pairs of them.
//!
//! `bit_set(numbers)` makes one of a list, and `shared_bits(a, b)` counts the numbers that two have in common.
//! A set is its blocks of 256 bits that have any, in order, each after its place. A small set can be a BIGINT,
//! whose bits `bits_in` counts.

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
        function("bits_in", vec![Int64], Int64, bits_in),
    ]
}

fn bit_set(arguments: &[ArrayRef]) -> ArrayRef {
    let mut sets = BinaryViewBuilder::new();
    for list in arguments[0].as_list::<i32>().iter() {
        let numbers =
            list.iter().flat_map(|list| list.as_primitive::<Int64Type>()).flatten().sorted().collect_vec();
        let blocks = numbers.chunk_by(|a, b| a >> 8 == b >> 8).map(|same| {
            let mut block = [same[0] >> 8, 0, 0, 0, 0];
            same.iter().for_each(|number| block[1 + (number >> 6 & 3) as usize] |= 1 << (number & 63));
            block
        });
        sets.append_value(blocks.flatten().flat_map(i64::to_le_bytes).collect_vec());
    }
    Arc::new(sets.finish())
}

fn bits_in(arguments: &[ArrayRef]) -> ArrayRef {
    Arc::new(arguments[0].as_primitive::<Int64Type>().unary::<_, Int64Type>(|bits| bits.count_ones().into()))
}

fn words(block: &[u8; 40]) -> [i64; 5] {
    std::array::from_fn(|word| i64::from_le_bytes(block.as_chunks().0[word]))
}

fn shared_bits(arguments: &[ArrayRef]) -> ArrayRef {
    let count = |(a, b): (Option<&[u8]>, Option<&[u8]>)| {
        let (mut a, mut b, mut shared) = (a?.as_chunks::<40>().0, b?.as_chunks::<40>().0, 0);
        while let ([block, later @ ..], [other, others @ ..]) = (a, b) {
            let [[place, bits @ ..], [other_place, other_bits @ ..]] = [block, other].map(words);
            if place == other_place {
                shared += bits.iter().zip(other_bits).map(|(a, b)| (a & b).count_ones()).sum::<u32>();
            }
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
