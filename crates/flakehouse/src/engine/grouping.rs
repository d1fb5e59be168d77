//! Numbers the groups of a chunk, mostly without hashing any text.

use std::hash::Hash;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringViewArray};
use arrow::compute::{cast, max, min, partition};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use datafusion::common::{HashMap, Result};

use crate::batch;

/// How many codes may be told apart by indexing a table.
const DENSE: usize = 1 << 17;

/// Whether keys of this type are equal exactly when their bytes are. Floats have two zeros.
pub(super) fn is_groupable(kind: &DataType) -> bool {
    !kind.is_floating() && !kind.is_nested() && !matches!(kind, DataType::Dictionary(..))
}

/// The stretches of equal values in a column.
pub(super) fn stretches(column: &ArrayRef) -> Result<Vec<Range<usize>>> {
    Ok(match column.as_string_view_opt().filter(|text| text.null_count() == 0) {
        Some(text) => batch::stretches(text),
        None => partition(std::slice::from_ref(column))?.ranges(),
    })
}

/// Groups, numbered in order of their first rows.
pub(super) struct Groups {
    pub(super) of_row: Vec<u32>,
    pub(super) first_rows: Vec<u32>,
}

impl Groups {
    /// The rows that are equal in `keys` and lie in the same one of the stretches `within`.
    pub(super) fn new(within: &[Range<usize>], keys: &[ArrayRef]) -> Result<Self> {
        let rows = within.last().map_or(0, |last| last.end);
        let mut codes = Codes { of_row: vec![0; rows], count: 1 };
        for key in keys {
            codes = codes.paired(Codes::of(key)?);
        }
        let (mut of_row, mut first_rows) = (codes.of_row, Vec::new());
        // One more than the last group that had each code.
        let mut latest = vec![0u32; codes.count];
        for stretch in within {
            let earlier = first_rows.len() as u32;
            for (row, code) in stretch.clone().zip(&mut of_row[stretch.clone()]) {
                let latest = &mut latest[*code as usize];
                if *latest <= earlier {
                    first_rows.push(row as u32);
                    *latest = first_rows.len() as u32;
                }
                *code = *latest - 1;
            }
        }
        Ok(Self { of_row, first_rows })
    }

    pub(super) fn sizes(&self) -> Vec<u32> {
        let mut sizes = vec![0; self.first_rows.len()];
        self.of_row.iter().for_each(|&group| sizes[group as usize] += 1);
        sizes
    }
}

/// A number below `count` for each row, equal where the values are.
struct Codes {
    of_row: Vec<u32>,
    count: usize,
}

impl Codes {
    fn of(column: &ArrayRef) -> Result<Self> {
        let kind = column.data_type();
        if let Some(text) = column.as_string_view_opt() {
            return Ok(Self::of_text(text));
        }
        if kind.is_signed_integer()
            || matches!(kind, DataType::Timestamp(..) | DataType::Date32 | DataType::Boolean)
        {
            return Ok(Self::of_integers(cast(column, &DataType::Int64)?.as_primitive()));
        }
        let rows = RowConverter::new(vec![SortField::new(kind.clone())])?
            .convert_columns(std::slice::from_ref(column))?;
        Ok(Self::hashed(rows.iter()))
    }

    fn hashed<T: Hash + Eq + Copy>(values: impl ExactSizeIterator<Item = T>) -> Self {
        let mut codes = HashMap::new();
        let of_row = values.map(|value| {
            let next = codes.len() as u32;
            *codes.entry(value).or_insert(next)
        });
        Self { of_row: of_row.collect(), count: codes.len() }
    }

    fn of_integers(numbers: &Int64Array) -> Self {
        match min(numbers).zip(max(numbers)).map(|(least, greatest)| (least, greatest.abs_diff(least))) {
            Some((least, width)) if width < 256.max(numbers.len() as u64) && numbers.null_count() == 0 => {
                Self {
                    of_row: numbers.values().iter().map(|number| (number - least) as u32).collect(),
                    count: width as usize + 1,
                }
            }
            _ => Self::hashed(numbers.iter()),
        }
    }

    /// Rows that were decoded from one dictionary have equal views, so a view is looked up first.
    fn of_text(text: &StringViewArray) -> Self {
        const UNSEEN: u32 = u32::MAX;
        const WAYS: usize = 4;
        let nulls = text.nulls().filter(|nulls| nulls.null_count() > 0);
        let views = text.views();
        if text.null_count() == text.len() || nulls.is_none() && views.iter().all(|view| *view == views[0]) {
            return Self { of_row: vec![0; text.len()], count: 1 };
        }
        let bits = (text.len().next_power_of_two().trailing_zeros() + 1).clamp(4, 13);
        let mut by_view = vec![(0u128, UNSEEN); (1 << bits) + WAYS];
        let mut by_text = HashMap::<Option<&str>, u32>::new();
        let mut code_of = |value| {
            let next = by_text.len() as u32;
            *by_text.entry(value).or_insert(next)
        };
        let of_row = text.views().iter().enumerate().map(|(row, &view)| {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                return code_of(None);
            }
            let mixed = |half: u64| (half ^ half >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hash = mixed(view as u64 ^ mixed((view >> 64) as u64));
            // Two views that met in one slot would evict each other in every case's runs.
            let home = (hash >> (64 - bits)) as usize;
            let slots = &mut by_view[home..home + WAYS];
            let place = slots.iter().position(|slot| slot.0 == view || slot.1 == UNSEEN).unwrap_or(0);
            let slot = &mut slots[place];
            if slot.0 != view || slot.1 == UNSEEN {
                *slot = (view, code_of(Some(text.value(row))));
            }
            slot.1
        });
        Self { of_row: of_row.collect(), count: by_text.len() }
    }

    /// Codes that are equal where both are.
    fn paired(mut self, other: Self) -> Self {
        match (self.count, other.count) {
            (_, ..=1) => self,
            (..=1, _) => other,
            (a, b) if a * b <= DENSE => {
                self.of_row
                    .iter_mut()
                    .zip(other.of_row)
                    .for_each(|(code, other)| *code = *code * b as u32 + other);
                Self { count: a * b, ..self }
            }
            _ => Self::hashed(
                self.of_row.iter().zip(&other.of_row).map(|(&a, &b)| u64::from(a) << 32 | u64::from(b)),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::UInt8Array;

    use super::*;

    #[test]
    fn equal_text_is_one_group_wherever_its_bytes_lie() {
        let long = Some("longer than a view can hold");
        let text = StringViewArray::from(vec![long, Some(""), None, long, None, Some(""), long]);
        let groups = Groups::new(&[0..6, 6..7], &[Arc::new(text)]).unwrap();
        assert_eq!((groups.of_row, groups.first_rows), (vec![0, 1, 2, 0, 2, 1, 3], vec![0, 1, 2, 6]));
    }

    #[test]
    fn many_keys_of_many_values_stay_apart() {
        let wide = Int64Array::from_iter_values((0..2000).map(|row| row % 1000 * (i64::MAX / 1000)));
        let narrow = UInt8Array::from_iter_values((0..2000).map(|row| (row % 200) as u8));
        let all = 0..2000;
        let groups = Groups::new(&[all], &[Arc::new(wide), Arc::new(narrow)]).unwrap();
        assert_eq!(groups.sizes(), [2; 1000]);
    }
}
