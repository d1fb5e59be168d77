//! A refresh shows its SQL only a few of a case's runs, and must find what all of them would show.

use std::fmt::Write;
use std::sync::Arc;

use chrono::TimeDelta;
use flakehouse::{CodeOwners, Decision, Project, Store};
use object_store::memory::InMemory;
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::support::{
    assert_same, decide, dump, import, pairs, paths, read, rows, seeds, statuses, time_of, write,
};

const CASES: usize = 24;
const LAUNCHES: usize = 480;
const HEADER: &str =
    "launch_id,launch_time,environment,branch,commit_sha,run_attempt,suite,name,file,status,duration_ms\n";
const TABLES: &[&str] = &[
    "case_scores",
    "case_verdicts",
    "case_environments",
    "case_paths",
    "launches",
    "daily_metrics",
    "incidents",
    "job_failures",
    "blamed_failures",
    "launch_owners",
    "recent_runs",
];

/// Habits last long, so that streaks and flaky periods begin before the window. Some cases are
/// seldom calm, and the last ones go early.
fn letters(random: &mut StdRng, case: usize, launches: usize) -> Vec<char> {
    let rare = format!("{}FR", "P".repeat(50));
    let habits = ["P", "P", "P", "F", "PPPF", "FFFFFFFFFP", "PP-.", "PPR", ".", &rare, &rare];
    let chronic = ["PPPF", "FFFFFFFFFP", "PPR", "PPPPPPPPPPF.", &rare];
    let (habits, mut letters) = (if case % 3 == 1 { &chronic[..] } else { &habits }, Vec::new());
    while letters.len() < launches {
        let (habit, length) = (habits.choose(random).unwrap(), *[3, 12, 60, 300].choose(random).unwrap());
        letters.extend((0..length).map(|_| *habit.as_bytes().choose(random).unwrap() as char));
    }
    if case + 2 >= CASES {
        letters[launches / 2..].fill('.');
    }
    letters
}

/// The lines of each upload, oldest first. A launch is two shards with times of their own, and perhaps
/// a re-run. Some test an earlier commit again, or a pull request, or in another environment, or meet an outage.
fn uploads(random: &mut StdRng, launches: usize) -> Vec<String> {
    let (cases, mut commit): (Vec<_>, _) =
        ((0..CASES).map(|case| letters(random, case, launches)).collect(), 0);
    // A longer history begins sooner, since none may end in the future.
    let (mut uploads, sooner) = (Vec::new(), time_of(launches) - time_of(LAUNCHES));
    for at in 0..launches {
        let results: Vec<_> = cases.iter().map(|letters| letters[at]).collect();
        commit += usize::from(random.random_bool(0.75));
        let commit = commit.saturating_sub(3 * usize::from(random.random_ratio(1, 10)));
        let environment = if random.random_bool(0.8) { "linux" } else { "mac" };
        let branch = if random.random_bool(0.8) { "main".into() } else { format!("pr-{}", at / 9) };
        let is_outage = random.random_ratio(1, 40);
        for (run, part) in
            [(1, 0..CASES / 2), (1, CASES / 2..CASES), (2, 0..3 * usize::from(random.random_ratio(1, 12)))]
        {
            let (time, mut lines) =
                (time_of(at + 1) - sooner + TimeDelta::hours(random.random_range(0..9)), String::new());
            for case in part {
                let letter = if run == 2 { 'P' } else { results[case] };
                let file = if case % 5 == 0 && at % 97 > 90 { "moved.py" } else { ["cart.py", ""][case % 2] };
                for status in statuses(if is_outage && letter != '.' { 'F' } else { letter }) {
                    let ms = random.random_range(1..50);
                    writeln!(lines, "{at},{time:?},{environment},{branch},c{commit},{run},cart,{case},{file},{status},{ms}").unwrap();
                }
            }
            uploads.extend(Some(lines).filter(|lines| !lines.is_empty()));
        }
    }
    uploads
}

fn shop(objects: &Arc<InMemory>) -> Project {
    Store::new(objects.clone()).project("shop").unwrap()
}

async fn with_settings(seed: u64) -> Arc<InMemory> {
    let settings = ["detector=evidence", "window=12 threshold=20", "branches=main"][seed as usize % 3];
    let objects = Arc::new(InMemory::new());
    let owners = CodeOwners::read("CODEOWNERS", "cart.py @cart\nmoved.py @moved\n".as_bytes()).unwrap();
    decide(&shop(&objects), Decision::Owners(owners)).await.unwrap();
    decide(&shop(&objects), Decision::Settings(pairs(&format!("verdict_window=50 {settings}"))))
        .await
        .unwrap();
    objects
}

async fn add(project: &Project, uploads: &[String]) {
    import(project, format!("{HEADER}{}", uploads.concat()).as_bytes()).await.unwrap();
    project.refresh().await.unwrap();
}

/// The tables of a copy in which those by case and `launch_checks` are not built, so that their SQL runs on every run.
async fn on_every_run(objects: &InMemory) -> Vec<String> {
    let copy = shop(&Arc::new(objects.fork()));
    let path = paths(copy.store(), "state/project=shop/manifests").await.pop().unwrap();
    let mut manifest: serde_json::Value = serde_json::from_slice(&read(copy.store(), &path).await).unwrap();
    for table in
        ["case_outcomes", "case_scores", "case_paths", "latest_tracks", "deciding_tracks", "launch_checks"]
    {
        manifest["definitions"].as_object_mut().unwrap().remove(table).unwrap();
    }
    write(copy.store(), &path, manifest.to_string().into()).await;
    dump(&copy, TABLES).await
}

#[tokio::test(flavor = "multi_thread")]
async fn each_file_gives_the_same_rows_on_events_as_on_every_run() {
    for (seed, mut random) in seeds(2) {
        let (objects, uploads) = (with_settings(seed).await, uploads(&mut random, LAUNCHES));
        let (project, context) = (shop(&objects), format!("seed {seed}"));
        for batch in uploads.chunks(uploads.len().div_ceil(3)) {
            add(&project, batch).await;
            assert_same(&dump(&project, TABLES).await, &on_every_run(&objects).await, &context);
        }

        project.recompute().await.unwrap();
        let (history, suspect) = match project.settings().await.unwrap().detector.as_str() {
            "evidence" => ("verdict_history", "verdict = 'flaky'"),
            _ => ("score_history", "flagged"),
        };
        let changes = format!(
            "(SELECT case_id, launch_id, {suspect} AS opens FROM {history} QUALIFY opens <> \
             (lag({suspect}) OVER (PARTITION BY case_id ORDER BY launch_time, launch_id, environment) IS TRUE))"
        );
        let found = "(SELECT case_id, opened_launch_id, true FROM defects WHERE close_reason IS DISTINCT FROM 'recomputed' \
            UNION ALL SELECT case_id, closed_launch_id, false FROM defects WHERE close_reason = 'cleared')";
        let sorted =
            async |table: &str| rows(&project, &format!("SELECT * FROM {table} ORDER BY 1, 2")).await;
        let (found, expected) = (sorted(found).await, sorted(&changes).await);
        assert!(expected.len() > 20, "{context} is too calm to show much");
        assert_same(&found, &expected, &context);
    }
}

/// A refresh leaps through such a period, and lists its launches a block at a time.
#[tokio::test(flavor = "multi_thread")]
async fn a_flaky_period_of_a_thousand_launches_begins_where_every_run_shows() {
    for (seed, mut random) in seeds(1) {
        let objects = with_settings(seed).await;
        let project = shop(&objects);
        add(&project, &uploads(&mut random, 1_500)).await;
        let old = format!(
            "SELECT count(*) > 0 FROM case_environments WHERE since < '{:?}'",
            time_of(LAUNCHES) - (time_of(1_100) - time_of(0))
        );
        assert_eq!(rows(&project, &old).await, ["true"], "seed {seed} has no old period");
        assert_same(&dump(&project, TABLES).await, &on_every_run(&objects).await, &format!("seed {seed}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_history_in_any_order_gives_the_tables_of_a_recompute() {
    for (seed, mut random) in seeds(3) {
        let (project, mut uploads) = (shop(&with_settings(seed).await), uploads(&mut random, LAUNCHES));
        // Most arrive about in order, and some very late.
        uploads.chunks_mut(40).for_each(|near| near.shuffle(&mut random));
        for _ in 0..6 {
            let late = uploads.remove(random.random_range(0..uploads.len()));
            uploads.push(late);
        }
        let (bulk, last) = uploads.split_at(uploads.len() - 9);
        let mut batches: Vec<_> = bulk.chunks(bulk.len() / 6).collect();
        batches[1..4].shuffle(&mut random);
        for batch in batches.into_iter().chain(last.chunks(1)) {
            add(&project, batch).await;
        }
        let shape =
            "SELECT (SELECT count(*) FROM incidents) > 2, bool_or(gone), max(runs) FROM case_verdicts";
        assert_eq!(
            rows(&project, shape).await,
            ["true true 50"],
            "seed {seed} lacks incidents, gone cases or full windows"
        );

        let tables = [TABLES, &["(SELECT case_id FROM defects WHERE status = 'open')"]].concat();
        let refreshed = dump(&project, &tables).await;
        assert_eq!(project.check().await.unwrap().findings, [], "seed {seed}");
        project.recompute().await.unwrap();
        assert_same(&refreshed, &dump(&project, &tables).await, &format!("seed {seed}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn expiry_changes_no_later_score_or_verdict() {
    for (seed, mut random) in seeds(1) {
        let (whole, cut, uploads) = (
            shop(&with_settings(seed).await),
            shop(&with_settings(seed).await),
            uploads(&mut random, LAUNCHES),
        );
        let (older, newer) = uploads.split_at(uploads.len() - 30);
        tokio::join!(add(&whole, older), add(&cut, older));
        let periods = ["blamed_failures", "launch_owners", "trend"];
        assert!(cut.compact(Some(time_of(LAUNCHES - 40))).await.unwrap().attempts_dropped > 5_000);
        assert_same(&dump(&cut, &periods).await, &dump(&whole, &periods).await, &format!("seed {seed}"));
        tokio::join!(add(&whole, newer), add(&cut, newer));
        let tables = ["case_scores", "case_verdicts", "case_paths", "recent_runs"];
        assert_same(&dump(&cut, &tables).await, &dump(&whole, &tables).await, &format!("seed {seed}"));
        assert!(cut.check().await.unwrap().is_sound(), "seed {seed}");
    }
}
