//! `case mute`, and what the gate makes of it.

use chrono::{TimeDelta, Utc};

use crate::support::{Sandbox, column, junit, says};

#[test]
fn a_mute_excuses_its_own_case_and_no_error_of_the_run() {
    let sandbox = Sandbox::with_history(&[("sandboxed", "......"), ("solid", "......")]);
    for launch in 1..=3 {
        sandbox.pipe(&format!("ingest - --launch {launch}"), junit(&[("sandboxed", ""), ("solid", "")])).ok();
    }
    let gate = |failed: &[(&str, &str)], flags: &str| {
        sandbox.write("out.xml", junit(failed));
        sandbox.run(&format!("gate out.xml --launch pr --branch topic {flags}"))
    };
    let until = (Utc::now() + TimeDelta::days(7)).date_naive();
    says(
        sandbox.run(&format!("case mute sandboxed --until {until} --note outage --author ana")).ok(),
        &["Muted by ana until"],
    );

    let one = [("sandboxed", "no route"), ("solid", "")];
    let reason = format!("Muted by ana until {until} 00:00 UTC: outage.");
    says(gate(&one, "").ok(), &["muted    shop › sandboxed", &reason, "Gate passed: 1 failure, muted."]);
    assert_eq!(gate(&[one[0], ("solid", "no")], "").code, Some(1));
    assert_eq!(gate(&one, "--exit-code 139").code, Some(1));
    assert_eq!(gate(&one[..1], "").code, Some(1), "the failure kept a case from running");
    says(sandbox.run("case show sandboxed").ok(), &["Muted by ana", "outage"]);

    sandbox.run("case unmute sandboxed").ok();
    assert_eq!(gate(&one, "").code, Some(1));
    sandbox.run("case unmute sandboxed").refused(3, &["already unmuted"]);
    for until in ["2020-01-01", "2999-01-01"] {
        sandbox.run(&format!("case mute solid --until {until}")).refused(3, &["within the next 90 days"]);
    }
}

#[test]
fn a_muted_case_that_has_never_passed_or_counted_excuses_no_case_that_it_kept_from_running() {
    let (sandbox, old) = (Sandbox::new(), [("a", ""), ("exports_csv", ""), ("z", "")]);
    sandbox.run("settings set branches=main").ok();
    for launch in 1..=3 {
        sandbox.pipe(&format!("ingest - --launch {launch} --branch main"), junit(&old)).ok();
    }
    let new = ("exports", "no route");
    sandbox.pipe("ingest - --launch 4 --branch topic", junit(&[old[0], new])).ok();
    sandbox.run("case mute exports").ok();
    assert_eq!(sandbox.sql("SELECT name FROM mutes WHERE active"), ["exports"]);
    let gate = |cases: &[_]| sandbox.pipe("gate - --launch 5 --branch topic", junit(cases)).code;
    assert_eq!(
        [gate(&[new]), gate(&[old[0], new]), gate(&[old[0], new, old[1], old[2]])],
        [1, 1, 0].map(Some)
    );
    sandbox.run("case unmute exports").ok();
}

#[test]
fn the_gate_names_a_failure_s_owners() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "out.xml",
        r#"<testsuite><testcase name="a" file="pay/a.py"><failure/></testcase></testsuite>"#,
    );
    sandbox.write("CODEOWNERS", "* @all\n/pay/ @shop/pay @ana\n");
    sandbox.run("ingest out.xml --launch 1").ok();
    sandbox.run("owners set CODEOWNERS").ok();
    let rows = serde_json::from_str(&sandbox.run("--output json gate out.xml --launch 1").stdout).unwrap();
    assert_eq!(column(&rows, "owners"), ["@ana @shop/pay"]);
}
