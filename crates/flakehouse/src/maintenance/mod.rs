//! The only code that removes anything from a store.

mod check;
mod compact;
mod delete;
mod expiry;
mod restore;
mod sweep;

pub use check::{Checked, Finding};
pub use compact::Compacted;
