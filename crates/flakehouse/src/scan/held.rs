//! Rows that wait in memory to be put in another order. A text is held as its place in a dictionary.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::DataType::Utf8View;
use arrow::datatypes::{Field, Int32Type, Schema, SchemaRef};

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
    /// Those of text. Its places count on from one to the next.
    dictionaries: Vec<ArrayRef>,
    words: i32,
}

impl Held {
    pub(super) fn new(schema: &Schema) -> Self {
        Self {
            schema: batch::coded(schema, |_| true),
            columns: vec![Column::default(); schema.fields().len()],
        }
    }

    pub(super) fn add(&mut self, rows: &RecordBatch) -> Result<()> {
        for (field, Column { parts, dictionaries, words }) in
            self.schema.fields().iter().zip(&mut self.columns)
        {
            let mut part = rows[field.name().as_str()].clone();
            if let Some(text) = part.as_dictionary_opt::<Int32Type>().cloned() {
                part = Arc::new(text.keys().unary::<_, Int32Type>(|place| place.wrapping_add(*words)));
                dictionaries.push(cast(text.values(), &Utf8View)?);
                *words += text.values().len() as i32;
            }
            parts.push(part);
        }
        Ok(())
    }

    /// One column of these `pieces`.
    pub(super) fn gather(&mut self, field: &Field, pieces: &[Piece]) -> Result<ArrayRef> {
        if pieces.is_empty() {
            return Ok(new_empty_array(field.data_type()));
        }
        let Column { parts, dictionaries, .. } = &mut self.columns[self.schema.index_of(field.name())?];
        let joined = |parts: &[ArrayRef]| concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        if dictionaries.len() > 1 {
            *dictionaries = vec![joined(dictionaries)?];
        }
        let pieces: Vec<_> =
            pieces.iter().map(|(place, rows)| parts[*place].slice(rows.start, rows.len())).collect();
        let values = joined(&pieces)?;
        Ok(dictionaries.first().map_or(Ok(values.clone()), |words| take(words, &values, None))?)
    }
}
