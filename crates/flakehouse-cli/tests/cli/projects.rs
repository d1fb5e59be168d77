//! `project delete`, and what keeps the sample apart from real results.

use crate::support::{Sandbox, finish, history, junit, says};

const PROJECTS: &str = "SELECT DISTINCT project FROM attempts ORDER BY 1";

#[test]
fn a_project_is_deleted_only_when_named_and_confirmed() {
    let sandbox = Sandbox::with_history(&[("adds", ".X.X")]);
    sandbox.run("--project default2 import history.csv").ok();
    sandbox.run("project delete --yes").refused(3, &["name the project"]);
    sandbox.run("project delete defualt --yes").refused(3, &["no project \"defualt\""]);
    sandbox.run("project delete default").refused(3, &["--yes"]);
    assert_eq!(sandbox.sql(PROJECTS), ["default", "default2"]);

    says(sandbox.run("project delete default --yes").ok(), &["Deleted default"]);
    assert_eq!(sandbox.sql(PROJECTS), ["default2"]);
    sandbox.run("--project default2 project delete --yes").ok();
    assert!(sandbox.is_empty());
}

#[test]
fn the_demo_stays_out_of_real_results() {
    let sandbox = Sandbox::new();
    sandbox.write("history.csv", history(&[("adds", "..")]));
    sandbox.run("import history.csv").ok();
    sandbox.run("--store .flakehouse demo").refused(3, &[".flakehouse holds results other than the sample"]);
    let exported = [("FLAKEHOUSE_STORE", ".flakehouse"), ("FLAKEHOUSE_PROJECT", "shop")];
    let first = finish(sandbox.command("demo").envs(exported));
    says(first.ok(), &["Flaky detection: ", "The sample is in flakehouse-demo"]);
    assert_eq!(sandbox.sql("SELECT count(*) FROM attempts"), ["2"]);

    assert_eq!(sandbox.run("demo").ok(), first.ok());
    sandbox.write("report.xml", junit(&[("adds", "")]));
    sandbox.run("--store flakehouse-demo ingest report.xml --launch real --no-refresh").ok();
    sandbox.run("demo").refused(3, &["flakehouse-demo holds results other than the sample"]);
}
