//! `gate --comment`: one comment on the pull request, which all of its jobs keep up.

mod body;
mod post;
mod section;
mod thread;

pub(crate) use post::post;
