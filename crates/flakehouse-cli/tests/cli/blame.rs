//! The gate's SQL: when a failure is the same as an earlier one, and how many in a row are believed.

use crate::support::{Sandbox, column, junit};

const FLAKY: &str = "....X.........X.........X.........X.....";

/// Adds launches of the case `t` from `hour` on. `X` fails with `message`, in which `{}` is the hour,
/// and `r` does so before it passes.
fn add(sandbox: &Sandbox, (branch, environment): (&str, &str), hour: usize, results: &str, message: &str) {
    let mut table =
        String::from("launch_id,launch_time,commit_sha,branch,environment,suite,name,status,message\n");
    for (result, n) in results.chars().zip(hour..) {
        let time = format!("2020-01-{:02}T{:02}:00:00Z", 1 + n / 24, n % 24);
        let run = format!("run-{n},{time},c{n},{branch},{environment},shop,t");
        if result != '.' {
            table += &format!("{run},failed,{}\n", message.replace("{}", &n.to_string()));
        }
        if result != 'X' {
            table += &format!("{run},passed,\n");
        }
    }
    sandbox.write("more.csv", table);
    sandbox.run("import more.csv").ok();
}

fn on_main(results: &str, message: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    add(&sandbox, ("main", ""), 0, results, message);
    sandbox
}

fn blame_report(sandbox: &Sandbox, options: &str, report: &str) -> String {
    let done = sandbox.pipe(&format!("--output json gate - --launch gated {options}"), report);
    column(&serde_json::from_str(&done.stdout).expect(&done.stderr), "blame").concat()
}

fn blame(sandbox: &Sandbox, options: &str, message: &str) -> String {
    blame_report(sandbox, options, &junit(&[("t", message)]))
}

#[test]
fn a_number_belongs_to_a_failure_unless_it_has_varied_or_is_a_duration() {
    let sandbox = on_main(FLAKY, "row {} got HTTP 500 after 950ms");
    let blames = ["row 77 got HTTP 500 after 1.2s", "row 4 got HTTP 404 after 950ms"];
    assert_eq!(blames.map(|message| blame(&sandbox, "--branch pr", message)), ["flake", "this_change"]);
}

#[test]
fn an_attempt_without_a_message_is_no_new_way_of_failing() {
    let sandbox = on_main(FLAKY, "lost the lock");
    let report = |last: &str| {
        format!(
            r#"<testsuite name="shop"><testcase name="t"><failure/><rerunFailure {last}/></testcase></testsuite>"#
        )
    };
    let blames = [r#"message="lost the lock""#, r#"message="no such table""#, ""];
    assert_eq!(
        blames.map(|last| blame_report(&sandbox, "--branch pr", &report(last))),
        ["flake", "this_change", "this_change"]
    );
}

#[test]
fn pushes_that_all_fail_block_their_own_branch_until_one_passes() {
    let sandbox = on_main(FLAKY, "lost the lock");
    add(&sandbox, ("pr", ""), 40, "XXX", "lost the lock");
    assert_eq!(blame(&sandbox, "--branch pr", "lost the lock"), "this_change");
    assert_eq!(blame(&sandbox, "--branch other", "lost the lock"), "flake");
    add(&sandbox, ("pr", ""), 43, ".", "");
    assert_eq!(blame(&sandbox, "--branch pr", "lost the lock"), "flake");
}

#[test]
fn a_frequent_flake_is_believed_for_longer() {
    let sandbox = on_main(&"XX..X.XXX...".repeat(4), "lost the lock");
    add(&sandbox, ("pr", ""), 48, "XXX", "lost the lock");
    assert_eq!(blame(&sandbox, "--branch pr", "lost the lock"), "flake");
}

#[test]
fn a_branch_does_not_vouch_for_a_flake_that_it_brought() {
    let sandbox = on_main("............", "");
    add(&sandbox, ("pr", ""), 12, "r", "lost the lock");
    assert_eq!(blame(&sandbox, "--branch pr", "lost the lock"), "this_change");
    assert_eq!(blame(&sandbox, "--branch other", "lost the lock"), "this_change");
}

#[test]
fn a_fixed_regression_does_not_vouch_for_its_return() {
    let sandbox = on_main(FLAKY, "lost the lock");
    add(&sandbox, ("main", ""), 40, "XXXXX..", "no such table");
    assert_eq!(blame(&sandbox, "--branch pr", "no such table"), "this_change");
    assert_eq!(blame(&sandbox, "--branch pr", "lost the lock"), "flake");
}

#[test]
fn an_environment_with_a_history_answers_for_itself() {
    let sandbox = Sandbox::new();
    add(&sandbox, ("main", "arm"), 0, FLAKY, "lost the lock");
    add(&sandbox, ("main", "mac"), 0, "..........XX", "lost the lock");
    add(&sandbox, ("main", "x86"), 0, "............", "");
    let blames = ["arm", "mac", "x86"]
        .map(|name| blame(&sandbox, &format!("--branch pr --environment {name}"), "lost the lock"));
    assert_eq!(blames, ["flake", "already_broken", "this_change"]);
}

#[test]
fn the_commit_that_broke_main_is_not_innocent() {
    let sandbox = on_main("..........XX", "no such table");
    assert_eq!(blame(&sandbox, "--branch main --commit c10", "no such table"), "this_change");
    assert_eq!(blame(&sandbox, "--branch main --commit c12", "no such table"), "already_broken");
}
