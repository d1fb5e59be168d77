//! Rows that wait in memory to be put in another order. A text is held as its place in a dictionary, and a
//! number in as few bytes as its batch needs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Int32DictionaryArray, RecordBatch, StringViewArray,
    new_empty_array,
};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::DataType::{Dictionary, Int32, Int64};
use arrow::datatypes::{
    ArrowNativeType, Field, Int32Type, Int64Type, Schema, SchemaRef, UInt8Type, UInt16Type,
};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::{Result, batch};

/// A batch's place among those that are held, and some of its rows.
pub(super) type Piece = (usize, Range<usize>);

pub(super) struct Held {
    /// The columns as they must be added.
    pub(super) schema: SchemaRef,
    columns: Vec<Column>,
}

#[derive(Clone, Default)]
struct Column {
    parts: Vec<ArrayRef>,
    words: IndexSet<String>,
    /// The last batch's own dictionary, which the next may share, and the places of its words.
    last: Option<(ArrayRef, Vec<i32>)>,
    dictionary: Option<StringViewArray>,
}

impl Held {
    pub(super) fn new(schema: &Schema) -> Self {
        Self {
            schema: batch::coded(schema, |_| true),
            columns: vec![Column::default(); schema.fields().len()],
        }
    }

    /// The bytes that a row seldom exceeds.
    pub(super) fn row_bytes(&self) -> usize {
        let bytes = self.schema.fields().iter().map(|field| match field.data_type() {
            Dictionary(..) | Int32 => 2,
            Int64 => 4,
            other => other.primitive_width().unwrap_or(4),
        });
        bytes.sum()
    }

    pub(super) fn add(&mut self, rows: &RecordBatch) {
        for (field, column) in self.schema.fields().iter().zip(&mut self.columns) {
            let part = &rows[field.name().as_str()];
            let part = part.as_dictionary_opt().map_or_else(|| part.clone(), |text| column.places(text));
            column.parts.push(match part.data_type() {
                Int32 => narrowed::<Int32Type>(part),
                Int64 => narrowed::<Int64Type>(part),
                _ => part,
            });
        }
    }

    /// One column of these `pieces`, once all rows are added.
    pub(super) fn gather(&mut self, field: &Field, pieces: &[Piece]) -> Result<ArrayRef> {
        if pieces.is_empty() {
            return Ok(new_empty_array(field.data_type()));
        }
        let place = self.schema.index_of(field.name())?;
        let Column { parts, words, dictionary, .. } = &mut self.columns[place];
        let is_text = matches!(self.schema.field(place).data_type(), Dictionary(..));
        let mut pieces: Vec<_> =
            pieces.iter().map(|(place, rows)| parts[*place].slice(rows.start, rows.len())).collect();
        if !pieces.iter().map(|piece| piece.data_type()).all_equal() {
            let whole = if is_text { &Int32 } else { field.data_type() };
            pieces = pieces.iter().map(|piece| cast(piece, whole)).try_collect()?;
        }
        let values = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        if !is_text {
            return Ok(cast(&values, field.data_type())?);
        }
        let dictionary =
            dictionary.get_or_insert_with(|| StringViewArray::from_iter_values(std::mem::take(words)));
        Ok(take(dictionary, &values, None)?)
    }
}

impl Column {
    fn places(&mut self, text: &Int32DictionaryArray) -> ArrayRef {
        let own = text.values();
        self.last.take_if(|(last, _)| !last.to_data().ptr_eq(&own.to_data()));
        let (_, places) = self.last.get_or_insert_with(|| {
            let words = own.as_string::<i32>().iter().map(|word| word.unwrap_or_default().into());
            (own.clone(), words.map(|word| self.words.insert_full(word).0 as i32).collect())
        });
        // A null's key may be any number.
        Arc::new(text.keys().unary::<_, Int32Type>(|key| places.get(key as usize).copied().unwrap_or(0)))
    }
}

/// Arrow's own cast tests each number by itself, which takes several times as long.
fn narrowed<Whole: ArrowPrimitiveType>(whole: ArrayRef) -> ArrayRef {
    let numbers = whole.as_primitive::<Whole>();
    match numbers.values().iter().fold(0, |bits, number| bits | number.as_usize()) {
        ..=0xff => Arc::new(numbers.unary::<_, UInt8Type>(|number| number.as_usize() as u8)),
        0x100..=0xffff => Arc::new(numbers.unary::<_, UInt16Type>(|number| number.as_usize() as u16)),
        0x1_0000..=0x7fff_ffff => Arc::new(numbers.unary::<_, Int32Type>(|number| number.as_usize() as i32)),
        _ => whole,
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::*;

    #[test]
    fn values_come_back_whole_however_few_bytes_they_fit_in() {
        let rows = |numbers: Vec<Option<i64>>| {
            let words: StringViewArray =
                numbers.iter().map(|number| number.map(|it| it.to_string())).collect();
            let columns =
                [("word", Arc::new(words) as ArrayRef), ("number", Arc::new(Int64Array::from(numbers)))];
            RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
                .unwrap()
        };
        let batches = [
            vec![None],
            vec![Some(7), None, Some(1)],
            (0..40_000).map(Some).collect(),
            vec![Some(-1), Some(1 << 31)],
            vec![Some(1 << 8)],
            vec![Some(1 << 16)],
            vec![Some(1 << 31)],
        ]
        .map(rows);
        let mut held = Held::new(batches[0].schema_ref());
        for rows in &batches {
            held.add(&batch::conform(rows, &held.schema).unwrap());
        }
        for pieces in [
            &[(0, 0..1)][..],
            &[(1, 1..3), (1, 0..1)],
            &[(3, 0..2), (2, 39_998..40_000), (1, 0..3)],
            &[(4, 0..1), (5, 0..1), (6, 0..1)],
        ] {
            let slices = pieces.iter().map(|(place, rows)| batches[*place].slice(rows.start, rows.len()));
            let expected = batch::stack(batches[0].schema_ref(), &slices.collect_vec()).unwrap();
            for (field, column) in expected.schema().fields().iter().zip(expected.columns()) {
                assert_eq!(&held.gather(field, pieces).unwrap(), column);
            }
        }
    }
}
