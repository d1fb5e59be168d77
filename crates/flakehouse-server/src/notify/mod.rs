//! Announces defects, broken cases, the outcomes of fixes, mutes that end and the weekly digest, each at least once.

mod audience;
mod cursor;
mod deliver;
mod event;
mod github;
mod jira;
mod send;
mod slack;
mod target;
mod tracker;
mod variables;
mod webhook;
mod weekly;

pub use deliver::{Delivery, NotifyError};
pub use target::Target;
pub use variables::TargetError;
pub(crate) use weekly::week_of;
