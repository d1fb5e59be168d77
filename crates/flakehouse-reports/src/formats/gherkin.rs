//! What Cucumber's two formats share: a scenario's result from those of its steps.

use serde::Deserialize;

use crate::{Cause, Status, cases::Execution, message, syntax::json::Text};

#[derive(Deserialize)]
pub(super) struct Tag {
    name: Text,
}

impl AsRef<str> for Tag {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

#[derive(Default)]
pub(super) struct Steps {
    worst: Option<Status>,
    ms: Option<f64>,
    message: Option<String>,
    /// A step has no definition, or one that is not written yet.
    pub(super) is_unwritten: bool,
}

impl Steps {
    pub(super) fn add(&mut self, status: &str, ms: Option<f64>, message: &str) -> Result<(), Cause> {
        let status = match status.to_ascii_lowercase().as_str() {
            "ambiguous" | "hook_error" => Status::Error,
            "undefined" | "unknown" => Status::Pending,
            "" | "untested" => Status::Skipped,
            other => other.parse()?,
        };
        self.is_unwritten |= status == Status::Pending;
        let rank =
            |status: Status| (status.is_failure(), status == Status::Pending, status == Status::Skipped);
        if self.worst.is_none_or(|worst| rank(status) > rank(worst)) {
            self.worst = Some(status);
            self.message = message::clean(message);
        } else if status.is_failure() {
            self.message = Some(message::several([self.message.as_deref().unwrap_or_default(), message]));
        }
        self.ms = ms.map(|ms| ms + self.ms.unwrap_or(0.0)).or(self.ms);
        Ok(())
    }

    /// A scenario without steps is not written yet.
    pub(super) fn execution(self) -> Execution {
        Execution::new(self.worst.unwrap_or(Status::Pending), self.ms, &self.message.unwrap_or_default())
    }
}
