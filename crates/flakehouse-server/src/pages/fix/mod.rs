//! The lists that a team works from: flakes by cost, broken cases, claimed fixes, slower cases and owners.

mod cases;
mod checks;
mod frame;
mod owners;
mod slower;

pub(super) use cases::{broken, broken_table, flakes, flakes_table, in_clusters};
pub(super) use checks::{Check, fixes};
pub(super) use owners::{owners, owners_table};
pub(super) use slower::slower;
