//! The forms that take decisions, what a page says after one, and the record of those taken.

mod done;
mod form;
mod log;

pub(super) use done::Done;
pub(super) use form::{Action, form, submit};
pub(super) use log::{Record, log};
