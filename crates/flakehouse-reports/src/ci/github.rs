//! GitHub Actions. Under several events its variables name the default branch, and only the event's
//! file tells what the run is about.

use serde_json::Value;

use super::{Job, job::Stated, providers::Variables};

pub(super) fn read(var: &Variables<'_>) -> Stated {
    let event = var.get("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    let event: Value = event.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
    let field = |path: &str| match event.pointer(path)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let url = || {
        let (server, repository) = (var.get("GITHUB_SERVER_URL")?, var.get("GITHUB_REPOSITORY")?);
        Some(format!("{server}/{repository}/actions/runs/{}", var.get("GITHUB_RUN_ID")?))
    };
    let job = Job {
        provider: Some("GitHub Actions"),
        launch_id: var.get("GITHUB_RUN_ID"),
        run_attempt: var.number("GITHUB_RUN_ATTEMPT"),
        commit_sha: var.get("GITHUB_SHA"),
        branch: var.get("GITHUB_REF_NAME"),
        url: url(),
    };
    let unnumbered = || format!("run-{}", var.get("GITHUB_RUN_ID").unwrap_or_default());
    let source = var.get("GITHUB_HEAD_REF").or_else(|| field("/pull_request/head/ref"));
    let of_reference =
        || Some(var.get("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.to_owned());
    let number = field("/pull_request/number").or_else(of_reference);
    let elsewhere = |commit_sha, branch, pull_request| Stated {
        default_commit: job.commit_sha.clone(),
        job: Job { commit_sha, branch, ..job.clone() },
        pull_request,
        ..Stated::default()
    };
    match var.get("GITHUB_EVENT_NAME").as_deref() {
        Some("pull_request_target") => {
            elsewhere(field("/pull_request/head/sha"), source, Some(number.unwrap_or_else(unnumbered)))
        }
        Some("issue_comment") if event.is_null() || event.pointer("/issue/pull_request").is_some() => {
            elsewhere(None, None, Some(field("/issue/number").unwrap_or_else(unnumbered)))
        }
        Some("workflow_run") => {
            let run = |name: &str| field(&format!("/workflow_run/{name}"));
            let repositories = run("head_repository/full_name").zip(var.get("GITHUB_REPOSITORY"));
            let is_fork = repositories.is_some_and(|(head, own)| head != own);
            // A run that another run or a comment started no longer tells what it was about.
            let is_own = run("event").is_some_and(|cause| {
                !["pull_request", "issue_comment", "workflow_run"].iter().any(|kind| cause.starts_with(kind))
            });
            let number = || run("pull_requests/0/number").or_else(|| run("head_repository/owner/login"));
            let pull_request = (is_fork || !is_own).then(|| number().unwrap_or_else(unnumbered));
            elsewhere(run("head_sha"), run("head_branch"), pull_request)
        }
        _ if source.is_some() || number.is_some() => Stated {
            job: Job { branch: source, ..job },
            pull_request: Some(number.unwrap_or_else(unnumbered)),
            ..Stated::default()
        },
        _ if var.get("GITHUB_REF_TYPE").is_some_and(|kind| kind == "tag") => {
            Stated { job: Job { branch: None, ..job }, is_tag: true, ..Stated::default() }
        }
        _ => Stated { job, ..Stated::default() },
    }
}
