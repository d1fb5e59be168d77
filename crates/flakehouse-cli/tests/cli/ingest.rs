//! `ingest`: where reports come from, how the launch is named, and what is refused.

use serde_json::json;

use crate::support::{Sandbox, column, finish, gzip, junit, says};

#[test]
fn a_folder_is_one_launch_and_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.write("reports/a.xml", junit(&[("adds", ""), ("pays", "declined")]));
    sandbox.write("reports/deep/b.xml.gz", gzip(junit(&[("ships", "")])));
    sandbox.write("reports/coverage.txt", "93% of lines");

    let first = sandbox.run("ingest reports");
    says(first.ok(), &["Stored 3 attempts of 3 cases from 2 files in launch report-"]);
    says(&first.stderr, &["coverage.txt: passed over"]);
    says(sandbox.run("ingest reports/**/*.xml*").ok(), &["Already stored"]);
    assert_eq!(sandbox.sql("SELECT cases, passed, failed FROM launches"), ["3,2,1"]);
}

#[test]
fn standard_input_may_be_gzipped() {
    let sandbox = Sandbox::new();
    let flags = "--launch 7 --time 2020-02-03T04:05:06+01:00 --commit abc --branch dev --environment arm";
    sandbox.pipe(&format!("ingest - --no-refresh {flags}"), gzip("1..1\nnot ok 1 - adds\n")).ok();
    says(sandbox.run("refresh").ok(), &["Took 1 upload."]);
    assert_eq!(
        sandbox.sql(
            "SELECT launch_id, launch_time, commit_sha, branch, environment, name, status FROM attempts"
        ),
        ["7,2020-02-03T03:05:06Z,abc,dev,arm,adds,failed"]
    );
}

#[test]
fn ci_variables_name_the_launch_and_a_re_run_is_a_retry() {
    let sandbox = Sandbox::new();
    let github = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_RUN_ID", "991"),
        ("GITHUB_SHA", "f00d"),
        ("GITHUB_REF_NAME", "12/merge"),
        ("GITHUB_HEAD_REF", "cart"),
    ];
    for (run_attempt, message) in [("1", "declined"), ("2", "")] {
        sandbox.write("out.xml", junit(&[("pays", message)]));
        finish(
            sandbox
                .command("ingest out.xml --no-refresh")
                .envs(github)
                .env("GITHUB_RUN_ATTEMPT", run_attempt),
        )
        .ok();
    }
    assert_eq!(
        sandbox.sql("SELECT launch_id, commit_sha, branch, outcome, retries, flaky_run FROM case_runs"),
        ["991,f00d,cart,pass,1,true"]
    );
    let overridden =
        finish(sandbox.command("ingest out.xml --dry-run --launch mine --branch main").envs(github));
    says(&overridden.stderr, &["in launch mine, branch main, commit f00d"]);
}

#[test]
#[ignore = "needs git"]
fn outside_ci_git_gives_the_commit_and_branch() {
    let sandbox = Sandbox::new();
    let git = |line: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=CI", "-c", "user.email=ci@example.com", "-c", "commit.gpgsign=false"]);
        finish(git.args(line.split(' ')).current_dir(sandbox.path("")).env_remove("GIT_DIR")).ok().to_owned()
    };
    git("init --initial-branch trunk");
    git("commit --allow-empty -m start");
    sandbox.pipe("ingest - --no-refresh", junit(&[("adds", "")])).ok();
    let expected = format!("trunk,{}", git("rev-parse HEAD").trim());
    assert_eq!(sandbox.sql("SELECT branch, commit_sha FROM attempts"), [expected]);
}

#[test]
fn matrix_jobs_are_no_retries() {
    let sandbox = Sandbox::new();
    sandbox.pipe("ingest - --launch 1 --no-refresh", junit(&[("pays", "declined")])).ok();
    sandbox.pipe("ingest - --launch 1 --no-refresh --environment mac", junit(&[("pays", "")])).ok();
    let unlabelled = sandbox.pipe("ingest - --launch 1", junit(&[("pays", "")]));
    says(&unlabelled.stderr, &["warning", "--environment"]);
    assert_eq!(
        sandbox.sql("SELECT environment, outcome, retries FROM case_runs ORDER BY environment"),
        [",fail,0", "mac,pass,0"]
    );
}

#[test]
fn it_says_which_defects_opened_and_closed() {
    let sandbox = Sandbox::with_history(&[("pays", "..X..X..X"), ("ships", ".X..X..X.X")]);
    let done = sandbox.pipe("ingest - --output json", junit(&[("pays", "declined"), ("ships", "")])).json();
    assert_eq!(column(&done["opened"], "title"), ["Flaky detection: pays"]);
    assert_eq!(done["closed"], json!([]));
    sandbox.run("settings set threshold=35").ok();
    let done = sandbox.pipe("ingest -", junit(&[("ships", "")]));
    says(done.ok(), &["\nClosed ", "Flaky detection: ships"]);
}

#[test]
fn a_dry_run_shows_the_attempts_and_stores_nothing() {
    let sandbox = Sandbox::new();
    let report = r#"<testsuite name="shop"><testcase name="pays" time="2"><flakyFailure message="slow"/></testcase></testsuite>"#;
    assert_eq!(
        sandbox.pipe("ingest - --dry-run --output csv", report).ok(),
        "suite,name,attempt,status,duration_ms,file,message\nshop,pays,1,failed,,,slow\nshop,pays,2,passed,2000,,\n"
    );
    assert!(sandbox.is_empty());
}

#[test]
fn a_bad_report_stores_nothing() {
    let sandbox = Sandbox::new();
    let good = junit(&[("adds", ""), ("pays", "declined")]);
    sandbox.write("good.xml", &good);
    sandbox.write("cut.xml", &good[..good.len() - 12]);
    sandbox.write("cut.xml.gz", &gzip(&good)[..60]);
    sandbox.write("empty.xml", "");
    sandbox.write("none.xml", "<testsuites/>");
    sandbox.write("logs/notes.txt", "no report");
    for (arguments, parts) in [
        ("good.xml cut.xml", &["cut.xml", "line 1", "truncated"][..]),
        (".", &["cut.xml"]),
        ("good.xml cut.xml.gz", &["cut.xml.gz"]),
        ("good.xml empty.xml", &["empty.xml", "empty"]),
        ("good.xml missing.xml", &["missing.xml"]),
        ("good.xml logs/notes.txt", &["notes.txt", "--format"]),
        ("logs", &["logs", "no test report"]),
        ("none.xml", &["none.xml", "no test"]),
        ("good.xml --format trx", &["good.xml", "trx"]),
        ("good.xml --run-attempt 0", &["run attempt"]),
    ] {
        sandbox.run(&format!("ingest {arguments}")).refused(3, parts);
    }
    assert!(sandbox.is_empty());
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.run("ingest").refused(2, &["PATH"]);
    sandbox.run("ingest a.xml --time yesterday").refused(2, &["yesterday", "--time"]);
    sandbox.run("ingest a.xml --format csv").refused(2, &["junit"]);
}

#[test]
fn a_store_that_cannot_be_written_exits_with_4() {
    let sandbox = Sandbox::new();
    sandbox.write(".flakehouse/results", "a file where a folder belongs");
    sandbox.pipe("ingest -", junit(&[("adds", "")])).refused(4, &["results"]);
}

#[test]
fn a_pull_request_is_on_none_of_the_projects_main_branches() {
    let sandbox = Sandbox::new();
    sandbox.run("settings set main_branches=trunk,release/*").ok();
    sandbox.write("report.xml", junit(&[("adds", "")]));
    for (number, source) in [("1", "release/2"), ("2", "fix")] {
        let job = [("GITLAB_CI", "true"), ("CI_PIPELINE_ID", number), ("CI_MERGE_REQUEST_IID", number)];
        finish(
            sandbox.command("ingest report.xml").envs(job).env("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", source),
        )
        .ok();
    }
    assert_eq!(sandbox.sql("SELECT branch FROM launches ORDER BY launch_id"), ["pull/1/release/2", "fix"]);
}
