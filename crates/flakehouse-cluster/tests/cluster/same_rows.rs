//! Every table, view and named query gives the rows that one process gives.

use flakehouse::reports::table::Mapping;
use flakehouse::{Case, CodeOwners, Decision, Experiment, Project, Queries, Query, Signature};
use futures::{StreamExt, stream};

use crate::history::{decide, fill, fresh_bucket, local, project};
use crate::processes::Cluster;
use crate::rows::Rows;

const TABLES: &str = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'";

/// Adds what the simulator lacks: a case that is renamed halfway, and a team's model of each kind.
async fn add_rename_and_models(project: &Project) {
    let rows = "SELECT concat_ws(',', launch_id, environment, launch_time, branch, commit_sha, 'renames', \
            unnest(['stays', CASE WHEN dense_rank() OVER (ORDER BY launch_time) < 12 THEN 'old' ELSE 'new' END]), 'passed') \
        FROM main_launches";
    let header = "launch_id,environment,launch_time,branch,commit_sha,suite,name,status";
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, format!("{header}\n{}", local(project, rows).await.lines.join("\n"))).unwrap();
    project.import(&[file.path().into()], &Mapping::default()).await.unwrap();
    project.refresh().await.unwrap();

    let models = [
        (
            "longest",
            "-- @materialize per_case\n-- @last 5\nSELECT case_id, max(duration_ms) AS ms FROM case_runs GROUP BY 1",
        ),
        (
            "sizes",
            "-- @materialize per_launch\nSELECT launch_id, environment, count(*) AS runs FROM case_runs GROUP BY 1, 2",
        ),
        ("slow", "SELECT * FROM longest WHERE ms > 10"),
    ];
    let models = models.map(|(name, sql)| (name.into(), sql.into()));
    project.add_models(&models, &Signature { author: "test".into(), note: None }).await.unwrap();
}

/// Adds owners, a fix and an issue.
async fn add_decisions(project: &Project) {
    let case = local(project, "SELECT min(case_id) FROM case_verdicts WHERE verdict = 'flaky'")
        .await
        .lines
        .remove(0);
    let owners = CodeOwners::read("CODEOWNERS", &b"* @all\n/tests/search/ @search @audit"[..]).unwrap();
    decide(project, Decision::Owners(owners)).await;
    decide(project, Decision::Issue { case: case.clone(), url: "https://tracker.example.com/1".into() })
        .await;
    decide(project, Decision::Fixed { case, commit: None }).await;

    // Long before the rest, a flake whose fix held.
    let runs = (0..59).map(|n| {
        format!(
            "old-{n},2020-01-01T00:{n:02}:00Z,old{n},mended,{}\n",
            ["passed", "failed"][n % 2 * usize::from(n < 10)]
        )
    });
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(
        &file,
        format!("launch_id,launch_time,commit_sha,name,status\n{}", runs.collect::<String>()),
    )
    .unwrap();
    project.import(&[file.path().into()], &Mapping::default()).await.unwrap();
    project.refresh().await.unwrap();
    decide(
        project,
        Decision::Fixed { case: flakehouse::case_id("", "mended"), commit: Some("old10".into()) },
    )
    .await;
}

/// Adds a suite that runs shuffled, whose victim is muted and has had an experiment.
async fn add_polluter(project: &Project) {
    let rows = "SELECT concat_ws(',', 'shuffled-' || n, newest - CAST(n || ' minutes' AS INTERVAL), 'shuffled', name, place, \
            CASE WHEN name = 'victim' AND max(CASE WHEN name = 'polluter' THEN place END) OVER (PARTITION BY n) < place \
            THEN 'failed,timed out' ELSE 'passed,' END) \
        FROM (SELECT *, rank() OVER (PARTITION BY n ORDER BY md5(name || n)) AS place \
            FROM (SELECT unnest(range(40)) AS n), (SELECT unnest(['victim', 'polluter', 'a', 'b']) AS name)), \
            (SELECT max(launch_time) AS newest FROM launches)";
    let header = "launch_id,launch_time,environment,name,position,status,message";
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, format!("{header}\n{}", local(project, rows).await.lines.join("\n"))).unwrap();
    project.import(&[file.path().into()], &Mapping::default()).await.unwrap();
    project.refresh().await.unwrap();

    decide(project, Decision::Mute { case: "victim".into(), until: None }).await;
    let culprits = vec![Case::new("", "polluter")];
    let experiment = Experiment { finding: "Proved.".into(), role: "polluter", culprits, command: None };
    decide(project, Decision::Isolated { case: "victim".into(), experiment }).await;
}

/// A value for each parameter that has no default, or whose default finds nothing in a short history.
async fn arguments(project: &Project, query: &Query) -> Vec<(String, String)> {
    let mut arguments = Vec::new();
    for parameter in &query.parameters {
        let sql = match (query.name.as_str(), parameter.name.as_str()) {
            ("stale_flagged", "days") => "SELECT 0",
            ("confirmed_fixes", "since") => "SELECT '2020-01-01'",
            ("unmatched_branches", "branches") => "SELECT 'mian'",
            ("decision", "record_id") => "SELECT min(record_id) FROM triage WHERE action = 'fixed'",
            ("launch_trouble", "environment") => {
                "SELECT environment FROM launches ORDER BY failed DESC, launch_id, environment LIMIT 1"
            }
            ("running_order" | "symptoms", "case_id") => {
                "SELECT case_id FROM case_paths WHERE name = 'victim'"
            }
            ("running_order", "launch_id") => "SELECT 'shuffled-1'",
            ("running_order", "environment") => "SELECT 'shuffled'",
            _ if !parameter.required => continue,
            (_, "case_id") => "SELECT min(case_id) FROM case_verdicts WHERE verdict = 'flaky'",
            (_, "launch_id") => "SELECT launch_id FROM launches ORDER BY failed DESC, launch_id LIMIT 1",
            (_, "a") => "SELECT min(environment) FROM launches",
            (_, "b") => "SELECT max(environment) FROM launches WHERE environment <> 'shuffled'",
            (query, name) => panic!("give the parameter {name} of {query} a value here"),
        };
        arguments.push((parameter.name.clone(), local(project, sql).await.lines.remove(0)));
    }
    arguments
}

async fn compare(cluster: &Cluster, store: &str, command: &[&str], expected: Rows) -> Option<String> {
    let problem = match cluster.rows(store, command).await {
        _ if expected.lines.is_empty() => "the test's history gives it no rows to compare".into(),
        Ok(found) => expected.sorted().difference(&found.sorted())?,
        Err(error) => error,
    };
    eprintln!("{}: {problem}", command.join(" "));
    Some(command.join(" "))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs S3"]
async fn every_table_and_named_query_matches_one_process() {
    let store = &fresh_bucket();
    let (project, cluster) = (&project(store), &Cluster::start());
    fill(project).await;
    add_rename_and_models(project).await;
    add_decisions(project).await;
    add_polluter(project).await;

    let tables = local(project, TABLES).await.sorted();
    assert!(tables.lines.iter().any(|table| table == "score_history"));
    assert!(tables.lines.iter().any(|table| table == "longest"));
    assert_eq!(cluster.rows(store, &["sql", TABLES]).await.unwrap().sorted(), tables);

    let tables = stream::iter(&tables.lines).map(|table| async move {
        let sql = format!("SELECT * FROM {table}");
        compare(cluster, store, &["sql", &sql], local(project, &sql).await).await
    });
    let mut problems: Vec<_> = tables.buffer_unordered(4).collect().await;

    let queries = Queries::built_in();
    let queries = stream::iter(queries.iter()).map(|query| async move {
        let arguments = arguments(project, query).await;
        let expected = Rows::of(project.session().await.unwrap().query(query, &arguments).await).await;
        let pairs: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let command: Vec<_> =
            ["query", &query.name].into_iter().chain(pairs.iter().map(String::as_str)).collect();
        compare(cluster, store, &command, expected).await
    });
    problems.extend(queries.buffer_unordered(4).collect::<Vec<_>>().await);

    let problems: Vec<_> = problems.into_iter().flatten().collect();
    assert!(problems.is_empty(), "these differ, as printed above: {problems:#?}");
}
