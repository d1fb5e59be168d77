//! Each request of an operation goes wrong in turn. After a retry, the tables are those of an
//! undisturbed run.

use std::sync::Arc;

use flakehouse::{Decision, Error, Project, Result, Store, StoreError, TriageError};
use futures::FutureExt;
use object_store::memory::InMemory;

use crate::delta::assert_published;
use crate::support::{assert_same, decide, dump, launch, pairs, paths, report, rows, unretained, upload};
use crate::watched::{Fault, Watched};

const TABLES: &[&str] = &[
    "attempts",
    "case_scores",
    "case_verdicts",
    "launch_totals",
    "launch_checks",
    "(SELECT * EXCLUDE (closed_at) FROM defects)",
    "(SELECT defect_id, event FROM defect_events)",
    "(SELECT action, case_id FROM triage)",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operation {
    Upload,
    Refresh,
    Compact,
    Archive,
    Recompute,
}

impl Operation {
    async fn run(self, project: &Project) -> Result<()> {
        match self {
            Self::Upload => project.upload(&launch(6), &report(&[("a", 'F'), ("b", 'R')])).await.map(drop),
            Self::Refresh => project.refresh().await.map(drop),
            Self::Compact => project.compact(None).await.map(drop),
            Self::Recompute => project.recompute().await.map(drop),
            Self::Archive => match decide(project, Decision::Archive { case: "a".into() }).await {
                Err(Error::Triage(TriageError::Unchanged { .. })) => Ok(()),
                decided => decided.map(drop),
            },
        }
    }
}

fn project_in(objects: &Arc<InMemory>) -> Project {
    unretained(Store::new(objects.clone())).project("shop").unwrap()
}

/// The defect of `b` is open. The waiting launch closes it, and opens one for `a`.
async fn start(operation: Operation) -> InMemory {
    let objects = Arc::new(InMemory::new());
    let project = project_in(&objects);
    decide(&project, Decision::Settings(pairs("window=4 min_executions=4"))).await.unwrap();
    upload(&project, 1, &[("a", "PPPF"), ("b", "FFPP")]).await;
    project.refresh().await.unwrap();
    upload(&project, 5, &[("a", "F"), ("b", "P")]).await;
    if !matches!(operation, Operation::Refresh | Operation::Recompute) {
        project.refresh().await.unwrap();
    }
    objects.fork()
}

/// The tables, which a Delta reader must find too, and the number of files of attempts.
async fn outcome(project: &Project) -> Vec<String> {
    project.refresh().await.unwrap();
    assert_published(project, &["attempts", "case_scores", "defects"]).await;
    let mut lines = dump(project, TABLES).await;
    lines.push(format!("{} files", paths(project.store(), "results").await.len()));
    lines
}

async fn survives_every_fault(operation: Operation) {
    let start = start(operation).await;
    let undisturbed = Watched::new(Arc::new(start.fork()));
    operation.run(&undisturbed.store().project("shop").unwrap()).await.unwrap();
    let requests = undisturbed.requests();
    let expected = outcome(&undisturbed.store().project("shop").unwrap()).await;
    assert_ne!(expected, dump(&project_in(&Arc::new(start.fork())), TABLES).await);

    let mut failures = 0;
    for (number, request) in requests.iter().enumerate() {
        // A read has no effect, so losing its reply is the same as refusing it.
        let writes = !request.starts_with("get") && !request.starts_with("list");
        let faults =
            [Fault::Refused, Fault::ReplyLost, Fault::SentTwice, Fault::HungUp, Fault::FalseConflict];
        let kinds = if request.starts_with("put") {
            5
        } else if writes {
            4
        } else {
            1
        };
        for fault in faults.into_iter().take(kinds) {
            let objects = Arc::new(start.fork());
            let disturbed = Watched::new(objects.clone()).strike(number, fault).store();
            if operation.run(&disturbed.project("shop").unwrap()).await.is_err() {
                failures += 1;
                operation.run(&project_in(&objects)).await.unwrap();
            }
            assert_same(&outcome(&project_in(&objects)).await, &expected, request);
        }
    }
    assert!(failures * 2 >= requests.len(), "only {failures} of {} faults were reported", requests.len());
}

#[tokio::test]
async fn an_upload_survives_every_fault() {
    survives_every_fault(Operation::Upload).await;
}

#[tokio::test]
async fn a_refresh_survives_every_fault() {
    survives_every_fault(Operation::Refresh).await;
}

#[tokio::test]
async fn a_compaction_survives_every_fault() {
    survives_every_fault(Operation::Compact).await;
}

#[tokio::test]
async fn a_recompute_survives_every_fault() {
    survives_every_fault(Operation::Recompute).await;
}

#[tokio::test]
async fn a_decision_survives_every_fault() {
    survives_every_fault(Operation::Archive).await;
}

/// Before each request in turn, a rival uploads, refreshes and compacts.
async fn survives_a_rival(operation: Operation) {
    async fn rival(project: Project) {
        Operation::Upload.run(&project).await.unwrap();
        project.compact(None).await.unwrap();
    }
    let start = start(operation).await;
    let alone = Watched::new(Arc::new(start.fork()));
    let project = alone.store().project("shop").unwrap();
    operation.run(&project).await.unwrap();
    let requests = alone.requests();
    rival(project.clone()).await;
    let expected = outcome(&project).await;

    for (number, request) in requests.iter().enumerate() {
        let objects = Arc::new(start.fork());
        let fault = Fault::Preceded(rival(project_in(&objects)).boxed());
        let disturbed = Watched::new(objects.clone()).strike(number, fault).store();
        match operation.run(&disturbed.project("shop").unwrap()).await {
            Ok(()) => {}
            // Its output is now litter, which the next compaction removes.
            Err(Error::Store(StoreError::Overtaken)) => operation.run(&project_in(&objects)).await.unwrap(),
            Err(error) => panic!("{request}: {error}"),
        }
        assert_same(&outcome(&project_in(&objects)).await, &expected, request);
    }
}

#[tokio::test]
async fn a_refresh_survives_a_rival_at_any_point() {
    survives_a_rival(Operation::Refresh).await;
}

#[tokio::test]
async fn a_recompute_survives_a_rival_at_any_point() {
    survives_a_rival(Operation::Recompute).await;
}

#[tokio::test]
async fn a_compaction_survives_a_rival_at_any_point() {
    survives_a_rival(Operation::Compact).await;
}

#[tokio::test]
async fn a_query_beside_a_compaction_is_never_short() {
    const COUNT: &str = "SELECT count(status), count(DISTINCT launch_id) FROM attempts";
    let start = start(Operation::Refresh).await;
    let alone = Watched::new(Arc::new(start.fork()));
    assert_eq!(rows(&alone.store().project("shop").unwrap(), COUNT).await, ["10 5"]);

    for (number, request) in alone.requests().iter().enumerate() {
        let objects = Arc::new(start.fork());
        let rival = project_in(&objects);
        let fault = Fault::Preceded(async move { drop(rival.compact(None).await.unwrap()) }.boxed());
        let disturbed = Watched::new(objects).strike(number, fault).store();
        assert_eq!(rows(&disturbed.project("shop").unwrap(), COUNT).await, ["10 5"], "{request}");
    }
}

#[tokio::test]
async fn a_session_that_loses_a_file_says_so() {
    let project = project_in(&Arc::new(start(Operation::Compact).await));
    let session = project.session().await.unwrap();
    project.compact(None).await.unwrap();
    let error = session.sql("SELECT status FROM attempts").await.unwrap().collect().await.unwrap_err();
    assert!(Error::from(error).is_stale());
}
