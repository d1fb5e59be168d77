//! Holds SQL that you did not write to a limit of memory, and stops it when told to.
//!
//! Dropping a query does not stop a join that finds no match, and DataFusion's memory pool counts only
//! sorts, groups and joins. A [`Guard`] adds the rest:
//!
//! | what escapes | what the guard does |
//! |---|---|
//! | the optimizer's copies of expressions | refuses a plan that could grow too large |
//! | an operator that computes on without yielding | checks at every batch, join filter and window value |
//! | the rows that a window keeps | counts them in the pool |
//! | the values that a window gathers, as `array_agg` does | counts them before they are copied to each row |
//! | `repeat`, `range`, `replace` and the like | works out the result's size before building it |
//! | a large value that a join, `unnest` or window copies to many rows | refuses it |
//!
//! A refusal is a [`DataFusionError::ResourcesExhausted`]. With an unbounded pool there is none.

mod allowance;
mod complexity;
mod expansion;
mod functions;
mod gathering;
mod guard;
mod joins;
mod operators;
mod size;

pub(crate) use allowance::Allowance;
pub use complexity::{TooComplex, statement_size};
#[cfg(doc)]
use datafusion::error::DataFusionError;
pub(crate) use expansion::plan_size;
pub use guard::Guard;
