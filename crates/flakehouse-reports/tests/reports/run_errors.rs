//! A run that failed or was cut short, where no test accounts for it.

use flakehouse_reports::Reader;
use serde_json::json;

use crate::support::*;

/// Asserts that the report has an error with these words, or none if they are empty.
#[track_caller]
fn check(report: impl ToString, words: &str) {
    let text = report.to_string();
    let report = parse(&text);
    let errors = report.run_errors().join("\n");
    assert!(errors.contains(words) && errors.is_empty() == words.is_empty(), "{errors:?} of {text:.600}");
    assert_eq!(report.has_run_error(), !words.is_empty());
}

#[test]
fn real_runs_that_stopped_early_say_so() {
    for (file, words) in [
        ("pytest-exit.xml", "stopped in the middle of a test"),
        ("pytest-exit.json", "tests never ran, such as tests/test_k.py::test_2"),
        ("pytest-exit.jsonl", "tests never ran, such as tests/test_k.py::test_2"),
        ("pytest-x.json", "1 of 3 tests never ran"),
        ("pytest-deselected.json", ""),
        ("pytest-reruns.xml", ""),
        ("pytest-reruns.jsonl", ""),
        ("mochawesome-bail.json", "tests never ran, such as cart three"),
        ("vitest-bail.json", "tests never ran, such as soft"),
        ("vitest-hook.json", "a suite failed outside its tests"),
        ("playwright-stopped.xml", "tests never ran, such as two"),
        ("playwright-repeated.xml", ""),
        (
            "go-count.jsonl",
            "shop/b crashed, so any later tests never ran\nreport: example.com/shop/c crashed",
        ),
    ] {
        check(trouble(file), words);
    }
}

#[test]
fn a_failed_test_accounts_for_its_run() {
    for (name, bytes) in fixtures().into_iter().filter(|(name, _)| name != "xunit.xml") {
        assert!(!parse(bytes).has_run_error(), "{name}");
    }
}

#[test]
fn junit_headers_count_what_no_element_shows() {
    let (pass, fail) = ("<testcase name='a'/>", "<testcase name='b'><failure/></testcase>");
    check(
        format!("<testsuite errors='1'>{pass}</testsuite>"),
        "counts 1 failure(s) or error(s), and shows 0",
    );
    check(format!("<testsuite failures='1' errors='1'>{fail}</testsuite>"), "and shows 1");
    check(format!("<testsuites errors='1'><testsuite>{pass}</testsuite></testsuites>"), "and shows 0");
    check("<testsuite tests='3' skipped='1'/>", "2 of 2 tests never ran");
    check(
        "<testsuite><testcase name='m'><error message='collection failure'/></testcase></testsuite>",
        "in m",
    );
    check(
        "<testsuite><testcase name='a'><failure type='flaky failure'/></testcase></testsuite>",
        "only on a retry",
    );
    check("<testsuite name='s'><error message='no class'/></testsuite>", "s: no class");
    check("<testsuite tests='9' failures='1'><testcase name='a'><flakyFailure/></testcase></testsuite>", "");
}

#[test]
fn pytest_exit_statuses() {
    for (status, words) in
        [(0, ""), (1, "exited with 1"), (2, "interrupted"), (3, "internal"), (5, "no tests")]
    {
        check(json!({"created": 1, "exitcode": status, "tests": []}), words);
        check(json!({"$report_type": "SessionFinish", "exitstatus": status}), words);
    }
}

#[test]
fn jest_summaries() {
    for (status, field, value, words) in [
        ("passed", "success", json!(false), "success: false"),
        ("failed", "success", json!(false), ""),
        ("failed", "wasInterrupted", json!(true), "interrupted"),
        ("failed", "runExecError", json!({}), "interrupted"),
        ("failed", "numTotalTestSuites", json!(3), "only 1 of 3 test files ran"),
        ("failed", "numRuntimeErrorTestSuites", json!(1), "outside its tests"),
        ("failed", "numFailedTests", json!(2), "and shows 1"),
        ("failed", "numTotalTests", json!(2), "1 of 2 tests never ran"),
        ("failed", "snapshot", json!({"failure": true}), "obsolete"),
        ("failed", "snapshot", json!({"failure": true, "unmatched": 1}), ""),
    ] {
        let file =
            json!({"name": "a.js", "status": status, "assertionResults": [{"title": "a", "status": status}]});
        let mut report = json!({"numTotalTests": 1, "wasInterrupted": false, "testResults": [file]});
        report[field] = value;
        check(report, words);
    }
}

#[test]
fn other_json_summaries() {
    let hook = json!({"fullTitle": "before all", "err": {"message": "no database"}});
    check(json!({"stats": {"passes": 0}, "tests": [], "failures": [hook]}), "before all: no database");
    check(json!({"stats": {"passes": 0, "failures": 1}, "tests": []}), "and shows 0");
    check(json!({"stats": {"testsRegistered": 0, "other": 1}, "results": []}), "and shows 0");
    check(json!({"results": {"tool": {}, "summary": {"failed": 1}, "tests": []}}), "and shows 0");
    check(json!({"results": {"tool": {}, "summary": {"tests": 4}, "tests": []}}), "4 of 4 tests never ran");
    check(json!({"examples": [], "summary": {"example_count": 2}}), "never ran");
    check(json!({"examples": [], "summary": {"example_count": 0, "failure_count": 1}}), "and shows 0");
    let outside = json!({"example_count": 0, "errors_outside_of_examples_count": 1});
    check(json!({"examples": [], "messages": ["no database"], "summary": outside}), "no database");
    let case = json!({"name": "a", "status": "error", "attempts": [{"status": "passed"}]});
    check(json!({"framework": "x", "suites": [{"name": "s", "cases": [case]}]}), "is said to have failed");

    let cypress = |state, last| {
        let test = json!({"title": ["a"], "state": state, "attempts": [{"state": last}]});
        json!({"cypressVersion": "15", "runs": [{"spec": {"relative": "a.cy.js"}, "tests": [{"title": [], "state": "failed"}, test]}]})
    };
    check(cypress("skipped", "skipped"), "never ran");
    check(cypress("pending", "pending"), "");
    check(cypress("failed", "passed"), "too seldom");
    check(json!({"cypressVersion": "15", "totalFailed": 1, "runs": []}), "and shows 0");
    check(json!({"status": "failed", "failures": 1, "message": "no spec files"}), "no spec files");

    let playwright = |expected, results, strict| {
        let spec = json!({"title": "a", "tests": [{"expectedStatus": expected, "results": results}]});
        json!({"config": {"failOnFlakyTests": strict}, "suites": [{"title": "a.ts", "specs": [spec]}], "stats": {"flaky": 1}})
    };
    check(playwright("passed", json!([]), false), "never ran");
    check(playwright("passed", json!([{"status": "interrupted"}]), false), "never ran");
    check(playwright("skipped", json!([{"status": "skipped"}]), false), "");
    check(
        playwright("passed", json!([{"status": "failed"}, {"status": "passed"}]), true),
        "failOnFlakyTests",
    );
}

#[test]
fn cucumber_runs() {
    let whole = std::fs::read_to_string(fixture("runners/cucumber.ndjson")).unwrap();
    let (body, end) = whole.trim_end().rsplit_once('\n').unwrap();
    let with = |line: serde_json::Value| format!("{body}\n{line}\n{end}");
    check(whole.replace("FAILED", "PASSED"), "success: false");
    check(whole.replacen("PASSED", "UNDEFINED", 1), "undefined or pending");
    check(
        with(json!({"testRunHookFinished": {"result": {"status": "FAILED", "message": "no browser"}}})),
        "no browser",
    );
    check(with(json!({"parseError": {"message": "expected a step"}})), "expected a step");
    let pickle = json!({"pickle": {"id": "p", "uri": "u", "name": "last"}});
    check(format!("{body}\n{pickle}\n{end}"), "");
    check(
        format!("{body}\n{pickle}\n{}\n{end}", json!({"testCase": {"id": "t", "pickleId": "p"}})),
        "such as last",
    );

    let scenario = |status| json!({"name": status, "steps": [{"result": {"status": status}}]});
    check(
        json!([{"name": "f", "uri": "f", "elements": [scenario("failed"), scenario("undefined")]}]),
        "undefined",
    );
}

#[test]
fn allure_fixtures_and_global_errors() {
    let errors = |status: &str, name: &str, beside: serde_json::Value| {
        let result = json!({"name": "a", "uuid": "u", "status": status}).to_string();
        let folder = folder(&[("1-result.json", result.as_bytes()), (name, beside.to_string().as_bytes())]);
        Reader::default().read_paths(&[folder.path().into()]).unwrap().run_errors().concat()
    };
    let container = json!({"children": ["u"], "afters": [{"name": "stop", "status": "broken"}]});
    assert!(errors("passed", "2-container.json", container.clone()).ends_with("the fixture stop failed"));
    assert_eq!(errors("broken", "2-container.json", container), "");
    assert!(
        errors("passed", "2-globals.json", json!({"errors": [{"message": "no disk"}]})).ends_with("no disk")
    );
    check(json!({"name": "a", "historyId": "h", "stage": "interrupted"}), "the run ended before a did");
}

#[test]
fn dotnet_and_testng_summaries() {
    let trx = |result, outcome, summary| {
        format!(
            "<TestRun><Results><UnitTestResult testName='a' outcome='{result}'/></Results>\
                 <ResultSummary outcome='{outcome}'>{summary}</ResultSummary></TestRun>"
        )
    };
    let info = |text| format!("<RunInfos><RunInfo outcome='Error'><Text>{text}</Text></RunInfo></RunInfos>");
    check(trx("Passed", "Failed", String::new()), "that the run failed");
    check(trx("Failed", "Aborted", String::new()), "outcome is Aborted");
    check(trx("Failed", "Failed", info("Test host process crashed")), "host process crashed");
    check(trx("Failed", "Failed", info("[xUnit.net 00:00:00.39] Shop.a [FAIL]")), "");
    check(trx("Failed", "Failed", "<Counters total='3'/>".into()), "2 of 3 tests never ran");
    check(trx("Failed", "Failed", "<Counters failed='1' timeout='1'/>".into()), "and shows 1");

    let failed = "<test-suite result='Failed'><test-case name='a' result='Failed'/></test-suite>";
    let unloadable =
        "<test-suite name='b.dll' result='Failed' label='Invalid'><reason>no file</reason></test-suite>";
    check(
        format!("<test-run result='Failed'>{failed}{unloadable}</test-run>"),
        "b.dll failed outside its tests. no file",
    );
    check(format!("<test-run result='Failed' label='Cancelled'>{failed}</test-run>"), "cancelled");
    check("<test-run result='Failed'><test-case name='a' result='Passed'/></test-run>", "the run failed");
    check(format!("<test-run testcasecount='3' total='1'>{failed}</test-run>"), "2 of 3 tests never ran");
    check(format!("<test-run testcasecount='3' total='1'><filter/>{failed}</test-run>"), "");
    check("<test-results invalid='1'/>", "cannot be run");
    check("<assemblies><assembly errors='1'/></assemblies>", "and shows 0");

    check("<testng-results failed='1'/>", "and shows 0");
    let skipped = |why| {
        format!(
            "<testng-results><class><test-method name='a' status='SKIP'><exception><message>{why}</message>\
                 </exception></test-method></class></testng-results>"
        )
    };
    check(skipped("Method a depends on not successfully finished methods"), "such as a");
    check(skipped("not on Linux"), "");
}

#[test]
fn tap_and_go_runs() {
    check("1..1\nok 1 a\nok 2 b\n", "1 tests were planned, and 2 ran");
    check("    1..3\n    ok 1 a\nok 1 s\n1..1\n", "2 of 3 tests never ran");
    check("1..1\nok 1 a\n# fail 1\n", "# fail 1");
    check("1..1\nok 1 a\n# Looks like your test exited with 255 just after 1.\n", "exited with 255");
    check(
        "    not ok 1 a\nnot ok 1 s\n  ---\n  failureType: 'hookFailed'\n  error: 'no disk'\n  ...\n1..1\n",
        "s: no disk",
    );
    check("1..2\nnot ok 1 a\nBail out! no disk\n", "Bail out! no disk");
    check("FAIL\tshop/b [build failed]\n{\"Action\":\"pass\",\"Package\":\"shop/a\"}\n", "shop/b: FAIL");
}

#[test]
fn an_exit_status_needs_a_failure_that_explains_it() {
    let blocks = |suite: &str, child: &str, code| {
        let mut report =
            parse(format!("<testsuite name='{suite}'><testcase name='a'>{child}</testcase></testsuite>"));
        report.exited_with(code);
        report.has_run_error()
    };
    assert_eq!([0, 1, -1].map(|code| blocks("s", "<flakyFailure/>", code)), [false, true, true]);
    assert_eq!([1, 100, 124, 137].map(|code| blocks("s", "<failure/>", code)), [false, false, true, true]);
    assert_eq!([1, 2].map(|code| blocks("pytest", "<failure/>", code)), [false, true]);
}

#[test]
fn a_report_is_read_between_console_lines() {
    let printed = trouble("mocha-printed.json");
    for (before, after) in
        [("", ""), ("{ depth: 3 }\n", "\nnpm error {code 1}\n"), ("{\"level\":30}\n[INFO] up\n", "")]
    {
        assert_eq!(
            statuses(&parse(format!("{before}{printed}{after}")).attempts),
            "passed failed",
            "{before}"
        );
    }
    assert_eq!(parse(format!("{printed}\n{}\n{printed}", "noise ".repeat(20_000))).attempts.len(), 4);
    assert_eq!(
        runs(&parse("listening\n<testsuite><testcase name='a'/></testsuite>\ndone")),
        [" | a: passed"]
    );
}

#[test]
fn an_unreadable_report_in_a_folder_is_never_passed_over_quietly() {
    let read = |name, content: &str, keep_going| {
        let folder =
            folder(&[("a.xml", b"<testsuite><testcase name='a'/></testsuite>"), (name, content.as_bytes())]);
        let mut reader = Reader::default();
        reader.keep_going = keep_going;
        reader
            .read_paths(&[folder.path().into()])
            .ok()
            .map(|report| report.run_errors().concat().contains(name))
    };
    for (name, content) in [
        ("b.json", "Killed"),
        ("b.xml", "\0\0\0"),
        ("TEST-b.xml", "<html/>"),
        ("b.xml", "<r><testcase/></r>"),
    ] {
        assert_eq!(read(name, content, false), Some(true), "{content}");
    }
    assert_eq!(
        (read("b.xml", "<testsuite><tes", false), read("b.xml", "<testsuite><tes", true)),
        (None, Some(true))
    );
    assert_eq!(read("coverage.xml", "<coverage/>", true), Some(false));
}
