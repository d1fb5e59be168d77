//! `ingest` in CI: a matrix, re-runs, a build cache, and a branch that cannot be told.

use crate::support::{Done, Sandbox, finish, junit, says};

const RUNS: &str = "SELECT environment, outcome, flaky_run FROM case_runs ORDER BY environment";

fn ingest(sandbox: &Sandbox, variables: &[(&str, &str)], message: &str) -> Done {
    sandbox.write("out.xml", junit(&[("pays", message)]));
    finish(sandbox.command("ingest out.xml").envs(variables.iter().copied()))
}

/// Each job has a name, an id, and the message of its one case.
fn gitlab(jobs: &[[&str; 3]]) -> Vec<String> {
    let sandbox = Sandbox::new();
    for [name, id, message] in jobs {
        let pipeline = [("GITLAB_CI", "true"), ("CI_PIPELINE_ID", "7"), ("CI_COMMIT_BRANCH", "main")];
        ingest(&sandbox, &[&pipeline[..], &[("CI_JOB_NAME", name), ("CI_JOB_ID", id)]].concat(), message)
            .ok();
    }
    sandbox.sql(RUNS)
}

#[test]
fn a_retried_job_answers_its_own_failure_though_gitlab_counts_no_retries() {
    let jobs = [
        ["test: [mac]", "1", "late"],
        ["test: [linux]", "2", "late"],
        ["test: [mac]", "3", ""],
        ["test: [mac]", "3", ""],
    ];
    assert_eq!(gitlab(&jobs), ["linux,fail,false", "mac,pass,true"]);
}

#[test]
fn a_retried_job_does_not_answer_anothers_failure() {
    let jobs = [["old", "1", "late"], ["new", "2", "late"], ["new", "3", ""], ["old", "4", ""]];
    assert_eq!(gitlab(&jobs[..3]), [",fail,false"]);
    assert_eq!(gitlab(&jobs), [",pass,true"]);
}

#[test]
fn a_branch_that_cannot_be_told_is_not_main() {
    let sandbox = Sandbox::with_history(&[("pays", "............")]);
    for message in ["late", "lost", "gone"] {
        says(&ingest(&sandbox, &[("CI", "true")], message).stderr, &["--branch"]);
    }
    assert_eq!(
        sandbox.sql("SELECT verdict, (SELECT count(*) FROM case_runs) FROM case_verdicts"),
        ["stable,15"]
    );
}

fn gradle(sandbox: &Sandbox, build: usize, module: &str, second: usize) {
    let case = format!(
        r#"<testcase classname="{module}" name="t" time="0.2"><flakyFailure message="late"/></testcase>"#
    );
    let report = format!(r#"<testsuite timestamp="2020-01-01T00:00:0{second}.5Z">{case}</testsuite>"#);
    sandbox.write(&format!("builds/{build}/{module}/build/test-results/test/TEST-{module}.xml"), report);
}

#[test]
fn a_report_that_a_build_cache_replays_counts_once() {
    let in_turn = [1, 2, 1, 3].map(|build| format!("ingest builds/{build} --launch {build}"));
    for commands in [in_turn.to_vec(), vec!["backfill builds".into()]] {
        let sandbox = Sandbox::new();
        for build in 1..4 {
            gradle(&sandbox, build, "cached", 0);
            gradle(&sandbox, build, "fresh", build);
        }
        for command in commands {
            sandbox.run(&command).ok();
        }
        let runs = "SELECT suite, count(outcome), sum(retries) FROM case_runs GROUP BY 1 ORDER BY 1";
        assert_eq!(sandbox.sql(runs), ["cached,1,1", "fresh,3,3"]);
    }
}
