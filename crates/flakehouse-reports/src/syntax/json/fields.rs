//! The types of a report's fields. Each counts what it takes against the budget.

use std::{
    borrow::Borrow,
    fmt,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned},
};
use serde_json::value::RawValue;

use super::stream::{COPYING, ROOM, spend};
use crate::{budget::OVERHEAD, message};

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

/// An object's entries, in their order.
#[derive(Debug)]
pub(crate) struct Pairs<V>(pub(crate) Vec<(Text, V)>);

impl<V> Default for Pairs<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Pairs<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Pairs<V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: de::MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(entry) = map.next_entry()? {
            spend(2 * size_of_val(&entry))?;
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// A string, number or truth value as text, and a list of strings with commas between. Anything else is empty.
#[derive(Debug, Default)]
pub(crate) struct Scalar(pub(crate) Text);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = with_raw(deserializer, |raw| match raw.as_bytes() {
            [b'[', ..] => {
                let items: List<Text> = serde_json::from_str(raw).unwrap_or_default();
                Text(items.join(","))
            }
            [b'"' | b'{' | b'n', ..] => serde_json::from_str(raw).unwrap_or_default(),
            _ => Text(crate::error::excerpt(raw)),
        })?;
        Ok(Self(text))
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
