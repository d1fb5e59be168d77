//! How a table's own headers and values translate to ours.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::Column;
use crate::{Cause, Status, attempt::fold, error::excerpt, number, time};

/// What the user says about a table. The default suits one with our names and spellings.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Mapping {
    /// `--column OURS=THEIRS`.
    pub columns: Vec<(Column, String)>,
    /// `--status THEIRS=OURS`. These come before the usual spellings.
    pub statuses: Vec<(String, Status)>,
    /// `--date-order`, for dates such as `01/02/2025`.
    pub date_order: Option<DateOrder>,
    /// `--duration-unit`, for durations that name none.
    pub duration_unit: DurationUnit,
    /// `--decimal`, for durations such as `1,234`.
    pub decimal: Option<Decimal>,
}

impl Mapping {
    /// The position of each column that the headers hold. Case, spaces and punctuation are ignored.
    pub fn locate(&self, headers: &[&str]) -> Result<Vec<(Column, usize)>, Cause> {
        let mut found = Vec::new();
        for column in Column::ALL {
            let mut matches: Vec<_> =
                (0..headers.len()).filter(|&i| self.names(column, headers[i])).collect();
            if matches.len() > 1 {
                matches.retain(|&i| headers[i] == self.header(column));
                if matches.len() != 1 {
                    return Err(Cause::DuplicateColumn(column));
                }
            }
            match (matches.first(), self.mapped(column)) {
                (Some(&index), _) => found.push((column, index)),
                (None, Some(header)) => {
                    return Err(Cause::MissingHeader {
                        column,
                        header: header.to_owned(),
                        headers: listed(headers),
                    });
                }
                (None, None) if column.is_required() => {
                    return Err(Cause::MissingColumn { column, headers: listed(headers) });
                }
                (None, None) => {}
            }
        }
        Ok(found)
    }

    /// Reads a status cell.
    pub fn status(&self, text: &str) -> Result<Status, Cause> {
        let text = text.trim();
        let mapped = self.statuses.iter().rfind(|(theirs, _)| {
            theirs.trim().chars().flat_map(char::to_lowercase).eq(text.chars().flat_map(char::to_lowercase))
        });
        match mapped {
            Some(&(_, status)) => Ok(status),
            None if text.is_empty() => Err(Cause::EmptyCell(Column::Status)),
            None => text.parse().map_err(|_| Cause::UnknownStatus(excerpt(text))),
        }
    }

    /// Reads a time cell. One without a zone is UTC.
    pub fn time(&self, text: &str) -> Result<DateTime<Utc>, Cause> {
        if text.trim().is_empty() {
            return Err(Cause::EmptyCell(Column::LaunchTime));
        }
        time::parse(text, self.date_order)
    }

    /// Reads a duration cell into milliseconds. An empty or negative one is `None`.
    pub fn duration(&self, text: &str) -> Result<Option<i64>, Cause> {
        self.duration_assuming(text.trim(), None)
    }

    /// `assumed` is the decimal mark that the rest of the table suggests.
    pub(super) fn duration_assuming(
        &self,
        text: &str,
        assumed: Option<Decimal>,
    ) -> Result<Option<i64>, Cause> {
        if let Ok(count) = text.parse::<u32>() {
            return Ok(self.duration_unit.to_ms(f64::from(count)));
        }
        if is_blank(text) {
            return Ok(None);
        }
        let bad = || Cause::BadDuration(excerpt(text));
        if text.contains(':') {
            return number::clock(text).map(number::whole_ms).ok_or_else(bad);
        }
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = match &text[digits.len()..] {
            "" => self.duration_unit,
            unit => unit.parse().map_err(|_| bad())?,
        };
        let digits = digits.trim_end();
        let known = self.decimal.or_else(|| number::decimal_of(digits)).or(assumed);
        if known.is_none() && digits.contains(',') {
            return Err(Cause::AmbiguousNumber(excerpt(text)));
        }
        let count = number::parse(digits, known.unwrap_or(Decimal::Point)).ok_or_else(bad)?;
        Ok(unit.to_ms(count))
    }

    /// Whether `header` is the one to read `column` from.
    pub(super) fn names(&self, column: Column, header: &str) -> bool {
        // Many tables call their launch's time so.
        let is_taken = column == Column::StartedAt
            && self.mapped(column).is_none()
            && self.names(Column::LaunchTime, header);
        is_header(self.header(column), header) && !is_taken
    }

    fn header(&self, column: Column) -> &str {
        self.mapped(column).unwrap_or(column.as_str())
    }

    fn mapped(&self, column: Column) -> Option<&str> {
        self.columns.iter().rfind(|(ours, _)| *ours == column).map(|(_, theirs)| theirs.as_str())
    }
}

/// Whether `header` is the one wanted, whatever its case, spaces and punctuation.
pub(super) fn is_header(wanted: &str, header: &str) -> bool {
    let folded = fold(header);
    header.trim() == wanted || (!folded.is_empty() && folded == fold(wanted))
}

/// Headers, as an error message quotes them.
pub(super) fn listed(headers: &[&str]) -> String {
    format!("[{}]", excerpt(&headers.join(", ")).replace(char::is_control, " "))
}

/// Whether a cell holds one of the ways in which programs and people write "no value".
pub(super) fn is_blank(text: &str) -> bool {
    ["", "-", "–", "—", "null", "none", "nan", "na", "n/a", "#n/a", "\\n"]
        .iter()
        .any(|blank| text.eq_ignore_ascii_case(blank))
}

/// Which comes first in a date such as `01/02/2025`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// The day.
    Dmy,
    /// The month.
    Mdy,
}

impl FromStr for DateOrder {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        match fold(text).as_str() {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err(Cause::not_one_of("date order", text, ["dmy", "mdy"])),
        }
    }
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Decimal {
    pub(crate) fn mark(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

impl FromStr for Decimal {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Cause::not_one_of("decimal mark", text, ["point", "comma"])),
        }
    }
}

/// The unit of a table's durations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DurationUnit {
    /// Seconds.
    S,
    /// Milliseconds.
    #[default]
    Ms,
    /// Microseconds.
    Us,
    /// Nanoseconds.
    Ns,
}

impl DurationUnit {
    /// Whole milliseconds from a count of this unit; `None` if negative or over a year.
    pub fn to_ms(self, count: f64) -> Option<i64> {
        number::whole_ms(match self {
            Self::S => count * 1e3,
            Self::Ms => count,
            Self::Us => count / 1e3,
            Self::Ns => count / 1e6,
        })
    }
}

impl FromStr for DurationUnit {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        match fold(text).as_str() {
            "s" | "sec" | "secs" | "seconds" => Ok(Self::S),
            "ms" => Ok(Self::Ms),
            "us" | "µs" => Ok(Self::Us),
            "ns" => Ok(Self::Ns),
            _ => Err(Cause::not_one_of("duration unit", text, ["ms", "s", "us", "ns"])),
        }
    }
}
