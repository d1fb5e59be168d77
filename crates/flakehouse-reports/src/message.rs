//! Failure messages: plain, short text.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::{limits::MESSAGE_BYTES, output};

/// How much raw text is worth reading for one message, given that escapes shrink it.
pub(crate) const RAW_BYTES: usize = 4 * MESSAGE_BYTES;

static CONTROLS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]").expect("a valid pattern"));

/// Drops terminal colours and control characters.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    CONTROLS.replace_all(text, "")
}

/// A message as it is stored: plain, without keys and tokens, and cut to the limit.
pub fn clean(text: &str) -> Option<String> {
    let text = text.trim_start();
    let plain = plain(&text[..text.floor_char_boundary(RAW_BYTES)]);
    let masked = if plain.is_empty() { plain.clone() } else { output::without_keys(&plain) };
    let plain = masked.trim_start();
    let kept = plain[..plain.floor_char_boundary(MESSAGE_BYTES)].trim_end();
    (!kept.is_empty()).then(|| kept.to_owned())
}

/// The first line of a message, short enough for a note.
pub(crate) fn first_line(text: &str) -> String {
    let text = clean(text).unwrap_or_default();
    let line = text.lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(500)].to_owned()
}

/// A summary above its detail, unless the detail opens by repeating it.
pub(crate) fn join(summary: &str, detail: &str) -> String {
    let (summary, detail) = (summary.trim(), detail.trim());
    if summary.is_empty() || detail.is_empty() {
        return [summary, detail].concat();
    }
    let opening = detail.lines().next().unwrap_or_default();
    if opening.contains(summary.lines().next().unwrap_or_default()) && detail.contains(summary) {
        detail.to_owned()
    } else {
        format!("{summary}\n{detail}")
    }
}

/// What stands before each further error of one attempt. `sql/macros/signatures.sql` knows it.
const ALSO: &str = "\nAlso failed: ";
/// How many errors of one attempt are kept.
const ERRORS: usize = 4;

/// The errors of one attempt, each once, and with an equal share of the room: one that is cut off
/// could hide behind a known flake.
pub(crate) fn several<S: AsRef<str>>(errors: impl IntoIterator<Item = S>) -> String {
    let mut kept = Vec::<String>::new();
    for error in
        errors.into_iter().flat_map(|text| text.as_ref().split(ALSO).filter_map(clean).collect::<Vec<_>>())
    {
        if !kept.contains(&error) {
            // The last may be a teardown's.
            kept.truncate(ERRORS - 1);
            kept.push(error);
        }
    }
    let room = (MESSAGE_BYTES + ALSO.len()) / kept.len().max(1) - ALSO.len();
    kept.iter().map(|error| &error[..error.floor_char_boundary(room)]).collect::<Vec<_>>().join(ALSO)
}

/// The text with every character that could steer a terminal written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |letter: char| {
        letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|letter| if steers(letter) { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}
