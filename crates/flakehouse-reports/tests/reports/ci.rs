//! CI providers' variables.

use flakehouse_reports::ci::{Head, Tested};
use serde_json::json;

/// `launch attempt commit branch url`, with `-` for what is unknown.
fn job(variables: &str) -> String {
    checked_out(variables, None)
}

fn checked_out(variables: &str, head: Option<(&str, Option<&str>)>) -> String {
    let head = head.map(|(commit, branch)| Head::new(commit, branch.map(str::to_owned)));
    let lookup =
        |name: &str| variables.split_whitespace().find_map(|v| v.strip_prefix(name)?.strip_prefix('='));
    let job = Tested::new(|name| lookup(name).map(str::to_owned), head).job;
    let fields = [job.launch_id, job.run_attempt.map(|n| n.to_string()), job.commit_sha, job.branch, job.url];
    fields.map(|field| field.unwrap_or("-".into())).join(" ")
}

#[test]
fn github_actions() {
    let run = "GITHUB_ACTIONS=true GITHUB_RUN_ID=7 GITHUB_RUN_ATTEMPT=2 GITHUB_SHA=abc";
    let push =
        "GITHUB_HEAD_REF= GITHUB_REF_NAME=main GITHUB_SERVER_URL=https://git.example GITHUB_REPOSITORY=o/r";
    assert_eq!(job(&format!("{run} {push}")), "7 2 abc main https://git.example/o/r/actions/runs/7");
    assert_eq!(job(&format!("{run} GITHUB_HEAD_REF=fix GITHUB_REF_NAME=3/merge")), "7 2 abc fix -");
    assert_eq!(job(&format!("{run} GITHUB_REF_TYPE=tag GITHUB_REF_NAME=v1")), "7 2 abc - -");
}

#[test]
fn gitlab() {
    let run = "GITLAB_CI=true CI_PIPELINE_ID=7 CI_COMMIT_SHA=abc CI_JOB_URL=u";
    assert_eq!(job(&format!("{run} CI_COMMIT_BRANCH=main")), "7 - abc main u");
    assert_eq!(
        job(&format!("{run} CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=fix CI_JOB_RETRY_COUNT=1")),
        "7 2 abc fix u"
    );
    assert_eq!(job(&format!("{run} CI_COMMIT_TAG=v1 CI_COMMIT_REF_NAME=v1")), "7 - abc - u");
}

#[test]
fn jenkins() {
    let run = "JENKINS_URL=j JOB_NAME=shop/unit BUILD_NUMBER=7 GIT_COMMIT=abc BUILD_URL=u";
    assert_eq!(job(&format!("{run} GIT_BRANCH=origin/fix/x")), "jenkins-shop-unit-7 - abc fix/x u");
    assert_eq!(job(&format!("{run} BUILD_TAG=t BRANCH_NAME=PR-3 CHANGE_BRANCH=fix")), "t - abc fix u");
}

#[test]
fn circleci() {
    let run = "CIRCLECI=true CIRCLE_WORKFLOW_ID=w CIRCLE_BUILD_NUM=7 CIRCLE_SHA1=abc CIRCLE_BRANCH=main CIRCLE_BUILD_URL=u";
    assert_eq!(job(run), "w - abc main u");
}

#[test]
fn buildkite() {
    let run = "BUILDKITE=true BUILDKITE_BUILD_ID=b BUILDKITE_BRANCH=main BUILDKITE_BUILD_URL=u";
    assert_eq!(job(&format!("{run} BUILDKITE_RETRY_COUNT=0 BUILDKITE_COMMIT=abc")), "b 1 abc main u");
    assert_eq!(job(&format!("{run} BUILDKITE_RETRY_COUNT=2 BUILDKITE_COMMIT=HEAD")), "b 3 - main u");
}

#[test]
fn elsewhere_nothing_is_known() {
    assert_eq!(job("HOME=/root"), "- - - - -");
}

#[test]
fn azure_pipelines() {
    let run =
        "TF_BUILD=True BUILD_BUILDID=7 BUILD_SOURCEVERSION=abc SYSTEM_JOBATTEMPT=2 SYSTEM_STAGEATTEMPT=1";
    let site = "SYSTEM_COLLECTIONURI=https://ci.example/o/ SYSTEM_TEAMPROJECT=shop";
    assert_eq!(
        job(&format!("{run} {site} BUILD_SOURCEBRANCH=refs/heads/fix/main")),
        "7 2 abc fix/main https://ci.example/o/shop/_build/results?buildId=7"
    );
    assert_eq!(job(&format!("{run} BUILD_SOURCEBRANCH=refs/tags/v1")), "7 2 abc - -");
}

#[test]
fn bitbucket() {
    let run =
        "BITBUCKET_BUILD_NUMBER=7 BITBUCKET_STEP_RUN_NUMBER=2 BITBUCKET_COMMIT=abc BITBUCKET_BRANCH=fix";
    assert_eq!(
        job(&format!("{run} BITBUCKET_REPO_FULL_NAME=o/r")),
        "7 2 abc fix https://bitbucket.org/o/r/pipelines/results/7"
    );
}

#[test]
fn a_pull_request_from_a_branch_named_main_is_not_main() {
    for variables in [
        "GITHUB_ACTIONS=true GITHUB_REF=refs/pull/3/merge GITHUB_HEAD_REF=main",
        "GITLAB_CI=true CI_MERGE_REQUEST_IID=3 CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=main",
        "TF_BUILD=True BUILD_SOURCEBRANCH=refs/pull/3/merge SYSTEM_PULLREQUEST_SOURCEBRANCH=refs/heads/main",
        "BITBUCKET_BUILD_NUMBER=7 BITBUCKET_PR_ID=3 BITBUCKET_BRANCH=main",
        "BUILDKITE=true BUILDKITE_PULL_REQUEST=3 BUILDKITE_BRANCH=main",
        "CIRCLECI=true CIRCLE_PR_NUMBER=3 CIRCLE_BRANCH=main",
        "JENKINS_URL=j CHANGE_ID=3 CHANGE_BRANCH=main",
        "JENKINS_URL=j ghprbPullId=3 ghprbSourceBranch=main GIT_BRANCH=origin/master",
    ] {
        assert!(job(variables).contains(" pull/3/main "), "{variables}");
    }
}

#[test]
fn the_checkout_is_what_was_tested() {
    let push = "GITHUB_ACTIONS=true GITHUB_SHA=abc GITHUB_REF_NAME=main";
    assert_eq!(checked_out(push, Some(("abc", None))), "- - abc main -");
    assert_eq!(checked_out(push, Some(("def", Some("fix")))), "- - def fix -");
    assert_eq!(checked_out(push, Some(("def", None))), "- - def detached/def -");
    assert_eq!(checked_out(&format!("{push} GITHUB_HEAD_REF=fix"), Some(("def", None))), "- - def fix -");
    assert_eq!(checked_out(&format!("{push} GITHUB_REF_TYPE=tag"), Some(("abc", None))), "- - abc - -");
    assert_eq!(checked_out("", Some(("def", None))), "- - def detached/def -");
}

#[test]
fn githubs_events_that_name_main_for_a_pull_request() {
    let run = |event, repository| json!({"workflow_run": {"event": event, "head_branch": "main", "head_sha": "def", "head_repository": {"full_name": repository}}});
    let target = json!({"pull_request": {"number": 3, "head": {"ref": "fix", "sha": "def"}}});
    let comment = json!({"issue": {"number": 3, "pull_request": {}}});
    let (default, other) = (Some(("abc", Some("main"))), Some(("123", Some("fix"))));
    for (name, event, head, expected) in [
        ("pull_request_target", &target, default, "def fix"),
        ("pull_request_review", &target, None, "abc fix"),
        ("issue_comment", &comment, default, "- pull/3"),
        ("issue_comment", &comment, other, "123 fix"),
        ("issue_comment", &json!({"issue": {"number": 3}}), default, "abc main"),
        ("workflow_run", &run("pull_request", "o/r"), default, "def pull/run-7/main"),
        ("workflow_run", &run("push", "fork/r"), None, "def pull/run-7/main"),
        ("workflow_run", &run("push", "o/r"), default, "def main"),
        ("workflow_run", &json!(null), default, "- pull/run-7"),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, event.to_string()).unwrap();
        let main =
            "GITHUB_ACTIONS=true GITHUB_RUN_ID=7 GITHUB_SHA=abc GITHUB_REF_NAME=main GITHUB_REPOSITORY=o/r";
        let variables =
            format!("{main} GITHUB_EVENT_NAME={name} GITHUB_EVENT_PATH={}", file.path().display());
        assert_eq!(checked_out(&variables, head), format!("7 - {expected} -"), "{name} {event}");
    }
}

#[test]
fn a_pull_request_is_never_on_the_branch_that_it_targets() {
    for (variables, branch) in [
        ("DRONE=true DRONE_BRANCH=main", "main"),
        ("DRONE=true DRONE_BRANCH=main DRONE_PULL_REQUEST=7 DRONE_SOURCE_BRANCH=fix", "fix"),
        (
            "CI_PIPELINE_EVENT=pull_request CI_COMMIT_BRANCH=main CI_COMMIT_PULL_REQUEST=7 CI_COMMIT_SOURCE_BRANCH=main",
            "pull/7/main",
        ),
        ("TRAVIS=true TRAVIS_BRANCH=main TRAVIS_PULL_REQUEST=false", "main"),
        ("TRAVIS=true TRAVIS_BRANCH=main TRAVIS_PULL_REQUEST=7", "pull/7"),
        ("CODEBUILD_BUILD_ID=shop:1 CODEBUILD_WEBHOOK_TRIGGER=pr/7", "pr/7"),
        ("CODEBUILD_BUILD_ID=shop:1 CODEBUILD_WEBHOOK_TRIGGER=branch/main", "main"),
        ("TEAMCITY_VERSION=2026", "(unknown)"),
        ("CI=true", "(unknown)"),
        ("CI=false", "-"),
    ] {
        assert_eq!(job(variables).split(' ').nth(3), Some(branch), "{variables}");
    }
}

#[test]
fn a_matrix_names_the_environment_and_shards_do_not() {
    for (variables, environment) in [
        ("GITLAB_CI=true;CI_JOB_NAME=test: [linux, 18, 2];SHARD=2", Some("linux-18")),
        ("GITLAB_CI=true;CI_JOB_NAME=test: [linux, 1/4]", Some("linux")),
        ("GITLAB_CI=true;CI_JOB_NAME=test 2/4", None),
        (
            r#"GITHUB_ACTIONS=true;FLAKEHOUSE_MATRIX={"shardIndex": 1, "os": {"name": "mac"}, "node": 22}"#,
            Some("22-mac"),
        ),
        ("GITHUB_ACTIONS=true;FLAKEHOUSE_MATRIX=null;RUNNER_OS=Linux;RUNNER_ARCH=X64", None),
        ("GITHUB_ACTIONS=true;RUNNER_OS=macOS;RUNNER_ARCH=ARM64", Some("macOS-ARM64")),
        ("TF_BUILD=True;SYSTEM_PARALLELEXECUTIONTYPE=MultiConfiguration;SYSTEM_JOBNAME=mac", Some("mac")),
        ("TF_BUILD=True;SYSTEM_PARALLELEXECUTIONTYPE=MultiMachine;SYSTEM_JOBNAME=Job2", None),
        ("JENKINS_URL=u;JOB_NAME=shop/jdk=21,os=mac", Some("jdk=21,os=mac")),
    ] {
        let lookup = |name: &str| {
            variables.split(';').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
        };
        assert_eq!(Tested::new(lookup, None).role.environment.as_deref(), environment, "{variables}");
    }
}
