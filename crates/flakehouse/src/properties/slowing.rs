//! The screen for slower cases changes no row.

use std::fmt::Write;

use chrono::TimeDelta;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::support::{assert_same, import, rows, seeds, time_of, with_settings};

const HEADER: &str =
    "launch_id,launch_time,environment,branch,commit_sha,suite,name,run_attempt,attempt,status,duration_ms\n";
const CASES: usize = 40;
const LAUNCHES: usize = 180;

/// Two files that share some launches. A third of the cases step up by about the least that counts, in one
/// environment or both, and some of those leave an environment.
fn tables(random: &mut StdRng) -> [String; 2] {
    let launches: Vec<_> = (0..LAUNCHES)
        .map(|_| {
            (*["linux", "mac"].choose(random).unwrap(), if random.random_bool(0.85) { "main" } else { "pr" })
        })
        .collect();
    let mut tables = [HEADER.to_owned(), HEADER.to_owned()];
    for case in 0..CASES {
        let (usual, step) = (
            *[20.0, 160.0, 900.0].choose(random).unwrap(),
            random.random_range(70..170) - if case % 8 == 0 { 40 } else { 0 },
        );
        let factor = if case % 3 == 0 { *[1.34, 1.45, 4.0].choose(random).unwrap() } else { 1.0 };
        for (at, &(environment, branch)) in launches.iter().enumerate() {
            if case % 4 == 0 && environment == "mac" && at > 110 {
                continue;
            }
            let is_slow = at >= step && (case % 2 == 1 || environment == "mac");
            // Each attempt has its job's run, its number and its status.
            let attempts: &[_] = match random.random_range(0..if case % 7 == 2 { 9 } else { 60 }) {
                0 => &[(1, 1, "failed")],
                1 => &[(1, 1, "skipped")],
                2..=4 => &[(1, 1, "failed"), (1, 2, "passed")],
                5 => &[(1, 1, "failed"), (1, 2, "failed"), (2, 1, "passed")],
                6 if case % 5 == 0 => &[(1, 1, "passed"), (2, 1, "failed")],
                7 if case % 5 == 0 => &[(1, 1, "passed"), (2, 1, "skipped")],
                8 if case % 5 == 0 => &[(1, 1, "passed"), (1, 1, "passed")],
                _ => &[(1, 1, "passed")],
            };
            for (place, (run, attempt, status)) in attempts.iter().enumerate() {
                let ms: f64 = usual * random.random_range(0.97..1.03) * if is_slow { factor } else { 1.0 };
                let ms = if random.random_ratio(1, 30) { String::new() } else { ms.round().to_string() };
                // Launches arrive in another order than their times have.
                let time = time_of((at + 1) ^ 1) + TimeDelta::minutes(place as i64);
                let launch = format!("{at},{time:?},{environment},{branch},c{at}");
                let table = &mut tables[(at / 100 + place) % 2];
                writeln!(table, "{launch},cart,{case},{run},{attempt},{status},{ms}").unwrap();
            }
        }
    }
    tables
}

#[tokio::test(flavor = "multi_thread")]
async fn the_slower_cases_are_those_that_every_attempt_shows() {
    for (seed, mut random) in seeds(3) {
        let project = with_settings("verdict_window=50").await;
        for table in tables(&mut random) {
            import(&project, table.as_bytes()).await.unwrap();
        }
        project.refresh().await.unwrap();
        let plain = "SELECT * EXCLUDE (slower) FROM case_durations WHERE slower ORDER BY case_id";
        let expected = rows(&project, plain).await;
        assert!(expected.len() >= 3, "seed {seed} has few slower cases");
        let found = rows(&project, "SELECT * FROM slower_cases ORDER BY case_id").await;
        assert_same(&found, &expected, &format!("seed {seed}"));
        let plan = rows(&project, "EXPLAIN SELECT * FROM slower_cases").await.concat();
        assert!(plan.contains("only tracks that may have slowed"), "{plan}");
    }
}
