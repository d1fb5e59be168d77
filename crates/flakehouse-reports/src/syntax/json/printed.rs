//! Captured output in JSON. Most is that of passes, so it is let go as soon as its result is read.

use std::{cell::Cell, fmt};

use serde::{Deserialize, Deserializer, de};

use crate::output::Printed;

thread_local! {
    /// The output that the value being parsed may still keep.
    pub(super) static OUTPUT_ROOM: Cell<usize> = const { Cell::new(0) };
}

/// A result with what it printed.
pub(crate) trait Prints {
    /// Its output, and whether that may be a failure's.
    fn output(&mut self) -> (Vec<&mut Printed>, bool);
}

/// A result that has its output only if it failed, and there is room.
pub(crate) struct Trimmed<T>(pub(crate) T);

impl<'de, T: Deserialize<'de> + Prints> Deserialize<'de> for Trimmed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut result = T::deserialize(deserializer)?;
        let (streams, failed) = result.output();
        for stream in streams {
            match OUTPUT_ROOM.get().checked_sub(stream.bytes().len()).filter(|_| failed) {
                Some(room) => OUTPUT_ROOM.set(room),
                None => *stream = Printed::default(),
            }
        }
        Ok(Self(result))
    }
}

/// A string, or a list of lines.
impl<'de> Deserialize<'de> for Printed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        pieces(deserializer, |all, line: Self| all.push_line(line.bytes()))
    }
}

/// Reads a string, or a list whose items `add` puts together.
pub(crate) fn pieces<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
    add: fn(&mut Printed, T),
) -> Result<Printed, D::Error> {
    deserializer.deserialize_option(Pieces(add))
}

struct Pieces<T>(fn(&mut Printed, T));

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Pieces<T> {
    type Value = Printed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list")
    }

    fn visit_none<E>(self) -> Result<Printed, E> {
        Ok(Printed::default())
    }

    // As bytes, half a surrogate pair is no error.
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Printed, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Printed, E> {
        let mut printed = Printed::default();
        printed.push(bytes);
        Ok(printed)
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, mut items: S) -> Result<Printed, S::Error> {
        let mut printed = Printed::default();
        while let Some(item) = items.next_element()? {
            self.0(&mut printed, item);
        }
        Ok(printed)
    }
}
