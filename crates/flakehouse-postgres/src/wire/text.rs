//! Values as Postgres writes them.

use std::fmt::{Display, LowerExp};

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Time64MicrosecondType, TimestampMicrosecondType,
};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::DateTime;

use crate::session::{Settings, Zone};

/// The settings that change how values are written.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Style {
    zone: Zone,
    has_iso_intervals: bool,
}

impl Style {
    pub(crate) const PLAIN: Self = Self { zone: Zone::UTC, has_iso_intervals: false };

    pub(crate) fn of(settings: &Settings) -> Self {
        Self { zone: settings.zone(), has_iso_intervals: settings.has_iso_intervals() }
    }

    /// One value of a column that is [`sendable`](super::sendable).
    pub(crate) fn text(self, column: &dyn Array, row: usize) -> Result<Option<String>, ArrowError> {
        if column.is_null(row) {
            return Ok(None);
        }
        Ok(Some(match column.data_type() {
            DataType::Boolean => if column.as_boolean().value(row) { "t" } else { "f" }.into(),
            DataType::Float32 => float(column.as_primitive::<Float32Type>().value(row), 6),
            DataType::Float64 => float(column.as_primitive::<Float64Type>().value(row), 15),
            DataType::Binary => format!("\\x{}", hex::encode(column.as_binary::<i32>().value(row))),
            DataType::Time64(_) => {
                clock(column.as_primitive::<Time64MicrosecondType>().value(row).unsigned_abs())
            }
            DataType::Timestamp(_, zone) => {
                let micros = column.as_primitive::<TimestampMicrosecondType>().value(row);
                let written = self.timestamp(micros, zone.is_some());
                written.ok_or_else(|| ArrowError::CastError("a timestamp is out of range".into()))?
            }
            DataType::Interval(_) => {
                self.interval(column.as_primitive::<IntervalMonthDayNanoType>().value(row))
            }
            DataType::List(_) => {
                let items = column.as_list::<i32>().value(row);
                let items =
                    (0..items.len()).map(|item| Ok(self.text(&items, item)?.map_or("NULL".into(), in_array)));
                format!("{{{}}}", items.collect::<Result<Vec<_>, ArrowError>>()?.join(","))
            }
            DataType::Struct(_) => {
                let fields = column.as_struct().columns().iter();
                let fields =
                    fields.map(|field| Ok(self.text(field, row)?.map(in_record).unwrap_or_default()));
                format!("({})", fields.collect::<Result<Vec<_>, ArrowError>>()?.join(","))
            }
            _ => ArrayFormatter::try_new(column, &FormatOptions::new())?.value(row).try_to_string()?,
        }))
    }

    fn timestamp(self, micros: i64, has_zone: bool) -> Option<String> {
        let utc = DateTime::from_timestamp_micros(micros)?.naive_utc();
        let (local, offset) = match has_zone {
            true => {
                (self.zone.to_local(utc)?, Zone::offset_text(self.zone.at(utc).offset().local_minus_utc()))
            }
            false => (utc, String::new()),
        };
        let fraction = fraction(micros.rem_euclid(1_000_000).unsigned_abs());
        Some(format!("{}{fraction}{offset}", local.format("%Y-%m-%d %H:%M:%S")))
    }

    fn interval(self, interval: IntervalMonthDayNano) -> String {
        let (months, days, micros) = (interval.months, interval.days, interval.nanoseconds / 1000);
        let (sign, size) = (if micros < 0 { "-" } else { "" }, micros.unsigned_abs());
        let dates = [(months / 12, "year", 'Y'), (months % 12, "mon", 'M'), (days, "day", 'D')];
        let dates = dates.into_iter().filter(|(count, ..)| *count != 0);
        if self.has_iso_intervals {
            let dates: String = dates.map(|(count, _, letter)| format!("{count}{letter}")).collect();
            let seconds = format!("{}{}", size / 1_000_000 % 60, fraction(size % 1_000_000));
            let times = [
                ((size / 3_600_000_000).to_string(), 'H'),
                ((size / 60_000_000 % 60).to_string(), 'M'),
                (seconds, 'S'),
            ];
            let times = times.iter().filter(|(count, _)| count != "0");
            return match times.map(|(count, letter)| format!("{sign}{count}{letter}")).collect::<String>() {
                times if !times.is_empty() => format!("P{dates}T{times}"),
                _ if dates.is_empty() => "PT0S".into(),
                _ => format!("P{dates}"),
            };
        }
        // After a negative part, a positive one says so.
        let (mut parts, mut plus) = (Vec::new(), "");
        for (count, unit, _) in dates {
            parts.push(format!(
                "{}{count} {unit}{}",
                if count > 0 { plus } else { "" },
                if count == 1 { "" } else { "s" }
            ));
            plus = if count < 0 { "+" } else { "" };
        }
        if micros != 0 || parts.is_empty() {
            parts.push(format!("{}{}", if micros < 0 { sign } else { plus }, clock(size)));
        }
        parts.join(" ")
    }
}

/// The shortest digits that read back the same, with an exponent from `digits` digits on.
fn float<T: Copy + Display + LowerExp>(value: T, digits: i32) -> String {
    let scientific = format!("{value:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((_, power)) if (-4..digits).contains(&power) => value.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.replace("inf", "Infinity"),
    }
}

fn fraction(micros: u64) -> String {
    format!(".{micros:06}").trim_end_matches('0').trim_end_matches('.').into()
}

fn clock(micros: u64) -> String {
    let seconds = micros / 1_000_000;
    format!(
        "{:02}:{:02}:{:02}{}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        fraction(micros % 1_000_000)
    )
}

fn needs_quotes(text: &str, brackets: [char; 2]) -> bool {
    text.is_empty()
        || text.contains(brackets)
        || text.contains(['"', '\\', ',', ' ', '\t', '\n', '\r', '\x0b', '\x0c'])
}

fn in_array(text: String) -> String {
    match needs_quotes(&text, ['{', '}']) || text.eq_ignore_ascii_case("null") {
        true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        false => text,
    }
}

fn in_record(text: String) -> String {
    match needs_quotes(&text, ['(', ')']) {
        true => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\"\"")),
        false => text,
    }
}
