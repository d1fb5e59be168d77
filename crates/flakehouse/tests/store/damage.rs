//! A damaged or missing file is named, stops no work, and is repaired.

use std::sync::Arc;

use flakehouse::{Project, Projects, Store};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;

use crate::support::{assert_same, cells, dump, paths, read, rows, unretained, upload, write};

const TABLES: &[&str] = &["case_scores", "case_verdicts", "launches", "recent_runs"];

fn shop(objects: InMemory) -> Project {
    Store::new(Arc::new(objects)).project("shop").unwrap()
}

/// Ten launches in one file, and one more in its own.
async fn sound() -> InMemory {
    let objects = Arc::new(InMemory::new());
    let project = unretained(Store::new(objects.clone())).project("shop").unwrap();
    upload(&project, 1, &[("a", "PFPFPFPFPF"), ("b", "PPPPPPPPPP")]).await;
    project.compact(None).await.unwrap();
    upload(&project, 11, &[("a", "P"), ("b", "P")]).await;
    project.refresh().await.unwrap();
    objects.fork()
}

async fn newest(project: &Project, folder: &str) -> String {
    paths(project.store(), &format!("state/project=shop/{folder}")).await.pop().unwrap()
}

async fn spoil(project: &Project, path: &str, how: &str) {
    let mut content = read(project.store(), path).await;
    match how {
        "lost" => return project.store().objects().delete(&path.into()).await.unwrap(),
        "cut" => content.truncate(content.len() / 2),
        _ => content[4..60].fill(0xff),
    }
    write(project.store(), path, content).await;
}

#[tokio::test]
async fn a_sound_project_has_no_findings() {
    let checked = shop(sound().await).check().await.unwrap();
    assert!(checked.files > 5 && checked.findings.is_empty(), "{checked:?}");
}

#[tokio::test]
async fn a_derived_table_or_a_manifest_comes_back_whole() {
    let sound = sound().await;
    let expected = dump(&shop(sound.fork()), TABLES).await;
    for (folder, how) in [
        ("tables/case_scores", "cut"),
        ("tables/launch_totals", "lost"),
        ("tables/case_outcomes", "overwritten"),
        ("tables/launch_index", "lost"),
        ("manifests", "cut"),
        ("manifests", "lost"),
    ] {
        let project = shop(sound.fork());
        let path = newest(&project, folder).await;
        spoil(&project, &path, how).await;
        let checked = project.check().await.unwrap();
        assert!(
            checked.findings.iter().any(|found| found.subject == path && found.is_damage),
            "{path}: {checked:?}"
        );
        let repaired = project.repair().await.unwrap();
        assert!(repaired.is_sound() && !repaired.repaired.is_empty(), "{path}: {repaired:?}");
        assert_same(&dump(&project, TABLES).await, &expected, &path);
    }
}

#[tokio::test]
async fn a_recompute_needs_no_derived_table() {
    let project = shop(sound().await);
    let expected = dump(&project, TABLES).await;
    for path in paths(project.store(), "state/project=shop/tables").await {
        if !path.contains("/defect") && !path.contains("/retired_uploads/") {
            spoil(&project, &path, "lost").await;
        }
    }
    project.recompute().await.unwrap();
    assert_same(&dump(&project, TABLES).await, &expected, "recomputed");
}

#[tokio::test]
async fn damaged_attempts_are_named_and_can_be_uploaded_again() {
    let sound = sound().await;
    for how in ["lost", "cut"] {
        let project = shop(sound.fork());
        let path = paths(project.store(), "results")
            .await
            .into_iter()
            .find(|path| path.contains("upload-"))
            .unwrap();
        spoil(&project, &path, how).await;
        upload(&project, 12, &[("a", "F"), ("b", "P")]).await;
        let warnings = project.refresh().await.unwrap().warnings;
        assert!(warnings.iter().any(|warning| warning.contains(&path)), "{how}: {warnings:?}");
        assert_eq!(rows(&project, "SELECT count(*) FROM launches").await, ["11"], "{how}");

        upload(&project, 11, &[("a", "P"), ("b", "P")]).await;
        project.compact(None).await.unwrap();
        assert_eq!(rows(&project, "SELECT executions FROM case_scores").await, ["12", "12"], "{how}");
    }
}

#[tokio::test]
async fn a_damaged_project_fails_no_query_on_the_others() {
    let project = shop(sound().await);
    let other = project.store().project("other").unwrap();
    upload(&other, 1, &[("a", "P")]).await;
    other.refresh().await.unwrap();
    for folder in ["manifests", "copies"] {
        spoil(&project, &newest(&project, folder).await, "cut").await;
    }
    let session = project.store().session(Projects::All).await.unwrap();
    let found = session.sql("SELECT DISTINCT project FROM attempts").await.unwrap().collect().await.unwrap();
    assert_eq!(cells(&found), [["other"]]);
    assert!(project.refresh().await.unwrap_err().to_string().contains("check --repair"));

    project.repair().await.unwrap();
    assert_eq!(rows(&project, "SELECT executions FROM case_scores").await, ["11", "11"]);
}
