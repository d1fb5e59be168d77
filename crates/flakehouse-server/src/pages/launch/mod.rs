//! The list of launches, and one launch with its failures.

mod detail;
mod failures;
mod list;

pub(super) use detail::show;
pub(super) use list::list;
