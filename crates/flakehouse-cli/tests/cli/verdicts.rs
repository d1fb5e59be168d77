//! Verdicts as the commands show them, and the demo.

use crate::support::{Sandbox, column, junit, says};

/// The rule flags only the regression, and the verdict only the flake.
const CASES: &[(&str, &str)] =
    &[("flake", "...X.......X......X....."), ("regression", "..............XXXXXXXXXX")];

#[test]
fn case_show_gives_the_verdict_and_its_grounds() {
    let sandbox = Sandbox::with_history(CASES);
    says(
        sandbox.run("case show flake").ok(),
        &[
            "Not flagged.",
            "Verdict: flaky since 2020-01-01 04:00.",
            "3 of its last 24 runs: 12% (95% interval 4% to 31%)",
            "Of those, 3 of 21 came since 2020-01-01 04:00.",
            "Likely cause: timing. 3 of 3 failures were timeouts.",
        ],
    );
    let verdict = &sandbox.json("case show regression")[0]["verdict"];
    assert_eq!(
        ["verdict", "last_good_commit", "first_bad_commit"].map(|field| verdict[field].as_str().unwrap()),
        ["broken", "c14", "c15"]
    );
}

#[test]
fn defects_follow_the_verdict_when_it_is_the_detector() {
    let sandbox = Sandbox::with_history(CASES);
    assert_eq!(column(&sandbox.json("defects"), "name"), ["regression"]);
    sandbox.run("settings set detector=evidence").ok();
    sandbox.pipe("ingest -", junit(&[("flake", ""), ("regression", "wrong sum")])).ok();
    assert_eq!(column(&sandbox.json("defects"), "name"), ["flake"]);
    sandbox.run("recompute").ok();
    assert_eq!(sandbox.sql("SELECT name FROM defects WHERE status = 'open'"), ["flake"]);
}

#[test]
fn the_demo_has_flaky_broken_and_retried_cases() {
    let sandbox = Sandbox::new();
    says(
        sandbox.run("demo").ok(),
        &["flagged, and ", "Flaky detection: ", "without recovering", "same code", "only on a retry"],
    );
    assert!(sandbox.is_empty(), "the sample has a store of its own");
    let causes = sandbox.json("--store flakehouse-demo query likely_causes");
    says(&column(&causes, "cause").concat(), &["environment", "timing", "shared state", "test code"]);
    let listed = |query, field| {
        column(&sandbox.json(&format!("--store flakehouse-demo query {query}")), field).join(",")
    };
    assert_eq!(listed("fix_checks", "status"), "refuted,watching,confirmed");
    says(&listed("owners", "owner"), &["@shop/search", "none"]);
    assert!(!listed("slower", "first_slow_commit").is_empty());
    assert!(sandbox.json("--store flakehouse-demo query flaky_cost")[0]["rerun_ms"].as_u64() > Some(0));
    let comparison =
        "--store flakehouse-demo --project shared-file query compare_environments a=parallel b=serial";
    assert_eq!(sandbox.json(comparison)[0]["worse_in"], "parallel");
    for (project, role, culprit) in
        [("order", "polluter", "adding an item keeps it"), ("shared-file", "overlap", "saves the ")]
    {
        let found = sandbox.json(&format!("--store flakehouse-demo --project {project} query suspects"));
        let is_true = |row: &serde_json::Value| {
            row["role"] == role && row["other_name"].as_str().unwrap().starts_with(culprit)
        };
        assert!(found[1].is_object() && found.as_array().unwrap().iter().all(is_true), "{found}");
    }
}
