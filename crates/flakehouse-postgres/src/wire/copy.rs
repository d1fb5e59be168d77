//! The three formats of `COPY`. pgwire's encoder writes an empty text in CSV as it does NULL.

use crate::error::{Problem, State};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CopyFormat {
    #[default]
    Text,
    Csv,
    Binary,
}

/// The options as they were given.
#[derive(Debug, Clone, Default)]
pub(crate) struct CopyOptions {
    pub(crate) format: CopyFormat,
    pub(crate) has_header: bool,
    pub(crate) delimiter: Option<u8>,
    pub(crate) null: Option<String>,
    pub(crate) quote: Option<u8>,
    pub(crate) escape: Option<u8>,
    pub(crate) quotes_all: bool,
    pub(crate) quoted_columns: Vec<String>,
}

/// The signature, no flags and no extension.
pub(super) const BINARY_START: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const BINARY_END: &[u8] = b"\xff\xff";

impl CopyOptions {
    fn is_csv(&self) -> bool {
        self.format == CopyFormat::Csv
    }

    fn delimiter(&self) -> u8 {
        self.delimiter.unwrap_or(if self.is_csv() { b',' } else { b'\t' })
    }

    fn null(&self) -> &[u8] {
        self.null.as_deref().unwrap_or(if self.is_csv() { "" } else { "\\N" }).as_bytes()
    }

    fn quote(&self) -> u8 {
        self.quote.unwrap_or(b'"')
    }

    /// Refuses options that the format lacks, or that would write what cannot be read back.
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let quotes =
            self.quote.or(self.escape).is_some() || self.quotes_all || !self.quoted_columns.is_empty();
        let delimiter = self.delimiter();
        let fault = match self.format {
            CopyFormat::Text | CopyFormat::Binary if quotes => "only CSV has QUOTE, ESCAPE and FORCE_QUOTE",
            CopyFormat::Binary if self.has_header || self.delimiter.is_some() || self.null.is_some() => {
                "the binary format has no HEADER, DELIMITER or NULL"
            }
            CopyFormat::Text if matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9') => {
                "that DELIMITER would be read as an escape"
            }
            CopyFormat::Csv if delimiter == self.quote() || self.null().contains(&self.quote()) => {
                "neither DELIMITER nor NULL may hold the QUOTE"
            }
            _ if self.null().iter().any(|byte| [delimiter, b'\r', b'\n'].contains(byte)) => {
                "NULL may not hold the DELIMITER or a line break"
            }
            _ => return Ok(()),
        };
        Err(State::InvalidValue.because(format!("in COPY, {fault}")))
    }

    /// Whether each of these columns is always quoted.
    pub(super) fn forced(&self, names: &[&str]) -> Result<Vec<bool>, Problem> {
        if let Some(unknown) = self.quoted_columns.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Problem::invalid_sql(format!(
                "FORCE_QUOTE names \"{unknown}\", which is not copied"
            )));
        }
        Ok(names
            .iter()
            .map(|name| self.quotes_all || self.quoted_columns.iter().any(|one| one == name))
            .collect())
    }

    /// One line of text or CSV.
    pub(super) fn line<'a>(
        &self,
        values: impl Iterator<Item = Option<&'a [u8]>>,
        forced: &[bool],
    ) -> Vec<u8> {
        let mut line = Vec::new();
        for (index, value) in values.enumerate() {
            line.extend((index > 0).then(|| self.delimiter()));
            match value {
                None => line.extend(self.null()),
                Some(value) if self.is_csv() => self.csv(value, forced.get(index) == Some(&true), &mut line),
                Some(value) => self.text(value, &mut line),
            }
        }
        line.push(b'\n');
        line
    }

    fn text(&self, value: &[u8], line: &mut Vec<u8>) {
        for &byte in value {
            match byte {
                8..=13 => line.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                _ if byte == b'\\' || byte == self.delimiter() => line.extend([b'\\', byte]),
                _ => line.push(byte),
            }
        }
    }

    fn csv(&self, value: &[u8], is_forced: bool, line: &mut Vec<u8>) {
        let (quote, escape) = (self.quote(), self.escape.unwrap_or(self.quote()));
        let is_special = |byte: &u8| [self.delimiter(), quote, b'\r', b'\n'].contains(byte);
        // `\.` on a line of its own would end the data.
        if !is_forced && value != self.null() && value != b"\\." && !value.iter().any(is_special) {
            return line.extend(value);
        }
        line.push(quote);
        for &byte in value {
            line.extend((byte == quote || byte == escape).then_some(escape));
            line.push(byte);
        }
        line.push(quote);
    }
}

/// The values in a `DataRow`, each of which follows its length.
pub(super) fn values(mut row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let (length, rest) = row.split_first_chunk()?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let (value, rest) = rest.split_at_checked(length.unwrap_or(0))?;
        row = rest;
        Some(length.map(|_| value))
    })
}
