//! A team's own models: what is refused, what may fail, and who can read them.

use datafusion::prelude::SessionContext;
use flakehouse::Project;

use crate::support::{add_model, cells, paths, project, read, rows, signature, upload, write};

const PER_CASE: &str = "-- @materialize per_case\n-- @last 3\n";
const PER_LAUNCH: &str = "-- @materialize per_launch\n";
const FAILS: &str =
    "SELECT case_id, count(*) FILTER (WHERE outcome = 'fail') AS fails FROM case_runs GROUP BY case_id";

async fn with_history() -> Project {
    let project = project();
    upload(&project, 1, &[("a", "FFFP"), ("b", "PPPP")]).await;
    project.refresh().await.unwrap();
    project
}

#[tokio::test]
async fn a_model_is_filled_kept_up_replaced_and_removed() {
    let project = with_history().await;
    let fails = async || rows(&project, "SELECT fails FROM recent_fails ORDER BY 1").await;
    add_model(&project, "recent_fails", &format!("{PER_CASE}{FAILS}")).await.unwrap();
    let reader = format!("{PER_CASE}SELECT case_id, fails * 2 AS doubled FROM recent_fails");
    add_model(&project, "a_reader", &reader).await.unwrap();
    assert_eq!(fails().await, ["0", "2"]);
    upload(&project, 5, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    assert_eq!(fails().await, ["0", "1"]);

    add_model(&project, "recent_fails", &format!("{}{FAILS}", PER_CASE.replace('3', "9"))).await.unwrap();
    assert_eq!(fails().await, ["0", "3"]);
    let plugin = SessionContext::new();
    flakehouse::register(&plugin, project.store()).unwrap();
    let doubled = plugin.sql("SELECT project, max(doubled) FROM a_reader GROUP BY 1").await.unwrap();
    assert_eq!(cells(&doubled.collect().await.unwrap()), [["shop", "6"]]);

    let refusal = project.remove_model("recent_fails", &signature()).await.unwrap_err().to_string();
    assert!(refusal.contains("is read by a_reader"), "{refusal}");
    for name in ["a_reader", "recent_fails"] {
        project.remove_model(name, &signature()).await.unwrap();
    }
    project.compact(None).await.unwrap();
    assert!(paths(project.store(), "state/project=shop/tables/models").await.is_empty());
}

#[tokio::test]
async fn a_model_that_cannot_be_kept_up_is_refused_with_the_reason() {
    let project = with_history().await;
    for (header, select, reason) in [
        (PER_CASE, "SELECT case_id, rank() OVER (ORDER BY retries) AS place FROM case_runs", "a window"),
        (PER_CASE, "SELECT min(case_id) AS case_id FROM case_runs GROUP BY suite", "an aggregate"),
        (PER_CASE, "SELECT case_id FROM case_runs WHERE launch_time > now() - INTERVAL '1 day'", "now()"),
        (PER_CASE, "SELECT case_id FROM case_runs LIMIT 5", "LIMIT"),
        (
            PER_CASE,
            "SELECT case_id FROM case_runs WHERE retries > (SELECT avg(retries) FROM case_runs)",
            "more than one case",
        ),
        (
            PER_CASE,
            "SELECT a.case_id FROM case_runs a JOIN case_runs b ON a.launch_id = b.launch_id",
            "a join",
        ),
        (PER_CASE, "SELECT case_id FROM defects", "it reads defects"),
        (PER_CASE, "SELECT name AS case_id FROM case_runs", "own case_id"),
        (PER_LAUNCH, "SELECT launch_id, count(*) AS runs FROM case_runs GROUP BY launch_id", "environment"),
        (
            PER_LAUNCH,
            "SELECT launch_id, environment, lag(status) OVER (ORDER BY launch_time) AS s FROM case_runs",
            "a window",
        ),
        ("", "SELECT * FROM 'secrets.csv'", "no table"),
        ("", "SELECT * FROM m", "reads itself"),
        ("", "COPY attempts TO 'out.csv'", "SELECT"),
        ("", "SELECT nothing FROM case_runs", "nothing"),
    ] {
        let refusal = add_model(&project, "m", &format!("{header}{select}")).await.unwrap_err().to_string();
        assert!(refusal.contains(reason), "{select}: {refusal}");
    }
    for name in ["case_runs", "../m", "M"] {
        assert!(add_model(&project, name, "SELECT 1 AS one").await.is_err(), "{name}");
    }
    assert!(rows(&project, "SELECT name FROM models WHERE NOT built_in").await.is_empty());
}

#[tokio::test]
async fn a_model_that_fails_blocks_no_upload_and_gives_no_stale_rows() {
    let project = with_history().await;
    let divide = "1 / (1 - max(retries)) AS ratio FROM case_runs GROUP BY";
    add_model(&project, "by_case", &format!("{PER_CASE}SELECT case_id, {divide} 1")).await.unwrap();
    add_model(&project, "by_launch", &format!("{PER_LAUNCH}SELECT launch_id, environment, {divide} 1, 2"))
        .await
        .unwrap();
    upload(&project, 5, &[("a", "R")]).await;
    assert_eq!(project.refresh().await.unwrap().warnings.len(), 2);
    upload(&project, 6, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    assert_eq!(rows(&project, "SELECT max(executions) FROM case_scores").await, ["6"]);

    let failed = "SELECT name FROM models WHERE error LIKE '%zero%' ORDER BY name";
    assert_eq!(rows(&project, failed).await, ["by_case", "by_launch"]);
    let refusal =
        project.session().await.unwrap().sql("SELECT * FROM by_case").await.unwrap_err().to_string();
    assert!(refusal.contains("has failed"), "{refusal}");
}

#[tokio::test]
async fn a_table_that_other_sql_built_is_never_read_and_is_built_again() {
    let project = with_history().await;
    let path = paths(project.store(), "state/project=shop/manifests").await.pop().unwrap();
    let mut manifest: serde_json::Value =
        serde_json::from_slice(&read(project.store(), &path).await).unwrap();
    manifest["definitions"]["launch_totals"]["hash"] = "of an older release".into();
    manifest["tables"]["launch_totals"] = serde_json::json!([]);
    write(project.store(), &path, manifest.to_string().into()).await;

    assert_eq!(rows(&project, "SELECT count(*) FROM launches").await, ["4"]);
    assert_eq!(project.check().await.unwrap().findings.len(), 1);
    project.refresh().await.unwrap();
    assert_eq!(project.check().await.unwrap().findings, []);
}

#[tokio::test]
async fn a_named_query_reads_like_a_table() {
    assert_eq!(rows(&with_history().await, "SELECT name FROM cases ORDER BY name").await, ["a", "b"]);
}

#[tokio::test]
async fn a_model_by_case_reads_the_verdict_of_each_environment() {
    let project = with_history().await;
    add_model(
        &project,
        "places",
        &format!("{PER_CASE}SELECT case_id, name, failures FROM case_environments"),
    )
    .await
    .unwrap();
    upload(&project, 5, &[("a", "F")]).await;
    assert_eq!(project.refresh().await.unwrap().warnings, [""; 0]);
    assert_eq!(rows(&project, "SELECT name, failures FROM places ORDER BY 1").await, ["a 4", "b 0"]);
}

#[tokio::test]
async fn a_view_reads_a_named_query() {
    let project = with_history().await;
    let sql = "SELECT launches, red_launches, (SELECT count(*) FROM fix_first) AS to_fix FROM trend";
    add_model(&project, "weeks", sql).await.unwrap();
    assert_eq!(rows(&project, "SELECT launches, red_launches, to_fix FROM weeks").await, ["4 3 0"]);
    let refusal = add_model(&project, "one", "SELECT * FROM case_summary").await.unwrap_err().to_string();
    assert!(refusal.contains("needs a value for case_id"), "{refusal}");
}

#[tokio::test]
async fn a_query_over_a_model_is_of_the_projects_that_have_it() {
    let (shop, folder) = (with_history().await, tempfile::tempdir().unwrap());
    upload(&shop.store().project("other").unwrap(), 1, &[("a", "F")]).await;
    add_model(&shop, "fails", FAILS).await.unwrap();
    std::fs::write(folder.path().join("worst.sql"), "SELECT max(fails) AS fails FROM fails").unwrap();
    let queries = flakehouse::Queries::built_in().with_folder(folder.path()).unwrap();
    let session = shop.store().session(flakehouse::Projects::All).await.unwrap().with_queries(&queries);
    let found = session.sql("SELECT * FROM worst").await.unwrap().collect().await.unwrap();
    assert_eq!(cells(&found), [["shop", "3"]]);
}
