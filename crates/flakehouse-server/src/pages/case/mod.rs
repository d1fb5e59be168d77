//! One case: what is known about it, its runs, and what can be decided.

mod causes;
mod cost;
mod decide;
mod runs;
mod summary;
mod times;

pub(super) use summary::show;
