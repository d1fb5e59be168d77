//! `check`.

use crate::support::{Sandbox, says};

#[test]
fn damage_is_named_with_exit_1_until_it_is_repaired() {
    let sandbox = Sandbox::with_history(&[("adds", "..X")]);
    sandbox.run("--project mistyped check").refused(3, &["no project"]);
    says(sandbox.run("check").ok(), &["no damage"]);

    std::fs::remove_dir_all(sandbox.path(".flakehouse/state/project=default/tables/case_scores")).unwrap();
    let found = sandbox.run("check");
    assert_eq!(found.code, Some(1));
    says(&found.stdout, &["tables/case_scores/", "missing", "--repair"]);
    says(sandbox.run("check --repair").ok(), &["2 faults repaired"]);
    assert_eq!(sandbox.sql("SELECT executions FROM case_scores"), ["3"]);
}
