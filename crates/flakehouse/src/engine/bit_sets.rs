//! Sets of whole numbers as bits, so that SQL can find the like ones among very many.
//!
//! - `bit_set(numbers)` makes one of a list. A small set can be a BIGINT, whose bits `bits_in` counts.
//! - `named_sets(names, sets)` packs many into a list of a few values, so that a join has few pairs to make.
//! - `similar_sets(set, absent, pack, cosine, most)` lists the `name` of each in one that is like `set`, with how many
//!   numbers it has `shared` with that, and how many `stray` among the `absent`. Other numbers do not count. It leaves
//!   out one whose `cosine` is less, or which `most` others with earlier names equal or beat in both counts.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewBuilder, Int64Array, ListArray, ListBuilder, StringViewArray,
    StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType::{self, BinaryView, Float64, Int64, Struct, Utf8View};
use arrow::datatypes::{Field, Fields, Float64Type, Int64Type};
use datafusion::common::HashMap;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use itertools::{Itertools, izip};

use crate::schema::columns;
use crate::sizes::PACK_BYTES;

/// The functions that Flakehouse's SQL has beside DataFusion's own.
pub(super) fn bit_set_functions() -> Vec<Arc<ScalarUDF>> {
    let function = |name, arguments, result, call: fn(&[ArrayRef]) -> ArrayRef| {
        let call = move |values: &[_]| Ok(call(&ColumnarValue::values_to_arrays(values)?).into());
        Arc::new(create_udf(name, arguments, result, Volatility::Immutable, Arc::new(call)))
    };
    let list = |item| DataType::new_list(item, true);
    let search = vec![BinaryView, BinaryView, BinaryView, Float64, Int64];
    vec![
        function("bit_set", vec![list(Int64)], BinaryView, bit_set),
        function("bits_in", vec![Int64], Int64, bits_in),
        function("named_sets", vec![list(Utf8View), list(BinaryView)], list(BinaryView), named_sets),
        function("similar_sets", search, list(Struct(likeness())), similar_sets),
    ]
}

/// A set is its blocks of 256 bits that have any, in order, each after its place.
fn bit_set(arguments: &[ArrayRef]) -> ArrayRef {
    let (mut sets, mut numbers) = (BinaryViewBuilder::new(), Vec::new());
    let lists = arguments[0].as_list::<i32>();
    let values = lists.values().as_primitive::<Int64Type>();
    for (row, (&start, &end)) in lists.offsets().iter().tuple_windows().enumerate() {
        let places = (start as usize..end as usize).filter(|&at| lists.is_valid(row) && values.is_valid(at));
        numbers.clear();
        numbers.extend(places.map(|at| values.value(at)));
        numbers.sort_unstable();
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

fn numbers(set: &[u8]) -> impl Iterator<Item = i64> {
    let blocks = set.as_chunks().0.iter().map(words);
    let words = blocks
        .flat_map(|[place, bits @ ..]| (0..).zip(bits).map(move |(at, word)| (place << 8 | at << 6, word)));
    words.flat_map(|(first, word)| {
        let left = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
        left.take_while(|&word| word != 0).map(move |word| first | i64::from(word.trailing_zeros()))
    })
}

fn count_shared(a: &[u8], b: &[u8]) -> u32 {
    let (mut a, mut b, mut shared) = (a.as_chunks().0, b.as_chunks().0, 0);
    while let ([block, later @ ..], [other, others @ ..]) = (a, b) {
        let [[place, bits @ ..], [other_place, other_bits @ ..]] = [block, other].map(words);
        if place == other_place {
            shared += bits.iter().zip(other_bits).map(|(a, b)| (a & b).count_ones()).sum::<u32>();
        }
        (a, b) =
            (if place <= other_place { later } else { a }, if other_place <= place { others } else { b });
    }
    shared
}

/// They are in order of name, and each name and set comes after its length.
fn named_sets(arguments: &[ArrayRef]) -> ArrayRef {
    let [names, sets] = [0, 1].map(|at| arguments[at].as_list::<i32>().iter());
    let mut packs = ListBuilder::new(BinaryViewBuilder::new());
    for lists in names.zip(sets).map(|(names, sets)| names.zip(sets)) {
        let pairs =
            lists.iter().flat_map(|(names, sets)| names.as_string_view().iter().zip(sets.as_binary_view()));
        let entries = pairs.filter_map(|(name, set)| Some([name?.as_bytes(), set?])).sorted();
        let entries = entries
            .map(|parts| parts.map(|part| [&(part.len() as u32).to_le_bytes(), part].concat()).concat());
        let full = entries.coalesce(|mut pack, entry| {
            if pack.len() + entry.len() > PACK_BYTES {
                return Err((pack, entry));
            }
            pack.extend(entry);
            Ok(pack)
        });
        packs.append_value(full.map(Some));
    }
    Arc::new(packs.finish())
}

struct NamedSets<'a> {
    sets: Vec<(&'a str, &'a [u8])>,
    /// By number, the places of the sets that have it, so that no pair is tried which shares none.
    having: HashMap<i64, Vec<u32>>,
}

impl<'a> NamedSets<'a> {
    fn new(mut packed: &'a [u8]) -> Self {
        let parts = std::iter::from_fn(|| {
            let ((length, rest), part);
            (length, rest) = packed.split_first_chunk()?;
            (part, packed) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some(part)
        });
        let sets =
            parts.tuples().filter_map(|(name, set)| Some((str::from_utf8(name).ok()?, set))).collect_vec();
        let mut having = HashMap::<_, Vec<_>>::new();
        for (place, (_, set)) in (0..).zip(&sets) {
            numbers(set).for_each(|number| having.entry(number).or_default().push(place));
        }
        Self { sets, having }
    }

    fn like(&self, set: &[u8], absent: &[u8], cosine: f64, most: usize) -> Vec<(&'a str, i64, i64)> {
        let (mut counts, mut found) = (vec![0u32; self.sets.len()], Vec::<(_, i64, i64)>::new());
        for places in numbers(set).filter_map(|number| self.having.get(&number)) {
            places.iter().for_each(|&place| counts[place as usize] += 1);
        }
        // What a set must share if none of it strays.
        let fewest = cosine * cosine * numbers(set).count() as f64;
        let enough = fewest.ceil() as u32;
        for (&shared, &(name, other)) in
            counts.iter().zip(&self.sets).filter(|&(&shared, _)| shared >= enough)
        {
            let (shared, stray) = (i64::from(shared), i64::from(count_shared(absent, other)));
            let better =
                || found.iter().filter(|other| other.1 >= shared && other.2 <= stray).take(most).count();
            if (shared * shared) as f64 >= fewest * (shared + stray) as f64 && better() < most {
                found.push((name, shared, stray));
            }
        }
        found
    }
}

fn likeness() -> Fields {
    columns(&[("name", Utf8View), ("shared stray", Int64)]).fields().clone()
}

fn similar_sets(arguments: &[ArrayRef]) -> ArrayRef {
    let [sets, absent, others] = [0, 1, 2].map(|at| arguments[at].as_binary_view());
    let (cosines, most) =
        (arguments[3].as_primitive::<Float64Type>(), arguments[4].as_primitive::<Int64Type>());
    let mut unpacked = HashMap::new();
    let found = izip!(sets, absent, others, others.views(), cosines, most).map(
        |(set, absent, others, view, cosine, most)| {
            let others = unpacked.entry(view).or_insert_with(|| NamedSets::new(others.unwrap_or_default()));
            Some(others.like(set?, absent?, cosine?, most?.try_into().ok()?))
        },
    );
    let found = found.map(Option::unwrap_or_default).collect_vec();
    let offsets = OffsetBuffer::from_lengths(found.iter().map(Vec::len));
    let (names, shared, stray): (Vec<_>, Vec<_>, Vec<_>) = found.into_iter().flatten().multiunzip();
    let [shared, stray] = [shared, stray].map(|counts| Arc::new(Int64Array::from(counts)) as _);
    let found =
        StructArray::new(likeness(), vec![Arc::new(StringViewArray::from(names)), shared, stray], None);
    Arc::new(ListArray::new(
        Field::new_list_field(Struct(likeness()), true).into(),
        offsets,
        Arc::new(found),
        None,
    ))
}
