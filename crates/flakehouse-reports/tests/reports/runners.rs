//! One suite as real runners report it; see `fixtures/README.md`.

use std::collections::BTreeSet;

use flakehouse_reports::{Attempt, Format, Report, read};

use crate::support::*;

const THRICE: &str = "failed failed failed";
const THIRD_TRY: &str = "failed failed passed";

fn case<'a>(report: &'a Report, word: &str) -> &'a [Attempt] {
    cases(report).find(|run| run[0].name.to_lowercase().ends_with(word)).unwrap()
}

#[test]
fn every_retry_that_a_report_has_is_kept() {
    for (file, format, broken, shaky) in [
        ("allure", Format::Allure, THRICE, THIRD_TRY),
        ("cucumber.json", Format::Cucumber, "failed", "passed"),
        ("cucumber.ndjson", Format::CucumberMessages, THRICE, THIRD_TRY),
        ("go.jsonl", Format::GoTest, THRICE, THIRD_TRY),
        ("jest.json", Format::Jest, THRICE, THIRD_TRY),
        ("jest-logged.json", Format::Jest, THRICE, THIRD_TRY),
        ("jest.xml", Format::Junit, "failed", "passed"),
        ("mocha.json", Format::Mocha, THRICE, THIRD_TRY),
        ("mocha.tap", Format::Tap, "failed", "passed"),
        ("mochawesome.json", Format::Mochawesome, "failed", "passed"),
        ("node.tap", Format::Tap, "failed", "failed"),
        ("node.xml", Format::Junit, "failed", "failed"),
        ("playwright.json", Format::Playwright, THRICE, THIRD_TRY),
        ("playwright.xml", Format::Junit, "error error error", "error error passed"),
        ("playwright-ctrf.json", Format::Ctrf, THRICE, THIRD_TRY),
        ("pytest.json", Format::PytestJson, "failed", "failed passed"),
        ("pytest.jsonl", Format::PytestReportlog, THRICE, THIRD_TRY),
        ("pytest.xml", Format::Junit, THRICE, THIRD_TRY),
        ("qualflare.json", Format::Qualflare, THRICE, THIRD_TRY),
        ("vitest.json", Format::Jest, "failed", THIRD_TRY),
        ("vitest.tap", Format::Tap, "failed", "passed"),
        ("vitest.xml", Format::Junit, "failed", "passed"),
    ] {
        let report = load(&format!("runners/{file}"));
        assert_eq!(report.files[0].format, format, "{file}");
        assert_eq!(cases(&report).count(), 4, "{file}");
        assert_eq!(statuses(case(&report, "broken")), broken, "{file}");
        assert_eq!(statuses(case(&report, "shaky")), shaky, "{file}");
        assert!(statuses(case(&report, "steady")).starts_with("passed"), "{file}");
        assert!(statuses(case(&report, "parked")).starts_with("skipped"), "{file}");
        let message = case(&report, "broken").last().unwrap().message.as_deref().unwrap();
        assert!(message.lines().next().unwrap().contains("try "), "{file}: {message}");
        assert!(report.notes.iter().all(|note| note.contains("taken to have been at /ci/shop/;")), "{file}");
    }
}

#[test]
fn attempts_are_in_the_order_they_ran() {
    for file in [
        "allure",
        "cucumber.ndjson",
        "jest-logged.json",
        "playwright.json",
        "playwright.xml",
        "playwright-ctrf.json",
        "pytest.jsonl",
        "qualflare.json",
    ] {
        for attempt in case(&load(&format!("runners/{file}")), "broken") {
            let message = attempt.message.as_deref().unwrap();
            assert!(message.contains(&format!("try {}", attempt.attempt)), "{file}: {message}");
        }
    }
}

#[test]
fn a_count_of_retries_gives_failures_without_a_duration() {
    for file in ["runners/jest.json", "runners/mocha.json"] {
        let timed: Vec<_> = case(&load(file), "shaky").iter().map(|a| a.duration_ms.is_some()).collect();
        assert_eq!(timed, [false, false, true], "{file}");
    }
}

#[test]
fn changing_a_runners_format_keeps_its_cases() {
    let names = |file: &str| -> BTreeSet<_> {
        load(&format!("runners/{file}")).attempts.into_iter().map(|a| (a.suite, a.name)).collect()
    };
    for (one, other) in [
        ("playwright.xml", "playwright.json"),
        ("pytest.xml", "pytest.json"),
        ("pytest.xml", "pytest.jsonl"),
        ("pytest.xml", "allure"),
        ("mocha.json", "mochawesome.json"),
        ("cucumber.json", "cucumber.ndjson"),
        ("node.xml", "node.tap"),
    ] {
        assert_eq!(names(one), names(other), "{one} and {other}");
    }
}

#[test]
fn the_machine_is_no_part_of_identity() {
    for (name, bytes) in fixtures() {
        let text = String::from_utf8(bytes).unwrap();
        let moved = text.replace("/ci/shop", "/var/builds/7/store").replace("\"runner\"", "\"agent-12\"");
        assert_eq!(runs(&parse(&moved)), runs(&parse(&text)), "{name}");
    }
}

#[test]
fn packing_encoding_and_line_ends_change_nothing() {
    for (name, bytes) in fixtures() {
        let plain = parse(&bytes);
        assert_eq!(parse(gzip(&bytes)), plain, "{name}");
        let text = String::from_utf8(bytes).unwrap();
        for variant in [utf16(&text), format!("\u{feff}{text}").into(), text.replace('\n', "\r\n").into()] {
            assert_eq!(runs(&parse(variant)), runs(&plain), "{name}");
        }
    }
}

#[test]
fn a_truncated_report_is_never_a_smaller_launch() {
    for (name, bytes) in fixtures() {
        let whole = runs(&parse(&bytes));
        let line_ends = (0..bytes.len()).filter(|&i| bytes[i] == b'\n').map(|i| i + 1);
        for cut in (0..bytes.len()).step_by(bytes.len() / 23).chain(line_ends.step_by(1 + bytes.len() / 4000))
        {
            if let Ok(report) = read(&name, &bytes[..cut], None) {
                // Only a warning can tell of a cut inside the last test that a TAP plan expects.
                let warned =
                    name.ends_with(".tap") && report.notes.iter().any(|note| note.contains("cut short"));
                assert!(runs(&report) == whole || warned, "{name} cut at {cut}");
            }
        }
        let packed = gzip(&bytes);
        assert!(refusal(&packed[..packed.len() - 4]).contains("truncated"), "{name}");
    }
}

#[test]
fn a_format_that_is_named_refuses_the_others() {
    for (name, bytes) in fixtures().into_iter().filter(|(name, _)| !name.ends_with("-result.json")) {
        let found = parse(&bytes).files[0].format;
        for format in Format::ALL {
            let result = read(&name, &bytes[..], Some(format.to_string().parse().unwrap()));
            assert_eq!(result.is_ok(), format == found, "{name} as {format}");
        }
    }
    assert!("xml".parse::<Format>().unwrap_err().to_string().contains("junit, ctrf"));
}
