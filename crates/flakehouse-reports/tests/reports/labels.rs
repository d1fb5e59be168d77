//! Labels: given by hand, carried by a report, or taken from a table's columns.

use std::ops::ControlFlow;

use flakehouse_reports::{
    LabelError, Labels, Reader, limits,
    table::{Column, Mapping, Options},
};
use serde_json::json;

fn shown(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

/// The labels of each attempt, which must survive packing.
fn carried(report: impl ToString) -> Vec<String> {
    let report = Reader::default().read("report", report.to_string().as_bytes()).unwrap();
    let mut packed = Vec::new();
    report.pack(&mut packed).unwrap();
    assert_eq!(Reader::default().unpack("body", &packed[..]).unwrap().labels(), report.labels());
    report.labels().iter().map(shown).collect()
}

#[test]
fn pairs_are_read_within_the_limits() {
    let labels = Labels::parse(["b=1", " a = x=y ", "b=2", "c="]).unwrap();
    assert_eq!(serde_json::to_string(&labels).unwrap(), r#"{"a":"x=y","b":"2"}"#);
    let others = Labels::parse(["b=3", "d=4"]).unwrap();
    assert_eq!(Vec::from_iter(labels.over(&others)), [("a", "x=y"), ("b", "2"), ("d", "4")]);

    let refusal = |pair: &str| Labels::parse([pair]).unwrap_err();
    assert_eq!(refusal("spot"), LabelError::NoValue("spot".into()));
    assert_eq!(refusal("=1"), LabelError::Key(String::new()));
    assert_eq!(refusal("a=1\n2"), LabelError::Value("a".into()));
    assert_eq!(refusal(&format!("a={}", "x".repeat(257))), LabelError::Value("a".into()));
    let numbered = |count| Labels::parse((0..count).map(|n| format!("k{n}=v"))).map(|labels| labels.len());
    assert_eq!((numbered(limits::LABELS), numbered(limits::LABELS + 1)), (Ok(32), Err(LabelError::TooMany)));
}

#[test]
fn junit_cases_have_their_own_properties_over_their_suites() {
    let xml = r#"<testsuite><properties><property name="os" value="linux"/><property name="team" value="all"/></properties>
        <testcase name="a"><properties><property name="team">pay</property></properties><flakyFailure/></testcase>
        <testcase name="b"/></testsuite>"#;
    assert_eq!(carried(xml), ["os=linux team=pay", "os=linux team=pay", "os=linux team=all"]);
    let jvm = r#"<testsuite><properties><property name="db.password" value="x"/><property name="java.version" value="17"/>
        </properties><testcase name="a"/></testsuite>"#;
    assert_eq!(carried(jvm), [""]);
}

#[test]
fn a_reports_labels_past_the_limits_cost_a_note() {
    let tags: Vec<_> = (0..40).map(|n| format!("@t{n}")).collect();
    let report = json!({"results": {"tool": {}, "tests": [{"name": "a", "status": "passed", "tags": tags}]}});
    let report = Reader::default().read("report", report.to_string().as_bytes()).unwrap();
    assert_eq!(report.labels()[0].len(), limits::LABELS);
    assert_eq!(report.notes, ["some of the reports' labels were dropped: more than the limit of 32 labels"]);
}

fn table(text: &str, options: &Options) -> Result<(Vec<String>, Vec<String>), String> {
    let mut rows = Vec::new();
    let left_out = options.read("t", text.as_bytes(), |row, labels| {
        rows.push(format!("{:?} {}", row.attempt, shown(labels)));
        ControlFlow::Continue(())
    });
    left_out.map(|left_out| (rows, left_out)).map_err(|error| error.to_string())
}

#[test]
fn a_table_gives_labels_and_retries_and_says_what_it_left_out() {
    let mut options =
        Options::from(Mapping { columns: vec![(Column::Attempt, "retry".into())], ..Mapping::default() });
    (options.labels, options.attempts_from_zero) = (vec!["browser".into()], true);
    let csv = "launch_id,name,status,Browser,retry,host\n1,a,fail,firefox,0,h\n1,a,ok,,1,h\n";
    let lines = r#"{"launch_id": 1, "name": "a", "status": "fail", "Browser": "firefox", "retry": 0}
        {"launch_id": 1, "name": "a", "status": "ok", "retry": 1, "host": "h"}"#;
    for text in [csv, lines] {
        let (rows, left_out) = table(text, &options).unwrap();
        assert_eq!(rows, ["Some(1) browser=firefox", "Some(2) "]);
        assert_eq!(left_out, ["host"]);
        let refusal = |from, to: &str| table(&text.replace(from, to), &options).unwrap_err();
        assert!(refusal("Browser", "os").contains("--label browser: there is no such header"));
        assert!(refusal("firefox", &"x".repeat(300)).contains("the value of the label \"browser\""));
        assert!(refusal("0", "-1").contains("retry is \"-1\""));
    }
}

#[test]
fn options_without_labels_keep_a_tables_upload_key() {
    let mut options = Options::default();
    let released = r#"{"columns":[],"statuses":[],"date_order":null,"duration_unit":"ms","decimal":null}"#;
    assert_eq!(serde_json::to_string(&options).unwrap(), released);
    options.labels.push("os".into());
    assert_ne!(serde_json::to_string(&options).unwrap(), released);
}
