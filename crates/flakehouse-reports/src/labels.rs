//! A team's own dimensions, such as `runner=spot`.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{budget::OVERHEAD, error::excerpt, limits};

/// Text by key, in the order of the keys, and within the [`limits`]. A clone shares its content.
///
/// ```
/// use flakehouse_reports::Labels;
///
/// let labels = Labels::parse(["runner=spot", "browser=firefox"])?;
/// assert_eq!(labels.iter().collect::<Vec<_>>(), [("browser", "firefox"), ("runner", "spot")]);
/// # Ok::<(), flakehouse_reports::LabelError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Labels(Option<Arc<BTreeMap<String, String>>>);

/// A label that cannot be kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LabelError {
    /// The text has no `=`.
    #[error("the label {0:?} is not KEY=VALUE")]
    NoValue(String),
    /// The key is empty, too long, or has a control character.
    #[error("a label's key must be one line of 1 to {max} bytes, not {0:?}", max = limits::LABEL_KEY_BYTES)]
    Key(String),
    /// The value of this key is too long, or has a control character.
    #[error("the value of the label {0:?} must be one line of up to {max} bytes", max = limits::LABEL_VALUE_BYTES)]
    Value(String),
    /// There are more than [`limits::LABELS`].
    #[error("more than the limit of {} labels", limits::LABELS)]
    TooMany,
}

impl Labels {
    /// No labels.
    pub const fn new() -> Self {
        Self(None)
    }

    /// Reads texts of the form `KEY=VALUE`. Of two with one key, the later stands.
    pub fn parse<S: AsRef<str>>(pairs: impl IntoIterator<Item = S>) -> Result<Self, LabelError> {
        let mut labels = Self::new();
        for pair in pairs {
            let pair = pair.as_ref();
            let (key, value) = pair.split_once('=').ok_or_else(|| LabelError::NoValue(excerpt(pair)))?;
            labels.insert(key, value)?;
        }
        Ok(labels)
    }

    /// Sets a label, without the spaces around its key and value. An empty value sets nothing.
    pub fn insert(&mut self, key: &str, value: &str) -> Result<(), LabelError> {
        let (key, value) = (key.trim(), value.trim());
        let fits = |text: &str, bytes| text.len() <= bytes && !text.contains(char::is_control);
        if key.is_empty() || !fits(key, limits::LABEL_KEY_BYTES) {
            return Err(LabelError::Key(excerpt(key)));
        }
        if !fits(value, limits::LABEL_VALUE_BYTES) {
            return Err(LabelError::Value(key.to_owned()));
        }
        if value.is_empty() || self.get(key) == Some(value) {
            return Ok(());
        }
        if self.len() == limits::LABELS && self.get(key).is_none() {
            return Err(LabelError::TooMany);
        }
        Arc::make_mut(self.0.get_or_insert_default()).insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).map(String::as_str)
    }

    /// Keys and values, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|map| map.iter()).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |map| map.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// These labels, and those of `others` whose keys are not among them. An attempt is stored with
    /// its launch's labels over its report's.
    pub fn over<'a>(&'a self, others: &'a Self) -> BTreeMap<&'a str, &'a str> {
        others.iter().chain(self.iter()).collect()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.len() + 4 * OVERHEAD).sum()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut labels = Self::new();
        for (key, value) in BTreeMap::<String, String>::deserialize(deserializer)? {
            labels.insert(&key, &value).map_err(de::Error::custom)?;
        }
        Ok(labels)
    }
}

/// The labels that a report carries for a case. One past the limits costs only a note.
#[derive(Clone, Debug, Default)]
pub(crate) struct Carried {
    pub(crate) labels: Labels,
    /// Why the first label that was dropped was.
    pub(crate) dropped: Option<Box<LabelError>>,
}

impl Carried {
    pub(crate) fn property(&mut self, key: &str, value: &str) {
        if let Err(error) = self.labels.insert(key, value) {
            self.dropped.get_or_insert_with(|| Box::new(error));
        }
    }

    /// A property or, without a value, a tag.
    pub(crate) fn mark(&mut self, key: &str, value: &str) {
        if value.is_empty() { self.tag(key) } else { self.property(key, value) }
    }

    /// `@slow` is `slow=true`, and `@team:pay` and `@team=pay` are `team=pay`.
    pub(crate) fn tag(&mut self, tag: &str) {
        let tag = tag.trim().trim_start_matches('@');
        match tag.split_once([':', '=']) {
            Some((key, value)) if !key.is_empty() && !value.is_empty() => self.property(key, value),
            _ if tag.is_empty() => {}
            _ => self.property(tag, "true"),
        }
    }

    pub(crate) fn of_tags<S: AsRef<str>>(tags: impl IntoIterator<Item = S>) -> Self {
        let mut carried = Self::default();
        tags.into_iter().for_each(|tag| carried.tag(tag.as_ref()));
        carried
    }

    /// Adds the labels of an enclosing suite, where the case has none of their key.
    pub(crate) fn inherit(&mut self, outer: &Self) {
        if self.labels.is_empty() {
            self.labels = outer.labels.clone();
        }
        for (key, value) in outer.labels.iter() {
            if self.labels.get(key).is_none() {
                self.property(key, value);
            }
        }
        self.dropped = self.dropped.take().or_else(|| outer.dropped.clone());
    }
}
