//! Parquet that other programs drop under `results/`.

use std::process::Command;

use flakehouse::{Project, Store};
use object_store::ObjectStoreExt;

use crate::support::{parquet, paths, project, read, rows, upload, write};

/// A file with the rows that `sql` gives.
async fn file(project: &Project, sql: &str) -> Vec<u8> {
    parquet(&project.session().await.unwrap().sql(sql).await.unwrap().collect().await.unwrap())
}

async fn drop_in(project: &Project, name: &str, content: Vec<u8>) {
    let path = format!("results/project=shop/date=2026-01-05/{name}");
    project.store().objects().put(&path.into(), content.into()).await.unwrap();
}

const LAUNCH: &str = "SELECT 'x' AS launch_id, TIMESTAMP '2026-01-05 00:00:00' AS launch_time, 'cart' AS suite, \
    'a' AS name, column1 AS attempt, column2 AS status FROM (VALUES (2, 'passed'), (1, 'failed'))";

#[tokio::test]
async fn a_file_with_the_documented_columns_counts_once() {
    let project = project();
    upload(&project, 1, &[("a", "P")]).await;
    for name in ["part-0.parquet", "a copy.parquet"] {
        drop_in(&project, name, file(&project, LAUNCH).await).await;
        project.refresh().await.unwrap();
        assert_eq!(rows(&project, "SELECT executions, flaky_runs FROM case_scores").await, ["2 1"]);
    }
    project.compact(None).await.unwrap();
    assert_eq!(paths(project.store(), "results").await.len(), 1);
    assert_eq!(rows(&project, "SELECT count(*) FROM attempts").await, ["3"]);
}

#[tokio::test]
async fn a_file_with_more_columns_is_kept_whole() {
    let project = project();
    let content = file(&project, &LAUNCH.replace("SELECT ", "SELECT 'eu-1' AS region, ")).await;
    drop_in(&project, "theirs.parquet", content.clone()).await;
    project.compact(None).await.unwrap();
    assert_eq!(rows(&project, "SELECT count(*) FROM attempts").await, ["2"]);
    let [kept] = &paths(project.store(), "state/project=shop/originals").await[..] else {
        panic!("not kept")
    };
    assert_eq!(read(project.store(), kept).await, content);
}

#[tokio::test]
async fn history_that_is_copied_in_counts_once_and_is_never_deleted() {
    let (theirs, ours) = (project(), project());
    upload(&theirs, 1, &[("a", "PFPF")]).await;
    theirs.compact(None).await.unwrap();
    upload(&ours, 3, &[("a", "PFPP")]).await;
    ours.compact(None).await.unwrap();
    for path in paths(theirs.store(), "results").await {
        write(ours.store(), &path, read(theirs.store(), &path).await).await;
    }
    for _ in 0..2 {
        ours.compact(None).await.unwrap();
        assert_eq!(rows(&ours, "SELECT count(*), count(DISTINCT launch_id) FROM attempts").await, ["6 6"]);
        assert_eq!(rows(&ours, "SELECT executions, failures FROM case_scores").await, ["6 2"]);
    }
}

#[tokio::test]
async fn a_bad_file_is_named_and_set_aside_and_blocks_nothing() {
    let project = project();
    let whole = file(&project, LAUNCH).await;
    let like_an_upload = format!("upload-{}.parquet", "0".repeat(32));
    let bad = [
        ("cut.parquet", whole[..whole.len() / 2].to_vec(), "not a readable Parquet file"),
        (&like_an_upload, Vec::new(), "not a readable Parquet file"),
        ("typed.parquet", file(&project, &LAUNCH.replace("TIMESTAMP ", "")).await, "must be a timestamp"),
        (
            "status.parquet",
            file(&project, &LAUNCH.replace("'failed'", "'meh'")).await,
            "row 2, column status",
        ),
    ];
    for (name, content, _) in &bad {
        drop_in(&project, name, content.clone()).await;
    }
    drop_in(&project, "_SUCCESS", Vec::new()).await;
    upload(&project, 1, &[("a", "P")]).await;
    assert_eq!(rows(&project, "SELECT launch_id FROM attempts").await, ["1"]);

    let warnings = project.refresh().await.unwrap().warnings;
    assert_eq!(warnings.len(), bad.len(), "{warnings:?}");
    for (name, _, cause) in bad {
        assert!(warnings.iter().any(|line| line.contains(name) && line.contains(cause)), "{warnings:?}");
    }
    assert_eq!(rows(&project, "SELECT executions FROM case_scores").await, ["1"]);
    assert!(project.refresh().await.unwrap().warnings.is_empty());

    project.compact(None).await.unwrap();
    assert_eq!(
        paths(project.store(), "results").await.iter().filter(|path| path.ends_with("parquet")).count(),
        1
    );
    assert_eq!(paths(project.store(), "state/project=shop/rejected").await.len(), 4);
}

#[tokio::test]
async fn a_file_caught_while_being_written_is_taken_once_it_is_whole() {
    let project = project();
    let whole = file(&project, LAUNCH).await;
    drop_in(&project, "slow.parquet", whole[..100].to_vec()).await;
    assert_eq!(project.refresh().await.unwrap().warnings.len(), 1);
    drop_in(&project, "slow.parquet", whole).await;
    assert_eq!(project.refresh().await.unwrap().uploads, 1);
}

#[tokio::test]
#[ignore = "needs Python with deltalake, duckdb and pyarrow"]
async fn duckdb_and_pyarrow_write_to_a_store_and_read_it() {
    let folder = tempfile::tempdir().unwrap();
    let python = |verb: &str| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/other_engines.py");
        let output = Command::new("python3").args([script, verb]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let project = Store::open(folder.path().to_str().unwrap()).unwrap().project("shop").unwrap();
    upload(&project, 1, &[("a", "PFPFPFPF")]).await;
    python("write");
    let compacted = project.compact(None).await.unwrap();
    assert_eq!((compacted.changes.uploads, compacted.changes.warnings), (10, Vec::new()));
    assert_eq!(python("read"), "attempts 10 10\nscores a 0.5\ndefects a open\n");
}
