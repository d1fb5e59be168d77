//! Input that is huge or malicious.

use std::{
    io::{self, Read},
    ops::ControlFlow,
};

use flakehouse_reports::{Cause, Error, Reader, limits, read, read_paths, table};

use crate::support::*;

#[test]
fn output_longer_than_any_buffer_is_passed_over() {
    let noise = || io::repeat(b'x').take(limits::ITEM_BYTES as u64 / 16);
    let xml = b"<testsuite><testcase name='a'><system-out><![CDATA[".chain(noise());
    let xml = xml
        .chain(&b"]]></system-out><failure>"[..])
        .chain(noise())
        .chain(&b"</failure></testcase></testsuite>"[..]);
    let report = read("report", xml, None).unwrap();
    assert_eq!(messages(&report), ["x".repeat(limits::MESSAGE_BYTES)]);
}

#[test]
fn entities_are_never_expanded() {
    let xml = r#"<!DOCTYPE testsuite [<!ENTITY file SYSTEM "Cargo.toml"><!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>
        <testsuite><testcase name="&b;"><failure>&file;</failure></testcase></testsuite>"#;
    let report = parse(xml);
    assert_eq!((runs(&report), messages(&report)), (vec![" | &b;: failed".to_owned()], vec!["&file;"]));
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let nested = |depth| {
        format!("{}<testcase name='a'/>{}", "<testsuite>".repeat(depth), "</testsuite>".repeat(depth))
    };
    assert_eq!(parse(nested(limits::DEPTH - 1)).attempts.len(), 1);
    assert!(refusal(nested(limits::DEPTH)).contains("limit of 256 levels"));

    let endless = br#"{"numTotalTests": 1, "x": "#.chain(io::repeat(b'['));
    assert!(read("report", endless, None).unwrap_err().to_string().contains("limit of 10000 levels"));

    let tap: String = (0..2000).rev().map(|depth| format!("{}ok 1\n", " ".repeat(depth))).collect();
    assert!(refusal(format!("1..1\n{tap}")).contains("limit of 256 levels"));
}

#[test]
fn a_huge_count_of_retries_allocates_nothing() {
    let json =
        r#"{"stats": {"passes": 1}, "tests": [{"fullTitle": "a", "currentRetry": 18446744073709551615}]}"#;
    assert!(refusal(json).contains("limit of 65535 attempts"));
}

#[test]
fn a_launch_has_a_limit_of_attempts() {
    let tests = vec![r#"{"fullTitle": "a", "currentRetry": 65000}"#; 40].join(",");
    assert!(
        refusal(format!(r#"{{"stats": {{"passes": 1}}, "tests": [{tests}]}}"#))
            .contains("limit of 2000000 attempts")
    );
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    io::Write::write_all(&mut file, b"<testsuite>").unwrap();
    file.as_file().set_len(limits::REPORT_BYTES + 1).unwrap();
    assert!(read_paths(&[file.path().into()], None).unwrap_err().to_string().contains("limit of 2 GiB"));
}

/// `start`, and then `item` without end, with its number in place of `@`. Reading much of it fails the test.
fn endless<'a>(start: &'a str, item: &'a str) -> impl Read + 'a {
    struct Items<'a>(&'a str, io::Cursor<String>, usize, usize);
    impl Read for Items<'_> {
        fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
            let Self(item, rest, number, bytes) = self;
            if rest.position() == rest.get_ref().len() as u64 {
                (*number, *bytes) = (*number + 1, *bytes + item.len());
                assert!(*bytes < 3 << 20, "{item:.80} was not refused early");
                *rest = io::Cursor::new(item.replace('@', &number.to_string()));
            }
            rest.read(buf)
        }
    }
    start.as_bytes().chain(Items(item, io::Cursor::default(), 0, 0))
}

#[test]
fn every_format_is_refused_as_soon_as_it_becomes_too_much() {
    let mut reader = Reader::default();
    reader.max_bytes = 1 << 20;
    let header = format!("{{\"attempts\": 2000000, \"digest\": {:?}}}\n", [0; 32]);
    let packed = reader.unpack("body", endless(&header, "[\"s\",\"@\",null,1,\"passed\",null,null]\n"));
    assert!(matches!(packed, Err(Error::Invalid { cause: Cause::TooMuchMemory(_), .. })));
    for (start, item) in [
        ("<testsuite>", "<testcase/>"),
        ("<testsuite><testcase>", "<flakyFailure/>"),
        ("<test-run>", "<test-case result='Passed'/>"),
        ("<assemblies><assembly>", "<test name='a(@)' method='a@' result='Pass'/>"),
        ("<TestRun><Results>", "<UnitTestResult/>"),
        ("<TestRun><TestDefinitions>", "<UnitTest id='@'><TestMethod className='c'/></UnitTest>"),
        ("<testng-results><class>", "<test-method status='PASS'/>"),
        ("<testng-results><class><test-method status='PASS'>", "<param/>"),
        ("1..1\n", "ok\n"),
        (r#"{"results": {"tool": {}, "tests": ["#, r#"{"name":"","status":""},"#),
        (r#"{"results": {"tool": {}, "tests": [{"suite": ["#, "0,"),
        (r#"{"numTotalTests": 1, "testResults": ["#, r#"{"name":"","assertionResults":[]},"#),
        (r#"{"config": {}, "suites": [], "errors": ["#, "{},"),
        (r#"{"stats": {"passes": 1}, "tests": ["#, r#"{"fullTitle":""},"#),
        (r#"{"stats": {"testsRegistered": 1}, "results": ["#, "false,"),
        (r#"{"cypressVersion": "", "runs": ["#, r#"{"spec":{"relative":""}},"#),
        (r#"{"created": 1, "exitcode": 0, "tests": ["#, r#"{"nodeid":"","outcome":""},"#),
        (r#"{"framework": "", "suites": ["#, r#"{"name":""},"#),
        (r#"{"examples": ["#, r#"{"full_description":"","status":"passed"},"#),
        (r#"[{"uri": "", "elements": [{"steps": ["#, "{},"),
        ("", "{\"pickle\":{\"id\":\"@\",\"uri\":\"\",\"name\":\"\"}}\n"),
        ("", "{\"$report_type\":\"TestReport\",\"nodeid\":\"@\",\"outcome\":\"passed\"}\n"),
        ("", "{\"name\":\"\",\"historyId\":\"\"}\n"),
        ("", "{\"Action\":\"run\",\"Test\":\"@\"}\n"),
        ("", "{\"Action\":\"start\",\"Package\":\"@\"}\n"),
        ("", "{\"Action\":\"build-output\",\"ImportPath\":\"@\"}\n"),
    ] {
        let error = reader.read("report", endless(start, item)).unwrap_err();
        assert!(matches!(error, Error::Invalid { cause: Cause::TooMuchMemory(_), .. }), "{item}: {error}");
    }
}

#[test]
fn what_attempts_share_counts_for_each_of_them() {
    let mut reader = Reader::default();
    reader.max_bytes = 1 << 20;
    let file = "f".repeat(4000);
    for report in [
        format!("<testsuite file='{file}'>{}</testsuite>", "<testcase/>".repeat(300)),
        format!("<testsuite><testcase {}/></testsuite>", "a='' ".repeat(20_000)),
        format!(
            r#"{{"stats": {{"passes": 1}}, "tests": [{{"fullTitle": "a", "file": "{file}", "currentRetry": 300}}]}}"#
        ),
    ] {
        let error = reader.read("report", report.as_bytes()).unwrap_err().to_string();
        assert!(error.contains("more than the limit of 1 MiB"), "{error}");
    }
}

#[test]
fn a_long_json_string_is_cut_between_characters() {
    for letter in ["é", "\\u00e9", "\\\\", "\\\""] {
        let text = format!("x{}", letter.repeat(500_000));
        let test = format!(r#"{{"fullTitle": "a", "err": {{"message": "{text}"}}}}"#);
        let mut reader = Reader::default();
        reader.max_bytes = 600 << 10;
        let json = format!(r#"{{"stats": {{"passes": 0}}, "tests": [{test}]}}"#);
        assert!(messages(&reader.read("report", json.as_bytes()).unwrap())[0].len() > 4000, "{letter}");
    }
}

#[test]
fn a_tables_row_is_bounded() {
    let refusal = |table: &mut dyn Read| {
        table::read("t", table, &table::Mapping::default(), |_| ControlFlow::Continue(()))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&mut endless("launch_id,name,status\n", ",,,,,,,,")).contains("limit of 1048576 cells"));
    let long = format!("launch_id,name,status\n1,{},ok\n", "x".repeat(limits::CELL_BYTES + 1));
    assert_eq!(refusal(&mut long.as_bytes()), "t, line 2: name is longer than the limit of 64 KiB");
}
