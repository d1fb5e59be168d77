//! `retry_advice`, against counts that are known from how the history is made.

use std::fmt::Write;

use chrono::TimeDelta;
use flakehouse::Queries;

use crate::support::{cells, import, memory, pairs, time_of};

/// The attempts of a case in the launch `n`, of 200 in each of two environments.
fn attempts(case: &str, n: usize, environment: &str) -> &'static str {
    match (case, n % 4) {
        ("quick", 1) => "FP",
        ("sticky", 1) if environment == "linux" && n % 8 == 1 => "FP",
        ("sticky", 1) if environment == "linux" => "FFP",
        ("hopeless", 1) if n % 8 == 1 => "FFFP",
        ("hopeless", 1) => "FFFF",
        ("unretried", 1) => "F",
        // As Vitest reports them: retries that all failed leave no trace.
        ("half_told", 1) if n % 8 == 1 => "F",
        ("half_told", 1) if environment == "linux" => "FP",
        ("seldom", 1) if n > 180 && environment == "linux" => "FP",
        // Its failures are a regression's, and say nothing about retries.
        ("quick", _) if (102..=104).contains(&n) && environment == "mac" => "FFFF",
        _ => "P",
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_retry_is_measured_among_the_failures_that_reached_it() {
    let mut table = "launch_id,launch_time,environment,name,status,duration_ms\n".to_owned();
    for (n, environment) in (1..=200).flat_map(|n| [(n, "linux"), (n, "mac")]) {
        for case in ["quick", "sticky", "hopeless", "unretried", "half_told", "seldom", "solid"] {
            for letter in attempts(case, n, environment).chars() {
                let status = if letter == 'P' { "passed" } else { "failed" };
                writeln!(table, "{n},{:?},{environment},{case},{status},10", time_of(n)).unwrap();
            }
        }
    }
    let shown = "name failures hidden first_rescued second_tried second_rescued second_ms advice";
    assert_eq!(
        advice(&table, "red_chance=0.02", shown).await,
        [
            "quick 100 100 1 0 NULL 0 One retry is enough.",
            "hopeless 100 50 0 100 0 1000 Three retries are not enough: fix it.",
            "sticky 50 50 0.5 25 1 250 2 retries are enough.",
            "half_told 75 25 1 0 NULL 0 Too few retries to tell: 25 first, 0 second and 0 third.",
            "seldom 5 5 1 0 NULL 0 Too few retries to tell: 5 first, 0 second and 0 third.",
            "unretried 100 0 NULL 0 NULL 0 Too few retries to tell: none is recorded.",
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_calm_before_a_relapse_does_not_make_a_flake_rare() {
    let mut table = "launch_id,launch_time,name,status\n".to_owned();
    for n in 1..=1500 {
        let time = time_of(1) + TimeDelta::hours(n);
        // Six failures in 1,500 launches would need no retry.
        if n == 1 || n > 1460 && n % 8 == 0 {
            writeln!(table, "{n},{time:?},relapsed,failed").unwrap();
        }
        writeln!(table, "{n},{time:?},relapsed,passed").unwrap();
    }
    assert_eq!(
        advice(&table, "red_chance=0.01", "launches failures advice").await,
        ["1500 6 Too few retries to tell: 6 first, 0 second and 0 third."]
    );
}

/// These columns of the advice on a table of attempts, a line for each flake.
async fn advice(table: &str, parameters: &str, columns: &str) -> Vec<String> {
    let project = memory().project("default").unwrap();
    import(&project, table.as_bytes()).await.unwrap();
    project.refresh().await.unwrap();

    let (session, queries) = (project.session().await.unwrap(), Queries::built_in());
    let rows = session.query(queries.get("retry_advice").unwrap(), &pairs(parameters)).await.unwrap();
    let rows = rows.select_columns(&columns.split(' ').collect::<Vec<_>>()).unwrap().collect().await.unwrap();
    cells(&rows).iter().map(|row| row.join(" ")).collect()
}
