//! Rows as the protocol carries them.

mod client;
mod copy;
mod rows;
mod text;
mod types;

pub(super) use client::Client;
pub(super) use copy::{CopyFormat, CopyOptions};
pub(super) use rows::{Formats, Rows};
pub(super) use text::Style;
pub(super) use types::{sendable, sent_as, type_name, type_named, type_size, wire_type};
