//! CSV and its relatives.

use std::{
    io::{self, Read},
    ops::ControlFlow,
};

use csv::{ByteRecord, ReaderBuilder, StringRecord};

use super::{
    Column, Decimal, Located, Options, Row,
    row::{Cells, RowReader},
    row_labels::{RowLabels, holds_objects},
};
use crate::{
    Cause, Labels,
    error::Fault,
    input::{HEAD_BYTES, Input},
    limits, number,
};

pub(super) const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows may stand above the header.
pub(super) const TITLE_ROWS: usize = 50;
/// A row added after the last. The csv crate lets an open quote run to the end of the file, and
/// then this row goes missing.
pub(super) const LAST_ROW: &str = "\n\0end\n";

struct Header {
    separator: u8,
    /// The number of records above it.
    above: usize,
    /// Rows end in CR or CRLF, so the line count lags by one when a record is returned.
    ends_in_cr: bool,
    cells: Vec<String>,
    located: Located,
}

impl Header {
    fn position(&self, column: Column) -> Option<usize> {
        self.located.columns.iter().find(|(c, _)| *c == column).map(|&(_, index)| index)
    }

    /// Joined exports repeat the header.
    fn is_repeated_by(&self, record: &StringRecord) -> bool {
        self.located.columns.iter().all(|&(_, i)| {
            record.get(i).is_some_and(|cell| cell.trim_start_matches('\u{feff}') == self.cells[i])
        })
    }
}

pub(super) fn read(
    mut input: Input<'_>,
    options: &Options,
    mut row: impl FnMut(Row<'_>, &Labels) -> ControlFlow<()>,
) -> Result<Vec<String>, Fault> {
    let head = input.peek(HEAD_BYTES)?;
    let header = find_header(head, options)?;
    let timed = header.position(Column::LaunchTime).is_some();
    let mut rows = RowReader::new(options, timed, decimal_in(head, &header), header.separator == b';');

    let input = Counted { input, separator: header.separator, separators: 0 };
    let mut reader = reader(input.chain(LAST_ROW.as_bytes()), header.separator);
    for title in reader.byte_records().take(header.above + 1) {
        title.map_err(cause)?;
    }
    let (mut bytes, mut labels) = (ByteRecord::new(), RowLabels::default());
    let objects = header.cells.iter().position(|name| holds_objects(options, name));
    loop {
        reader.get_mut().get_mut().0.next_row();
        let start = reader.position().line();
        let more = reader.read_byte_record(&mut bytes).map_err(|error| cause(error).at(start))?;
        let end = reader.position().line();
        if !more || (bytes.len() == 1 && &bytes[0] == LAST_ROW.trim().as_bytes()) {
            return Ok(labels.left_out(header.located.left_out));
        }
        if bytes.as_slice().ends_with(LAST_ROW.as_bytes()) {
            return Err(
                Cause::truncated("a quote is opened and never closed").at(first_line(&bytes, end, true))
            );
        }
        let fault = |cause: Cause, bytes: &ByteRecord| cause.at(first_line(bytes, end, header.ends_in_cr));
        let record = StringRecord::from_byte_record(bytes)
            .map_err(|e| fault(Cause::NotUtf8, &e.into_byte_record()))?;
        if !record.iter().all(|cell| cell.trim().is_empty()) && !header.is_repeated_by(&record) {
            let cell = |(_, index): &(String, usize)| record.get(*index).unwrap_or_default();
            let object = objects.and_then(|index| record.get(index)).unwrap_or_default();
            let parsed = labels
                .of(object, &options.labels, header.located.labels.iter().map(cell))
                .and_then(|labels| Ok((rows.row(&cells(&record, &header)?)?, labels)));
            let (parsed, its_labels) = parsed.map_err(|cause| fault(cause, record.as_byte_record()))?;
            if row(parsed, its_labels).is_break() {
                return Ok(labels.left_out(header.located.left_out));
            }
        }
        bytes = record.into_byte_record();
    }
}

/// Bounds a row's cells, each of which costs the csv crate more than its separator's byte.
struct Counted<'a> {
    input: Input<'a>,
    separator: u8,
    separators: usize,
}

impl Counted<'_> {
    fn next_row(&mut self) {
        self.input.allow(limits::ITEM_BYTES);
        self.separators = 0;
    }
}

impl Read for Counted<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let n = self.input.read(buf)?;
        self.separators += memchr::memchr_iter(self.separator, &buf[..n]).count();
        if self.separators > limits::ROW_CELLS { Err(io::Error::other(Cause::TooManyCells)) } else { Ok(n) }
    }
}

/// The line on which a record starts, counted back from its end: the csv crate's own position is
/// that of the empty lines before it. `on_last_line` says that no line feed has closed it.
fn first_line(record: &ByteRecord, end: u64, on_last_line: bool) -> u64 {
    let inside = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
    end.saturating_sub(inside + u64::from(!on_last_line)).max(1)
}

fn cells<'a>(record: &'a StringRecord, header: &Header) -> Result<Cells<'a>, Cause> {
    let expected = header.cells.len();
    if record.len() > expected && record.iter().skip(expected).any(|cell| !cell.trim().is_empty()) {
        return Err(Cause::ExtraCells { found: record.len(), expected });
    }
    let mut cells = Cells::default();
    for &(column, index) in &header.located.columns {
        cells[column as usize] = record.get(index).unwrap_or_default();
    }
    Ok(cells)
}

/// The first row that, with some separator, has every column needed. Failing that, the error is
/// about the row that came closest.
fn find_header(head: &[u8], options: &Options) -> Result<Header, Fault> {
    let mut closest = ((0, 0), Fault::from(Cause::Empty));
    for separator in SEPARATORS {
        let mut reader = reader(head, separator);
        let mut record = ByteRecord::new();
        for above in 0..=TITLE_ROWS {
            if !reader.read_byte_record(&mut record).map_err(cause)? {
                break;
            }
            let cells: Vec<_> =
                record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect();
            let names: Vec<_> = cells.iter().map(String::as_str).collect();
            let ends_in_cr = head[..reader.position().byte() as usize].ends_with(b"\r");
            match options.locate(&names) {
                Ok(located) => return Ok(Header { separator, above, ends_in_cr, cells, located }),
                Err(cause) => {
                    let known = Column::ALL
                        .iter()
                        .filter(|&&c| names.iter().any(|name| options.mapping.names(c, name)));
                    let score = (known.count(), names.len());
                    if score > closest.0 {
                        let is_text =
                            str::from_utf8(record.as_slice()).is_ok_and(|text| !text.contains('\0'));
                        closest = (score, if is_text { cause } else { Cause::NotUtf8 }.into());
                    }
                }
            }
        }
    }
    Err(closest.1)
}

/// The decimal mark shown by the first duration that leaves no doubt.
fn decimal_in(head: &[u8], header: &Header) -> Option<Decimal> {
    let index = header.position(Column::DurationMs)?;
    // The head may stop in the middle of a number.
    let lines =
        &head[..memchr::memrchr(b'\n', head).filter(|_| head.len() >= HEAD_BYTES).unwrap_or(head.len())];
    let mut records = reader(lines, header.separator).into_records().skip(header.above + 1).flatten();
    records.find_map(|record| {
        number::decimal_of(record.get(index)?.trim_end_matches(char::is_alphabetic).trim())
    })
}

pub(super) fn reader<R: Read>(input: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(64 << 10)
        .from_reader(input)
}

pub(super) fn cause(error: csv::Error) -> Cause {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        // A flexible reader of bytes has no other error.
        other => Cause::Io(io::Error::other(format!("{other:?}"))),
    }
}
