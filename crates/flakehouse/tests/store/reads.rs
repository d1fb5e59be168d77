//! What work reads: the requests of an upload do not grow with history, and trends read no attempts.

use std::sync::Arc;

use bytes::Bytes;
use flakehouse::{GateRules, Projects, Queries, Store};
use object_store::memory::InMemory;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{import, launch, paths, read, report, rows, time_of, upload};
use crate::watched::Watched;

async fn history(launches: usize) -> Arc<InMemory> {
    let objects = Arc::new(InMemory::new());
    let project = Watched::new(objects.clone()).store().project("shop").unwrap();
    upload(&project, 1, &[("a", &"PF".repeat(launches / 2)), ("b", &"P".repeat(launches))]).await;
    project.refresh().await.unwrap();
    objects
}

#[tokio::test]
async fn a_new_launch_makes_the_same_requests_at_any_history() {
    let mut counts = Vec::new();
    for launches in [20, 200] {
        let watched = Watched::new(history(launches).await);
        let project = watched.store().project("shop").unwrap();
        upload(&project, launches + 1, &[("a", "P"), ("b", "F")]).await;
        assert_eq!(project.refresh().await.unwrap().uploads, 1);
        counts.push(watched.requests().len());
    }
    assert_eq!(counts[0], counts[1]);
}

/// The rows in the files that the upload of one more launch reads, and in those that it writes. Each
/// of 60 cases has passed in the last `passed` of 300 launches, and a thirtieth of those came one by one.
async fn rows_of_an_upload(passed: usize) -> [u64; 2] {
    let (objects, mut table) =
        (Arc::new(InMemory::new()), "launch_id,launch_time,suite,name,status\n".to_owned());
    let names: Vec<_> = (0..60).map(|case| case.to_string()).collect();
    let project = Watched::new(objects.clone()).store().project("shop").unwrap();
    let header = table.clone();
    for at in 1..=300 {
        let (time, flake) = (time_of(at), if at % 3 == 0 { "failed" } else { "passed" });
        table += &format!("{at},{time:?},cart,flake,{flake}\n");
        table.extend(
            names
                .iter()
                .filter(|_| at + passed > 300)
                .map(|name| format!("{at},{time:?},cart,{name},passed\n")),
        );
        if at + passed / 30 >= 300 {
            import(&project, std::mem::replace(&mut table, header.clone()).as_bytes()).await.unwrap();
            project.refresh().await.unwrap();
        }
    }

    let watched = Watched::new(objects);
    let cases: Vec<_> = names.iter().map(|name| (name.as_str(), "P")).chain([("flake", "F")]).collect();
    let watching = watched.store().project("shop").unwrap();
    upload(&watching, 301, &cases).await;
    watching.refresh().await.unwrap();
    counted_rows(project.store(), &watched.requests()).await
}

/// The rows in the files that these `requests` read, and in those that they wrote.
async fn counted_rows(store: &Store, requests: &[String]) -> [u64; 2] {
    let mut counts = [0, 0];
    for request in requests.iter().filter(|request| request.ends_with(".parquet")) {
        let (verb, path) = request.split_once(' ').unwrap();
        let file = SerializedFileReader::new(Bytes::from(read(store, path).await)).unwrap();
        counts[usize::from(verb != "get")] += file.metadata().file_metadata().num_rows() as u64;
    }
    counts
}

#[tokio::test]
async fn the_rows_that_an_upload_reads_and_writes_do_not_grow_with_the_passes_in_history() {
    let (few, many) = (rows_of_an_upload(20).await, rows_of_an_upload(300).await);
    assert_eq!(few, many);
    assert!(many.iter().all(|rows| (300..2_000).contains(rows)), "{many:?}");
}

#[tokio::test]
async fn a_small_jobs_next_upload_writes_the_rows_of_no_other_case() {
    let watched = Watched::new(Arc::new(InMemory::new()));
    let (project, names) =
        (watched.store().project("shop").unwrap(), (0..20_000).map(|case| case.to_string()));
    let names: Vec<_> = names.collect();
    upload(&project, 1, &names.iter().map(|name| (name.as_str(), "P")).collect::<Vec<_>>()).await;
    project.refresh().await.unwrap();
    let mut earlier = 0;
    for at in [2, 3] {
        earlier = watched.requests().len();
        upload(&project, at, &[("7", "F"), ("new", "P")]).await;
        project.refresh().await.unwrap();
    }
    let written = counted_rows(project.store(), &watched.requests()[earlier..]).await[1];
    assert!((2..100).contains(&written), "{written}");
    let scores = "SELECT executions, failures, count(*) FROM case_scores GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(rows(&project, scores).await, ["1 0 19999", "2 0 1", "3 2 1"]);
}

#[tokio::test]
async fn an_upload_writes_one_file_of_each_table_however_many_threads_share_it() {
    let watched = Watched::new(Arc::new(InMemory::new()));
    let project = watched.store().project("shop").unwrap();
    let names: Vec<_> = (0..5_000).map(|case| case.to_string()).collect();
    upload(&project, 1, &names.iter().map(|name| (name.as_str(), "F")).collect::<Vec<_>>()).await;
    project.refresh().await.unwrap();
    let files = paths(project.store(), "state").await;
    for table in ["case_outcomes", "notable_attempts", "case_scores", "latest_tracks", "case_verdicts"] {
        let own = files.iter().filter(|path| path.contains(&format!("/{table}/0")));
        assert_eq!(own.count(), 1, "{table}");
    }
}

#[tokio::test]
async fn trends_and_lists_read_no_attempts() {
    let watched = Watched::new(history(20).await);
    let session = watched.store().project("shop").unwrap().session().await.unwrap();
    let holds_attempts =
        |request: &String| request.starts_with("get results/") || request.contains("/bundles/");
    let reads_attempts = || watched.requests().iter().any(holds_attempts);
    let queries = Queries::built_in();
    for name in ["overview", "flake_rate_by_day", "retry_burden_by_day", "launches", "flagged", "defects"] {
        session.query(queries.get(name).unwrap(), &[]).await.unwrap().collect().await.unwrap();
        assert!(!reads_attempts(), "{name}");
    }
    session.sql("SELECT * FROM case_runs").await.unwrap().collect().await.unwrap();
    assert!(reads_attempts());
}

#[tokio::test]
async fn the_gate_makes_few_requests_however_many_uploads_are_loose() {
    let watched = Watched::new(history(48).await);
    let project = watched.store().project("shop").unwrap();
    let judged = project.gate(&launch(49), &report(&[("b", 'F')]), &GateRules::default()).await.unwrap();
    assert!(!judged.passed);
    assert!(watched.requests().len() <= 30, "{:#?}", watched.requests());
}

#[tokio::test]
async fn a_filter_on_project_reads_no_other() {
    let objects = history(2).await;
    upload(&Watched::new(objects.clone()).store().project("other").unwrap(), 1, &[("a", "P")]).await;
    let watched = Watched::new(objects);
    let session = watched.store().session(Projects::All).await.unwrap();
    let found = session.sql("SELECT * FROM case_scores WHERE project = 'shop'").await.unwrap();
    assert_eq!(found.count().await.unwrap(), 2);
    assert!(!watched.requests().concat().contains("other"), "{:#?}", watched.requests());
}
