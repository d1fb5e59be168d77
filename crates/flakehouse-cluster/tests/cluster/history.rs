//! Stores to test on.

use flakehouse::reports::table::Mapping;
use flakehouse::{Decision, Project, Signature, Store};
use flakehouse_sim::{Config, Simulator};

use crate::rows::Rows;

/// A prefix of the test bucket that nothing else uses.
pub(crate) fn fresh_bucket() -> String {
    let bucket = std::env::var("FLAKEHOUSE_TEST_S3").expect("FLAKEHOUSE_TEST_S3 names a bucket");
    for name in ["AWS_ENDPOINT", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        assert!(std::env::var(name).is_ok(), "{name} must be set, or the client looks for a real cloud");
    }
    format!("{bucket}/cluster-{}", uuid::Uuid::new_v4())
}

pub(crate) fn project(location: &str) -> Project {
    Store::open(location).unwrap().project("default").unwrap()
}

/// A small history with every kind of case, retries, two environments and outages.
pub(crate) fn eventful() -> Config {
    Config {
        cases: 60,
        launches: 80,
        retries: 1,
        retried: 0.5,
        environments: 2,
        flaky: 0.3,
        fixed_flakes: 0.1,
        regressed: 0.05,
        fixed: 0.1,
        unportable: 0.05,
        outages: 0.05,
        slowed: 0.1,
        reruns: 0.5,
        interval_minutes: 600,
        ..Config::default()
    }
}

/// Uploads these launches as one table, and does not refresh.
pub(crate) async fn upload(project: &Project, history: &mut Simulator, launches: usize) {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    let mut table = datafusion::arrow::csv::Writer::new(file.as_file());
    history.take(launches).for_each(|launch| table.write(&launch).unwrap());
    drop(table);
    project.import(&[file.path().into()], &Mapping::default()).await.unwrap();
}

pub(crate) async fn local(project: &Project, sql: &str) -> Rows {
    Rows::of(project.session().await.unwrap().sql(sql).await).await
}

pub(crate) async fn decide(project: &Project, decision: Decision) {
    project.decide(&decision, &Signature { author: "test".into(), note: None }).await.unwrap();
}

/// Fills the project with [`eventful`] history in several files, and with decisions on the way.
pub(crate) async fn fill(project: &Project) {
    let mut history = Simulator::new(eventful());
    upload(project, &mut history, 30).await;
    upload(project, &mut history, 30).await;
    project.refresh().await.unwrap();

    let flagged = local(project, "SELECT case_id FROM case_scores WHERE flagged ORDER BY 1").await.lines;
    let calm = local(project, "SELECT case_id FROM case_scores WHERE NOT flagged ORDER BY 1").await.lines;
    let open = local(project, "SELECT max(defect_id) FROM defects WHERE status = 'open'").await.lines;
    decide(project, Decision::CloseDefect { defect_id: open[0].clone(), false_positive: true }).await;
    decide(project, Decision::Archive { case: flagged[0].clone() }).await;
    decide(project, Decision::Critical { case: flagged[1].clone(), critical: true }).await;
    decide(project, Decision::Alias { old: calm[0].clone(), new: calm[1].clone() }).await;

    upload(project, &mut history, 20).await;
    project.refresh().await.unwrap();
}
