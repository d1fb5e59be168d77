//! JSON through serde, which passes over the fields a reader does not name without holding them.

mod fields;
mod printed;
mod stream;

use std::io::{self, BufReader};

pub(crate) use fields::{Either, List, Loose, Pairs, Scalar, Text, status};
use printed::OUTPUT_ROOM;
pub(crate) use printed::{Prints, Trimmed, pieces};
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use stream::{Bounded, ROOM};

use crate::{
    Cause, Place,
    error::{Fault, excerpt},
    input::Input,
};

/// Calls `each` on every top-level value: one for a plain document, many for JSON Lines.
pub(crate) fn values<T: DeserializeOwned>(
    input: Input<'_>,
    each: impl FnMut(T) -> Result<(), Cause>,
) -> Result<(), Fault> {
    parse(Bounded::new(input, false), each)
}

/// As [`values`], for a runner that prints its report, so that other lines may follow it.
pub(crate) fn printed<T: DeserializeOwned>(
    input: Input<'_>,
    each: impl FnMut(T) -> Result<(), Cause>,
) -> Result<(), Fault> {
    parse(Bounded::new(input, true), each)
}

fn parse<T: DeserializeOwned>(
    input: Bounded<'_>,
    mut each: impl FnMut(T) -> Result<(), Cause>,
) -> Result<(), Fault> {
    let budget = input.input.budget.clone();
    let reader = BufReader::new(input);
    let mut values = serde_json::Deserializer::from_reader(reader).into_iter();
    loop {
        let room = budget.room();
        ROOM.set(Some(room));
        OUTPUT_ROOM.set(budget.output_room());
        let value = values.next();
        let left = ROOM.replace(Some(usize::MAX)).ok_or_else(|| budget.exceeded())?;
        let Some(value) = value else { return Ok(()) };
        budget.parsed(room - left)?;
        each(value.map_err(fault)?)?;
    }
}

pub(crate) fn fault(error: serde_json::Error) -> Fault {
    let place = Place::Column(error.line() as u64, error.column() as u64);
    let cause = match error.classify() {
        Category::Io => return io::Error::from(error).into(),
        Category::Eof => Cause::truncated("it ends inside a JSON value"),
        Category::Syntax | Category::Data => {
            let text = error.to_string();
            Cause::Json(excerpt(text.rsplit_once(" at line ").map_or(&text, |(what, _)| what)))
        }
    };
    Fault { place, cause }
}
