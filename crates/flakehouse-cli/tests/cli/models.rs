//! `model`, and `--label`.

use crate::support::{Sandbox, column, junit};

#[test]
fn a_file_becomes_a_table_that_slices_by_a_label() {
    let sandbox = Sandbox::new();
    let model = "\u{feff}-- @materialize per_launch\r\n\
        SELECT launch_id, environment, labels['runner'] AS runner, count(*) AS runs FROM case_runs GROUP BY ALL;\r\n";
    sandbox.write("by_runner.sql", model);
    sandbox.run("model add by_runner.sql").ok();
    sandbox.write("report.xml", junit(&[("adds", ""), ("pays", "")]));
    sandbox.run("ingest report.xml --launch 1 --label runner").refused(3, &["KEY=VALUE"]);
    sandbox.run("ingest report.xml --launch 1 --label runner=spot").ok();
    assert_eq!(sandbox.sql("SELECT runner, runs FROM by_runner"), ["spot,2"]);
    assert_eq!(column(&sandbox.json("model list"), "name"), ["by_runner"]);

    sandbox.run("model remove by_runner").ok();
    sandbox.run("model remove by_runner").refused(3, &["no model"]);
    sandbox.run("model add absent.sql").refused(3, &["absent.sql"]);
}
