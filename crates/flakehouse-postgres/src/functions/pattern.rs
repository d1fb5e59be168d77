//! Postgres's patterns for times, such as `YYYY-MM-DD HH24:MI`.

use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, Timelike};
use datafusion::common::{Result, exec_datafusion_err, exec_err};

use crate::session::Zone;

/// A pattern is written out for every row.
const PATTERN_BYTES: usize = 1000;

/// Every word that Postgres knows, the longer before any that begins it.
const WORDS: &str = "A.D. A.M. AD AM B.C. BC CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 FX HH24 HH12 HH IDDD ID IW \
    IYYY IYY IY I J MI MM MONTH MON MS OF P.M. PM Q RM SSSSS SSSS SS TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y";
const CAPITALIZED: [&str; 4] = ["Day", "Dy", "Month", "Mon"];

enum Part<'a> {
    Letter(char),
    /// The word in capitals and as it was written, whether `FM` came before it, and any `th` after it.
    Word {
        word: &'static str,
        written: &'a str,
        is_bare: bool,
        ordinal: Option<&'a str>,
    },
}

pub(super) fn require_short(pattern: &str) -> Result<()> {
    if pattern.len() > PATTERN_BYTES {
        exec_err!("a pattern has at most {PATTERN_BYTES} bytes")
    } else {
        Ok(())
    }
}

/// Whether this is a pattern for DataFusion's function of the same name, such as `%Y-%m`.
pub(crate) fn is_strftime(pattern: &str) -> bool {
    let is_field =
        |rest: &str| rest.starts_with(|next: char| next.is_ascii_alphabetic() || "+-.:".contains(next));
    pattern.split('%').skip(1).any(is_field)
}

fn parts(pattern: &str) -> Result<Vec<Part<'_>>> {
    require_short(pattern)?;
    if is_strftime(pattern) {
        return exec_err!("a pattern such as %Y-%m must be a constant");
    }
    let (mut parts, mut rest, mut is_quoted) = (Vec::new(), pattern, false);
    while let Some(letter) = rest.chars().next() {
        let after = ["FM", "fm", "TM", "tm"].iter().find_map(|prefix| rest.strip_prefix(prefix));
        let start = after.unwrap_or(rest);
        let is_next = |word: &&str| {
            start.get(..word.len()).is_some_and(|next| {
                next.eq_ignore_ascii_case(word)
                    && (next == *word || next == word.to_ascii_lowercase() || CAPITALIZED.contains(&next))
            })
        };
        if let Some(word) = WORDS.split(' ').find(is_next).filter(|_| !is_quoted) {
            let (written, more) = start.split_at(word.len());
            let ordinal = more.get(..2).filter(|suffix| ["TH", "th"].contains(suffix));
            parts.push(Part::Word { word, written, is_bare: after.is_some(), ordinal });
            rest = &more[ordinal.map_or(0, str::len)..];
            continue;
        }
        rest = &rest[letter.len_utf8()..];
        match (letter, rest.chars().next()) {
            ('\\', Some(next)) if is_quoted || next == '"' => {
                parts.push(Part::Letter(next));
                rest = &rest[next.len_utf8()..];
            }
            ('"', _) => is_quoted = !is_quoted,
            _ => parts.push(Part::Letter(letter)),
        }
    }
    Ok(parts)
}

/// The value of a word that is a number, and its digits.
fn number(word: &str, time: NaiveDateTime) -> Option<(i64, usize)> {
    let (year, iso_year, micros) =
        (i64::from(time.year()), i64::from(time.iso_week().year()), time.nanosecond() / 1000);
    let weekday = time.weekday().number_from_monday();
    let (value, digits) = match word {
        "YYYY" => return Some((year, 4)),
        "IYYY" => return Some((iso_year, 4)),
        "YY" => return Some((year % 100, 2)),
        "Q" => (time.month0() / 3 + 1, 1),
        "MM" => (time.month(), 2),
        "WW" => (time.ordinal0() / 7 + 1, 2),
        "IW" => (time.iso_week().week(), 2),
        "DDD" => (time.ordinal(), 3),
        "DD" => (time.day(), 2),
        "D" => (weekday % 7 + 1, 1),
        "ID" => (weekday, 1),
        "HH24" => (time.hour(), 2),
        "HH12" | "HH" => (time.hour12().1, 2),
        "MI" => (time.minute(), 2),
        "SS" => (time.second(), 2),
        _ => fraction_digits(word).map(|digits| (micros / 10_u32.pow(6 - digits as u32), digits))?,
    };
    Some((value.into(), digits))
}

fn fraction_digits(word: &str) -> Option<usize> {
    match word {
        "MS" => Some(3),
        "US" => Some(6),
        _ => word.strip_prefix("FF")?.parse().ok(),
    }
}

/// `place` has the zone and the same time in UTC, unless the time has no zone.
pub(super) fn write(
    time: NaiveDateTime,
    place: Option<(Zone, NaiveDateTime)>,
    pattern: &str,
) -> Result<String> {
    if time.year() < 1 {
        return exec_err!("to_char takes no time before the year 1 here");
    }
    let east = place.map_or(0, |(zone, utc)| zone.at(utc).offset().local_minus_utc());
    let mut out = String::new();
    for part in parts(pattern)? {
        let (word, written, is_bare, ordinal) = match part {
            Part::Word { word, written, is_bare, ordinal } => (word, written, is_bare, ordinal),
            Part::Letter(letter) => {
                out.push(letter);
                continue;
            }
        };
        if let Some((value, digits)) = number(word, time) {
            let digits = if is_bare && fraction_digits(word).is_none() { 1 } else { digits };
            let suffix = match (value % 100, value % 10) {
                (11..=13, _) | (_, 0 | 4..) => "th",
                (_, 1) => "st",
                (_, 2) => "nd",
                _ => "rd",
            };
            out += &format!("{value:0digits$}{}", ordinal.map_or(String::new(), |like| cased(suffix, like)));
            continue;
        }
        let (text, width) = match word {
            "MONTH" => (time.format("%B").to_string(), 9),
            "MON" => (time.format("%b").to_string(), 0),
            "DAY" => (time.format("%A").to_string(), 9),
            "DY" => (time.format("%a").to_string(), 0),
            "AM" | "PM" => (time.format("%p").to_string(), 0),
            "TZ" => (place.map(|(zone, utc)| zone.abbreviation(utc)).unwrap_or_default(), 0),
            "TZH" => (Zone::offset_text(east)[..3].into(), 0),
            "TZM" => (format!("{:02}", east.abs() / 60 % 60), 0),
            "OF" if !is_bare => (Zone::offset_text(east / 60 * 60), 0),
            "FX" => continue,
            _ => return exec_err!("to_char does not take {written} like that here"),
        };
        out += &format!("{:1$}", cased(&text, written), if is_bare { 0 } else { width });
    }
    Ok(out)
}

fn cased(text: &str, like: &str) -> String {
    match like {
        _ if CAPITALIZED.contains(&like) => text.into(),
        _ if like.starts_with(char::is_lowercase) => text.to_lowercase(),
        _ => text.to_uppercase(),
    }
}

/// The time, and its zone if the pattern has one. It is stricter than Postgres: the text must fit the whole pattern.
pub(super) fn read(text: &str, pattern: &str) -> Result<(NaiveDateTime, Option<Zone>)> {
    let unfit = || exec_datafusion_err!("\"{text}\" is not a time that fits \"{pattern}\"");
    let (mut rest, mut is_afternoon, mut has_half_days, mut offset) =
        (text.trim_start(), false, false, String::new());
    let [mut year, mut month, mut day, mut hour, mut minute, mut second, mut micros] = [0, 1, 1, 0, 0, 0, 0];
    for part in parts(pattern)? {
        let word = match part {
            Part::Word { word, ordinal: None, .. } => word,
            Part::Word { .. } => "TH",
            Part::Letter(letter) => {
                let is_like =
                    |next: char| next == letter || !next.is_alphanumeric() && !letter.is_alphanumeric();
                rest = rest.strip_prefix(is_like).ok_or_else(unfit)?;
                continue;
            }
        };
        let mut take = |most: usize, fits: fn(&u8) -> bool| {
            let (taken, more) = rest.split_at(rest.bytes().take(most).take_while(fits).count());
            rest = more;
            taken
        };
        let mut digits = |most: usize| take(most, u8::is_ascii_digit).parse::<u32>().map_err(|_| unfit());
        match word {
            "YYYY" => year = digits(4)?,
            "YY" => year = digits(2).map(|year| year + if year < 70 { 2000 } else { 1900 })?,
            "MM" => month = digits(2)?,
            "DD" => day = digits(2)?,
            "HH24" => hour = digits(2)?,
            "HH12" | "HH" => (hour, has_half_days) = (digits(2)?, true),
            "MI" => minute = digits(2)?,
            "SS" => second = digits(2)?,
            "MON" | "MONTH" => {
                month = take(9, u8::is_ascii_alphabetic)
                    .parse::<Month>()
                    .map_err(|_| unfit())?
                    .number_from_month();
            }
            "AM" | "PM" => match take(2, u8::is_ascii_alphabetic).to_uppercase().as_str() {
                half @ ("AM" | "PM") => (is_afternoon, has_half_days) = (half == "PM", true),
                _ => return Err(unfit()),
            },
            "TZH" => {
                offset = take(3, |byte| matches!(byte, b'+' | b'-' | b'0'..=b'9')).into();
                offset.starts_with(['+', '-']).then_some(()).ok_or_else(unfit)?;
            }
            "TZM" => offset = format!("{offset}:{}", digits(2)?),
            _ => match fraction_digits(word) {
                Some(most) => {
                    micros = format!("{:0<6}", take(most, u8::is_ascii_digit)).parse().map_err(|_| unfit())?
                }
                None => return exec_err!("to_date and to_timestamp do not take {word} here"),
            },
        }
    }
    if has_half_days {
        hour =
            (1..=12).contains(&hour).then_some(hour % 12 + 12 * u32::from(is_afternoon)).ok_or_else(unfit)?;
    }
    let zone = (!offset.is_empty()).then(|| Zone::parse_iso(&offset).ok_or_else(unfit)).transpose()?;
    let date =
        NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0 && rest.trim().is_empty());
    Ok((date.and_then(|date| date.and_hms_micro_opt(hour, minute, second, micros)).ok_or_else(unfit)?, zone))
}
