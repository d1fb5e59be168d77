//! Tables about anything, such as a list of owners, whose columns only the file knows.

use std::{collections::HashSet, io::Read};

use csv::{ByteRecord, StringRecord};
use indexmap::IndexMap;
use serde_json::Value;

use super::delimited::{LAST_ROW, SEPARATORS, TITLE_ROWS, cause, reader};
use super::values::Values;
use crate::{
    Cause, Error, Place,
    error::{Fault, excerpt},
    input::{Input, gunzip},
};

/// No UTF-8 text has this byte.
const NO_SEPARATOR: u8 = 0xff;

/// A whole table in memory.
#[derive(Debug, PartialEq)]
pub enum Plain {
    /// From CSV and its relatives.
    Columns {
        /// Each header and its cells.
        columns: Vec<(String, Values)>,
        /// What was passed over or left as text, where the user may expect otherwise.
        notes: Vec<String>,
    },
    /// From one JSON array of objects, or from JSON Lines.
    Objects(Vec<IndexMap<String, Value>>),
}

impl Plain {
    /// Reads a table in the encodings and separators that [`read`](super::read) takes. `name` is for
    /// error messages. A column that `is_text` accepts stays text, whatever it holds.
    pub fn read(name: &str, input: impl Read, is_text: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let read = || {
            let text = decoded(input)?;
            let start = text.trim_start();
            match start.strip_prefix('[').map(str::trim_start) {
                Some(rest) if rest.starts_with(['{', ']']) => {
                    serde_json::from_str(&text).map(Self::Objects).map_err(json_fault)
                }
                _ if start.starts_with('{') => {
                    let objects = serde_json::Deserializer::from_str(&text).into_iter();
                    objects.collect::<Result<_, _>>().map(Self::Objects).map_err(json_fault)
                }
                _ => delimited(&text, is_text),
            }
        };
        match read() {
            Ok(Self::Objects(objects)) if objects.iter().all(IndexMap::is_empty) => Err(Cause::Empty.into()),
            outcome => outcome,
        }
        .map_err(|fault: Fault| fault.in_file(name))
    }
}

fn decoded(input: impl Read) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    Input::new(gunzip(input)?).read_to_end(&mut bytes)?;
    // UTF-16 without its byte-order mark is valid UTF-8, full of zeros.
    let sound = str::from_utf8(&bytes).map_or_else(|error| error.valid_up_to(), str::len);
    match memchr::memchr(0, &bytes[..sound]).unwrap_or(sound) {
        end if end < bytes.len() => Err(Cause::NotUtf8.at(line_at(&bytes, end))),
        _ => Ok(String::from_utf8(bytes).expect("all of it was checked")),
    }
}

fn line_at(text: &[u8], offset: usize) -> u64 {
    let ending = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    memchr::memchr_iter(ending, &text[..offset]).count() as u64 + 1
}

fn json_fault(error: serde_json::Error) -> Fault {
    let text = error.to_string();
    let reason = text.rsplit_once(" at line ").map_or(text.as_str(), |(reason, _)| reason);
    Fault {
        place: Place::Column(error.line() as u64, error.column() as u64),
        cause: Cause::Json(reason.into()),
    }
}

fn delimited(text: &str, is_text: impl Fn(&str) -> bool) -> Result<Plain, Fault> {
    let separator = separator(text);
    let rows = records(text, separator)?;
    let at = |cause: Cause, row: &StringRecord| cause.at(line_of(text, row.as_byte_record()));

    // A title fills only its first cell.
    let above = rows.iter().take(TITLE_ROWS + 1).position(|row| filled(row) > 1).unwrap_or(0);
    let (header, rows) = rows[above..].split_first().ok_or(Cause::Empty)?;
    let mut notes = Vec::new();
    if above > 0 {
        notes.push(format!("line {} is taken as the header", line_of(text, header.as_byte_record())));
    }
    let expected = header.len();
    if let Some(row) = rows.iter().find(|row| filled(row) > expected) {
        return Err(at(Cause::ExtraCells { found: filled(row), expected }, row));
    }
    // Joined exports repeat the header.
    let is_header = |row: &StringRecord| {
        expected > 1 && row.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(header)
    };
    let rows: Vec<_> = rows.iter().filter(|row| !is_header(row)).collect();

    let (mut columns, mut names) = (Vec::new(), HashSet::new());
    for (place, name) in header.iter().enumerate() {
        let cells: Vec<_> = rows.iter().map(|row| row.get(place).filter(|cell| !cell.is_empty())).collect();
        let name = match name {
            "" if cells.iter().all(Option::is_none) => continue,
            "" => format!("column_{}", place + 1),
            name => name.to_owned(),
        };
        if !names.insert(name.clone()) {
            return Err(at(Cause::DuplicateHeader(excerpt(&name)), header));
        }
        let values = if is_text(&name) { Ok(Values::text(&cells)) } else { Values::infer(&cells, separator) };
        let values = values.unwrap_or_else(|cell| {
            notes.push(format!("the column {name} is read as text, since it has {:?}", excerpt(cell)));
            Values::text(&cells)
        });
        columns.push((name, values));
    }
    Ok(Plain::Columns { columns, notes })
}

/// The cells up to the last that has text.
fn filled(row: &StringRecord) -> usize {
    row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count()
}

/// The rows that are not blank, without the spaces around their cells.
fn records(text: &str, separator: u8) -> Result<Vec<StringRecord>, Fault> {
    let mut rows = Vec::new();
    for row in reader(text.as_bytes().chain(LAST_ROW.as_bytes()), separator).into_records() {
        let mut row = row.map_err(cause)?;
        if row.as_slice().ends_with(LAST_ROW) {
            let line = line_of(text, row.as_byte_record());
            return Err(Cause::truncated("a quote is opened and never closed").at(line));
        }
        row.trim();
        rows.extend((filled(&row) > 0).then_some(row));
    }
    rows.pop();
    Ok(rows)
}

/// The csv crate places a record at the empty lines before it.
fn line_of(text: &str, row: &ByteRecord) -> u64 {
    let start = row.position().map_or(0, |position| position.byte() as usize).min(text.len());
    line_at(text.as_bytes(), text.len() - text[start..].trim_start_matches(['\r', '\n']).len())
}

/// The one that gives the most rows as many cells as the first row that it splits. Below a title, most
/// rows must agree, or a table of one column would lose its header to a comma further down.
fn separator(text: &str) -> u8 {
    let fit = |separator: u8| {
        let rows = reader(text.as_bytes(), separator).into_byte_records().take(4 * TITLE_ROWS).flatten();
        let widths: Vec<_> = rows.map(|row| row.len()).collect();
        let above = widths.iter().take(TITLE_ROWS + 1).position(|&width| width > 1)?;
        let alike = widths.iter().filter(|&&width| width == widths[above]).count();
        (above == 0 || alike > 1 && 2 * alike > widths.len() - above).then_some((alike, widths[above]))
    };
    let fitting = SEPARATORS.into_iter().rev().filter_map(|separator| Some((fit(separator)?, separator)));
    fitting.max_by_key(|(fit, _)| *fit).map_or(NO_SEPARATOR, |(_, separator)| separator)
}
