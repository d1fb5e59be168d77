//! Seeded properties: however results arrive, and whichever engine reads them, the tables agree.

use arrow::array::RecordBatch;
use datafusion::prelude::{SessionConfig, SessionContext};
use flakehouse::Decision;
use flakehouse_sim::{Config, Simulator};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::support::{
    assert_same, decide, dump, import, letters, pairs, parquet, project, rows, seeds, upload, with_settings,
};

const CASES: [&str; 5] = ["a", "b", "c", "d", "e"];
const DEFECTS: &str = "(SELECT * EXCLUDE (closed_at) FROM defects)";
const TABLES: &[&str] =
    &["case_scores", "case_verdicts", DEFECTS, "launches", "daily_metrics", "recent_runs"];

#[tokio::test]
async fn launches_and_decisions_in_any_batches_give_the_tables_of_recompute() {
    let mut defects = 0;
    for (seed, mut random) in seeds(8) {
        let settings = ["window=4 min_executions=3", "window=7 min_executions=2 threshold=20"];
        let project = with_settings(settings.choose(&mut random).unwrap()).await;
        let history = CASES.map(|_| letters(&mut random, 30));
        let mut done = 0;
        while done < 30 {
            let end = 30.min(done + random.random_range(1..7));
            let batch = CASES.iter().zip(&history).map(|(name, letters)| (*name, &letters[done..end]));
            upload(&project, done + 1, &batch.collect::<Vec<_>>()).await;
            project.refresh().await.unwrap();
            done = end;

            let case = CASES.choose(&mut random).unwrap().to_string();
            let open = rows(&project, "SELECT min(defect_id) FROM defects WHERE status = 'open'").await;
            let decision = match random.random_range(0..5) {
                0 => Decision::Archive { case },
                1 | 2 => Decision::Restore { case },
                3 => Decision::CloseDefect { defect_id: open[0].clone(), false_positive: random.random() },
                _ => continue,
            };
            // A decision that does not apply is refused, and changes nothing.
            assert!(matches!(decide(&project, decision).await, Ok(_) | Err(flakehouse::Error::Triage(_))));
        }
        let incremental = dump(&project, TABLES).await;
        let changes = project.recompute().await.unwrap();
        assert_same(&incremental, &dump(&project, TABLES).await, &format!("seed {seed}"));
        assert!(changes.opened.is_empty() && changes.closed.is_empty(), "seed {seed}: {changes:?}");
        defects += incremental.iter().filter(|row| row.starts_with(DEFECTS)).count();
    }
    assert!(defects > 50, "the histories are too calm to show much: {defects} defects");
}

/// A history that outgrows a verdict window of 50, with retries, side branches and outages.
fn simulated(seed: u64) -> Vec<RecordBatch> {
    let mix = Config { flaky: 0.25, fixed_flakes: 0.15, regressed: 0.1, fixed: 0.2, ..Config::default() };
    let environments = 1 + seed as u8 % 2;
    let config = Config {
        seed,
        cases: 40,
        launches: 130,
        retries: 1,
        retried: 0.3,
        outages: 0.03,
        environments,
        ..mix
    };
    Simulator::new(config).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_gives_what_the_views_give() {
    for (seed, mut random) in seeds(2) {
        let detector = ["rule", "evidence"][seed.div_ceil(2) as usize % 2];
        let project =
            with_settings(&format!("window=8 min_executions=5 verdict_window=50 detector={detector}")).await;
        let mut launches = &simulated(seed)[..];
        while !launches.is_empty() {
            let (batch, rest) = launches.split_at(launches.len().min(random.random_range(1..25)));
            import(&project, &parquet(batch)).await.unwrap();
            project.refresh().await.unwrap();
            launches = rest;
        }
        let context = format!("seed {seed}");
        let refreshed = dump(&project, TABLES).await;
        assert_ne!(rows(&project, "SELECT count(*) FROM defects").await, ["0"]);

        let newest = "JOIN (SELECT launch_id, environment FROM launches ORDER BY launch_time DESC, 1 DESC, 2 DESC \
            LIMIT 1) USING (launch_id, environment) ORDER BY case_id";
        let scores =
            "case_id, executions, failures, flaky_score, flagged, flake_rate, retry_burden, retry_ms";
        let verdicts = "case_id, verdict";
        for (columns, table, view) in
            [(scores, "case_scores", "score_history"), (verdicts, "case_verdicts", "verdict_history")]
        {
            let stored = rows(&project, &format!("SELECT {columns} FROM {table} ORDER BY case_id")).await;
            let computed = rows(&project, &format!("SELECT {columns} FROM {view} {newest}")).await;
            assert_same(&stored, &computed, &context);
        }

        project.recompute().await.unwrap();
        assert_same(&refreshed, &dump(&project, TABLES).await, &format!("{context}, recomputed"));
        let plain = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(3));
        project.recompute_on(&plain).await.unwrap();
        assert_same(&refreshed, &dump(&project, TABLES).await, &format!("{context}, as tasks"));
    }
}

#[tokio::test]
async fn a_store_of_one_passing_test_passes_its_check_after_each_upload() {
    let project = project();
    for launch in 1..=40 {
        upload(&project, launch, &[("a", "P")]).await;
        project.refresh().await.unwrap();
        if launch % 4 == 0 {
            assert_eq!(project.check().await.unwrap().findings, [], "after {launch}");
        }
    }
}

#[tokio::test]
async fn a_launch_has_one_time_however_many_files_bring_it() {
    let header = "launch_id,launch_time,name,status\n";
    let shards = ["r,2026-01-02T00:10:00Z,late,failed\n", "r,2026-01-01T23:50:00Z,early,passed\n"];
    let (together, apart) = (project(), project());
    import(&together, format!("{header}{}", shards.concat()).as_bytes()).await.unwrap();
    together.refresh().await.unwrap();
    for shard in shards {
        import(&apart, format!("{header}{shard}").as_bytes()).await.unwrap();
        apart.refresh().await.unwrap();
    }
    let since = "(SELECT name FROM case_runs WHERE launch_time >= '2026-01-02T00:00:00Z')";
    let until = "(SELECT name FROM case_runs WHERE launch_time < '2026-01-02T00:00:00Z')";
    let tables =
        [TABLES, &["aliased_attempts", "case_runs", "failure_costs", "message_signatures", since, until]]
            .concat();
    assert_same(&dump(&apart, &tables).await, &dump(&together, &tables).await, "in two files");
    assert_eq!(rows(&apart, "SELECT date, executions FROM daily_metrics").await, ["2026-01-01 2"]);
}

#[tokio::test]
async fn a_preview_shows_what_a_recompute_would_change_and_changes_nothing() {
    let project = with_settings("window=4 min_executions=4").await;
    upload(&project, 1, &[("recent", "PPPPPPFF"), ("earlier", "FFFPPPPP"), ("both", "PFPFPFPF")]).await;
    project.refresh().await.unwrap();
    let version = project.version(0).await.unwrap();

    let preview = project.preview(&pairs("window=8")).await.unwrap().project(&[2, 3]).unwrap();
    assert_eq!(crate::support::cells(&[preview]), [["earlier", "flagged"], ["recent", "cleared"]]);
    assert_eq!(project.version(0).await.unwrap(), version);
}
