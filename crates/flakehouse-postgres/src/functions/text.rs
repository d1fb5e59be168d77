//! Functions of text, and those that tell of the session.

use arrow::datatypes::DataType::{self, Utf8};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err};
use datafusion::logical_expr::ScalarUDF;

use super::define::{by_row, constant, integer, text};
use crate::dialect::quoted;
use crate::session::{Settings, VERSION};
use crate::wire::{type_name, wire_type};

pub(super) fn all(settings: &Settings) -> Vec<ScalarUDF> {
    let (own, path) = (settings.clone(), settings.schemas());
    let first = path.first().copied();
    vec![
        constant("version", format!("PostgreSQL {VERSION} on {}", std::env::consts::ARCH)),
        constant("current_database", settings.database.as_str()),
        constant("current_schema", first),
        constant("session_user", settings.user()),
        constant("pg_backend_pid", settings.process),
        constant("pg_is_in_recovery", false),
        constant("pg_my_temp_schema", 0),
        by_row("current_schemas", 1..=1, DataType::new_list(Utf8, true), move |values| {
            let is_implied = integer(values, 0)? == Some(1) && !path.contains(&"pg_catalog");
            let names = is_implied.then_some("pg_catalog").into_iter().chain(path.iter().copied());
            let names: Vec<_> = names.map(ScalarValue::from).collect();
            Ok(Some(ScalarValue::List(ScalarValue::new_list_nullable(&names, &Utf8))))
        }),
        by_row("current_setting", 1..=2, Utf8, move |values| {
            match text(values, 0)?.map(|name| own.get(name)) {
                Some(Err(unknown)) if integer(values, 1)? != Some(1) => exec_err!("{}", unknown.detail),
                found => Ok(found.and_then(Result::ok).map(|(_, value)| value.to_owned())),
            }
        }),
        by_row("pg_typeof", 1..=1, Utf8, |values| {
            Ok(Some(type_name(&wire_type(&arrow::datatypes::Field::new("", values[0].data_type(), true)))))
        }),
        by_row("quote_ident", 1..=1, Utf8, |values| Ok(text(values, 0)?.map(quoted))),
        // Metabase names a table with it.
        by_row("format", 3..=3, Utf8, |values| match text(values, 0)? {
            Some("%I.%I") => Ok(text(values, 1)?
                .zip(text(values, 2)?)
                .map(|(schema, table)| format!("{}.{}", quoted(schema), quoted(table)))),
            _ => exec_err!("format() takes only '%I.%I' here; use concat()"),
        }),
        by_row("like_escape", 2..=2, Utf8, |values| escaped(values, like)),
        by_row("similar_to_escape", 2..=2, Utf8, |values| escaped(values, similar)),
    ]
}

/// Hands `write` each letter of a pattern, and whether it was escaped.
fn escaped(values: &[ScalarValue], write: fn(&[(char, bool)]) -> String) -> Result<Option<String>> {
    let (Some(pattern), Some(escape)) = (text(values, 0)?, text(values, 1)?) else { return Ok(None) };
    if escape.chars().count() > 1 {
        return exec_err!("an ESCAPE is one character, or none");
    }
    let (mut letters, mut read) = (pattern.chars(), Vec::new());
    while let Some(letter) = letters.next() {
        read.push(match escape.starts_with(letter) {
            true => {
                (letters.next().ok_or_else(|| exec_datafusion_err!("a pattern ends in its ESCAPE"))?, true)
            }
            false => (letter, false),
        });
    }
    Ok(Some(write(&read)))
}

fn like(letters: &[(char, bool)]) -> String {
    let written = letters.iter().flat_map(|&(letter, is_escaped)| {
        (is_escaped || letter == '\\').then_some('\\').into_iter().chain([letter])
    });
    written.collect()
}

fn similar(letters: &[(char, bool)]) -> String {
    let (mut regex, mut is_in_class) = (String::new(), false);
    for &(letter, is_escaped) in letters {
        match letter {
            _ if is_escaped || letter == '\\' => {
                regex.extend(letter.is_ascii().then_some('\\').into_iter().chain([letter]))
            }
            '[' | ']' => {
                is_in_class = letter == '[';
                regex.push(letter);
            }
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex.push('.'),
            '.' | '^' | '$' if !is_in_class => regex.extend(['\\', letter]),
            _ => regex.push(letter),
        }
    }
    format!("(?s)^(?:{regex})$")
}
