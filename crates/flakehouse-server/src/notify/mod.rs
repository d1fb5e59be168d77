//! Announces defects, broken cases and the outcomes of fixes, each at least once.

mod audience;
mod cursor;
mod deliver;
mod event;
mod jira;
mod send;
mod slack;
mod target;
mod variables;
mod webhook;

pub use deliver::{Delivery, NotifyError};
pub use target::Target;
pub use variables::TargetError;
