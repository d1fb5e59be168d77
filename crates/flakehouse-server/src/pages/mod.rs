//! The dashboard: HTML that the server renders from named queries, with no script.

mod assets;
mod browse;
mod case;
mod defects;
mod entrance;
mod fix;
mod launch;
mod link;
mod overview;
mod parts;
mod refusal;
mod router;
mod settings;
mod sql;
mod triage;
mod visit;

pub(crate) use parts::format;
pub(crate) use parts::notices::MainBranches;
pub(crate) use router::routes;
