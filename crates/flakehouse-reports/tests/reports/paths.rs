//! Files, folders and globs.

use flakehouse_reports::{Error, Format, Report, read_paths};

use crate::support::*;

const PASS: &str = "<testsuite><testcase name='a'/></testsuite>";
const FLAKY: &str = "<testsuite><testcase name='a'><flakyFailure/></testcase></testsuite>";
const FAIL: &str = "<testsuite><testcase name='a'><failure/></testcase></testsuite>";
const TAP: &str = "1..1\nok 1 b\n";

fn read_folder(files: &[(&str, &[u8])]) -> Result<Report, Error> {
    read_paths(&[folder(files).path().into()], None)
}

#[test]
fn other_files_get_a_note() {
    let report = read_folder(&[
        ("a/b/junit.xml", PASS.as_bytes()),
        ("coverage.xml", b"<coverage/>"),
        ("index.html", b"<!doctype html><html lang=en>\nok 1 a"),
        ("package.json", br#"{"name": "shop"}"#),
        ("shot.png", b"\x89PNG\0"),
        ("stderr.log", b""),
    ])
    .unwrap();
    assert_eq!((report.files.len(), report.notes.len()), (1, 5));
    assert!(report.notes[0].ends_with("coverage.xml: passed over, as it is not a test report"));
}

#[test]
fn a_broken_report_fails_its_folder() {
    for broken in ["", "<?xml version='1.0'?>", "<tests", "<testsuite><testcase", r#"{"numFail"#] {
        let error = read_folder(&[("a.xml", PASS.as_bytes()), ("b.xml", broken.as_bytes())]).unwrap_err();
        assert!(error.to_string().contains("b.xml"), "{error}");
    }
}

#[test]
fn no_report_is_an_error() {
    let folder = folder(&[("notes.txt", b"hello")]);
    let error = |path: &str| read_paths(&[folder.path().join(path)], None).unwrap_err();
    assert!(matches!(error(""), Error::NoReports { others: 1, .. }));
    assert!(matches!(error("*.xml"), Error::NoReports { others: 0, .. }));
    assert!(matches!(error("absent.xml"), Error::Io { .. }));
    assert!(error("notes.txt").to_string().contains("not a test report"));
}

#[test]
fn globs_and_formats_choose_files_and_each_is_read_once() {
    let folder = folder(&[("x/a.xml", PASS.as_bytes()), ("x/b.tap", TAP.as_bytes())]);
    let report = read_paths(&[folder.path().join("**/*.xml"), folder.path().join("x/a.xml")], None).unwrap();
    assert_eq!((runs(&report), report.notes.len()), (vec![" | a: passed".to_owned()], 0));
    assert_eq!(runs(&read_paths(&[folder.path().into()], Some(Format::Tap)).unwrap()), [" | b: passed"]);
}

#[test]
fn the_digest_is_of_content_alone() {
    let digest = |files: &[(&str, &[u8])]| read_folder(files).unwrap().digest;
    let both = digest(&[("1", PASS.as_bytes()), ("2", TAP.as_bytes())]);
    assert_eq!(digest(&[("x", TAP.as_bytes()), ("y.gz", &gzip(PASS)), ("z", PASS.as_bytes())]), both);
    assert_ne!(digest(&[("1", FAIL.as_bytes()), ("2", TAP.as_bytes())]), both);
    assert_eq!(digest(&[("1", PASS.as_bytes())]), parse(PASS).digest);
}

#[test]
fn another_file_is_never_a_retry_and_the_worse_result_stands() {
    for (better, worse, expected) in
        [(PASS, FAIL, "failed"), (FLAKY, FAIL, "failed"), (PASS, FLAKY, "failed passed")]
    {
        for (first, second) in [(better, worse), (worse, better)] {
            let report = read_folder(&[("1", first.as_bytes()), ("2", second.as_bytes())]).unwrap();
            assert_eq!(statuses(&report.attempts), expected);
            assert!(report.notes[0].contains("--environment"));
        }
    }
}

#[test]
fn allure_folders_are_not_retries_of_one_another() {
    let result = |status, start| {
        format!(r#"{{"name": "a", "historyId": "h", "status": "{status}", "start": {start}}}"#)
    };
    let (failed, passed) = (result("failed", 1), result("passed", 2));
    let read =
        |first, second| read_folder(&[(first, failed.as_bytes()), (second, passed.as_bytes())]).unwrap();
    assert_eq!(statuses(&read("z-result.json", "a-result.json").attempts), "failed passed");
    assert_eq!(statuses(&read("linux/z-result.json", "mac/a-result.json").attempts), "failed");
}
