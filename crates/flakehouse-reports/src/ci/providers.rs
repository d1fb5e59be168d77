//! Each CI provider's variables.

use super::{Job, Role, github, job::Stated, roles};

/// An environment, in which an empty variable counts as unset.
pub(super) struct Variables<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    pub(super) fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    pub(super) fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Whether they are those of some CI system, known or not.
    pub(super) fn is_ci(&self) -> bool {
        let marks = [
            "CI",
            "CONTINUOUS_INTEGRATION",
            "BUILD_NUMBER",
            "BUILD_ID",
            "bamboo_buildKey",
            "GO_PIPELINE_NAME",
        ];
        marks
            .iter()
            .filter_map(|name| self.get(name))
            .any(|value| !matches!(&*value.to_lowercase(), "false" | "0"))
    }

    fn after_retries(&self, name: &str) -> Option<u32> {
        self.number(name).map(|retries| retries.saturating_add(1))
    }
}

pub(super) fn read(var: &Variables<'_>) -> Stated {
    type Provider = (&'static str, fn(&Variables<'_>) -> Stated, fn(&Variables<'_>) -> Role);
    let unnamed = |_: &Variables<'_>| Role::default();
    let providers: [Provider; 8] = [
        ("GITHUB_ACTIONS", github::read, roles::github),
        ("GITLAB_CI", gitlab, roles::gitlab),
        ("TF_BUILD", azure, roles::azure),
        ("BITBUCKET_BUILD_NUMBER", bitbucket, unnamed),
        ("BUILDKITE", buildkite, |var| roles::named(var, &[], &["BUILDKITE_STEP_ID"])),
        ("CIRCLECI", circleci, unnamed),
        ("JENKINS_URL", jenkins, roles::jenkins),
        ("JENKINS_HOME", jenkins, roles::jenkins),
    ];
    match providers.iter().find(|(mark, ..)| var.has(mark)) {
        Some((_, read, role)) => Stated { role: role(var), ..read(var) },
        None => super::plain::read(var).unwrap_or_default(),
    }
}

pub(super) fn stated(mut job: Job, pull_request: Option<String>, is_tag: bool) -> Stated {
    job.branch.take_if(|_| is_tag);
    Stated { job, pull_request, is_tag, ..Stated::default() }
}

fn gitlab(var: &Variables<'_>) -> Stated {
    let source =
        var.first(&["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME"]);
    let number = var.first(&["CI_MERGE_REQUEST_IID", "CI_EXTERNAL_PULL_REQUEST_IID"]);
    let pull_request =
        number.or_else(|| source.as_ref().and(var.get("CI_PIPELINE_ID")).map(|id| format!("run-{id}")));
    let job = Job {
        provider: Some("GitLab CI"),
        launch_id: var.get("CI_PIPELINE_ID"),
        run_attempt: var.after_retries("CI_JOB_RETRY_COUNT"),
        commit_sha: var.get("CI_COMMIT_SHA"),
        branch: source.or_else(|| var.first(&["CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME"])),
        url: var.first(&["CI_JOB_URL", "CI_PIPELINE_URL"]),
    };
    stated(job, pull_request, var.has("CI_COMMIT_TAG"))
}

fn azure(var: &Variables<'_>) -> Stated {
    // BUILD_SOURCEBRANCHNAME has only the last part of a name such as fix/main.
    let reference = var.get("BUILD_SOURCEBRANCH").unwrap_or_default();
    let of_reference = || Some(reference.strip_prefix("refs/pull/")?.split('/').next()?.to_owned());
    let number = var.first(&["SYSTEM_PULLREQUEST_PULLREQUESTNUMBER", "SYSTEM_PULLREQUEST_PULLREQUESTID"]);
    let source = var.get("SYSTEM_PULLREQUEST_SOURCEBRANCH");
    let unnumbered = || source.as_ref().and(var.get("BUILD_BUILDID")).map(|id| format!("run-{id}"));
    let pull_request = number.or_else(of_reference).or_else(unnumbered);
    let branch = if pull_request.is_some() { source } else { var.get("BUILD_SOURCEBRANCH") };
    let url = || {
        let server = var.first(&["SYSTEM_COLLECTIONURI", "SYSTEM_TEAMFOUNDATIONCOLLECTIONURI"])?;
        let project = var.first(&["SYSTEM_TEAMPROJECTID", "SYSTEM_TEAMPROJECT"])?.replace(' ', "%20");
        let build = var.get("BUILD_BUILDID")?;
        Some(format!("{}/{project}/_build/results?buildId={build}", server.trim_end_matches('/')))
    };
    let job = Job {
        provider: Some("Azure Pipelines"),
        launch_id: var.get("BUILD_BUILDID"),
        run_attempt: var.number("SYSTEM_JOBATTEMPT").max(var.number("SYSTEM_STAGEATTEMPT")),
        commit_sha: var.get("BUILD_SOURCEVERSION"),
        branch: branch.map(|name| name.trim_start_matches("refs/heads/").to_owned()),
        url: url(),
    };
    stated(job, pull_request, reference.starts_with("refs/tags/"))
}

fn bitbucket(var: &Variables<'_>) -> Stated {
    let url = || {
        let (repository, build) = (var.get("BITBUCKET_REPO_FULL_NAME")?, var.get("BITBUCKET_BUILD_NUMBER")?);
        Some(format!("https://bitbucket.org/{repository}/pipelines/results/{build}"))
    };
    let job = Job {
        provider: Some("Bitbucket Pipelines"),
        launch_id: var.get("BITBUCKET_BUILD_NUMBER"),
        run_attempt: var.number("BITBUCKET_STEP_RUN_NUMBER"),
        commit_sha: var.get("BITBUCKET_COMMIT"),
        branch: var.get("BITBUCKET_BRANCH"),
        url: url(),
    };
    stated(job, var.get("BITBUCKET_PR_ID"), var.has("BITBUCKET_TAG"))
}

fn buildkite(var: &Variables<'_>) -> Stated {
    let job = Job {
        provider: Some("Buildkite"),
        launch_id: var.get("BUILDKITE_BUILD_ID"),
        run_attempt: var.after_retries("BUILDKITE_RETRY_COUNT"),
        // A build started by hand has the name in place of the hash.
        commit_sha: var.get("BUILDKITE_COMMIT").filter(|commit| commit != "HEAD"),
        branch: var.get("BUILDKITE_BRANCH"),
        url: var.get("BUILDKITE_BUILD_URL"),
    };
    stated(job, var.get("BUILDKITE_PULL_REQUEST").filter(|number| number != "false"), false)
}

fn circleci(var: &Variables<'_>) -> Stated {
    let job = Job {
        provider: Some("CircleCI"),
        launch_id: var.first(&["CIRCLE_WORKFLOW_ID", "CIRCLE_BUILD_NUM"]),
        run_attempt: None,
        commit_sha: var.get("CIRCLE_SHA1"),
        branch: var.get("CIRCLE_BRANCH"),
        url: var.get("CIRCLE_BUILD_URL"),
    };
    // Only a fork's pull request has a build of its own. Any other is its branch's.
    stated(job, var.get("CIRCLE_PR_NUMBER"), var.has("CIRCLE_TAG"))
}

fn jenkins(var: &Variables<'_>) -> Stated {
    let remote_branch = || {
        let branch = var.get("GIT_BRANCH")?;
        let branch = branch.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
        Some(branch.strip_prefix("origin/").unwrap_or(branch).to_owned())
    };
    let numbered =
        || Some(format!("jenkins-{}-{}", var.get("JOB_NAME")?.replace('/', "-"), var.get("BUILD_NUMBER")?));
    let branches =
        ["CHANGE_BRANCH", "ghprbSourceBranch", "gitlabSourceBranch", "BRANCH_NAME", "GIT_LOCAL_BRANCH"];
    let job = Job {
        provider: Some("Jenkins"),
        launch_id: var.get("BUILD_TAG").or_else(numbered),
        run_attempt: None,
        commit_sha: var.get("GIT_COMMIT"),
        branch: var.first(&branches).or_else(remote_branch),
        url: var.get("BUILD_URL"),
    };
    stated(job, var.first(&["CHANGE_ID", "ghprbPullId", "gitlabMergeRequestIid"]), false)
}
