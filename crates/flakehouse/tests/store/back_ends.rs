//! One suite for every back end.

use std::io::Cursor;
use std::sync::Arc;

use flakehouse::{Decision, Launch, Projects, Store};
use futures::future::try_join_all;
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

use crate::support::{
    assert_same, cells, decide, dump, launch, memory, pairs, paths, report, rows, time_of, unretained, upload,
};
use crate::watched::{Fault, Watched};

#[tokio::test(flavor = "multi_thread")]
async fn memory_keeps_the_guarantees() {
    suite(&memory()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_keeps_the_guarantees() {
    let folder = tempfile::tempdir().unwrap();
    suite(&Store::open(folder.path().join("100% née/store").to_str().unwrap()).unwrap()).await;
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an S3 server: run it under .ci/with-minio"]
async fn s3_keeps_the_guarantees() {
    let bucket = std::env::var("FLAKEHOUSE_TEST_S3").expect("FLAKEHOUSE_TEST_S3 names a bucket");
    suite(&Store::open(&format!("{bucket}/{}", uuid::Uuid::new_v4())).unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an Azure emulator: run it under .ci/with-azurite"]
async fn azure_keeps_the_guarantees() {
    let container = std::env::var("FLAKEHOUSE_TEST_AZURE").expect("FLAKEHOUSE_TEST_AZURE names a container");
    suite(&Store::open(&format!("{container}/{}", uuid::Uuid::new_v4())).unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_cut_short_leaves_the_project_whole_or_empty() {
    let objects = Arc::new(InMemory::new());
    let project = Store::new(objects.clone()).project("p").unwrap();
    upload(&project, 1, &[("a", "PF")]).await;
    project.compact(None).await.unwrap();
    upload(&project, 3, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    upload(&project, 4, &[("a", "F")]).await;

    let counts = "SELECT (SELECT count(*) FROM attempts) a, (SELECT count(*) FROM case_scores) s";
    for request in 0.. {
        let objects = Arc::new(objects.fork());
        let failing = Watched::new(objects.clone()).strike(request, Fault::Refused);
        let outcome = failing.store().project("p").unwrap().delete().await;
        let project = Store::new(objects).project("p").unwrap();
        let left = rows(&project, counts).await;
        assert!(left == ["0 0"] || (left == ["4 1"] && outcome.is_err()), "request {request}: {left:?}");
        project.delete().await.unwrap();
        assert_eq!(paths(project.store(), "").await, [""; 0]);
        if failing.requests().len() <= request {
            break;
        }
    }
}

async fn suite(store: &Store) {
    let store = &unretained(store.clone());
    names_stay_names(store).await;
    an_upload_counts_once(store).await;
    writers_race(store).await;
    compaction_changes_no_table(store).await;
    a_deleted_launch_can_be_uploaded_again(store).await;
    a_deleted_project_is_gone(store).await;
    one_of_two_large_objects_takes_a_path(store).await;
    a_newer_format_is_refused(store).await;
}

async fn names_stay_names(store: &Store) {
    let mut names = ["..", "../out", "a/b", "a%2Fb", "a=b", "café ☕", "it's \"x\""];
    names.sort_unstable();
    for name in names {
        let project = store.project(name).unwrap();
        project.upload(&Launch::new(name), &report(&[(name, 'P')])).await.unwrap();
        project.refresh().await.unwrap();
    }
    assert_eq!(store.projects().await.unwrap(), names);
    let sql =
        "SELECT project, launch_id, name FROM attempts JOIN case_scores USING (project, name) ORDER BY 1";
    let session = store.session(Projects::All).await.unwrap();
    let found = cells(&session.sql(sql).await.unwrap().collect().await.unwrap());
    assert_eq!(found, names.map(|name| [name; 3]));
}

async fn an_upload_counts_once(store: &Store) {
    let project = store.project("once").unwrap();
    // With no stated time, each sending defaults to another.
    let send = || async { project.upload(&Launch::new("1"), &report(&[("a", 'R')])).await.unwrap().created };
    assert_eq!((send().await, send().await), (true, false));
    upload(&project, 2, &[("a", "P")]).await;
    assert_eq!(project.compact(None).await.unwrap().files_merged, 2);

    send().await;
    assert_eq!(rows(&project, "SELECT count(*) FROM attempts").await, ["3"]);
    let changes = project.refresh().await.unwrap();
    assert_eq!((changes.uploads, changes.repeats), (0, 1));
    project.compact(None).await.unwrap();
    assert_eq!(paths(store, "results/project=once").await.len(), 1);
    assert_eq!(rows(&project, "SELECT executions, retries FROM case_scores").await, ["2 1"]);
}

async fn writers_race(store: &Store) {
    let project = store.project("race").unwrap();
    let writers = (1..=12).map(|number| {
        let project = project.clone();
        tokio::spawn(async move {
            upload(&project, number, &[("a", if number % 2 == 0 { "P" } else { "F" })]).await;
            project.refresh().await.unwrap();
        })
    });
    try_join_all(writers).await.unwrap();
    assert_eq!(rows(&project, "SELECT executions, flaky_score FROM case_scores").await, ["12 0.5"]);
    assert_eq!(rows(&project, "SELECT status FROM defects").await, ["open"]);
}

async fn compaction_changes_no_table(store: &Store) {
    let project = store.project("tidy").unwrap();
    decide(&project, Decision::Settings(pairs("window=4 min_executions=4"))).await.unwrap();
    for (first, letters) in [(1, "PFPF"), (5, "PPPP"), (9, "RFPF")] {
        upload(&project, first, &[("a", letters), ("b", "PP-R")]).await;
        project.refresh().await.unwrap();
    }
    let tables = ["attempts", "case_scores", "defects", "defect_events", "triage", "launches"];
    let before = dump(&project, &tables).await;
    let compacted = project.compact(None).await.unwrap();
    assert_eq!((compacted.files_merged, compacted.files_written), (12, 1));
    assert_same(&dump(&project, &tables).await, &before, "after compaction");
    assert_eq!(paths(store, "results/project=tidy").await.len(), 1);
    assert_eq!(paths(store, "state/project=tidy/manifests").await.len(), 1);
    assert_eq!(paths(store, "state/project=tidy/tables/case_scores").await.len(), 1);

    assert_eq!(project.compact(Some(time_of(9))).await.unwrap().attempts_dropped, 18);
    assert_eq!(rows(&project, "SELECT min(launch_time) FROM attempts").await, ["2026-01-03T00:00"]);
    assert_eq!(rows(&project, "SELECT status FROM defects ORDER BY opened_at").await, ["closed", "open"]);
}

async fn a_deleted_launch_can_be_uploaded_again(store: &Store) {
    let project = store.project("deleted").unwrap();
    upload(&project, 1, &[("a", "PFP")]).await;
    project.compact(None).await.unwrap();
    decide(&project, Decision::DeleteLaunch { launch_id: "2".into(), environment: None }).await.unwrap();
    let counts = "SELECT passes, failures FROM case_scores";
    assert_eq!(rows(&project, counts).await, ["2 0"]);

    for number in [1, 2] {
        project.upload(&launch(number), &report(&[("a", ['P', 'F'][number - 1])])).await.unwrap();
    }
    project.refresh().await.unwrap();
    assert_eq!(rows(&project, counts).await, ["2 1"]);
    project.compact(None).await.unwrap();
    assert_eq!(rows(&project, "SELECT launch_id FROM attempts ORDER BY 1").await, ["1", "2", "3"]);
}

async fn a_deleted_project_is_gone(store: &Store) {
    let (before, project) = (store.projects().await.unwrap(), store.project("tid").unwrap());
    upload(&project, 1, &[("a", "PF")]).await;
    project.refresh().await.unwrap();
    let damaged = "state/project=tid/manifests/000000000009.json";
    store.objects().put(&damaged.into(), "{".into()).await.unwrap();
    assert!(project.delete().await.unwrap() > 3);
    assert_eq!((store.projects().await.unwrap(), project.delete().await.unwrap()), (before, 0));

    upload(&project, 1, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    assert_eq!(rows(&project, "SELECT executions FROM case_scores").await, ["1"]);
}

async fn one_of_two_large_objects_takes_a_path(store: &Store) {
    let (path, contents) = ("large".into(), [b"0123456", b"abcdefg"].map(|text| text.repeat(5 << 20)));
    let racing = contents.iter().map(|content| store.create(&path, Cursor::new(content)));
    let created = try_join_all(racing).await.unwrap();
    assert_ne!(created[0], created[1]);
    let stored = store.objects().get(&path).await.unwrap().bytes().await.unwrap();
    assert!(stored == contents[usize::from(created[1])]);
}

async fn a_newer_format_is_refused(store: &Store) {
    let path = "state/project=future/manifests/000000000001.json";
    store.objects().put(&path.into(), r#"{"format": 99}"#.into()).await.unwrap();
    let error = store.project("future").unwrap().refresh().await.unwrap_err().to_string();
    assert!(error.starts_with(&format!("{path} is in store format 99")), "{error}");
}
