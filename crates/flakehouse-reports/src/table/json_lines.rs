//! JSON Lines: one object a line, whose keys may differ from line to line.

use std::{borrow::Cow, io::BufRead, ops::ControlFlow};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::{
    Column, Decimal, Options, Row,
    mapping::is_header,
    row::{Cells, RowReader},
    row_labels::{RowLabels, holds_objects},
};
use crate::{
    Cause, Labels,
    error::{Fault, excerpt},
    input::Input,
    limits,
    syntax::json,
};

/// How many distinct keys are remembered. Any more are looked up each time.
const CACHED_KEYS: usize = 4096;
/// A longer key is no header.
const KEY_BYTES: usize = 1024;

/// A string, borrowed from the line unless it has escapes.
#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

struct Object<'a>(Vec<(Str<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(Vec::with_capacity(Column::ALL.len())))
    }
}

impl<'de> de::Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: de::MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(entry) = map.next_entry()? {
            if self.0.len() == limits::ROW_CELLS {
                return Err(de::Error::custom(Cause::TooManyCells));
            }
            self.0.push(entry);
        }
        Ok(self)
    }
}

pub(super) fn read(
    mut input: Input<'_>,
    options: &Options,
    mut row: impl FnMut(Row<'_>, &Labels) -> ControlFlow<()>,
) -> Result<Vec<String>, Fault> {
    let mut keys = Keys { options, columns: IndexMap::new() };
    let mut labels = RowLabels::default();
    let mut rows = None;
    let mut line = Vec::new();
    loop {
        input.allow(limits::ITEM_BYTES);
        let number = input.line();
        line.clear();
        if input.read_until(b'\n', &mut line).map_err(|e| Cause::from(e).at(number))? == 0 {
            // Only now is it certain that a `--column` names a key that no line has.
            keys.check()?;
            options.locate_labels(&keys.names())?;
            return Ok(labels.left_out(keys.left_out()));
        }
        let text = str::from_utf8(&line).map_err(|_| Cause::NotUtf8.at(number))?.trim();
        if text.is_empty() {
            continue;
        }
        let values = keys.values(text).map_err(|cause| cause.at(number))?;
        let cells: Cells<'_> = std::array::from_fn(|i| values[i].as_deref().unwrap_or_default());
        let timed = values[Column::LaunchTime as usize].is_some();
        let (first_timed, rows) =
            rows.get_or_insert_with(|| (timed, RowReader::new(options, timed, Some(Decimal::Point), false)));
        if timed && !*first_timed {
            return Err(Cause::LateTime.at(number));
        }
        let parsed = rows.row(&cells).map_err(|cause| match (cause, keys.check()) {
            (Cause::EmptyCell(column), Err(missing)) if column.is_required() => missing.at(number),
            (cause, _) => cause.at(number),
        })?;
        let mut rest = values[Column::ALL.len()..].iter().map(|value| value.as_deref().unwrap_or_default());
        let object = rest.next().unwrap_or_default();
        if row(parsed, labels.of(object, &options.labels, rest).map_err(|cause| cause.at(number))?).is_break()
        {
            return Ok(labels.left_out(keys.left_out()));
        }
    }
}

/// The keys seen so far, and the cells that each one fills: one for each `Column`, for `labels`, then for each label.
struct Keys<'m> {
    options: &'m Options,
    columns: IndexMap<String, Vec<usize>>,
}

impl Keys<'_> {
    fn values<'a>(&mut self, line: &'a str) -> Result<Vec<Option<Cow<'a, str>>>, Cause> {
        let cause = |error| json::fault(error).cause;
        let mut values = vec![None; Column::ALL.len() + 1 + self.options.labels.len()];
        for (position, (Str(key), raw)) in
            serde_json::from_str::<Object<'_>>(line).map_err(cause)?.0.into_iter().enumerate()
        {
            // Lines mostly have the first line's keys in its order, which saves hashing them.
            let same = self.columns.get_index(position).filter(|(known, _)| **known == key);
            let index = same.map(|_| position).or_else(|| self.columns.get_index_of(&*key));
            let Some(index) = index.or_else(|| self.learn(&key)) else { continue };
            for &cell in &self.columns[index] {
                let value = match raw.get() {
                    "null" => continue,
                    text if text.starts_with('"') => serde_json::from_str::<Str<'_>>(text).map_err(cause)?.0,
                    text => Cow::Borrowed(text),
                };
                if values[cell].replace(value).is_some()
                    && let Some(&column) = Column::ALL.get(cell)
                {
                    return Err(Cause::DuplicateColumn(column));
                }
            }
        }
        Ok(values)
    }

    fn learn(&mut self, key: &str) -> Option<usize> {
        let Options { mapping, labels, .. } = self.options;
        let key = Some(key).filter(|key| key.len() <= KEY_BYTES)?;
        let columns = Column::ALL.into_iter().map(|column| mapping.names(column, key));
        let fills = columns
            .chain([holds_objects(self.options, key)])
            .chain(labels.iter().map(|label| is_header(label, key)));
        let cells: Vec<_> = fills.enumerate().filter_map(|(cell, fills)| fills.then_some(cell)).collect();
        if self.columns.len() >= 2 * CACHED_KEYS {
            self.columns.pop();
        }
        let worth_keeping = !cells.is_empty() || self.columns.len() < CACHED_KEYS;
        worth_keeping.then(|| self.columns.insert_full(key.to_owned(), cells).0)
    }

    fn names(&self) -> Vec<&str> {
        self.columns.keys().map(String::as_str).collect()
    }

    fn left_out(&self) -> Vec<String> {
        self.columns.iter().filter(|(_, cells)| cells.is_empty()).map(|(key, _)| excerpt(key)).collect()
    }

    fn check(&self) -> Result<(), Cause> {
        match self.options.mapping.locate(&self.names()) {
            // Different lines may spell a key differently.
            Ok(_) | Err(Cause::DuplicateColumn(_)) => Ok(()),
            Err(cause) => Err(cause),
        }
    }
}
