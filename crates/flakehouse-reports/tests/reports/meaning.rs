//! Reports that do not mean what they seem to: second errors, allowed failures, and names that mislead.

use flakehouse_reports::{Cached, Reader};

use crate::support::{cases, folder, messages, parse, repacked, runs, trouble};

#[test]
fn a_teardowns_error_stays_beside_the_tests_own() {
    for name in
        ["jest", "playwright", "cucumber"].map(|runner| format!("{runner}-teardown.json")).into_iter().chain(
            [
                "vitest-teardown.xml",
                "playwright-teardown.xml",
                "pytest-teardown.xml",
                "pytest-teardown.jsonl",
            ]
            .map(String::from),
        )
    {
        let report = parse(trouble(&name));
        let further = messages(&report).into_iter().find_map(|message| message.split_once("\nAlso failed: "));
        assert!(
            further.is_some_and(|(own, further)| own.contains("timed out") && further.contains("dirty")),
            "{name}: {further:?}"
        );
    }
    let long = format!(
        "<testsuite><testcase name='a'><failure>{}</failure><error>dirty</error></testcase></testsuite>",
        "x".repeat(9000)
    );
    assert!(messages(&parse(long))[0].ends_with("Also failed: dirty"));
}

#[test]
fn the_runners_output_shows_what_else_failed() {
    let errors = |output: &str| {
        let mut report = parse("<testsuite><testcase name='a'/></testsuite>");
        report.printed(output.as_bytes()).unwrap();
        assert_eq!(report.has_run_error(), !report.run_errors().is_empty());
        repacked(&report).run_errors().join("\n")
    };
    for (name, words) in [
        ("pytest-coverage", "fail-under=90"),
        ("jest-coverage", "does not meet"),
        ("vitest-rejection", "1 unhandled error"),
        ("gradle-lint", ":checkout:lint"),
        ("maven-compile", "Compilation failure"),
    ] {
        let found = errors(&trouble(&format!("{name}.txt")));
        assert!(
            found.contains(words) && !found.contains(":cart:test") && !found.contains("test failures"),
            "{name}: {found}"
        );
    }
    assert_eq!(
        errors("Required test coverage of 90% reached. Total coverage: 95.00%\n1 failed, 7 passed\n"),
        ""
    );
}

#[test]
fn a_failure_that_the_runner_allows_is_none() {
    let catch = r#"<testsuite><testcase name="a"><skipped message="TEST_CASE tagged with !mayfail"/><failure/></testcase></testsuite>"#;
    for text in [catch.into(), trouble("boost-allowed.xml"), trouble("perl-todo.tap")] {
        let report = parse(&text);
        assert!(
            !report.has_run_error() && !report.attempts.iter().any(|attempt| attempt.status.is_failure()),
            "{text}"
        );
    }
    assert_eq!(runs(&parse(trouble("doctest-allowed.xml"))).last().unwrap(), "dt.cpp | warns: passed");
}

#[test]
fn a_test_is_one_case_however_often_and_with_whatever_seed_it_ran() {
    let report = parse(trouble("playwright-repeated.json"));
    let shaky = cases(&report).find(|run| run[0].name == "reserves stock").unwrap();
    assert_eq!(
        shaky.iter().map(|attempt| (attempt.attempt, attempt.status.is_failure())).collect::<Vec<_>>(),
        [(1, false), (1, true), (1, false)]
    );
    for name in ["playwright-repeated.json", "jest-seed.xml", "jest-projects.json"] {
        let found = runs(&parse(trouble(name))).join("\n");
        assert!(!found.contains("seed=") && !found.contains(" #2"), "{found}");
    }
}

#[test]
fn a_class_in_two_modules_is_two_cases_and_no_other_name_changes() {
    let report = |class: &str, inside: &str| {
        format!("<testsuite><testcase classname='{class}' name='t'>{inside}</testcase></testsuite>")
    };
    let files = [
        ("ci/disk/target/surefire-reports/TEST-Store.xml", report("Store", "")),
        ("ci/disk/target/surefire-reports/TEST-Disk.xml", report("Disk", "")),
        ("ci/sql/build/test-results/test/TEST-Store.xml", report("Store", "<failure/>")),
        ("ci/sql/build/test-results/slow/TEST-Store.xml", report("Store", "<skipped/>")),
    ];
    let folder = folder(&files.each_ref().map(|(name, content)| (*name, content.as_bytes())));
    let report = Reader::default().read_paths(&[folder.path().into()]).unwrap();
    assert_eq!(
        runs(&report),
        [
            "Disk | t: passed",
            "disk > Store | t: passed",
            "sql:slow > Store | t: skipped",
            "sql > Store | t: failed"
        ]
    );
}

#[test]
fn go_says_which_results_are_from_its_cache() {
    let report = repacked(&parse(trouble("go-cached.jsonl")));
    assert!(
        !report.origins().is_empty() && report.origins().iter().all(|origin| origin.cached == Cached::Yes)
    );
    assert_eq!(
        (parse(trouble("go-count.jsonl")).origins(), report.keep_going()),
        (&[][..], "leave out Go's -failfast")
    );
}
