//! `isolate`, and the output of failures, with a shell script for a test runner.

use crate::support::{Done, Sandbox, column, finish, says};

/// Runs the tests that it is given, or all. `$RULE` says whether `victim` fails, from the tests `$before` it.
const RUNNER: &str = r#"echo run >> runs.txt
[ $# != 0 ] || set -- a b '$(touch pwned)' d victim e
exec > out.xml; echo '<testsuite name="shop">'
for test; do
    echo "<testcase name=\"$test\">"
    [ "$test" = victim ] && eval "$RULE" && echo '<failure message="no"/><system-out>cart has 1 TOKEN=abc</system-out>'
    echo '</testcase>'; before="$before $test"
done; echo '</testsuite>'"#;

const POLLUTED: &str = "case $before in *touch*) true;; *) false;; esac";

/// A sandbox with one launch under the `rule`.
fn ran(rule: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", RUNNER);
    finish(std::process::Command::new("sh").arg("run.sh").env("RULE", rule).current_dir(sandbox.path("")))
        .ok();
    sandbox.run("ingest out.xml --launch 1").ok();
    sandbox
}

fn isolate(sandbox: &Sandbox, flags: &str, rule: &str) -> Done {
    finish(
        sandbox
            .command(&format!("{flags} isolate victim --report out.xml --each {{name}} -- sh run.sh"))
            .env("RULE", rule),
    )
}

#[test]
fn a_polluter_is_proved_and_kept_with_the_case() {
    let sandbox = ran(POLLUTED);
    let done = isolate(&sandbox, "", POLLUTED);
    says(&done.stderr, &["run 1: passed alone", "run 4: failed with 4 tests"]);
    says(done.ok(), &["The polluter: shop › $(touch pwned)", "sh run.sh '$(touch pwned)' victim"]);
    assert!(!sandbox.path("pwned").exists());
    says(
        sandbox.run("case show victim").ok(),
        &["Likely cause: order. Proved", "To see it fail: sh run.sh", "cart has 1 TOKEN=***"],
    );
}

#[test]
fn a_setter_is_proved() {
    let rule = "case $before in *' b'*) false;; esac";
    let rows = isolate(&ran(rule), "--output json", rule).json();
    assert_eq!(
        [column(&rows, "role"), column(&rows, "other_name"), column(&rows, "command")],
        [["setter"], ["b"], ["sh run.sh victim"]]
    );
}

#[test]
fn order_is_cleared_only_by_an_order_in_which_the_case_failed() {
    says(
        isolate(&ran("true"), "", "false").ok(),
        &["Order is not the cause: it passed alone, and each time in the orders"],
    );
    says(isolate(&ran("true"), "", "[ $FLAKEHOUSE_RUN = 2 ]").ok(), &["it both passed and failed alone"]);
    let never_failed = ran("false");
    let done = isolate(&never_failed, "", "false");
    assert!(done.code == Some(1) && done.stdout.starts_with("Undecided"), "{done:#?}");
    assert_eq!(never_failed.sql("SELECT count(*) FROM experiments"), ["0"]);
}

#[test]
fn a_command_that_chooses_tests_itself_is_refused() {
    let sandbox = ran(POLLUTED);
    sandbox
        .run("isolate victim --report out.xml --each {name} -- sh run.sh a")
        .refused(3, &["also ran 1 other"]);
    sandbox.run("isolate victim --report out.xml -- sh run.sh").refused(3, &["give --runner, or --each"]);
}

#[test]
fn the_gate_shows_a_failure_s_output_and_a_setting_keeps_it_out_of_the_store() {
    let sandbox = ran(POLLUTED);
    says(&sandbox.run("gate out.xml --launch 2").stdout, &["> cart has 1 TOKEN=***"]);
    sandbox.run("settings set keep_output=false").ok();
    sandbox.run("ingest out.xml --launch 2").ok();
    sandbox.write("t.csv", "launch_id,name,status,output\n3,victim,failed,secret\n");
    sandbox.run("import t.csv").ok();
    assert_eq!(sandbox.sql("SELECT launch_id, position FROM attempts WHERE output IS NOT NULL"), ["1,5"]);
    assert!(!sandbox.run("gate out.xml --launch 4").stdout.contains("cart has"));
}

#[test]
fn import_takes_the_order_and_the_output_from_text_and_from_parquet() {
    let (sandbox, all) = (
        Sandbox::new(),
        "SELECT launch_id, name, status, position, started_at, worker, output FROM attempts",
    );
    sandbox.write("t.csv", "launch_id,name,status,Position,Started At,worker,output\n1,a,fail,2.0,2026-01-01 10:00:00.250,gw0,secret=x\n1,b,ok,,,,fine\n");
    sandbox.run("--project text import t.csv").ok();
    let exported = sandbox
        .command("--project text --output parquet sql")
        .arg(all.replace("output FROM", "'password: x' AS output, 'ghp_' || repeat('a', 36) AS message FROM"))
        .output();
    sandbox.write("t.parquet", exported.unwrap().stdout);
    sandbox.run("--project parquet import t.parquet").ok();
    assert_eq!(
        sandbox.sql("SELECT position, CAST(started_at AS BIGINT) % 1000000, worker, output FROM attempts ORDER BY name, project"),
        ["2,250000,gw0,password: ***", "2,250000,gw0,secret=***", ",,,", ",,,"]
    );
    assert_eq!(sandbox.sql("SELECT DISTINCT message FROM attempts WHERE project = 'parquet'"), ["***"]);
    sandbox.write("t.csv", "launch_id,name,status,position\n1,a,ok,first\n");
    sandbox.run("import t.csv").refused(3, &["t.csv, line 2", "position is \"first\""]);
}
