//! Histories that are stored under the bare name of a file.

use serde_json::json;

use crate::support::{Sandbox, history};

const CASES: &str = "SELECT suite, name, executions FROM case_scores ORDER BY 1, 2";

/// The flaky case `pays` of the suite `index.js`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("history.csv", history(&[("pays", "..X...X...X.")]).replace(",shop,", ",index.js,"));
    sandbox.run("import history.csv").ok();
    sandbox
}

/// Jest's report of `pays`, timed out in this file of the checkout `/app`.
fn jest(file: &str) -> String {
    let case = json!({"title": "pays", "status": "failed", "failureMessages": ["timed out after 5 ms"]});
    json!({"numTotalTests": 1, "testResults": [{"name": format!("/app/{file}"), "assertionResults": [case]}]})
        .to_string()
}

#[test]
fn a_history_carries_on_under_the_finer_name() {
    let sandbox = sandbox();
    sandbox.write("out.json", jest("cart/index.js"));
    for command in ["gate", "ingest", "gate", "ingest"] {
        sandbox.run(&format!("{command} out.json --launch next --root /app")).ok();
    }
    assert_eq!(sandbox.sql(CASES), ["cart/index.js,pays,13"]);
    assert_eq!(sandbox.sql("SELECT action FROM triage"), ["rename"]);

    sandbox.write("other.json", jest("users/index.js"));
    sandbox.run("ingest other.json --launch later --root /app").ok();
    assert_eq!(sandbox.sql(CASES), ["cart/index.js,pays,13", "users/index.js,pays,1"]);
}

#[test]
fn a_history_that_two_files_shared_excuses_neither() {
    let sandbox = sandbox();
    sandbox.write("out/a.json", jest("cart/index.js"));
    sandbox.write("out/b.json", jest("users/index.js"));
    sandbox.run("ingest out --launch next --root /app").ok();
    assert_eq!(sandbox.sql("SELECT count(*) FROM case_aliases"), ["0"]);
    assert_eq!(sandbox.run("gate out --launch next --root /app").code, Some(1));
}

#[test]
fn a_file_that_still_has_the_bare_name_keeps_its_history() {
    let sandbox = sandbox();
    for file in ["index.js", "cart/index.js"] {
        sandbox.pipe("ingest - --launch next --root /app", jest(file)).ok();
    }
    assert_eq!(sandbox.sql(CASES), ["cart/index.js,pays,1", "index.js,pays,13"]);
}

#[test]
fn the_gate_follows_an_alias_for_a_branch_that_has_the_old_name() {
    let sandbox = sandbox();
    sandbox.pipe("ingest -", r#"<testsuite name="shop"><testcase name="charges"/></testsuite>"#).ok();
    sandbox.run("case alias pays charges").ok();
    sandbox.pipe("gate - --branch pr --root /app", jest("index.js")).ok();
}
