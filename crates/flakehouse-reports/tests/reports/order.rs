//! The order of running, with its times and workers.

use flakehouse_reports::{Report, read_paths};

use crate::support::{folder, load, parse};

/// The last letter of each name that has a position, in their order.
fn order(report: &Report) -> String {
    let mut placed: Vec<_> =
        report.attempts.iter().filter_map(|attempt| Some((attempt.trace.position?, &attempt.name))).collect();
    placed.sort();
    placed.iter().filter_map(|(_, name)| name.trim_end_matches(']').chars().last()).collect()
}

#[test]
fn a_report_gives_the_order_in_which_its_tests_ran_or_none() {
    let runs = std::fs::read_to_string(crate::support::fixture("../orders/ran.txt")).unwrap();
    for line in runs.lines() {
        let [name, ran, tells] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert_eq!(
            order(&load(&format!("../orders/{name}"))),
            if tells == "kept" { ran } else { "" },
            "{name}"
        );
    }
}

#[test]
fn times_and_workers_are_kept() {
    for (name, workers) in
        [("xdist.jsonl", vec!["gw0", "gw1"]), ("playwright.json", vec!["0"]), ("go.jsonl", vec!["shop"])]
    {
        let report = load(&format!("../orders/{name}"));
        assert!(report.attempts.iter().all(|attempt| attempt.trace.started_at.is_some()), "{name}");
        let has = |worker: &&str| {
            report.attempts.iter().any(|attempt| attempt.trace.worker.as_deref() == Some(worker))
        };
        assert!(workers.iter().all(has), "{name}");
    }
}

#[test]
fn a_list_whose_order_follows_from_the_outcomes_gives_none() {
    let suite = |time: &str, names: &str| {
        let case = |name| {
            format!(
                r#"<testcase name="{name}" time="1">{}</testcase>"#,
                if name == 'd' { "<failure/>" } else { "" }
            )
        };
        order(&parse(format!(
            r#"<testsuite name="s" time="{time}">{}</testsuite>"#,
            names.chars().map(case).collect::<String>()
        )))
    };
    assert_eq!([suite("7", "abcdefg"), suite("7", "dgabcef")], ["abcdefg", "dgabcef"]);
    // Failures first, and tests that ran side by side.
    assert_eq!([suite("7", "dabcefg"), suite("4", "dgabcef")], ["", ""]);
}

#[test]
fn files_follow_their_times() {
    let file = |time, name| {
        format!(r#"<testsuite timestamp="2026-01-01T00:00:0{time}"><testcase name="{name}"/></testsuite>"#)
    };
    let reports = folder(&[("a.xml", file(2, "a").as_bytes()), ("b.xml", file(1, "b").as_bytes())]);
    assert_eq!(order(&read_paths(&[reports.path().into()], None).unwrap()), "ba");
}
