//! Holds a provider's variables against the checkout.

use super::{Head, git, providers};

/// What is known about the running job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// The CI provider's name.
    pub provider: Option<&'static str>,
    /// The same for every shard and re-run of one pipeline.
    pub launch_id: Option<String>,
    /// The re-run number, from 1.
    pub run_attempt: Option<u32>,
    /// The commit tested.
    pub commit_sha: Option<String>,
    /// Its branch; for a pull request, the source branch, which never has a main branch's name.
    pub branch: Option<String>,
    /// A link to the job.
    pub url: Option<String>,
}

/// A job, and the pull request that it tested.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tested {
    /// The job.
    pub job: Job,
    /// The pull request's number or, where the provider does not tell it, another word for it.
    pub pull_request: Option<String>,
    /// The job's place in its pipeline.
    pub role: Role,
}

/// What tells a job from the others of its launch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Role {
    /// Its values in a matrix. Shards have the same.
    pub environment: Option<String>,
    /// Its name, which its re-runs share.
    pub name: Option<String>,
    /// The id of this run of it, where the provider does not count re-runs.
    pub run: Option<String>,
}

/// The branch of a launch in CI whose own cannot be told. With none, it would count as main.
pub const UNKNOWN_BRANCH: &str = "(unknown)";

/// What a provider's variables say, before the checkout is asked.
#[derive(Default)]
pub(super) struct Stated {
    pub(super) job: Job,
    pub(super) pull_request: Option<String>,
    /// A tag has no branch, and counts as main.
    pub(super) is_tag: bool,
    /// What a plain checkout gives, where that is not the commit tested.
    pub(super) default_commit: Option<String>,
    pub(super) role: Role,
}

/// [`Tested::detect`], for the job alone.
pub fn detect() -> Job {
    Tested::detect().job
}

/// The name under which a pull request is stored if its source branch has a main branch's name.
pub fn pull_request_branch(pull_request: &str, source: &str) -> String {
    crate::identity::join(["pull", pull_request, source], "/")
}

pub(super) fn is_usual_main(branch: &str) -> bool {
    matches!(branch, "main" | "master")
}

impl Job {
    /// The job that these variables describe. An empty variable counts as unset.
    pub fn from_variables(lookup: impl Fn(&str) -> Option<String>) -> Self {
        Tested::new(lookup, None).job
    }
}

impl Tested {
    /// Reads the environment, and asks git.
    ///
    /// The launch id never comes from git, since one commit may be tested many times.
    pub fn detect() -> Self {
        let head = Head::detect();
        // A container may have none of its job's variables.
        let is_unread = head.is_none() && git::is_refused();
        let mut tested = Self::new(|name| std::env::var(name).ok(), head);
        if is_unread && tested.job.provider.is_none() {
            tested.job.branch.get_or_insert_with(|| UNKNOWN_BRANCH.into());
        }
        tested
    }

    /// What a job with these variables tested. Where they and `head` differ, `head` is right.
    pub fn new(lookup: impl Fn(&str) -> Option<String>, head: Option<Head>) -> Self {
        let variables = providers::Variables(&lookup);
        let Stated { mut job, pull_request, mut is_tag, default_commit, role } = providers::read(&variables);
        if let Some(head) = head {
            let is_head =
                |commit: &Option<String>| commit.as_ref().is_some_and(|sha| head.commit_sha.starts_with(sha));
            let is_news = !is_head(&job.commit_sha) && !is_head(&default_commit);
            if is_news && job.commit_sha.is_some() && pull_request.is_none() {
                (job.branch, is_tag) = (None, false);
            }
            if job.branch.is_none() && !is_tag && (is_news || pull_request.is_none()) {
                // Without a name, the launch would count as main.
                let detached = || pull_request.is_none().then(|| format!("detached/{:.12}", head.commit_sha));
                job.branch = head.branch.or_else(detached);
            }
            if is_news {
                job.commit_sha = Some(head.commit_sha);
            }
        }
        if let Some(number) = &pull_request {
            job.branch = Some(match job.branch {
                Some(source) if is_usual_main(&source) => pull_request_branch(number, &source),
                Some(source) => source,
                None => pull_request_branch(number, ""),
            });
        }
        if !is_tag && (job.provider.is_some() || variables.is_ci()) {
            job.branch.get_or_insert_with(|| UNKNOWN_BRANCH.into());
        }
        Self { job, pull_request, role }
    }
}
