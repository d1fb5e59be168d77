//! What a visitor has changed in the form.

use std::collections::HashMap;
use std::fmt;

use flakehouse::{Settings, SettingsError};

use super::fields::{Field, GROUPS};
use crate::pages::link::Link;

/// What a form holds, by the name of each field. `was_NAME` is that setting when the form was
/// loaded, and `edited_NAME` says that the field came with another value.
pub(super) type Typed = HashMap<String, String>;

/// The fields that were edited, each with its text.
pub(super) struct Edits(Vec<(&'static Field, String)>);

/// Why edits cannot be saved, in the words of the form.
pub(super) struct Fault {
    pub(super) key: String,
    pub(super) words: String,
}

fn fields() -> impl Iterator<Item = &'static Field> {
    GROUPS.into_iter().flat_map(|(_, fields)| fields)
}

fn loaded<'a>(typed: &'a Typed, field: &Field) -> Option<&'a str> {
    typed.get(&format!("was_{}", field.key)).map(String::as_str)
}

impl Edits {
    /// The fields that differ from what the form was loaded with, and from the `present` settings.
    pub(super) fn of(typed: &Typed, present: Option<&Settings>) -> Self {
        let edited = fields().filter_map(|field| {
            let value = typed.get(field.key)?.trim();
            let is_touched =
                loaded(typed, field) != Some(value) || typed.contains_key(&format!("edited_{}", field.key));
            let is_new = is_touched && present.is_none_or(|now| (field.value)(now) != value);
            is_new.then(|| (field, value.into()))
        });
        Self(edited.collect())
    }

    /// The settings that have changed since the form was loaded, and that it shows otherwise.
    pub(super) fn outdated(typed: &Typed, present: &Settings) -> Option<String> {
        let changed = fields().filter_map(|field| {
            let now = (field.value)(present);
            let differs =
                loaded(typed, field)? != now && typed.get(field.key).is_none_or(|value| value.trim() != now);
            differs.then(|| format!("{} is now “{now}”", field.label))
        });
        Some(changed.collect::<Vec<_>>().join(", ")).filter(|changed| !changed.is_empty())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(field, _)| field.key == key).map(|(_, value)| value.as_str())
    }

    /// As they would be typed after `settings set`.
    pub(super) fn changes(&self) -> Vec<(String, String)> {
        let pairs = self.0.iter().map(|(field, value)| {
            // Without its sign, 0.5 would be read as a ratio.
            let sign = if field.key == "target_flake_rate" && !value.ends_with('%') { "%" } else { "" };
            (field.key.into(), format!("{value}{sign}"))
        });
        pairs.collect()
    }

    pub(super) fn applied_to(&self, present: &Settings) -> Result<Settings, Fault> {
        present.with(&self.changes()).map_err(|error| match error {
            SettingsError::Invalid { key, expected, .. } => {
                let label = fields().find(|field| field.key == key).map_or("It", |field| field.label);
                Fault { words: format!("{label} must be {expected}"), key }
            }
            SettingsError::MinimumAboveWindow { min_executions, window } => Fault {
                key: if self.get("min_executions").is_some() { "min_executions" } else { "window" }.into(),
                words: format!("Minimum executions ({min_executions}) may not exceed Window ({window})"),
            },
            other => Fault { key: String::new(), words: other.to_string() },
        })
    }

    /// A sentence that begins with the name of an edited setting, with its label for that name.
    pub(super) fn labelled(&self, sentence: &str) -> Option<String> {
        self.0
            .iter()
            .find_map(|(field, _)| Some(format!("{}{}", field.label, sentence.strip_prefix(field.key)?)))
    }

    /// The form's address with these edits filled in.
    pub(super) fn added_to(&self, form: Link) -> Link {
        // An address drops an empty value.
        self.0.iter().fold(form, |link, (field, value)| {
            link.with(field.key, if value.is_empty() { " " } else { value })
        })
    }
}

impl fmt::Display for Edits {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(field, value)| write!(out, "{}={value};", field.key))
    }
}
