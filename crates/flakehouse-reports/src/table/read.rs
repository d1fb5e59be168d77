//! Opens a table and picks its reader.

use std::{io::Read, ops::ControlFlow};

use super::{Mapping, Options, Row, delimited, json_lines};
use crate::{
    Cause, Error, Labels,
    error::Fault,
    input::{HEAD_BYTES, Input, gunzip},
};

/// [`Options::read`], for a table without labels.
pub fn read(
    name: &str,
    input: impl Read,
    mapping: &Mapping,
    mut row: impl FnMut(Row<'_>) -> ControlFlow<()>,
) -> Result<(), Error> {
    Options::from(mapping.clone()).read(name, input, |attempt, _| row(attempt)).map(drop)
}

impl Options {
    /// Streams a table's rows and their labels to `row` until it breaks, and returns the headers that
    /// it left out. `name` is for error messages.
    ///
    /// Rows before a bad one have been delivered by the time its error is returned.
    pub fn read(
        &self,
        name: &str,
        input: impl Read,
        row: impl FnMut(Row<'_>, &Labels) -> ControlFlow<()>,
    ) -> Result<Vec<String>, Error> {
        dispatch(input, self, row).map_err(|fault| fault.in_file(name))
    }
}

fn dispatch(
    input: impl Read,
    options: &Options,
    row: impl FnMut(Row<'_>, &Labels) -> ControlFlow<()>,
) -> Result<Vec<String>, Fault> {
    let mut input = Input::new(gunzip(input)?);
    match input.peek(HEAD_BYTES)?.trim_ascii_start() {
        [] => Err(Cause::Empty.into()),
        [b'{', ..] => json_lines::read(input, options, row),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Err(Cause::JsonArray.into()),
        _ => delimited::read(input, options, row),
    }
}
