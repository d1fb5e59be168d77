//! Operators for input that is sorted by case, and the rule that puts them into a plan.
//!
//! Nothing here knows a metric. A scan declares that each partition has a range of cases, in order.
//! Where a `GROUP BY` or a window has that key among its own, [`rule`] puts a [`SortedExec`] in
//! its place, which needs no shuffle and no global sort, and holds one chunk of cases at a time. A
//! [`Step`] is a plan that is made once and run on many such chunks.

mod aggregate;
mod bit_sets;
mod detach;
mod filter_clause;
mod frames;
mod from_index;
mod functions;
mod grouping;
mod joined_cases;
mod operator;
mod pushdown;
mod rule;
mod step;
mod window;

pub use detach::DetachExec;
pub(crate) use from_index::or_index;
pub(crate) use joined_cases::NarrowScans;
pub use operator::SortedExec;
pub(crate) use pushdown::guard_filters;
pub use rule::with_engine;
pub(crate) use step::{Inputs, Step, analyzed, input};
