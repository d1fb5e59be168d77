//! The commands that list, decide and maintain.

use serde_json::json;

use crate::support::{Sandbox, column, junit, says};

const FLAKY: &str = ".X..X..X.X";

#[test]
fn a_closed_defect_opens_anew_and_an_archived_case_has_none() {
    let sandbox = Sandbox::with_history(&[("pays", FLAKY), ("adds", "..........")]);
    says(sandbox.run("flaky").ok(), &["40%", FLAKY, "shop › pays", "1 case flagged."]);
    let first = column(&sandbox.json("defects"), "defect_id").concat();

    sandbox.run(&format!("defect close {first} --false-positive --author ci --note network")).ok();
    says(sandbox.run("defects").ok(), &["No open defects."]);
    says(sandbox.pipe("ingest -", junit(&[("pays", "declined")])).ok(), &["\nOpened "]);
    says(sandbox.run("case archive pays").ok(), &["Archived", "\nClosed "]);
    assert_eq!(sandbox.json("flaky"), json!([]));
    assert_eq!(sandbox.sql("SELECT status FROM defects ORDER BY opened_at"), ["false_positive", "closed"]);

    sandbox.run("case restore pays").ok();
    sandbox.run("case critical pays").ok();
    assert_eq!(sandbox.sql("SELECT archived, critical FROM case_scores WHERE name = 'pays'"), ["false,true"]);
}

#[test]
fn an_alias_carries_history_and_rewrites_no_attempt() {
    let sandbox = Sandbox::with_history(&[("old", FLAKY)]);
    sandbox.pipe("ingest -", junit(&[("new", "")])).ok();
    sandbox.run("case alias old new").ok();
    assert_eq!(sandbox.sql("SELECT name, executions, flagged FROM case_scores"), ["new,11,true"]);
    assert_eq!(sandbox.sql("SELECT name, count(*) FROM attempts GROUP BY 1 ORDER BY 1"), ["new,1", "old,10"]);
}

#[test]
fn a_result_is_recorded_by_hand_and_a_launch_deleted() {
    let sandbox = Sandbox::with_history(&[("pays", ".X")]);
    sandbox.run("case record pays failed --launch by-hand").ok();
    sandbox.run("launch delete run-2").ok();
    assert_eq!(
        sandbox.sql("SELECT launch_id, source, failed FROM launches ORDER BY launch_time"),
        ["run-1,automated,0", "by-hand,manual,1"]
    );
}

#[test]
fn settings_apply_at_a_recompute_which_can_be_tried_first() {
    let sandbox = Sandbox::with_history(&[("pays", "..X....X..")]);
    assert_eq!(column(&sandbox.json("recompute --dry-run threshold=20"), "name"), ["pays"]);
    sandbox.run("settings set threshold=20").ok();
    assert_eq!(sandbox.json("settings show")[0]["threshold"], 20);
    says(sandbox.run("flaky").ok(), &["0 cases flagged, and 1 more flaky"]);
    says(sandbox.run("recompute").ok(), &["\nOpened ", "Flaky detection: pays"]);
}

#[test]
fn compaction_keeps_every_attempt_once() {
    let sandbox = Sandbox::new();
    let upload =
        |launch| sandbox.pipe(&format!("ingest - --no-refresh --launch {launch}"), junit(&[("adds", "")]));
    for launch in 1..=3 {
        upload(launch).ok();
    }
    says(sandbox.run("compact").ok(), &["Merged 3 files into 1"]);
    upload(2).ok();
    assert_eq!(sandbox.sql("SELECT launch_id FROM attempts ORDER BY 1"), ["1", "2", "3"]);
}

#[test]
fn a_wrong_name_or_value_exits_with_3() {
    let sandbox = Sandbox::with_history(&[("pays by card", "."), ("pays in cash", ".")]);
    for (line, parts) in [
        ("case show ships", &["ships"][..]),
        ("case archive pays", &["pays by card", "pays in cash"]),
        ("defect close 123", &["123"]),
        ("launch delete run-9", &["run-9"]),
        ("settings set threshold=51", &["threshold", "50"]),
        ("settings set colour=red", &["colour"]),
        ("query nothing", &["nothing"]),
        ("query failure_sets since=soon", &["since", "soon"]),
        ("query compare_environments a=linux", &["b"]),
        ("sql SELEKT", &["SELEKT"]),
    ] {
        sandbox.run(line).refused(3, parts);
    }
}
