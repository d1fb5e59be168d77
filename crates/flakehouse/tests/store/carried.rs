//! A refresh judges from the few runs that it carries, and must find what all of them would show.

use std::fmt::Write;

use flakehouse::Project;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::support::{assert_same, dump, import, paths, read, rows, seeds, statuses, time_of, with_settings};

const LAUNCHES: usize = 420;
const HEADER: &str = "launch_id,launch_time,environment,branch,commit_sha,suite,name,status\n";

/// Habits last long, so that streaks and spells begin before the window.
fn letters(random: &mut StdRng) -> Vec<char> {
    let rare = format!("{}FR", "P".repeat(50));
    let habits = ["P", "P", "F", "PPPF", "FFFFFFFFFP", "PP-.", ".", &rare];
    let mut letters = Vec::new();
    while letters.len() < LAUNCHES {
        let (habit, length) = (habits.choose(random).unwrap(), *[3, 12, 60, 240].choose(random).unwrap());
        letters.extend((0..length).map(|_| *habit.as_bytes().choose(random).unwrap() as char));
    }
    letters
}

/// The lines of each launch. Some test a commit again, or a pull request, or in another environment.
fn launches(random: &mut StdRng) -> Vec<String> {
    let (cases, mut commit): (Vec<_>, _) = ((0..9).map(|_| letters(random)).collect(), 0);
    let launch = |at: usize| {
        commit += usize::from(random.random_bool(0.8));
        let environment = if random.random_bool(0.85) { "linux" } else { "mac" };
        let branch = if random.random_bool(0.85) { "main" } else { "pr" };
        let (time, mut lines) = (time_of(at + 1), String::new());
        for (name, letters) in cases.iter().enumerate() {
            for status in statuses(letters[at]) {
                writeln!(lines, "{at},{time:?},{environment},{branch},c{commit},cart,{name},{status}")
                    .unwrap();
            }
        }
        lines
    };
    (0..LAUNCHES).map(launch).collect()
}

async fn add(project: &Project, launches: &[String]) {
    import(project, format!("{HEADER}{}", launches.concat()).as_bytes()).await.unwrap();
    project.refresh().await.unwrap();
}

/// So large an upload leaves one layer, and no row in it is outdated.
async fn carried_rows(project: &Project) -> u64 {
    let newest = paths(project.store(), "state/project=shop/manifests").await.pop().unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&read(project.store(), &newest).await).unwrap();
    let layers = manifest["tables"]["carried_runs"].as_array().unwrap();
    assert_eq!(layers.len(), 1, "{layers:?}");
    layers[0]["rows"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn verdicts_from_carried_runs_are_those_of_all_runs() {
    let last =
        "SELECT case_id, last_value(verdict ORDER BY launch_time) FROM verdict_history GROUP BY 1 ORDER BY 1";
    for (seed, mut random) in seeds(1) {
        let few = with_settings("verdict_window=50 detector=evidence").await;
        // The rule's window is carried too, and this one holds every run.
        let all = with_settings("verdict_window=50 detector=evidence window=1000").await;
        for batch in launches(&mut random).chunks(LAUNCHES / 6) {
            tokio::join!(add(&few, batch), add(&all, batch));
            let tables = ["case_verdicts", "(SELECT name, opened_at, closed_at FROM defects)"];
            assert_same(&dump(&few, &tables).await, &dump(&all, &tables).await, &format!("seed {seed}"));
        }
        let stored = rows(&few, "SELECT case_id, verdict FROM case_verdicts ORDER BY 1").await;
        assert_same(&stored, &rows(&few, last).await, &format!("seed {seed}"));
        let counts = [carried_rows(&few).await, carried_rows(&all).await];
        assert!(
            3 * counts[0] < 2 * counts[1],
            "seed {seed} leaves out too few runs to show much: {counts:?}"
        );
    }
}
