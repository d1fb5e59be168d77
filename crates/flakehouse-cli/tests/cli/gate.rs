//! `gate`: which failures history excuses.

use serde_json::{Value, json};

use crate::support::{Sandbox, junit, says};

fn sandbox() -> Sandbox {
    Sandbox::with_history(&[
        ("flake", "..X...X...X."),
        ("steady", "............"),
        ("broken", "........XXXX"),
    ])
}

#[test]
fn only_a_known_flake_failing_in_a_known_way_passes() {
    let sandbox = sandbox();
    let known = junit(&[("flake", "timed out after 950 ms"), ("steady", "")]);
    says(sandbox.pipe("gate -", known).ok(), &["excused  shop › flake", "Gate passed: 1 failure"]);

    let failures =
        [("flake", "null pointer"), ("steady", "x"), ("broken", "timed out after 1 ms"), ("new", "x")];
    let done = sandbox.pipe("gate - --output json", junit(&failures));
    assert_eq!(done.code, Some(1));
    let rows: Vec<Value> = serde_json::from_str(&done.stdout).unwrap();
    let rulings: Value =
        rows.iter().map(|row| json!([row["name"], row["verdict"], row["excused"]])).collect();
    assert_eq!(
        rulings,
        json!([
            ["broken", "broken", false],
            ["flake", "flaky", false],
            ["new", "unknown", false],
            ["steady", "stable", false]
        ])
    );
    assert_eq!(sandbox.sql("SELECT count(*) FROM attempts"), ["36"], "the gate stores nothing");
}

#[test]
fn a_new_bug_in_a_flake_does_not_vouch_for_itself() {
    let sandbox = sandbox();
    sandbox.write("out.xml", junit(&[("flake", "null pointer")]));
    sandbox.run("ingest out.xml --launch first").ok();
    for launch in ["first", "second"] {
        let done = sandbox.run(&format!("gate out.xml --launch {launch}"));
        assert_eq!(done.code, Some(1), "{done:#?}");
        says(&done.stdout, &["has not flaked in this way before"]);
    }
}

#[test]
fn a_pass_on_retry_is_no_failure_but_a_new_flake_gets_a_warning() {
    let sandbox = sandbox();
    let report = |name: &str| {
        format!(
            r#"<testsuite name="shop"><testcase name="{name}"><flakyFailure message="slow"/></testcase></testsuite>"#
        )
    };
    assert_eq!(
        sandbox.pipe("gate - --fail-on-new-flake", report("flake")).ok(),
        "Gate passed: nothing failed.\n"
    );
    says(
        sandbox.pipe("gate -", report("steady")).ok(),
        &["has not flaked before", "Gate passed, with a warning"],
    );
    says(
        sandbox.pipe("gate -", report("pays")).ok(),
        &["warning  shop › pays", "1 new flake passed only on retry"],
    );
    assert_eq!(sandbox.pipe("gate - --fail-on-new-flake", report("pays")).code, Some(1));
}

#[test]
fn what_main_broke_passes_on_request_with_its_commit_message_and_link() {
    let (sandbox, report) = (sandbox(), junit(&[("broken", "timed out after 7 ms")]));
    assert_eq!(sandbox.pipe("gate - --branch pr", &report).code, Some(1));
    says(
        sandbox
            .pipe("gate - --branch pr --excuse already_broken --dashboard http://127.0.0.1/", &report)
            .ok(),
        &["since commit c9.", "| timed out after 7 ms", "http://127.0.0.1/projects/default/cases/"],
    );
}

#[test]
fn a_broken_main_stays_red() {
    let report = junit(&[("broken", "timed out after 7 ms")]);
    let done = sandbox().pipe("gate - --branch main --commit next --excuse flake,already_broken", report);
    assert_eq!(done.code, Some(1));
    says(&done.stdout, &["excuses only side branches"]);
}

#[test]
fn it_takes_main_or_two_side_branches_to_vouch_for_a_flake() {
    let sandbox = sandbox();
    let codes = |shown_on: &str| {
        let retried = r#"<testsuite name="shop"><testcase name="steady"><flakyFailure message="slow"/></testcase></testsuite>"#;
        sandbox.pipe(&format!("ingest - --launch {shown_on} --branch {shown_on}"), retried).ok();
        ["other", "main", "gh-readonly-queue/main/pr-7-b"].map(|branch| {
            sandbox.pipe(&format!("gate - --branch {branch}"), junit(&[("steady", "slow")])).code
        })
    };
    assert_eq!([codes("pr-7"), codes("gh-readonly-queue/main/pr-7-a")], [[Some(1); 3]; 2]);
    assert_eq!(codes("pr-8"), [Some(0); 3]);
}

#[test]
fn a_flake_is_known_in_an_environment_that_has_too_few_runs() {
    let sandbox = sandbox();
    let gate =
        |message| sandbox.pipe("gate - --environment mac --branch pr", junit(&[("flake", message)])).code;
    let runs = |launches: std::ops::Range<usize>| {
        let rows = launches.map(|n| format!("{n},2020-01-02T{n:02}:00:00Z,mac,shop,flake,passed\n"));
        sandbox
            .pipe(
                "import -",
                format!("launch_id,launch_time,environment,suite,name,status\n{}", rows.collect::<String>()),
            )
            .ok();
    };
    runs(0..9);
    assert_eq!([gate("timed out after 5 ms"), gate("null pointer")], [Some(0), Some(1)]);
    runs(9..10);
    assert_eq!(gate("timed out after 5 ms"), Some(1));
}

#[test]
fn the_same_words_at_another_place_or_with_another_error_are_another_failure() {
    let report = |kind: &str, errors: &[&str]| {
        let errors: String = errors.iter().map(|error| format!("<{kind}>{error}</{kind}>")).collect();
        format!(r#"<testsuite><testcase name="pays">{errors}</testcase></testsuite>"#)
    };
    let waited = |target| {
        format!("locator.click: Timeout 500ms exceeded.\nCall log:\n  - waiting for {target}\n    at a.ts:1")
    };
    let marked =
        |line| format!("assert False\ndef test_pays():\n&gt;       assert {line}\nE       assert False");
    let caused = |cause| format!("java.lang.RuntimeException\n\tat A.b(A.java:3)\nCaused by: {cause}: at 7");
    for [known, other] in
        [["Pay", "Cancel"].map(waited), ["paid", "shipped"].map(marked), ["IOException", "Error"].map(caused)]
    {
        let sandbox = Sandbox::new();
        sandbox.pipe("ingest -", report("flakyFailure", &[&known])).ok();
        let gate = |errors: &[&str]| sandbox.pipe("gate -", report("failure", errors)).code;
        assert_eq!(
            [gate(&[&known]), gate(&[&other]), gate(&[&known, "left dirty"])],
            [0, 1, 1].map(Some),
            "{known}"
        );
    }
}

#[test]
fn an_upload_that_waits_for_a_refresh_does_not_vouch_for_itself() {
    let sandbox = sandbox();
    sandbox.write("out.xml", junit(&[("steady", "null pointer")]));
    sandbox.run("ingest out.xml --launch last --no-refresh").ok();
    assert_eq!(sandbox.run("gate out.xml --launch last --excuse flake,already_broken").code, Some(1));
}

#[test]
fn a_failed_set_up_blocks_although_no_case_failed() {
    let report = r#"<testng-results><class name="Cart">
        <test-method name="connect" is-config="true" status="FAIL"/><test-method name="pays" status="SKIP"/>
    </class></testng-results>"#;
    let done = Sandbox::new().pipe("gate -", report);
    assert_eq!(done.code, Some(1), "{done:#?}");
    says(&done.stderr, &["Cart.connect failed"]);
}

#[test]
fn the_summary_is_appended_and_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("summary.md", "Earlier step\n");
    let report = junit(&[("a|b [x](y) &lt;img&gt;", "`bad`&#10;# line")]);
    assert_eq!(sandbox.pipe("gate - --markdown summary.md", report).code, Some(1));
    says(
        &std::fs::read_to_string(sandbox.path("summary.md")).unwrap(),
        &[
            "Earlier step\n> **NO HISTORY",
            "### Gate failed",
            r"| blocks | shop › a\|b \[x\]\(y\) \<img\> | unknown |",
            r"\`bad\` \# line |",
        ],
    );
}

#[test]
fn a_missing_or_empty_report_does_not_pass() {
    let sandbox = Sandbox::new();
    sandbox.run("gate out.xml").refused(3, &["out.xml"]);
    sandbox.pipe("gate -", "<testsuites/>").refused(3, &["no test"]);
}

#[test]
fn the_runners_exit_status_blocks_unless_a_failure_explains_it() {
    let sandbox = sandbox();
    let done = sandbox.pipe("gate - --exit-code 2", junit(&[("steady", "")]));
    assert_eq!(done.code, Some(1));
    says(
        &done.stdout,
        &["blocks   the runner exited with 2, and the reports show no failure", "Gate failed"],
    );
    let known = junit(&[("flake", "timed out after 950 ms")]);
    assert_eq!(
        ["1", "137"].map(|code| sandbox.pipe(&format!("gate - --exit-code {code}"), &known).code),
        [Some(0), Some(1)]
    );
    assert_eq!(sandbox.pipe("gate - --exit-code 5", "<testsuites/>").code, Some(1));
}

#[test]
fn a_report_that_cannot_be_read_blocks_its_folder() {
    let sandbox = sandbox();
    sandbox.write("out/a.xml", junit(&[("steady", "")]));
    sandbox.write("out/b.xml", "<testsuite><testcase");
    let done = sandbox.run("gate out");
    assert_eq!(done.code, Some(1));
    says(&done.stdout, &["b.xml, line 1: the file is truncated"]);
}

#[test]
fn with_no_history_the_gate_says_so_first() {
    let sandbox = sandbox();
    sandbox.write("out/a.xml", junit(&[("steady", "")]));
    sandbox.write("out/notes.txt", "hello");
    sandbox.run("ingest out --project typo").ok();
    let done = sandbox.run("gate out --project typo --markdown summary.md");
    assert!(done.stderr.starts_with("WARNING: NO HISTORY. The project \"typo\""), "{done:?}");
    assert!(std::fs::read_to_string(sandbox.path("summary.md")).unwrap().starts_with("> **NO HISTORY"));
    assert!(!sandbox.run("gate out").stderr.contains("HISTORY"));
}
