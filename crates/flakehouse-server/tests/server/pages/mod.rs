//! The dashboard over plain HTTP: what each page says, and what each form does.

mod access;
mod forms;
mod reading;
mod settings;
mod team;
pub(crate) mod visitor;
mod warnings;
