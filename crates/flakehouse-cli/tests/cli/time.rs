//! Dates that cannot be meant.

use crate::support::{Sandbox, junit, says};

#[test]
fn a_launch_from_the_future_is_refused() {
    let sandbox = Sandbox::new();
    let done = sandbox.pipe("ingest - --launch late --time 2236-01-01T00:00:00Z", junit(&[("pays", "")]));
    done.refused(3, &[r#""late" is dated in the future"#]);
    let table = "launch_id,launch_time,name,status\n1,2020-01-01,a,passed\n2,2120-01-01,a,passed\n";
    sandbox.pipe("import -", table).refused(3, &[r#""2" is dated in the future, at 2120-01-01"#]);
    assert!(sandbox.is_empty());
}

#[test]
fn all_of_history_expires_only_on_request() {
    let sandbox = Sandbox::with_history(&[("pays", "..X.")]);
    sandbox.run("compact --drop-before 2162-01-01 --yes").refused(3, &["in the future"]);
    sandbox.run("compact --drop-before 2021-01-01").refused(3, &["Every attempt", "--yes"]);
    says(sandbox.run("compact --drop-before 2020-01-01T02:00:00Z").ok(), &["Expired 1 attempt"]);
    says(sandbox.run("compact --drop-before 2021-01-01 --yes").ok(), &["Expired 3 attempts"]);
}
