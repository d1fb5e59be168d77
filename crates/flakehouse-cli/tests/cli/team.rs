//! Owners and fixes, and a launch from the future.

use crate::support::{Sandbox, column, junit, says};

const FLAKY: &str = ".X..X..X.X";

#[test]
fn owners_are_set_from_a_file_and_a_bad_one_changes_nothing() {
    let sandbox = Sandbox::new();
    let table = "launch_id,launch_time,name,file,status\n1,2020-01-01,pays,pay/a.py,passed\n1,2020-01-01,adds,b.py,passed\n";
    sandbox.pipe("import -", table).ok();
    sandbox.write("CODEOWNERS", "/pay/ @pay\n");
    says(sandbox.run("owners set CODEOWNERS").ok(), &["1 rule", "1 case with no owner"]);
    assert_eq!(column(&sandbox.json("query cases owner=none"), "name"), ["adds"]);

    sandbox.write("CODEOWNERS", "* @all\n/pay/ payments\n");
    sandbox.run("owners set CODEOWNERS").refused(3, &["CODEOWNERS, line 2", "payments"]);
    assert_eq!(column(&sandbox.json("owners list"), "owner"), ["@pay", "none"]);
    sandbox.run("query fix_first owner=@all").refused(3, &["@all", "@pay"]);

    sandbox.run("owners clear").ok();
    assert_eq!(column(&sandbox.json("owners list"), "owner"), ["none"]);
}

#[test]
fn a_claimed_fix_is_watched_until_the_case_fails() {
    let sandbox = Sandbox::with_history(&[("pays", FLAKY)]);
    says(sandbox.run("case fixed pays").ok(), &["Fix: watching.", "99% confidence: 22.", "before: 40%"]);
    sandbox.pipe("ingest - --launch again", junit(&[("pays", "declined")])).ok();
    says(sandbox.run("case show pays").ok(), &["Fix: refuted.", "launch again"]);
}

#[test]
fn a_dry_run_tells_of_defects_where_no_flag_changes() {
    let sandbox = Sandbox::with_history(&[("flake", "...X.......X......X.....")]);
    assert_eq!(column(&sandbox.json("recompute --dry-run detector=evidence"), "defect"), ["opened"]);
    says(sandbox.run("recompute --dry-run").ok(), &["no defect would open or close"]);
}

#[test]
fn a_time_in_the_future_is_warned_of_with_or_without_a_refresh() {
    for flag in ["", "--no-refresh"] {
        let line = format!("ingest - --launch late --time 2236-01-01T00:00:00Z {flag}");
        let done = Sandbox::new().pipe(line.trim(), junit(&[("pays", "")]));
        done.ok();
        assert_eq!(done.stderr.matches("dated in the future").count(), 1, "{}", done.stderr);
    }
}

#[test]
fn raw_csv_imports_again_unchanged() {
    let sandbox = Sandbox::new();
    let report = junit(&[("=1+1", "-1 is not 1"), ("'quoted", "")]);
    sandbox.pipe("ingest - --launch 1 --label runner=a,b", report).ok();
    let all = "SELECT * EXCLUDE (project, case_id) FROM attempts ORDER BY name";
    let exported = sandbox.pipe("--output raw-csv sql", all);
    let copy = Sandbox::new();
    copy.pipe("import -", exported.ok()).ok();
    assert_eq!(copy.sql(all), sandbox.sql(all));
}
