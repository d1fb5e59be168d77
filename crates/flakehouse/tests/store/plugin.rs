//! The tables on a caller's own session, and named queries.

use datafusion::execution::SessionStateBuilder;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::{SessionConfig, SessionContext};
use flakehouse::{ParameterType, Projects, Queries, case_id};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::{cells, memory, pairs, project, upload};

async fn ask(context: &SessionContext, sql: &str) -> Vec<Vec<String>> {
    cells(&context.sql(sql).await.unwrap().collect().await.unwrap())
}

#[tokio::test]
async fn the_tables_stand_beside_the_callers_and_follow_the_store() {
    let (store, config) = (memory(), SessionConfig::new().with_information_schema(true));
    let context = SessionContext::new_with_config(config);
    ask(&context, "CREATE TABLE owners (name TEXT, team TEXT) AS VALUES ('a', 'checkout')").await;
    flakehouse::register(&context, &store).unwrap();
    ask(&context, "CREATE VIEW teams AS SELECT team FROM owners").await;
    let join = "SELECT project, team, failures FROM case_scores JOIN owners USING (name)";
    assert!(ask(&context, join).await.is_empty());

    let project = store.project("shop").unwrap();
    upload(&project, 1, &[("a", "PF")]).await;
    project.refresh().await.unwrap();
    assert_eq!(ask(&context, join).await, [["shop", "checkout", "1"]]);

    let listed = "SELECT table_name FROM information_schema.columns WHERE column_name IN ('project', 'team')";
    let listed = ask(&context, listed).await.concat();
    let expected = "attempts case_runs score_history case_scores defects defect_events launches daily_metrics \
        case_verdicts verdict_history triage settings owners teams";
    for table in expected.split_whitespace() {
        assert!(listed.iter().any(|name| name == table), "{table} is not among {listed:?}");
    }
}

#[tokio::test]
async fn every_way_in_gives_the_same_rows_for_random_joins() {
    let project = project();
    upload(&project, 1, &[("a", "PFPF"), ("b", "PPP-"), ("c", "FF")]).await;
    project.refresh().await.unwrap();
    let plain = SessionContext::new();
    flakehouse::register(&plain, project.store()).unwrap();
    let (own, given) =
        (project.session().await.unwrap(), project.store().session_in(SessionContext::new(), Projects::All));
    let ways = [plain, own.context().clone(), given.await.unwrap().context().clone()];
    // Copies of the tables, in a session that moves no filter.
    let state = SessionStateBuilder::new_with_default_features();
    let rules =
        PhysicalOptimizer::new().rules.into_iter().filter(|rule| !rule.name().starts_with("FilterPushdown"));
    let reference = SessionContext::from(state.with_physical_optimizer_rules(rules.collect()).build());
    for table in ["case_scores", "case_runs"] {
        let copy = ways[0].table(table).await.unwrap().cache().await.unwrap();
        reference.register_table(table, copy.into_view()).unwrap();
    }
    for context in ways.iter().chain([&reference]) {
        let rows = format!("('{}', 1), ('other', 0), ('another', 2)", case_id("cart", "b"));
        ask(context, &format!("CREATE TABLE own (case_id TEXT, n BIGINT) AS VALUES {rows}")).await;
    }
    let ours = [
        "(SELECT case_id, failures AS n FROM case_scores WHERE failures > 0)",
        "(SELECT case_id, retries AS n FROM case_runs WHERE outcome IS NOT NULL)",
    ];
    let (mut random, tables) =
        (StdRng::seed_from_u64(1), [ours[0], ours[1], "own", "(SELECT * FROM own WHERE n > 0)"]);
    for _ in 0..60 {
        let (mut from, joined) =
            (format!("{} t0", ours.choose(&mut random).unwrap()), random.random_range(2..4));
        for n in 1..joined {
            let [kind, table] =
                [["INNER", "LEFT", "RIGHT", "FULL"], tables].map(|all| *all.choose(&mut random).unwrap());
            from += &format!(
                " {kind} JOIN {table} t{n} ON t{}.case_id = t{n}.case_id",
                random.random_range(0..n)
            );
        }
        let column = ["case_id", "n"].choose(&mut random).unwrap();
        let sql = format!(
            "SELECT count(*), count(t0.n) FROM {from} WHERE t{}.{column} IS NULL",
            random.random_range(0..joined)
        );
        for way in &ways {
            assert_eq!(ask(way, &sql).await, ask(&reference, &sql).await, "{sql}");
        }
    }
}

#[tokio::test]
async fn a_callers_table_is_never_hidden() {
    let context = SessionContext::new();
    let store = memory();
    upload(&store.project("shop").unwrap(), 1, &[("a", "PF")]).await;
    ask(&context, "CREATE TABLE attempts AS VALUES (7)").await;
    flakehouse::register(&context, &store).unwrap();
    assert_eq!(ask(&context, "SELECT * FROM attempts").await, [["7"]]);
    assert_eq!(ask(&context, "SELECT count(*) FROM case_runs").await, [["2"]]);
}

#[tokio::test]
async fn a_session_only_reads_and_only_its_projects() {
    let store = memory();
    for name in ["mine", "theirs"] {
        upload(&store.project(name).unwrap(), 1, &[("a", "P")]).await;
    }
    let session = store.session(Projects::Only(vec!["mine".into()])).await.unwrap();
    assert_eq!(ask(session.context(), "SELECT project FROM attempts").await, [["mine"]]);
    for sql in [
        "CREATE TABLE t AS VALUES (1)",
        "DROP TABLE attempts",
        "COPY attempts TO 'copy.csv'",
        "SET datafusion.execution.batch_size = 1",
        "SELECT * FROM 'Cargo.toml'",
    ] {
        assert!(session.sql(sql).await.is_err(), "{sql}");
    }
}

#[tokio::test]
async fn every_named_query_runs_on_an_empty_project_and_on_a_filled_one() {
    let project = project();
    for filled in [false, true] {
        if filled {
            upload(&project, 1, &[("a", "PFPFPFRFPF"), ("b", "PFPFPFPFPP")]).await;
            project.refresh().await.unwrap();
        }
        let session = project.session().await.unwrap();
        let plain = project
            .store()
            .session_in(SessionContext::new(), Projects::Only(vec![project.name().into()]))
            .await
            .unwrap();
        for query in Queries::built_in().iter() {
            let required = query.parameters.iter().filter(|parameter| parameter.required).map(|parameter| {
                let value = match parameter.kind {
                    ParameterType::Text if parameter.name != "launch_id" => case_id("cart", "a"),
                    _ => "1".into(),
                };
                (parameter.name.clone(), value)
            });
            let required: Vec<_> = required.collect();
            let frame = session.query(query, &required).await;
            if !filled && frame.as_ref().is_err_and(|error| error.to_string().contains("the project has no"))
            {
                continue;
            }
            let rows = frame.unwrap_or_else(|error| panic!("{}: {error}", query.name)).collect().await;
            assert!(rows.is_ok() && !query.description.is_empty(), "{}: {rows:?}", query.name);
            let theirs = plain.query(query, &required).await.unwrap().collect().await.unwrap();
            assert_eq!(cells(&theirs), cells(&rows.unwrap()), "{} in a caller's session", query.name);
        }
    }
}

#[tokio::test]
async fn a_team_adds_a_query_as_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}-- Cases that failed.\r\n-- @param times integer = 1 -- at least this often\r\n\
        SELECT name FROM case_scores WHERE failures >= $times;\r\n";
    std::fs::write(folder.path().join("failed.sql"), text).unwrap();
    let queries = Queries::built_in().with_folder(folder.path()).unwrap();

    let project = project();
    upload(&project, 1, &[("a", "FF"), ("b", "PF")]).await;
    project.refresh().await.unwrap();
    let (session, query) = (project.session().await.unwrap(), queries.get("failed").unwrap());
    let rows = session.query(query, &pairs("times=2")).await.unwrap().collect().await.unwrap();
    assert_eq!(cells(&rows), [["a"]]);
    assert!(session.query(query, &pairs("tims=2")).await.unwrap_err().to_string().contains("times"));

    std::fs::write(folder.path().join("typo.sql"), "-- A typo.\nSELECT $undeclared").unwrap();
    let error = Queries::built_in().with_folder(folder.path()).unwrap_err().to_string();
    assert!(error.contains("typo.sql") && error.contains("undeclared"), "{error}");
}
