//! Numbers and times, as people read them.

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use maud::{Markup, html};

/// Stands for a figure that has no value.
pub(crate) const NONE: &str = "–";

pub(crate) fn count(number: i64) -> String {
    let mut digits = number.unsigned_abs().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    if number < 0 { format!("-{digits}") } else { digits }
}

/// A count with its noun, such as "1 retry" or "2 retries".
pub(crate) fn counted(number: i64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// At most `places` decimals, with no zeros at the end.
pub(crate) fn decimal(number: f64, places: usize) -> String {
    let text = format!("{number:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

/// A ratio as a percentage. Rounding never makes it read as none or as all.
pub(crate) fn percent(ratio: impl Into<Option<f64>>) -> String {
    match ratio.into().map(|ratio| ratio * 100.0) {
        None => NONE.into(),
        Some(share) if share > 0.0 && share < 0.01 => "<0.01%".into(),
        Some(share) if share > 99.99 && share < 100.0 => ">99.99%".into(),
        Some(share) => format!("{}%", decimal(share, if (10.0..=90.0).contains(&share) { 1 } else { 2 })),
    }
}

/// A percentage that stands beside a `limit`, with the places that it takes to tell them apart.
pub(crate) fn percent_beside(ratio: Option<f64>, limit: f64) -> String {
    let Some(ratio) = ratio.filter(|&ratio| ratio != limit && percent(ratio) == percent(limit)) else {
        return percent(ratio);
    };
    let shown = |places| [ratio, limit].map(|ratio| decimal(ratio * 100.0, places));
    let [share, _] = (2..12).map(shown).find(|[share, limit]| share != limit).unwrap_or_else(|| shown(12));
    format!("{share}%")
}

pub(crate) fn burden(retries_per_execution: Option<f64>) -> String {
    retries_per_execution.map_or(NONE.into(), |burden| decimal(burden, if burden < 0.01 { 5 } else { 3 }))
}

pub(crate) fn duration(milliseconds: impl Into<Option<i64>>) -> String {
    match milliseconds.into() {
        None => NONE.into(),
        Some(time @ ..1_000) => format!("{time} ms"),
        Some(time @ ..60_000) => format!("{} s", decimal(time as f64 / 1e3, 1)),
        Some(time @ ..3_600_000) if time % 60_000 < 1_000 => format!("{} min", time / 60_000),
        Some(time @ ..3_600_000) => format!("{} min {} s", time / 60_000, time / 1_000 % 60),
        Some(time) => format!("{} h {} min", count(time / 3_600_000), time / 60_000 % 60),
    }
}

/// A duration that a query has computed, such as a median.
pub(crate) fn measured(milliseconds: f64) -> String {
    duration(milliseconds.round() as i64)
}

pub(crate) fn environment(name: &str) -> &str {
    if name.is_empty() { "Unnamed" } else { name }
}

pub(crate) fn day(date: NaiveDate) -> String {
    date.format("%-d %b %Y").to_string()
}

pub(crate) fn moment(time: DateTime<Utc>) -> Markup {
    let exact = time.to_rfc3339_opts(SecondsFormat::Secs, true);
    html! { time datetime=(exact) title=(exact) { (time.format("%-d %b %Y, %H:%M")) } }
}

pub(crate) fn commit(sha: &str) -> Markup {
    // Only a hash is shortened: the start of a name such as v4.4.0-7558-gabc tells no commit.
    let is_hash = sha.bytes().all(|byte| byte.is_ascii_hexdigit());
    html! { code.clip title=(sha) { (if is_hash { &sha[..sha.len().min(8)] } else { sha }) } }
}

/// A stored word such as `false_positive`, as a label.
pub(crate) fn label(word: &str) -> String {
    capitalized(&word.replace('_', " "))
}

/// An error's text, as a sentence.
pub(crate) fn sentence(detail: &str) -> String {
    format!("{}.", capitalized(detail.trim_end_matches('.')))
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_by_thousands() {
        let counts = [0, 999, 1_000, -123_456, 12_345_678].map(count);
        assert_eq!(counts, ["0", "999", "1,000", "-123,456", "12,345,678"]);
    }

    #[test]
    fn a_rare_failure_is_not_rounded_away() {
        let shares = [0.0, 0.000_01, 0.0123, 0.28, 1.0 / 3.0, 0.999_99, 1.0].map(percent);
        assert_eq!(shares, ["0%", "<0.01%", "1.23%", "28%", "33.3%", ">99.99%", "100%"]);
    }

    #[test]
    fn a_rate_never_reads_as_the_target_that_it_misses() {
        let shares = [0.01, 0.010_03, 0.009_999_9, 0.02].map(|rate| percent_beside(Some(rate), 0.01));
        assert_eq!(shares, ["1%", "1.003%", "0.99999%", "2%"]);
    }

    #[test]
    fn durations_take_the_unit_that_fits() {
        let times = [18, 1_500, 10_000, 61_000, 180_400, 7_260_000].map(duration);
        assert_eq!(times, ["18 ms", "1.5 s", "10 s", "1 min 1 s", "3 min", "2 h 1 min"]);
    }
}
