//! Labels: given by hand, carried by a report, or taken from a table's columns.

use std::ops::ControlFlow;

use flakehouse_reports::{
    LabelError, Labels, Reader, limits,
    table::{Column, Mapping, Options},
};
use serde_json::json;

use crate::support::*;

fn shown(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
}

/// The labels of each attempt, which must survive packing.
fn carried(report: impl ToString) -> Vec<String> {
    let report = parse(report.to_string());
    assert_eq!(repacked(&report).labels(), report.labels());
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

#[test]
fn tags_markers_and_categories_are_labels() {
    assert!(
        carried(trouble("pytest-reruns.jsonl"))
            .iter()
            .all(|labels| ["", "slow=true team=pay"].contains(&&**labels))
    );
    assert_eq!(carried(trouble("pytest-reruns.jsonl"))[6], "slow=true team=pay");
    let (tags, named) = (json!(["@slow", "@team:pay"]), json!([{"name": "@slow"}, {"name": "@team=pay"}]));
    let keywords = ["a[fast]", "parametrize", "slow", "pytestmark", "fast", "m.py", "tests", "shop", ""];
    let test = json!({"nodeid": "tests/m.py::a[fast]", "outcome": "passed", "keywords": keywords, "user_properties": [{"team": "pay"}]});
    let spec = json!({"title": "a", "tags": ["slow"], "tests": [{"annotations": [{"type": "team", "description": "pay"}], "results": []}]});
    let pickle = json!({"pickle": {"id": "p", "uri": "u", "name": "a", "tags": named}});
    let events = r#"{"testCase": {"id": "t", "pickleId": "p"}} {"testCaseStarted": {"id": "s", "testCaseId": "t"}} {"testRunFinished": {}}"#;
    let allure = json!([{"name": "tag", "value": "slow"}, {"name": "team", "value": "pay"}, {"name": "host", "value": "h"}]);
    let traits =
        |element| format!("<{element} name='Category' value='slow'/><{element} name='team' value='pay'/>");
    let group = |name| format!("<group name='{name}'><method class='C' name='a'/></group>");
    for report in [
        json!({"created": 1, "exitcode": 0, "tests": [test]}).to_string(),
        json!({"config": {}, "suites": [{"title": "a.ts", "specs": [spec]}]}).to_string(),
        json!([{"name": "f", "uri": "f", "tags": ["slow"], "elements": [{"name": "a", "tags": [{"name": "@team:pay"}]}]}]).to_string(),
        format!("{pickle}\n{events}"),
        json!({"name": "a", "historyId": "h", "labels": allure}).to_string(),
        json!({"numTotalTests": 1, "testResults": [{"name": "f", "assertionResults": [{"title": "a", "status": "passed", "tags": tags}]}]}).to_string(),
        json!({"results": {"tool": {}, "tests": [{"name": "a", "status": "passed", "labels": {"slow": true, "team": "pay"}}]}}).to_string(),
        json!({"framework": "x", "suites": [{"name": "s", "cases": [{"name": "a", "status": "passed", "tags": tags}]}]}).to_string(),
        format!("<test-run><test-suite><properties>{}</properties><test-case result='Passed'/></test-suite></test-run>", traits("property")),
        format!("<assemblies><assembly><test result='Pass'><traits>{}</traits></test></assembly></assemblies>", traits("trait")),
        format!("<testng-results>{}{}<class name='C'><test-method name='a' status='PASS'/></class></testng-results>", group("slow"), group("team:pay")),
        "<TestRun><Results><R testId='1' outcome='Passed'/></Results><TestDefinitions><UnitTest id='1'><TestCategoryItem TestCategory='slow'/>\
         <Property><Key>team</Key><Value>pay</Value></Property></UnitTest></TestDefinitions></TestRun>".into(),
    ] {
        assert_eq!(carried(&report), ["slow=true team=pay"], "{report}");
    }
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
fn a_column_of_json_objects_gives_labels_and_other_text_in_it_is_left_out() {
    let csv = "launch_id,name,status,labels\n1,a,ok,\"{\"\"os\"\":\"\"a,b\"\"}\"\n1,b,ok,\n";
    let lines = r#"{"launch_id": 1, "name": "a", "status": "ok", "labels": {"os": "a,b"}}
        {"launch_id": 1, "name": "b", "status": "ok", "labels": null}"#;
    for text in [csv, lines] {
        let (rows, left_out) = table(text, &Options::default()).unwrap();
        assert_eq!((rows, left_out), (vec!["None os=a,b".to_owned(), "None ".to_owned()], Vec::new()));
    }
    let (words, mut options) = ("launch_id,name,status,labels\n1,a,ok,slow\n", Options::default());
    assert_eq!(table(words, &options).unwrap().1, ["labels"]);
    options.labels.push("labels".into());
    assert_eq!(table(words, &options).unwrap(), (vec!["None labels=slow".to_owned()], Vec::new()));
}

#[test]
fn options_without_labels_keep_a_tables_upload_key() {
    let mut options = Options::default();
    let released = r#"{"columns":[],"statuses":[],"date_order":null,"duration_unit":"ms","decimal":null}"#;
    assert_eq!(serde_json::to_string(&options).unwrap(), released);
    options.labels.push("os".into());
    assert_ne!(serde_json::to_string(&options).unwrap(), released);
}
