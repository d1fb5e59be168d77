//! The only code that removes anything from a store.

mod compact;
mod delete;
mod sweep;

pub use compact::Compacted;
