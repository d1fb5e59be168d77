//! What is particular to each format other than JUnit.

use serde_json::json;

use crate::support::*;

#[test]
fn testng_retries_are_failures_and_set_up_is_no_case() {
    let report = load("written/testng.xml");
    let expected =
        ["steady: passed", "broken: failed", "shaky(shop.Item@…): failed passed", "parked: skipped"];
    assert_eq!(runs(&report), expected.map(|run| format!("shop.CartTest | {run}")));
    assert_eq!(durations(&report), [4, 5, 6, 7, 0].map(Some));
    assert_eq!(report.started_at.unwrap().to_rfc3339(), "2025-03-04T10:00:00+00:00");
}

#[test]
fn a_failed_testng_set_up_is_an_error_of_the_run() {
    assert!(!load("written/testng.xml").has_run_error());
    let xml = std::fs::read_to_string(fixture("written/testng.xml")).unwrap();
    let report = parse(xml.replacen("PASS", "FAIL", 1));
    assert_eq!((report.has_run_error(), cases(&report).count()), (true, 4));
    assert_eq!(report.notes, ["report: an error outside the tests: shop.CartTest.setUp failed"]);
}

#[test]
fn trx_has_one_case_a_data_row() {
    let report = load("written/mstest.trx");
    assert_eq!(
        runs(&report),
        ["Shop.Cart | Parked: skipped", "Shop.Cart | Adds (1): passed", "Shop.Cart | Adds (2): failed"]
    );
    assert_eq!(durations(&report), [None, Some(4), Some(62_500)]);
    assert_eq!(messages(&report), ["try 1\nat Adds()"]);
}

#[test]
fn nunit_names_keep_their_arguments() {
    assert_eq!(
        runs(&load("written/nunit3.xml")),
        ["Shop.Cart(2) | Steady: passed", "Shop.Cart(2) | Broken: error", "Shop.Cart(2) | Parked: skipped"]
    );
    assert_eq!(
        runs(&load("written/nunit2.xml")),
        ["Shop.Cart | Adds(1.5): passed", "Shop.Cart | Broken: failed", "Shop.Cart | Parked: skipped"]
    );
}

#[test]
fn each_row_of_an_xunit_theory_is_a_case() {
    let report = parse(std::fs::read(fixture("written/xunit.xml")).unwrap());
    let rows: Vec<_> = runs(&report).into_iter().filter(|run| run.contains("Adds")).collect();
    assert_eq!(
        rows,
        ["1): passed", "2): failed", "3): passed"].map(|row| format!("Shop.Cart | Adds(n: {row}"))
    );
    assert_eq!(report.renames().iter().map(|rename| &*rename.former_name).collect::<Vec<_>>(), ["Adds"; 3]);
}

#[test]
fn rspec_namesakes_are_numbered_in_source_order() {
    let expected = ["Cart adds: passed", "Cart adds #2: failed", "Cart is parked: pending"];
    assert_eq!(runs(&load("written/rspec.json")), expected.map(|run| format!("spec/cart_spec.rb | {run}")));
}

#[test]
fn cypress_keeps_its_attempts() {
    let expected = ["shaky: failed passed", "broken: failed", "parked: skipped"];
    assert_eq!(
        runs(&load("written/cypress.json")),
        expected.map(|run| format!("cypress/e2e/cart.cy.js | cart {run}"))
    );
}

#[test]
fn playwright_compares_with_the_expected_status() {
    for (expected, actual, status) in [
        ("failed", "failed", "passed"),
        ("failed", "passed", "failed"),
        ("failed", "timedOut", "timeout"),
        ("passed", "interrupted", "skipped"),
    ] {
        let spec =
            json!({"title": "a", "tests": [{"expectedStatus": expected, "results": [{"status": actual}]}]});
        let report = json!({"config": {}, "suites": [{"title": "a.ts", "specs": [spec]}], "errors": [{"message": "no server"}]});
        let report = parse(report.to_string());
        assert_eq!(runs(&report), [format!("a.ts | a: {status}")]);
        assert_eq!(report.notes, ["report: an error outside the tests: no server"]);
        assert!(report.has_run_error());
    }
}

#[test]
fn ctrf_has_each_attempt_once() {
    let (first, second) =
        (json!({"attempt": 1, "status": "failed"}), json!({"attempt": 2, "status": "failed"}));
    let pass = json!({"attempt": 2, "status": "passed"});
    for (status, retries, listed, expected) in [
        ("passed", 1, json!([first]), "failed passed"),
        ("passed", 1, json!([first, pass]), "failed passed"),
        ("failed", 1, json!([first]), "failed failed"),
        ("failed", 1, json!([first, second]), "failed failed"),
        ("passed", 2, json!(null), "failed failed passed"),
    ] {
        let test = json!({"name": "a", "suite": ["x", "y"], "status": status, "retries": retries, "retryAttempts": listed});
        let report = parse(json!({"results": {"tool": {}, "tests": [test]}}).to_string());
        assert_eq!(runs(&report), [format!("x > y | a: {expected}")], "{listed}");
    }
}

#[test]
fn a_jest_file_that_does_not_load_is_a_failure() {
    let file =
        r#"{"name": "/ci/a.test.js", "status": "failed", "message": "half \ud83d", "assertionResults": []}"#;
    let report = parse(format!(r#"{{"numTotalTests": 0, "testResults": [{file}]}}"#));
    assert_eq!(runs(&report), ["a.test.js | (outside any test): error"]);
    assert!(messages(&report)[0].starts_with("half \u{fffd}"));
}

#[test]
fn a_failed_mocha_hook_is_a_failure() {
    let hook = json!({"fullTitle": "cart before", "err": {"message": "no database"}});
    let report = parse(json!({"stats": {"passes": 0}, "tests": [], "failures": [hook]}).to_string());
    assert_eq!(runs(&report), [" | cart before: error"]);
}

#[test]
fn an_empty_report_has_a_note() {
    let report = parse(r#"{"stats": {"testsRegistered": 0}, "results": [false]}"#);
    assert_eq!(
        (report.attempts.len(), report.notes),
        (0, vec!["report: the report holds no tests".to_owned()])
    );
}

#[test]
fn a_cucumber_background_is_part_of_its_scenario() {
    let element = |kind, line, status| json!({"name": "a", "type": kind, "line": line, "steps": [{"result": {"status": status}}]});
    let elements = [
        element("background", 1, "failed"),
        element("scenario", 5, "skipped"),
        element("background", 1, "passed"),
        element("scenario", 5, "passed"),
        element("background", 1, "passed"),
        element("scenario", 9, "undefined"),
    ];
    let report = parse(json!([{"name": "f", "uri": "f.feature", "elements": elements}]).to_string());
    assert_eq!(runs(&report), ["f.feature > f | a: failed passed", "f.feature > f | a #2: pending"]);
}

#[test]
fn allure_names_have_parameters_but_no_secrets() {
    let parameters = json!([{"name": "n", "value": "1"}, {"name": "key", "value": "x", "mode": "masked"}, {"name": "at", "value": "9", "excluded": true}]);
    let result = json!({"name": "a", "fullName": "m#a", "historyId": "h", "status": "broken", "parameters": parameters});
    assert_eq!(runs(&parse(result.to_string())), ["m | a[n=1]: error"]);
}

#[test]
fn pytest_phases_make_one_attempt() {
    let line = |id, when, outcome| json!({"$report_type": "TestReport", "nodeid": id, "when": when, "outcome": outcome, "duration": 0.001});
    let id = "t/m.py::C::a[x::y]";
    let lines = [
        line(id, "setup", "passed"),
        line(id, "call", "passed"),
        line(id, "teardown", "failed"),
        line("t/m.py::b", "setup", "passed"),
        json!({"$report_type": "CollectReport", "nodeid": "t/n.py", "outcome": "failed", "longrepr": "no module"}),
        json!({"$report_type": "SessionFinish"}),
    ];
    let report = parse(lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(
        runs(&report),
        ["t.n | (outside any test): error", "t.m.C | a[x::y]: error", "t.m | b: aborted"]
    );
    assert_eq!(durations(&report), [None, Some(3), Some(1)]);
}

fn go(events: &[(&str, &str, &str)]) -> String {
    let line = |(action, test, output): &_| {
        format!("{}\n", json!({"Action": action, "Package": "p", "Test": test, "Output": output}))
    };
    events.iter().map(line).collect()
}

#[test]
fn a_go_test_that_never_ends_has_failed() {
    let events = go(&[("run", "TestA", ""), ("output", "TestA", "panic: boom\n"), ("fail", "", "")]);
    let report = parse(format!("go: downloading\n{events}exit status 2\n"));
    assert_eq!(runs(&report), ["p | TestA: failed"]);
    assert_eq!(messages(&report), ["panic: boom"]);
    let events =
        go(&[("run", "TestA", ""), ("output", "", "panic: test timed out after 1s\n"), ("fail", "", "")]);
    assert_eq!(runs(&parse(events)), ["p | TestA: timeout"]);
}

#[test]
fn a_lost_go_event_invents_no_failure() {
    let events = go(&[
        ("run", "TestA", ""),
        ("output", "TestA", "text--- PASS: TestA (0.00s)\n"),
        ("run", "TestB", ""),
        ("run", "TestB/c", ""),
        ("pass", "TestB", ""),
        ("run", "BenchmarkD", ""),
        ("pass", "", ""),
    ]);
    assert_eq!(statuses(&parse(events).attempts), "passed passed passed passed");
}

#[test]
fn a_go_package_that_fails_by_itself_is_a_failure() {
    let events = r#"{"ImportPath":"p [p.test]","Action":"build-output","Output":"undefined: x\n"}
{"ImportPath":"p [p.test]","Action":"build-fail"}
{"Action":"fail","Package":"p","FailedBuild":"p [p.test]"}"#;
    let report = parse(events);
    assert_eq!(runs(&report), ["p | (outside any test): error"]);
    assert_eq!(messages(&report), ["undefined: x"]);
}

#[test]
fn tap_directives_and_timings_are_no_part_of_a_name() {
    let report = parse(
        "1..4\nok 1 - a \\# b # time=1.5s\nnot ok 2 c # TODO later\nok 3 #skip\nnot ok 4 - d #7\n# got 2\n",
    );
    assert_eq!(runs(&report), [" | a # b: passed", " | c: pending", " | test 3: skipped", " | d #7: failed"]);
    assert_eq!((durations(&report)[0], messages(&report)), (Some(1500), vec!["got 2"]));
}

#[test]
fn tap_quoted_in_yaml_is_no_test() {
    let report = parse("1..1\nok 1 a\n  ---\n  output: |\n    not ok 1 b\n    ...\n    not ok 2 c\n  ...\n");
    assert_eq!(runs(&report), [" | a: passed"]);
}

#[test]
fn a_tap_failure_outside_the_subtests_is_kept() {
    assert_eq!(
        runs(&parse("    ok 1 a\n    1..1\nnot ok 1 s\n1..1\n")),
        ["s | (outside any test): error", "s | a: passed"]
    );
    assert_eq!(
        runs(&parse("1..5\nok 1 a\nBail out! no disk\n")),
        [" | (outside any test): aborted", " | a: passed"]
    );
}

#[test]
fn an_unknown_status_is_refused() {
    let message = refusal("<assemblies>\n<assembly><test name='a' result='Maybe'/></assembly></assemblies>");
    assert!(message.starts_with("report, line 2: unknown status \"Maybe\""), "{message}");
}
