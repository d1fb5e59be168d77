//! `repeat`: one test command, run many times on unchanged code.

mod batch;
mod summary;

pub(crate) use batch::Repeat;
