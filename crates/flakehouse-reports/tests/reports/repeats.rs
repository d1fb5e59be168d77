//! No retry is invented, and none is lost.

use flakehouse_reports::{Report, read_paths};
use serde_json::json;

use crate::support::*;

/// One line a case, with each result's attempt number.
fn numbered(report: &Report) -> Vec<String> {
    let results = |run: &[_]| {
        let each = run
            .iter()
            .map(|a: &flakehouse_reports::Attempt| format!(" {}{}", a.attempt, &a.status.as_str()[..1]));
        format!("{}:{}", run[0].name, each.collect::<String>())
    };
    cases(report).map(results).collect()
}

fn in_folder(files: &[(&str, &String)]) -> Vec<String> {
    let files: Vec<_> = files.iter().map(|(name, content)| (*name, content.as_bytes())).collect();
    numbered(&read_paths(&[folder(&files).path().into()], None).unwrap())
}

#[test]
fn pytest_reruns_are_retries_and_subtests_are_not() {
    let (log, xml) = (parse(trouble("pytest-reruns.jsonl")), parse(trouble("pytest-reruns.xml")));
    let alike = [
        "test_both: 1f 2f",
        "test_ok[1]: 1p",
        "test_sub: 1f 2f",
        "test_subok: 1p",
        "test_subflaky: 1f 2p",
        "test_u: 1f",
    ];
    assert_eq!(
        (&numbered(&log)[2..], &numbered(&xml)[2..]),
        (&alike.map(String::from)[..], &alike.map(String::from)[..])
    );
    assert_eq!(numbered(&log)[..2], ["test_teardown_once: 1e 2p", "test_teardown_always: 1e 2e"]);
    assert_eq!(numbered(&xml)[..2], ["test_teardown_once: 1f 2p", "test_teardown_always: 1f 2e"]);
    assert!(messages(&log).contains(&"[row i=1] assert 1 != 1"));
}

#[test]
fn a_test_that_pytest_runs_on_each_worker_is_not_retried() {
    assert_eq!(numbered(&parse(trouble("pytest-each.jsonl"))), ["test_2: 1f 1f"]);
    let xml = "<testsuite name='pytest' tests='2'><testcase name='a'><failure/></testcase><testcase name='a'/></testsuite>";
    assert_eq!(numbered(&parse(xml)), ["a: 1f", "a #2: 1p"]);
}

#[test]
fn go_count_repeats_and_gotestsum_retries() {
    let counted = parse(trouble("go-count.jsonl"));
    assert_eq!(numbered(&counted)[..2], ["TestShaky: 1f 1p", "TestSteady: 1p 1p"]);
    assert_eq!(repacked(&counted).attempts, counted.attempts);

    let run = |results: &[(&str, &str)], end| {
        let events = results.iter().copied().chain([("", end)]);
        events
            .map(|(test, action)| format!("{}\n", json!({"Action": action, "Package": "p", "Test": test})))
            .collect::<String>()
    };
    let first = run(&[("TestA", "fail"), ("TestB", "pass")], "fail");
    let then = |second: String| numbered(&parse(format!("{first}{second}")));
    assert_eq!(then(run(&[("TestA", "pass")], "pass")), ["TestA: 1f 2p", "TestB: 1p"]);
    assert_eq!(then(run(&[("TestA", "pass"), ("TestB", "pass")], "pass")), ["TestA: 1f 1p", "TestB: 1p 1p"]);

    let junit = |id, more| {
        let shaky = "<testcase name='TestA'><failure message='Failed'/></testcase><testcase name='TestA'/>";
        numbered(&parse(format!("<testsuite {id}>{shaky}{more}</testsuite>")))
    };
    assert_eq!(junit("", ""), ["TestA: 1f 2p"]);
    assert_eq!(junit("id='0'", ""), ["TestA: 1f 1p"]);
    assert_eq!(
        junit("", "<testcase name='TestB'/><testcase name='TestB'/>"),
        ["TestA: 1f 1p", "TestB: 1p 1p"]
    );
}

#[test]
fn results_with_other_parameters_are_other_cases() {
    let result = |status, start, value| {
        let parameters =
            json!([{"name": "n", "value": value}, {"name": "at", "value": start, "excluded": true}]);
        json!({"name": "a", "historyId": "h", "status": status, "start": start, "parameters": parameters})
            .to_string()
    };
    let two = |first, second| in_folder(&[("1-result.json", &first), ("2-result.json", &second)]);
    assert_eq!(two(result("failed", 1, 1), result("passed", 2, 2)), ["a[n=1]: 1f", "a[n=2]: 1p"]);
    assert_eq!(two(result("failed", 1, 1), result("passed", 2, 1)), ["a[n=1]: 1f 2p"]);
    assert_eq!(two(result("passed", 1, 1), result("passed", 2, 1)), ["a[n=1]: 1p 1p"]);

    for (suite, first, second) in [("s", "value_param='1'", "value_param='2'"), ("rspec", "", "")] {
        let cases = format!("<testcase name='a' {first}><failure/></testcase><testcase name='a' {second}/>");
        assert_eq!(
            numbered(&parse(format!("<testsuite name='{suite}'>{cases}</testsuite>"))),
            ["a: 1f", "a #2: 1p"]
        );
    }
}

#[test]
fn the_testing_platforms_and_bazels_folders_hold_retries() {
    let trx = |id: u8, results: &[(&str, &str)]| {
        let results = results
            .iter()
            .map(|(name, outcome)| format!("<UnitTestResult testName='{name}' outcome='{outcome}'/>"));
        format!("<TestRun id='{id}'><Results>{}</Results></TestRun>", results.collect::<String>())
    };
    let first = trx(1, &[("a", "Passed"), ("b", "Failed"), ("c", "Failed")]);
    let (second, last) = (trx(2, &[("b", "Passed"), ("c", "Failed")]), trx(3, &[("c", "Failed")]));
    let summed = trx(4, &[("a", "Passed"), ("b", "Passed"), ("c", "Failed")]);
    let earlier = [("Retries/x/1/one.trx", &first), ("Retries/x/2/two.trx", &second)];
    for rest in [
        &[("A.trx", &last)][..],
        &[("z.trx", &last), ("Retries/x/10/z.trx", &last)],
        &[("A.trx", &last), ("Retries/x/3/A.trx", &last)],
        &[("z.trx", &summed), ("Retries/x/3/z.trx", &last)],
    ] {
        let mut found = in_folder(&[&earlier, rest].concat());
        found.sort();
        assert_eq!(found, ["a: 1p", "b: 1f 2p", "c: 1f 2f 3f"], "{}", rest.len());
    }
    let (failed, passed) = (trx(1, &[("a", "Failed")]), trx(2, &[("a", "Passed")]));
    assert_eq!(
        in_folder(&[("t/test_attempts/attempt_1.xml", &failed), ("t/test.xml", &passed)]),
        ["a: 1f 2p"]
    );
    assert_eq!(in_folder(&[("linux/Retries/x/1/a.trx", &failed), ("mac/a.trx", &passed)]), ["a: 1f"]);
}
