//! The gate shows its SQL a few of a case's runs, and must find what all the earlier ones would show.

use std::collections::BTreeSet;
use std::fmt::Write;

use datafusion::prelude::{DataFrame, ident, lit};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::support::{assert_same, cells, import, rows, seeds, statuses, time_of, with_settings};
use crate::catalog::{Views, own_context};
use crate::{GateRules, Project};

const LAUNCHES: usize = 200;

/// Habits last long, and some launches meet an outage. Some cases run only on side branches, or on
/// main only in another environment.
fn history(random: &mut StdRng) -> String {
    let mut table = "launch_id,launch_time,environment,branch,commit_sha,name,status,message\n".to_owned();
    let mut habits = ["P"; 24];
    for at in 1..=LAUNCHES {
        let environment = if at % 8 != 4 && random.random_bool(0.8) { "linux" } else { "mac" };
        let branch = if random.random_bool(0.7) { "main".into() } else { format!("pr-{}", at / 12) };
        let commit = (at * 2 / 3).saturating_sub(if at % 9 == 0 { 4 } else { 0 });
        let launch = format!("{at},{:?},{environment},{branch},c{}", time_of(at), commit);
        let is_outage = random.random_ratio(1, 25);
        for (case, habit) in habits.iter_mut().enumerate() {
            // Outages aside, each of the last cases fails once, in a launch that is gated.
            if case >= 10 {
                *habit = if at == LAUNCHES - 12 * (case % 8) { "F" } else { "P" };
            } else if random.random_ratio(1, 25) {
                *habit =
                    ["P", "F", "PPPF", "PPPF", "FFFFP", "PPR", "PPPPPPPPFR", "PF-."].choose(random).unwrap();
            }
            if case == 1 {
                *habit = if environment == "mac" { "F" } else { "PPPF" };
            }
            let is_absent = branch == "main" && (case == 0 || case == 1 && environment == "mac");
            let letter = if is_absent {
                '.'
            } else if is_outage {
                'F'
            } else {
                *habit.as_bytes().choose(random).unwrap() as char
            };
            for status in statuses(letter) {
                let message = ["late", "late", "late", "lost 3", "lost 4"].choose(random).unwrap();
                writeln!(table, "{launch},{case},{status},{message}").unwrap();
            }
        }
    }
    table
}

/// `sql/gate/failures.sql` with nothing picked.
async fn on_every_run(
    project: &Project,
    id: &str,
    failures: &[(String, String)],
) -> crate::Result<Vec<Vec<String>>> {
    let views = Views::of(&project.snapshot().await?);
    let cases = ident("case_id").in_list(failures.iter().map(|(_, case)| lit(case)).collect(), false);
    let reported =
        views.scan("aliased_attempts")?.filter(ident("launch_id").eq(lit(id)).and(cases))?.build()?;
    let own = views.bind_plan("aliased_attempts", reported.clone());
    let is_earlier = ident("launch_time").lt(lit(time_of(id.parse().unwrap()).to_rfc3339()));
    let plan = views
        .bind_plan("gated", crate::gate::gated(&views, id, &GateRules::default())?)
        .bind_plan("counted_runs", views.scan("counted_runs")?.filter(is_earlier)?.build()?)
        .bind_plan("past_signatures", views.plan("message_signatures")?)
        .bind_plan("reported_signatures", own.plan("message_signatures")?)
        .bind_plan("reported_runs", own.plan("case_runs")?)
        .bind_plan("reported_attempts", reported)
        .plan("failures")?;
    Ok(cells(&DataFrame::new(own_context(project.store()).state(), plan).collect().await?))
}

#[tokio::test(flavor = "multi_thread")]
async fn the_gate_gives_the_same_rows_on_its_picks_as_on_every_run() {
    let mut blames = BTreeSet::new();
    for (seed, mut random) in seeds(1) {
        let project = with_settings("verdict_window=50").await;
        import(&project, history(&mut random).as_bytes()).await.unwrap();
        project.refresh().await.unwrap();
        assert_eq!(rows(&project, "SELECT count(*) > 2 FROM incidents").await, ["true"], "seed {seed}");
        for id in (LAUNCHES - 7..=LAUNCHES).map(|at| (at - 11 * (LAUNCHES - at)).to_string()) {
            let failed = format!(
                "SELECT environment, case_id FROM case_runs WHERE launch_id = '{id}' AND first_attempt_failed"
            );
            let failures = rows(&project, &failed).await;
            let failures: Vec<_> = failures
                .iter()
                .filter_map(|row| row.split_once(' '))
                .map(|(job, case)| (job.into(), case.into()))
                .collect();
            if failures.is_empty() {
                continue;
            }
            let found = project.blame(&id, &failures).await.unwrap();
            blames.extend(crate::batch::text(&found, "blame").iter().flatten().map(String::from));
            let [found, expected] = [cells(&[found]), on_every_run(&project, &id, &failures).await.unwrap()]
                .map(|rows| itertools::sorted(rows.iter().map(|row| row.join(" "))).collect::<Vec<_>>());
            assert_same(&found, &expected, &format!("seed {seed}, launch {id}"));
        }
    }
    assert_eq!(blames.len(), 3, "the history is too calm to show much: {blames:?}");
}
