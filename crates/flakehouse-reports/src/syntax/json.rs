//! JSON through serde, which passes over the fields a reader does not name without holding them.

use std::{
    borrow::Borrow,
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Read},
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::{error::Category, value::RawValue};

use crate::{
    Cause, Place,
    budget::OVERHEAD,
    error::{Fault, excerpt},
    input::Input,
    limits, message,
};

/// The most of a string that the parser gets to see: enough for a message that is all escapes.
const STRING_BYTES: usize = 6 * message::RAW_BYTES;

// Derived deserializers take no state, so the count of what they build is the thread's.
thread_local! {
    /// What the value being parsed may still take. `None` once it has taken more.
    static ROOM: Cell<Option<usize>> = const { Cell::new(Some(usize::MAX)) };
    /// Whether the parser is copying its input, for a [`Loose`] value.
    static COPYING: Cell<bool> = const { Cell::new(false) };
}

fn spend<E: de::Error>(bytes: usize) -> Result<(), E> {
    ROOM.set(ROOM.get().and_then(|room| room.checked_sub(bytes)));
    ROOM.get().map(drop).ok_or_else(|| E::custom("over the budget"))
}

/// Calls `each` on every top-level value: one for a plain document, many for JSON Lines.
pub(crate) fn values<T: DeserializeOwned>(
    input: Input<'_>,
    mut each: impl FnMut(T) -> Result<(), Cause>,
) -> Result<(), Fault> {
    let budget = input.budget.clone();
    let reader = BufReader::new(Bounded { input, depth: 0, string: None, escape: 0, cutting: false });
    let mut values = serde_json::Deserializer::from_reader(reader).into_iter();
    loop {
        let room = budget.room();
        ROOM.set(Some(room));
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

/// Limits nesting, which serde_json does only for the values it keeps, and cuts long strings, which it
/// would hold whole.
struct Bounded<'a> {
    input: Input<'a>,
    depth: usize,
    /// The bytes so far of the string that is open.
    string: Option<usize>,
    /// The bytes still to come of an escape, where 5 means that its letter is next.
    escape: u8,
    cutting: bool,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled == 0 {
            let bytes = self.input.fill_buf()?;
            let taken = bytes.len().min(buf.len());
            if taken == 0 {
                break;
            }
            for &byte in &bytes[..taken] {
                match (&mut self.string, byte) {
                    (Some(length), _) if self.escape > 0 => {
                        *length += 1;
                        self.escape = if self.escape == 5 && byte != b'u' { 0 } else { self.escape - 1 };
                    }
                    (Some(_), b'"') => (self.string, self.cutting) = (None, false),
                    (Some(length), _) => {
                        *length += 1;
                        // Never within a character.
                        self.cutting |= *length > STRING_BYTES && byte & 0xc0 != 0x80;
                        self.escape = if byte == b'\\' { 5 } else { 0 };
                    }
                    (None, b'"') => self.string = Some(0),
                    (None, b'[' | b'{') if self.depth == limits::JSON_DEPTH => {
                        return Err(io::Error::other(Cause::TooDeep(limits::JSON_DEPTH)));
                    }
                    (None, b'[' | b'{') => self.depth += 1,
                    (None, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
                buf[filled] = byte;
                filled += usize::from(!self.cutting);
            }
            self.input.consume(taken);
        }
        if COPYING.get() {
            spend::<serde_json::Error>(2 * filled)?;
        }
        Ok(filled)
    }
}

/// An array, counted against the budget as it grows.
#[derive(Debug)]
pub(crate) struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> IntoIterator for List<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a List<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, mut items: S) -> Result<List<T>, S::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            if list.len() == list.capacity() {
                let more = list.len() / 2 + 1;
                spend(more * size_of::<T>() + OVERHEAD)?;
                list.reserve_exact(more);
            }
            list.push(item);
        }
        Ok(List(list))
    }
}

/// A string as JavaScript writes it: null is empty and half a surrogate pair is no error.
/// Only the start of a long one is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Text(String);

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Text {
    /// This text, or `other` if it is empty.
    pub(crate) fn or<'a>(&'a self, other: &'a str) -> &'a str {
        if self.is_empty() { other } else { self }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Asking for an option at once would make serde accept a missing field too.
        deserializer.deserialize_newtype_struct("Text", TextVisitor)
    }
}

struct TextVisitor;

impl<'de> de::Visitor<'de> for TextVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_option(self)
    }

    fn visit_none<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_unit<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Text, E> {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(message::RAW_BYTES)]).into_owned();
        spend(if text.is_empty() { 0 } else { text.len() + OVERHEAD }).map(|()| Text(text))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
        self.visit_bytes(text.as_bytes())
    }
}

/// A field that some producers fill with another type, and whose absence does no harm.
#[derive(Debug, Default)]
pub(crate) struct Loose<T>(pub(crate) T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_raw(deserializer, |raw| Self(serde_json::from_str(raw).unwrap_or_default()))
    }
}

/// A field of one of two types, or of neither. An untagged enum would build all of it uncounted.
#[derive(Debug, Default)]
pub(crate) enum Either<A, B> {
    First(A),
    Second(B),
    #[default]
    Neither,
}

impl<'de, A: DeserializeOwned, B: DeserializeOwned> Deserialize<'de> for Either<A, B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_raw(deserializer, |raw| {
            let first = serde_json::from_str(raw).map(Self::First);
            first.or_else(|_| serde_json::from_str(raw).map(Self::Second)).unwrap_or_default()
        })
    }
}

/// Reads a value from a copy of its text, which counts only while it lasts.
fn with_raw<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    read: impl FnOnce(&str) -> T,
) -> Result<T, D::Error> {
    let room = ROOM.get();
    COPYING.set(true);
    let raw = Box::<RawValue>::deserialize(deserializer);
    COPYING.set(false);
    let raw = raw?;
    ROOM.set(room);
    Ok(read(raw.get()))
}

/// Reads a status in one of its usual spellings, so that an unknown one is refused in place.
pub(crate) fn status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<crate::Status, D::Error> {
    Text::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}
