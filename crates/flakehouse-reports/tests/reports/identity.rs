//! Names hold across machines and runs, and stay distinct.

use flakehouse_reports::{Checkout, Reader, Report, limits::NAME_BYTES};
use serde_json::json;

use crate::support::*;

fn names(names: &[&str]) -> Vec<String> {
    let cases: String = names.iter().map(|name| format!(r#"<testcase name="{name}"/>"#)).collect();
    parse(format!("<testsuite>{cases}</testsuite>")).attempts.into_iter().map(|a| a.name).collect()
}

#[test]
fn addresses_and_checkout_paths_are_left_out() {
    for (reported, stored) in [
        ("adds(shop.Item@1b2c3d4e)", "adds(shop.Item@…)"),
        ("[1] [Ljava.lang.String;@6d06d69c", "[1] [Ljava.lang.String;@…"),
        ("adds[&lt;Item object at 0x7f3a2b1c0d90>]", "adds[<Item object at 0x…>]"),
        ("/builds/7/shop/cart.test.js", "cart.test.js"),
        (r"C:\agent\shop\cart.test.js", "cart.test.js"),
        ("cafe\u{301}", "café"),
    ] {
        assert_eq!(names(&[reported]), [stored]);
    }
}

#[test]
fn what_only_looks_like_them_stays() {
    let kept =
        ["/users/new", "/api/v1.2", "mails Me@facade.example", "reads 0xdeadbeef", "pins left-pad@1b2c3d4"];
    assert_eq!(names(&kept), kept);
}

#[test]
fn shard_numbers_and_timestamps_are_left_out_of_a_suite() {
    for title in ["cart (shard 2/8)", "cart-shard-3", "cart-20250304100000"] {
        let report = parse(format!(r#"<testsuite name="{title}"><testcase name="a"/></testsuite>"#));
        assert_eq!(report.attempts[0].suite, "cart");
    }
}

#[test]
fn a_position_never_takes_another_cases_name() {
    assert_eq!(names(&["a", "a", "a", "a #2"]), ["a", "a #3", "a #4", "a #2"]);
}

#[test]
fn long_names_are_cut_and_stay_distinct() {
    let long = "é".repeat(NAME_BYTES);
    let (one, other) = (names(&[&format!("{long}1")]), names(&[&format!("{long}2")]));
    assert!(one[0].len() <= NAME_BYTES);
    assert_ne!(one, other);
}

fn jest(paths: &[&str]) -> String {
    let file = |path| json!({"name": path, "assertionResults": [{"title": "a", "status": "passed"}]});
    json!({"numTotalTests": paths.len(), "testResults": paths.iter().map(file).collect::<Vec<_>>()})
        .to_string()
}

fn renames(report: &Report) -> Vec<String> {
    assert_eq!(repacked(report).renames(), report.renames());
    let renames = report.renames().iter().map(|rename| (rename, &report.attempts[rename.first_attempt]));
    renames
        .map(|(old, new)| {
            format!("{} | {} -> {} | {}", old.former_suite, old.former_name, new.suite, new.name)
        })
        .collect()
}

#[test]
fn a_file_has_its_path_in_the_checkout_on_any_machine() {
    for root in [
        "/home/runner/work/shop/shop",
        "/__w/shop/shop",
        r"D:\a\1\s",
        "/opt/actions-runner/_work/shop/shop",
        "/builds/acme/shop",
        "/home/gitlab-runner/builds/x7Yz/0/acme/shop",
        "/opt/atlassian/pipelines/agent/build",
        "/var/lib/buildkite-agent/builds/agent-1/acme/shop",
        "/var/lib/jenkins/workspace/shop_PR-7",
        "/home/circleci/project",
        "/Users/me/code/shop",
        "file:///usr/src/app",
        "/app",
    ] {
        assert_eq!(
            parse(jest(&[&format!("{root}/web/cart/index.test.js")])).attempts[0].suite,
            "web/cart/index.test.js",
            "{root}"
        );
    }
    let mut reader = Reader::default();
    reader.checkout = Checkout::at(r"E:\odd\place\");
    let report = reader.read("report", jest(&[r"e:\odd\place\cart\a.js"]).as_bytes()).unwrap();
    assert_eq!((&*report.attempts[0].suite, report.notes.len()), ("cart/a.js", 0));
}

#[test]
fn a_renamed_case_tells_its_former_name() {
    assert_eq!(
        renames(&parse(jest(&["/app/users/index.js", "/app/cart/index.js", "/app/top.js"]))),
        ["index.js | a -> cart/index.js | a", "index.js | a #2 -> users/index.js | a"]
    );
}

#[test]
fn same_named_files_are_two_suites_in_every_format_that_names_the_file() {
    let path = "/app/cart/index.js";
    let suite =
        json!({"file": "/cart/index.js", "fullFile": path, "tests": [{"fullTitle": "a", "state": "passed"}]});
    let ctrf = |suite| json!({"results": {"tool": {}, "tests": [{"name": "a", "status": "passed", "suite": suite, "filePath": path}]}});
    for (report, former, present) in [
        (
            json!({"stats": {"passes": 1}, "tests": [{"fullTitle": "a", "file": path}]}).to_string(),
            "index.js",
            "",
        ),
        (json!({"stats": {"testsRegistered": 1}, "results": [suite]}).to_string(), "index.js", ""),
        (ctrf("index.js > Cart").to_string(), "index.js > Cart", " > Cart"),
        (ctrf("Cart").to_string(), "Cart", " > Cart"),
        (json!([{"name": "Cart", "uri": path, "elements": [{"name": "a"}]}]).to_string(), "Cart", " > Cart"),
        (format!("<testsuite><testcase classname='{path}' name='a'/></testsuite>"), "index.js", ""),
        (format!("<testsuite name='{path}'><testcase name='a'/></testsuite>"), "index.js", ""),
        (
            format!("<testsuite><testcase classname='Cart' name='a' file='{path}'/></testsuite>"),
            "Cart",
            " > Cart",
        ),
        (format!("    ok 1 a\nok 1 {path}\n1..1\n"), "index.js", ""),
    ] {
        assert_eq!(
            renames(&parse(&report)),
            [format!("{former} | a -> cart/index.js{present} | a")],
            "{report}"
        );
    }
}
