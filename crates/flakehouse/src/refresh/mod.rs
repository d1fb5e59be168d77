//! Keeps the materialized tables up, and opens and closes defects.
//!
//! [`intake`] takes new files. A [`pass`] goes through them by case, beside the runs carried from
//! before, and runs the [`program`] of per-case SQL on each [`chunk`]. [`by_launch`] runs the rest.
//! [`update`] puts these in order for what has arrived, and [`replay`] for all of history, as part
//! of a [`job`] that commits whatever else has been committed meanwhile.

mod adopt;
mod bundles;
mod by_launch;
mod chunk;
mod defects;
mod inherit;
mod intake;
mod job;
mod layers;
mod line_up;
mod mend;
mod pass;
mod preview;
mod program;
mod remote;
mod replay;
mod trial;
mod update;

pub use defects::Defect;
pub(crate) use defects::live_defects;
pub(crate) use job::Edit;
pub(crate) use pass::Scope;
pub(crate) use program::Limits;
pub use remote::{ReplayExec, ReplayTasks};
pub(crate) use replay::Rebuild;
pub use update::Changes;
