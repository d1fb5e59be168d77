//! The short ways to a case's window and to its companions change no row.

use std::fmt::Write;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::operators::answer;
use super::support::{assert_same, import, rows, seeds, statuses, time_of, with_settings};
use crate::Project;
use crate::catalog::{Views, own_context};

const HEADER: &str = "launch_id,launch_time,environment,branch,commit_sha,suite,name,attempt,status\n";
const CASES: usize = 30;
const LAUNCHES: usize = 130;

/// Every flake with every other, counted from their runs.
const ALL_PAIRS: &str = "
    WITH runs AS (
        SELECT case_id, environment, failed, unnest(CASE WHEN failed THEN [number] ELSE passed_in END) AS its
        FROM failing_cases JOIN defined ON failing_id = case_id
        WHERE on_main AND verdict = 'flaky' AND (failed AND launch_time < since) IS NOT TRUE
    ),
    others AS (
        SELECT DISTINCT f.case_id AS partner_id, f.environment AS theirs_in, number
        FROM job_failures f
        JOIN cause_launches ON numbered_id = launch_id AND numbered_environment = f.environment
        JOIN case_verdicts v ON f.case_id = v.case_id
        WHERE on_main AND verdict = 'flaky' AND NOT gone
    ),
    pairs AS (
        SELECT case_id, partner_id, max(own) AS own, max(n) AS n, count(*) FILTER (WHERE failed) AS together, count(*) AS theirs
        FROM (SELECT *, sum(CAST(failed AS BIGINT)) OVER track AS own, count(*) OVER track * 1e0 AS n FROM runs WINDOW track AS (PARTITION BY case_id, environment))
        JOIN others ON environment = theirs_in AND its = number AND case_id <> partner_id
        GROUP BY case_id, environment, partner_id
    )
    SELECT case_id, partner_id, together, phi
    FROM (SELECT *, (together * n - own * theirs) / NULLIF(sqrt((n - own) * (n - theirs) * own * theirs), 0) AS phi FROM pairs)
    WHERE together >= 5 AND phi >= GREATEST(0.5, 5 / sqrt(n))
    QUALIFY row_number() OVER (PARTITION BY case_id ORDER BY phi DESC, together DESC, partner_id) <= 3";

/// Two environments, pull requests and some outages. Eight cases mostly fail together, six always do, and
/// the others by themselves. Some of each kind are young.
fn table(random: &mut StdRng) -> String {
    let mut table = HEADER.to_owned();
    for at in 1..=LAUNCHES {
        let branch = if random.random_bool(0.8) { "main" } else { "pr" };
        for environment in ["linux", "mac"] {
            let [loose, tight] = [0.15, 0.12].map(|rate| random.random_bool(rate));
            for case in (0..CASES).filter(|case| case % 5 > 0 || at > 90) {
                let fails = match case {
                    ..8 => random.random_bool(if loose { 0.85 } else { 0.03 }),
                    8..14 => tight,
                    _ => case % 2 == 0 && random.random_bool(0.1),
                };
                let letter = match random.random_range(0..60) {
                    _ if at % 40 == 0 && environment == "mac" => 'F',
                    _ if fails => *['R', 'R', 'F'].choose(random).unwrap(),
                    0 => '-',
                    1 => '.',
                    _ => 'P',
                };
                for (attempt, status) in (1..).zip(statuses(letter)) {
                    let (time, status) = (time_of(at), status.as_str());
                    writeln!(
                        table,
                        "{at},{time:?},{environment},{branch},c{at},cart,{case},{attempt},{status}"
                    )
                    .unwrap();
                }
            }
        }
    }
    table
}

async fn assert_short_ways_hold(project: &Project, label: &str) {
    let (views, context) = (Views::of(&project.snapshot().await.unwrap()), own_context(project.store()));
    let names =
        ["cause_windows", "cause_launches", "failing_cases", "companions", "job_failures", "case_verdicts"];
    let plans = names.map(|name| (name, views.scan(name).unwrap().build().unwrap()));
    for (name, plan) in plans.into_iter().chain([("defined", views.plan("cause_windows").unwrap())]) {
        context.register_table(name, project.frame(plan).into_view()).unwrap();
    }
    let sorted = async |sql: &str| answer(&context, sql).await.unwrap();
    let plan = sorted("EXPLAIN SELECT * FROM cause_windows").await.concat();
    assert!(!plan.contains("Join"), "{label}: the store does not give the windows: {plan}");

    let windows = |table| {
        format!(
            "SELECT * REPLACE (array_sort(passed_in) AS passed_in) FROM {table} JOIN failing_cases ON failing_id = case_id"
        )
    };
    let expected = sorted(&windows("defined")).await;
    assert_same(&sorted(&windows("cause_windows")).await, &expected, label);

    let expected = sorted(ALL_PAIRS).await;
    assert!(expected.len() >= 15, "{label}: few companions");
    assert_same(&sorted("SELECT case_id, partner_id, together, phi FROM companions").await, &expected, label);
}

#[tokio::test(flavor = "multi_thread")]
async fn windows_and_companions_are_those_that_every_run_and_pair_show() {
    for (seed, mut random) in seeds(2) {
        let project = with_settings("verdict_window=70").await;
        import(&project, table(&mut random).as_bytes()).await.unwrap();
        project.refresh().await.unwrap();
        assert!(!rows(&project, "SELECT * FROM incidents").await.is_empty(), "seed {seed}");
        assert_short_ways_hold(&project, &format!("seed {seed}")).await;
        project.compact(Some(time_of(60))).await.unwrap();
        // A late attempt brings an expired launch back, among others that stay so.
        let late = format!("{HEADER}50,{:?},linux,main,c50,cart,1,3,passed\n", time_of(LAUNCHES));
        import(&project, late.as_bytes()).await.unwrap();
        project.refresh().await.unwrap();
        assert_short_ways_hold(&project, &format!("seed {seed}, after an expiry")).await;
    }
}
