//! Seeded properties that need the tiny [`sizes`](crate::sizes) of this crate's own tests.

mod arrival;
mod causes;
mod gate;
mod history;
mod index;
mod operators;
mod slowing;
#[allow(dead_code, reason = "the tests outside the crate use the rest")]
#[path = "../../tests/store/support.rs"]
mod support;
