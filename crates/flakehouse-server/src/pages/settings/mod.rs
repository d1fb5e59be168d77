//! The quality settings: the rule in words, a form, and a preview of what a change would flag.

mod edits;
mod fields;
mod form;
mod preview;

pub(super) use form::{show, submit};
