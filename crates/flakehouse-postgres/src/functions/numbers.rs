//! Postgres's patterns for numbers, such as `FM999,990.00%`.

use datafusion::common::{Result, exec_err};

use super::pattern::require_short;

/// Writes the decimal `number`. Of Postgres's marks it knows `9 0 , G . D`, `FM` first, and plain signs last.
pub(super) fn write(number: &str, pattern: &str) -> Result<String> {
    require_short(pattern)?;
    let marks = pattern.to_uppercase().replace('G', ",").replace('D', ".");
    let (is_bare, marks) = marks.strip_prefix("FM").map_or((false, marks.as_str()), |rest| (true, rest));
    let (marks, suffix) = marks.split_at(marks.trim_end_matches(['%', ' ']).len());
    let (whole, decimals) =
        marks.split_once('.').map_or((marks, None), |(whole, decimals)| (whole, Some(decimals)));
    let is_digits = |marks: &str| !marks.is_empty() && marks.chars().all(|mark| matches!(mark, '0' | '9'));
    if !whole.split(',').chain(decimals).all(is_digits) {
        return exec_err!("to_char takes only FM, 9, 0, a comma, a point and a last % for a number here");
    }
    let (is_negative, size) = number.strip_prefix('-').map_or((false, number), |size| (true, size));
    let Some((before, after)) = rounded(size, decimals.map_or(0, str::len)) else {
        return exec_err!("to_char cannot write {number}");
    };
    let is_zero = before.is_empty() && after.bytes().all(|digit| digit == b'0');
    let sign = if is_negative && !is_zero {
        "-"
    } else if is_bare {
        ""
    } else {
        " "
    };
    let places = whole.chars().filter(|mark| *mark != ',').count();
    if before.len() > places {
        return Ok(format!("{sign}{}{suffix}", marks.replace(['0', '9'], "#")));
    }
    let padded = format!("{before:0>places$}");
    let (mut digits, mut left, mut text) = (padded.chars(), places, String::new());
    for mark in whole.chars() {
        let digit = if mark == ',' { ',' } else { digits.next().unwrap_or('0') };
        left -= usize::from(mark != ',');
        // Leading zeros are blank, up to the first that the pattern asks for.
        if !text.is_empty() || mark == '0' || matches!(digit, '1'..='9') || left == 0 && decimals.is_none() {
            text.push(digit);
        }
    }
    let width = if is_bare { 0 } else { whole.len() + 1 };
    let fraction = decimals.map_or(String::new(), |marks| match is_bare {
        true => {
            format!(".{}", &after[..after.trim_end_matches('0').len().max(marks.trim_end_matches('9').len())])
        }
        false => format!(".{after}"),
    });
    if text.is_empty() && fraction == "." {
        text.push('0');
    }
    Ok(format!("{:>width$}{fraction}{suffix}", format!("{sign}{text}")))
}

/// The digits before the point, without leading zeros, and `places` digits after it. A half goes up.
fn rounded(size: &str, places: usize) -> Option<(String, String)> {
    let (whole, decimals) = size.split_once('.').unwrap_or((size, ""));
    let mut digits = format!("0{whole}{:0<1$.1$}", decimals, places + 1).into_bytes();
    digits.iter().all(u8::is_ascii_digit).then_some(())?;
    if digits.pop()? >= b'5' {
        let last = digits.iter().rposition(|digit| *digit != b'9')?;
        digits[last] += 1;
        digits[last + 1..].fill(b'0');
    }
    let digits = String::from_utf8(digits).ok()?;
    let (before, after) = digits.split_at(digits.len() - places);
    Some((before.trim_start_matches('0').into(), after.into()))
}
