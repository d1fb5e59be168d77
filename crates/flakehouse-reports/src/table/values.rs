//! The type of a column of text cells. A column gets one only if that loses nothing.

use std::collections::HashMap;

use chrono::{DateTime, NaiveDate, Utc};

use super::{Decimal, Mapping};
use crate::number;

/// The cells of one column. An empty cell is `None`.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Values {
    Text(Vec<Option<String>>),
    Integers(Vec<Option<i64>>),
    Floats(Vec<Option<f64>>),
    Booleans(Vec<Option<bool>>),
    Dates(Vec<Option<NaiveDate>>),
    Times(Vec<Option<DateTime<Utc>>>),
}

type Cells<'a> = [Option<&'a str>];

impl Values {
    pub(super) fn text(cells: &Cells) -> Self {
        Self::Text(cells.iter().map(|cell| cell.map(String::from)).collect())
    }

    /// The error is a cell that keeps a column of mostly numbers or dates from being one.
    pub(super) fn infer<'a>(cells: &Cells<'a>, separator: u8) -> Result<Self, &'a str> {
        let filled = || cells.iter().flatten();
        let Some(first) = filled().next() else { return Ok(Self::text(cells)) };
        if let Ok(flags) = each(cells, |cell| cell.to_ascii_lowercase().parse().ok()) {
            return Ok(Self::Booleans(flags));
        }
        let typed = if is_dated(first) { dates(cells) } else { numbers(cells, separator) };
        let is_figure = |cell: &&&str| {
            let (digits, letters) = (cell.matches(char::is_numeric), cell.matches(char::is_alphabetic));
            digits.count() > 2 * letters.count()
        };
        match typed {
            Err(_) if 2 * filled().filter(is_figure).count() < filled().count() => Ok(Self::text(cells)),
            typed => typed,
        }
    }
}

fn each<'a, T>(
    cells: &Cells<'a>,
    mut read: impl FnMut(&'a str) -> Option<T>,
) -> Result<Vec<Option<T>>, &'a str> {
    cells.iter().map(|cell| cell.map(|cell| read(cell).ok_or(cell)).transpose()).collect()
}

/// Only a date that starts with its year reads the same everywhere.
fn is_dated(cell: &str) -> bool {
    cell.get(..10).is_some_and(|date| date.as_bytes()[4] == b'-' && date.parse::<NaiveDate>().is_ok())
}

fn dates<'a>(cells: &Cells<'a>) -> Result<Values, &'a str> {
    let mapping = Mapping::default();
    each(cells, |cell| cell.parse().ok()).map(Values::Dates).or_else(|_| {
        each(cells, |cell| mapping.time(cell).ok().filter(|_| is_dated(cell))).map(Values::Times)
    })
}

fn numbers<'a>(cells: &Cells<'a>, separator: u8) -> Result<Values, &'a str> {
    let whole = |cell: &str| cell.parse().ok().filter(|number: &i64| number.to_string() == cell);
    if let Ok(integers) = each(cells, whole) {
        return Ok(Values::Integers(integers));
    }
    let decimal = cells.iter().flatten().find_map(|cell| number::decimal_of(cell));
    let mut spellings = HashMap::new();
    let floats = each(cells, |cell| {
        let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
        // Ids such as 007, 12e45 and those too long for a float.
        let is_id = matches!(digits, [b'0', b'0'..=b'9', ..])
            || digits.iter().all(u8::is_ascii_alphanumeric)
                && whole(cell).is_none_or(|n| n.unsigned_abs() >> 53 > 0);
        let is_ambiguous =
            decimal.is_none() && (cell.contains(',') || separator == b';' && cell.contains('.'));
        if is_id || is_ambiguous || !digits.first()?.is_ascii_digit() {
            return None;
        }
        let number = number::parse(cell, decimal.unwrap_or(Decimal::Point))?;
        // Versions such as 3.1 and 3.10 must stay apart, while 3 and 3.0 are one number.
        let is_distinct = number.fract() == 0.0 || *spellings.entry(number.to_bits()).or_insert(cell) == cell;
        is_distinct.then_some(number)
    });
    floats.map(Values::Floats)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn infer(cells: &'static str, separator: u8) -> Result<Values, &'static str> {
        let cells: Vec<_> = cells.split('|').map(|cell| Some(cell).filter(|cell| !cell.is_empty())).collect();
        Values::infer(&cells, separator)
    }

    #[test]
    fn numbers_are_read_with_either_decimal_mark() {
        assert_eq!(infer("7||-2", b','), Ok(Values::Integers(vec![Some(7), None, Some(-2)])));
        let floats = Ok(Values::Floats(vec![Some(1.5), Some(1234.0), Some(2.0)]));
        assert_eq!(infer("1.5|1,234|2", b','), floats);
        assert_eq!(infer("1,5|1.234|2", b';'), floats);
    }

    #[test]
    fn what_a_number_would_change_stays_text() {
        assert_eq!(infer("12|007", b','), Err("007"));
        assert_eq!(infer("3.1|3.10", b','), Err("3.10"));
        assert_eq!(infer("1|1234e56", b','), Err("1234e56"));
        assert_eq!(infer("1|12345678901234567890", b','), Err("12345678901234567890"));
        assert_eq!(infer("1,234|5", b','), Err("1,234"));
        assert_eq!(infer("1.234|5", b';'), Err("1.234"));
        assert_eq!(infer("01/02/2026", b','), Err("01/02/2026"));
        assert_eq!(infer("pay|cart|7", b','), Ok(Values::text(&[Some("pay"), Some("cart"), Some("7")])));
    }
}
