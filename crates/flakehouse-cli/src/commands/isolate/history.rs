//! What history gives the experiment to try.

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::runners::{Selector, Test};
use crate::app::App;

/// How many whole orders are tried.
const ORDERS: usize = 3;

pub(super) struct Leads {
    /// The lists of tests to run before the case: its suspects first, and then whole orders.
    pub(super) lists: Vec<Vec<Test>>,
    /// Whether those are the very orders in which it ended otherwise than it does alone.
    pub(super) are_exact: bool,
}

pub(super) async fn leads(
    app: &App,
    selector: &Selector,
    (id, case): (&str, &Test),
    fails_alone: bool,
) -> Result<Leads> {
    let by_id = [("case_id", id)];
    let (suspects, runs) =
        futures::try_join!(app.rows("suspects", &by_id), app.rows("case_history", &by_id))?;
    let runs = runs.iter().filter(|run| run["outcome"].is_string()).collect_vec();
    let is_other = |run: &&&Value| (run["outcome"] == "fail" || run["flaky_run"] == true) != fails_alone;
    let others = runs.iter().filter(is_other).take(ORDERS).collect_vec();

    let (mut are_exact, mut orders, mut known) =
        (!selector.is_parallel() && !others.is_empty(), Vec::new(), Vec::new());
    for run in if others.is_empty() { runs.iter().take(1).collect() } else { others } {
        let [launch, environment] =
            ["launch_id", "environment"].map(|field| (field, run[field].as_str().unwrap_or_default()));
        let job = app.rows("running_order", &[by_id[0], launch, environment]).await?;
        // Without an order, any test of the job may have come first.
        let is_ordered = selector.takes_order() && run["position"].is_number();
        are_exact &= is_ordered;
        let before = job
            .iter()
            .take_while(|row| !is_ordered || row["case_id"] != id)
            .filter(|row| row["case_id"] != id);
        are_exact &=
            before.clone().all(|row| row["skipped"] == true || selector.may_precede(&Test::of(row), case));
        orders.push(before.map(Test::of).filter(|test| selector.may_precede(test, case)).collect_vec());
        known.extend(job.iter().filter(|row| row["case_id"] != id).map(Test::of));
    }
    // One order is tried again, in case its effect is not certain. A runner that takes none has its shuffles.
    let tries = if selector.takes_order() { ORDERS } else { 1 };

    let accused = |suspect: &Value| {
        let is_accused = |test: &&Test| {
            suspect["other_suite"] == test.suite
                && suspect["other_name"].as_str().is_none_or(|name| name == test.name)
        };
        known
            .iter()
            .filter(is_accused)
            .unique()
            .filter(|test| selector.may_precede(test, case))
            .cloned()
            .collect_vec()
    };
    let role = if fails_alone { "setter" } else { "polluter" };
    let suspects = suspects.iter().filter(|suspect| suspect["role"] == role).take(ORDERS).map(accused);
    Ok(Leads { lists: suspects.chain(orders.into_iter().cycle().take(tries)).collect(), are_exact })
}
