//! Keeps the materialized tables up. Each step reads only what those before it made:
//!
//! 1. [`listing`] enters the launches that have arrived.
//! 2. [`index`] folds their attempts into the outcome index. Nothing later reads a clean pass.
//! 3. [`per_launch`] runs the models by launch, and [`counts`] finds the incidents.
//! 4. [`judge`] checks each case, on the few runs that [`select`](crate::select) picks.
//! 5. [`stored`] writes the views that other engines read.
//!
//! [`steps`] takes them in turn: for what has arrived in an [`update`], and for all of history in a [`job`].

mod counts;
mod decisions;
mod index;
mod job;
mod judge;
mod listing;
mod per_launch;
mod program;
mod remote;
mod round;
mod sieve;
mod steps;
mod stored;
mod sums;
mod tables;
mod team;
mod update;

pub(crate) use job::{Edit, Rebuild};
pub use remote::{ReplayExec, ReplayTasks};
