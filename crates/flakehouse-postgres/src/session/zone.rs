//! Time zones, as Postgres spells them.

use std::sync::Arc;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

impl Zone {
    pub(crate) const UTC: Self = Self::Named(Tz::UTC);

    /// A name in any case, or a POSIX offset such as `UTC+3`, which counts westwards.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if let Some(zone) = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text)) {
            return Some(Self::Named(*zone));
        }
        let offset = match text.strip_prefix('<') {
            Some(rest) => rest.split_once('>')?.1,
            None => text.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()),
        };
        Self::east(-seconds(offset)?)
    }

    /// An offset such as `+05:30` that counts eastwards, as ISO 8601 does.
    pub(crate) fn parse_iso(text: &str) -> Option<Self> {
        Self::east(seconds(text)?)
    }

    /// Arrow has offsets of whole minutes only.
    pub(crate) fn east(seconds: i32) -> Option<Self> {
        FixedOffset::east_opt(seconds).filter(|_| seconds % 60 == 0).map(Self::Fixed)
    }

    /// The name that `SHOW` gives, and that [`Self::parse`] reads.
    pub(crate) fn name(self) -> String {
        match self {
            Self::Named(zone) => zone.name().into(),
            Self::Fixed(offset) => {
                let east = offset.local_minus_utc();
                format!("<{}>{}", Self::offset_text(east), Self::offset_text(-east))
            }
        }
    }

    pub(crate) fn for_arrow(self) -> Arc<str> {
        match self {
            Self::Named(zone) => zone.name().into(),
            Self::Fixed(offset) => offset.to_string().into(),
        }
    }

    /// Such as `+09` or `-03:30`.
    pub(crate) fn offset_text(east: i32) -> String {
        let (sign, size) = (if east < 0 { '-' } else { '+' }, east.abs());
        match (size / 3600, size / 60 % 60, size % 60) {
            (hours, 0, 0) => format!("{sign}{hours:02}"),
            (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
            (hours, minutes, seconds) => format!("{sign}{hours:02}:{minutes:02}:{seconds:02}"),
        }
    }

    /// Such as `CEST`.
    pub(crate) fn abbreviation(self, utc: NaiveDateTime) -> String {
        match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&utc).to_string(),
            Self::Fixed(offset) => Self::offset_text(offset.local_minus_utc()),
        }
    }

    pub(crate) fn at(self, utc: NaiveDateTime) -> DateTime<FixedOffset> {
        let offset = match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&utc).fix(),
            Self::Fixed(offset) => offset,
        };
        offset.from_utc_datetime(&utc)
    }

    pub(crate) fn to_local(self, utc: NaiveDateTime) -> Option<NaiveDateTime> {
        utc.checked_add_offset(*self.at(utc).offset())
    }

    /// As in Postgres, a time that happens twice is the later, and one that is skipped has the offset before.
    pub(crate) fn to_utc(self, local: NaiveDateTime) -> Option<NaiveDateTime> {
        let offset = match self {
            Self::Named(zone) => match zone.offset_from_local_datetime(&local).latest() {
                Some(offset) => offset.fix(),
                None => *self.at(local.checked_sub_signed(TimeDelta::days(1))?).offset(),
            },
            Self::Fixed(offset) => offset,
        };
        local.checked_sub_offset(offset)
    }
}

/// Reads `[+-]H[:MM]`.
fn seconds(text: &str) -> Option<i32> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text), |size| (-1, size));
    let (hours, minutes) = size.split_once(':').unwrap_or((size, "0"));
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (minutes < 60).then(|| sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60))
}
