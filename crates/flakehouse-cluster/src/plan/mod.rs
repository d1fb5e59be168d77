//! Gets a plan to the executors with its meaning intact.
//!
//! A plan is serialized twice: from client to scheduler, and from there to the executors. Both
//! formats drop some details without an error, so the client first rewrites those away. The scheduler
//! makes each range of cases a task, and repairs plans that would hang or fail once they are cut up.

mod codec;
mod constants;
mod leaves;
mod nested;
mod not_in;
mod operators;
mod pinned;
mod planner;
mod ranges;
mod windows;

pub(crate) use codec::Codec;
pub(crate) use constants::SortByConstants;
pub(crate) use leaves::LeavesInMemory;
pub(crate) use not_in::NotInAsOneTask;
pub(crate) use operators::OperatorCodec;
pub(crate) use pinned::pinned_functions;
pub(crate) use planner::Planner;
pub(crate) use ranges::RangesAsTasks;
