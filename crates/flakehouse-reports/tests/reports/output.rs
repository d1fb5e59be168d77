//! What a failed attempt printed.

use flakehouse_reports::{Reader, Report, limits::OUTPUT_BYTES, stored_output};

use crate::support::{load, messages, parse, repacked};

fn outputs(report: &Report) -> Vec<&str> {
    report.attempts.iter().filter_map(|attempt| attempt.trace.output.as_deref()).collect()
}

#[test]
fn only_a_failure_keeps_its_output() {
    for name in [
        "pytest.xml",
        "pytest.json",
        "xdist.jsonl",
        "vitest.xml",
        "playwright.json",
        "go.jsonl",
        "TEST-surefire.xml",
    ] {
        let report = load(&format!("../orders/{name}"));
        assert!(
            matches!(outputs(&report)[..], [only] if only.to_lowercase().contains("printed by tc")),
            "{name}: {:?}",
            outputs(&report)
        );
    }
}

#[test]
fn each_attempt_has_its_own() {
    let report = parse(
        "<testsuite><testcase name='a'><failure/><system-out>1 &lt;<![CDATA[ &lt;]]></system-out><system-err/><system-err>2</system-err>
        <rerunFailure><stackTrace>at a</stackTrace><system-out>again</system-out></rerunFailure></testcase></testsuite>",
    );
    assert_eq!((outputs(&report), messages(&report)), (vec!["1 < &lt;\n2", "again"], vec!["at a"]));
    assert_eq!(repacked(&report).attempts, report.attempts);
}

#[test]
fn long_output_keeps_its_end() {
    let junit = format!(
        "<testsuite><testcase name='a'><failure/><system-out>{}end</system-out></testcase></testsuite>",
        "é&amp;\n".repeat(90_000)
    );
    let lines = r#"é\u0026\n"#.repeat(90_000);
    let ctrf = format!(
        r#"{{"reportFormat":"CTRF","specVersion":"0.0.0","results":{{"tests":[{{"name":"a","stdout":["{lines}end"],"status":"failed"}}]}}}}"#
    );
    for report in [parse(junit), parse(ctrf)] {
        let output = outputs(&report)[0];
        assert!(output.ends_with("é&\né&\nend") && (OUTPUT_BYTES - 4..=OUTPUT_BYTES).contains(&output.len()));
    }
}

#[test]
fn output_never_gets_a_report_refused() {
    let case = |n| {
        format!("<testcase name='{n}'><failure/><system-out>{}</system-out></testcase>", "x ".repeat(5_000))
    };
    let mut reader = Reader::default();
    reader.max_bytes = 400_000;
    let report = reader
        .read(
            "a.xml",
            format!("<testsuite>{}</testsuite>", (0..100).map(case).collect::<String>()).as_bytes(),
        )
        .unwrap();
    assert_eq!((report.attempts.len(), outputs(&report).len()), (100, 5));
}

#[test]
fn secrets_are_masked() {
    let letters = "a1B2".repeat(9);
    let key = ["-----BEGIN RSA", "PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- ok"].join(" ");
    for (printed, stored) in [
        (format!("push with ghp_{letters}."), "push with ***"),
        (format!("id AKIA{} denied", "A2".repeat(8)), "id *** denied"),
        (format!("Authorization: Bearer {letters}"), "Authorization: Bearer ***"),
        ("{'Authorization': 'Basic dTpw'}".into(), "{'Authorization': 'Basic ***'}"),
        (format!("eyJ{letters}.eyJ{letters}.{letters}"), "***"),
        (key, "*** ok"),
        ("postgres://shop:s3cr3t@db:5432/shop".into(), "postgres://shop:***@db:5432/shop"),
        ("AWS_SECRET_ACCESS_KEY=a/b+c\nHOME=/root".into(), "AWS_SECRET_ACCESS_KEY=***\nHOME=/root"),
        (r#"{"password": "two words", "user": "ann"}"#.into(), r#"{"password": ***, "user": "ann"}"#),
        (
            "SECRET_KEY_BASE=a DB_PASSWORD_PROD=b MASTER_KEY=c".into(),
            "SECRET_KEY_BASE=*** DB_PASSWORD_PROD=*** MASTER_KEY=***",
        ),
        ("Cookie: theme=dark; session=abc\ntoken_count=5".into(), "Cookie: ***\ntoken_count=5"),
        ("psql --password hunter2 shop".into(), "psql --password *** shop"),
        ("GET /a?api_key=k3y&page=2".into(), "GET /a?api_key=***&page=2"),
        ("\x1b[31mtoken\x1b[0m=abc".into(), "token=***"),
        (
            "assert token == 3 at http://localhost:8080/task-list".into(),
            "assert token == 3 at http://localhost:8080/task-list",
        ),
    ] {
        assert_eq!(stored_output(&printed).unwrap(), stored);
    }
    let report = parse(format!(
        "<testsuite><testcase name='a'><failure message='glpat-{letters} is revoked'/></testcase></testsuite>"
    ));
    assert_eq!(messages(&report), ["*** is revoked"]);
}
