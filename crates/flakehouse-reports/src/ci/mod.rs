//! What a CI job tested, from its provider's variables and from the checkout.

mod git;
mod github;
mod job;
mod providers;

pub use git::Head;
pub(crate) use git::git;
pub use job::{Job, Tested, detect, pull_request_branch};
