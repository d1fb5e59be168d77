//! A batch job ends while uploads go on, and misses none of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flakehouse::{Decision, Project, Store};
use futures::FutureExt;
use object_store::memory::InMemory;

use crate::support::{add_model, assert_same, decide, dump, pairs, rows, time_of, upload};
use crate::watched::Watched;

const TABLES: &[&str] = &["case_scores", "launches", "(SELECT case_id FROM defects WHERE status = 'open')"];

/// Whenever `job` reads the history, another upload is committed. Starting again would never end.
async fn ends_beside_uploads(job: impl AsyncFn(&Project)) {
    let objects = Arc::new(InMemory::new());
    let project = Store::new(objects.clone()).project("shop").unwrap();
    decide(&project, Decision::Settings(pairs("window=4 min_executions=4"))).await.unwrap();
    upload(&project, 1, &[("a", "PPPPPPPP"), ("b", "PFPFPFPF"), ("old", "PP")]).await;
    project.compact(None).await.unwrap();

    let (next, uploader) = (Arc::new(AtomicUsize::new(9)), project.clone());
    let numbers = next.clone();
    let watched = Watched::new(objects).beside(move |request| {
        let (reads_history, numbers, uploader) =
            (request.starts_with("get") && request.contains("/compact-"), numbers.clone(), uploader.clone());
        let rival = async move {
            if reads_history {
                let number = numbers.fetch_add(1, Ordering::Relaxed);
                assert!(number < 16, "the job keeps starting again");
                upload(&uploader, number, &[("a", ["P", "F"][number % 2]), ("b", "P")]).await;
                uploader.refresh().await.unwrap();
            }
        };
        rival.boxed()
    });
    job(&watched.store().project("shop").unwrap()).await;

    let last = next.load(Ordering::Relaxed) - 1;
    assert!(last >= 9, "no upload met the job");
    assert_eq!(
        rows(&project, "SELECT last_launch_id FROM case_scores WHERE name = 'a'").await,
        [last.to_string()]
    );
    let caught_up = dump(&project, TABLES).await;
    project.recompute().await.unwrap();
    assert_same(&caught_up, &dump(&project, TABLES).await, "recomputed");
}

#[tokio::test]
async fn a_recompute_ends() {
    ends_beside_uploads(async |project| drop(project.recompute().await.unwrap())).await;
}

#[tokio::test]
async fn an_alias_ends() {
    let alias = || Decision::Alias { old: "old".into(), new: "b".into() };
    ends_beside_uploads(async |project| drop(decide(project, alias()).await.unwrap())).await;
}

#[tokio::test]
async fn deleting_a_launch_ends() {
    let delete = || Decision::DeleteLaunch { launch_id: "7".into(), environment: None };
    ends_beside_uploads(async |project| drop(decide(project, delete()).await.unwrap())).await;
}

#[tokio::test]
async fn expiring_history_ends() {
    ends_beside_uploads(async |project| drop(project.compact(Some(time_of(2))).await.unwrap())).await;
}

#[tokio::test]
async fn filling_a_model_ends() {
    let model = "-- @materialize per_case\n-- @last 3\nSELECT case_id, count(*) AS runs FROM case_runs GROUP BY case_id";
    ends_beside_uploads(async |project| drop(add_model(project, "counted", model).await.unwrap())).await;
}
