//! What git says about the checkout.

use std::process::{Command, Stdio};

use super::job::is_usual_main;

/// What is checked out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// The commit.
    pub commit_sha: String,
    /// The branch; for a detached head, one whose tip it is.
    pub branch: Option<String>,
}

impl Head {
    /// A commit, and the branch that it is the tip of.
    pub fn new(commit_sha: impl Into<String>, branch: Option<String>) -> Self {
        Self { commit_sha: commit_sha.into(), branch }
    }

    /// The head of the working directory's repository, if it is in one.
    pub fn detect() -> Option<Self> {
        let commit_sha = git(&["rev-parse", "--verify", "HEAD"])?;
        let attached = git(&["symbolic-ref", "HEAD"]).and_then(|name| branch(&name).map(str::to_owned));
        Some(Self { commit_sha, branch: attached.or_else(tip_of) })
    }
}

/// A fork has a `main` too, so of the remotes only `origin` is asked.
fn tip_of() -> Option<String> {
    let tips = git(&[
        "for-each-ref",
        "--points-at=HEAD",
        "--format=%(refname)",
        "refs/heads",
        "refs/remotes/origin",
    ])?;
    tips.lines().filter_map(branch).min_by_key(|name| !is_usual_main(name)).map(str::to_owned)
}

fn branch(reference: &str) -> Option<&str> {
    let name = reference.strip_prefix("refs/heads/").or(reference.strip_prefix("refs/remotes/origin/"));
    name.filter(|name| *name != "HEAD")
}

/// Whether this is a checkout that git will not read, as when another user owns it.
pub(super) fn is_refused() -> bool {
    let output = Command::new("git").args(["rev-parse", "--git-dir"]).stdin(Stdio::null()).output();
    output.is_ok_and(|output| String::from_utf8_lossy(&output.stderr).contains("safe.directory"))
}

pub(crate) fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    Some(text.trim().to_owned())
}
