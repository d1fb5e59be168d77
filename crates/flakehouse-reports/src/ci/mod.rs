//! What a CI job tested, from its provider's variables and from the checkout.

mod git;
mod github;
mod job;
mod plain;
mod providers;
mod roles;

pub use git::Head;
pub(crate) use git::git;
pub use job::{Job, Role, Tested, UNKNOWN_BRANCH, detect, pull_request_branch};
