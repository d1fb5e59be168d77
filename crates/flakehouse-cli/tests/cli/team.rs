//! Owners and fixes.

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

    sandbox.write("CODEOWNERS", "/pay/ @pay\n/pay/ payments\n");
    says(&sandbox.run("owners set CODEOWNERS").stderr, &["CODEOWNERS, line 2: the line is skipped"]);
    sandbox.write("CODEOWNERS", "# Teams\n/pay/ payments\n");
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

#[test]
fn the_digest_holds_the_last_week_against_the_one_before() {
    let (sandbox, mut table) = (Sandbox::new(), "launch_id,launch_time,name,file,status\n".to_owned());
    for (name, file, failing) in [("old", "a.py", [2, 9]), ("@new *one*", "pay/b.py", [9, 12])] {
        for day in 1..=14 {
            let status = if failing.contains(&day) { "failed" } else { "passed" };
            table += &format!("{day},2026-03-{day:02},{name},{file},{status}\n");
        }
    }
    sandbox.pipe("import -", table).ok();
    says(
        sandbox.run("digest").ok(),
        &[
            "8 Mar 2026 to 14 Mar 2026",
            "alone made red: 28.6%, 2 of 7 (before: 14.3%, 1 of 7)",
            "## New flakes\n\n- `@new *one*`: flaked 2 times\n\n## Confirmed fixes\n\n- None.",
            "- `old`: flaked 1 time; red launches: 0.5, 0 alone",
        ],
    );
    sandbox.write("CODEOWNERS", "/pay/ @pay\n");
    sandbox.run("owners set CODEOWNERS").ok();
    let own = sandbox.run("digest owner=@pay --public-url https://flakes.example.com");
    says(
        own.ok(),
        &["(before: 0%, 0 of 7)", "/projects/default?owner=%40pay&since=2026-03-08&until=2026-03-15"],
    );
    assert!(!own.ok().contains("`old`"));
    says(sandbox.run("digest until=2026-03-22").ok(), &["No launch was uploaded in this period"]);
    sandbox
        .pipe(
            "--project dev import -",
            "launch_id,launch_time,branch,name,status\n1,2026-03-01,dev,a,failed\n",
        )
        .ok();
    says(sandbox.run("--project dev digest").ok(), &["no launch is on a main branch"]);
    sandbox.run("digest owner=@pya").refused(3, &["@pay"]);
    sandbox.run("digest days=0").refused(3, &["days"]);
    sandbox.run("--project typo digest").refused(3, &["has no results"]);
}
