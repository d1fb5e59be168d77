//! What psql shows.

use super::support::{postgres_client, psql};
use crate::clients::start;
use crate::support::{Answer, FLAKY, Running, STABLE, config};

#[tokio::test]
#[ignore = "needs psql"]
async fn psql_lists_describes_and_reads() {
    let server = start(config().limits).await;
    server.seed("shop", &[("adds", FLAKY), ("removes", STABLE)]).await;
    for (command, expected) in [
        ("SELECT name, flaky_score, flagged FROM case_scores ORDER BY name", "adds|0.4|t\nremoves|0|f"),
        ("SELECT min(launch_time) FROM launches", "2026-01-01 00:00:00"),
        (
            "SELECT name FROM case_scores s WHERE 1 = (SELECT count(*) FROM defects d WHERE d.case_id = s.case_id)",
            "adds",
        ),
        ("SELECT labels, map(['runner'], ['spot']) FROM attempts LIMIT 1", r#"|{"runner":"spot"}"#),
        ("BEGIN; SET application_name = 'test'; SELECT 42; COMMIT", "42"),
        // What Grafana's macros `$__timeGroup` and `$__timeFilter` become.
        (
            "SELECT floor(extract(epoch from launch_time)/86400)*86400 AS \"time\", sum(cases) FROM launches \
             WHERE launch_time BETWEEN '2026-01-02T00:00:00Z' AND '2026-01-02T23:59:59.999Z' GROUP BY 1",
            "1767312000|8",
        ),
        (r"\d", "public|case_scores|table"),
        (r"\dv", "public|case_runs|view"),
        (r"\d case_scores", "flaky_score|double precision"),
        (r"\d launches", "launch_id|"),
        (r"\d+", "public|case_scores|table"),
        (r"\d+ attempts", "launch_time|timestamp with time zone"),
        (r"\d+ case_runs", "outcome|text"),
        (r"\dv+ daily_metrics", "One row per UTC day"),
        (r"\sv daily_metrics", "FROM launch_totals"),
        (r"\dn+", "public|flakehouse"),
        (r"\l+", "anyone|flakehouse|UTF8"),
        (r"\du", "anyone|"),
        (r"\dp defects", "public|defects|table|=r/flakehouse"),
        (r"\df", ""),
        (r"\dT", ""),
        (
            r"\copy (SELECT name, flagged FROM case_scores ORDER BY 1) TO STDOUT CSV HEADER",
            "name,flagged\nadds,t\nremoves,f",
        ),
        (r"\copy defects (name, status) TO STDOUT", "adds\topen"),
        (
            "SELECT to_char(launch_time, 'YYYY-MM'), to_char(launch_time, '%d.%m.') FROM launches ORDER BY 2",
            "2026-01|01.01.",
        ),
        ("SELECT interval '1 day 02:30' = interval '26.5 hours', '-0:01:30'::interval", "t|-00:01:30"),
        ("SELECT version()", "PostgreSQL 16.6 (Flakehouse "),
        ("SHOW COLUMNS FROM defects", "defect_id"),
        (
            "SELECT data_type, udt_name FROM information_schema.columns \
             WHERE table_name = 'case_scores' AND column_name = 'flaky_score'",
            "double precision|float8",
        ),
        (
            "SELECT count(*) FROM information_schema.table_constraints JOIN information_schema.key_column_usage USING (constraint_name)",
            "0",
        ),
        // How Grafana's query builder finds the tables of the search path.
        (
            "SELECT CASE WHEN table_schema IN (SELECT trim(s[i]) FROM generate_series(1, array_upper(string_to_array(\
             current_setting('search_path'), ','), 1)) i, string_to_array(current_setting('search_path'), ',') s) \
             THEN 'found' END FROM information_schema.tables WHERE table_name = 'defects'",
            "found",
        ),
    ] {
        let found = psql(&server, "", command).await.unwrap_or_else(|error| panic!("{command}: {error}"));
        assert!(found.contains(expected), "{command}: {found}");
    }
}

#[tokio::test]
#[ignore = "needs psql"]
async fn the_time_zone_moves_the_clients_days_and_leaves_those_of_the_metrics() {
    let server = start(config().limits).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    for (sql, expected) in [
        ("SELECT min(launch_time) FROM launches", "2025-12-31 16:00:00-08"),
        (
            "SELECT launch_time::date, count(*) FROM launches GROUP BY 1 ORDER BY 1 LIMIT 2",
            "2025-12-31|2\n2026-01-01|4",
        ),
        ("SELECT count(*) FROM attempts WHERE launch_time < '2026-01-01'", "2"),
        ("SELECT count(*) FROM case_runs WHERE launch_time < date '2026-01-01'", "2"),
        ("SELECT count(*) FROM attempts WHERE extract(year FROM launch_time) = 2025", "2"),
        ("SELECT date, executions FROM daily_metrics ORDER BY 1 LIMIT 1", "2026-01-01|4"),
    ] {
        let found = psql(&server, "", &format!("SET TIME ZONE 'America/Los_Angeles'; {sql}")).await;
        assert_eq!(found, Ok(format!("SET\n{expected}")), "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs psql"]
async fn what_cannot_be_honoured_is_refused() {
    let server = start(config().limits).await;
    for (sql, expected) in [
        ("SET DateStyle = German", "22023"),
        ("SET client_encoding = 'LATIN1'", "22023"),
        ("SET standard_conforming_strings = off", "22023"),
        ("SET ROLE admin", "22023"),
        ("SET SESSION AUTHORIZATION admin", "55P02"),
        ("SELECT set_config('TimeZone', 'Asia/Tokyo', false)", "Invalid function"),
        ("SELECT to_char(1, 'RN')", "to_char takes only"),
        ("SELECT to_char(interval '1 hour', 'HH24')", "to_char takes a timestamp"),
        ("SELECT to_date('2026-02-30', 'YYYY-MM-DD')", "is not a time that fits"),
        ("SELECT 'a' < 'B' COLLATE \"en_US\"", "0A000"),
        ("SELECT * FROM attempts TABLESAMPLE BERNOULLI (1)", "0A000"),
    ] {
        let error = psql(&server, "", sql).await.expect_err(sql);
        assert!(error.contains(expected), "{sql}: {error}");
    }
}

/// Each file is what psql printed for PostgreSQL 15. Its input is the comments and the lines that end in `;`.
#[tokio::test]
#[ignore = "needs psql"]
async fn the_answers_are_those_of_postgres() {
    let server = start(config().limits).await;
    for expected in [
        include_str!("transcripts/session.txt"),
        include_str!("transcripts/times.txt"),
        include_str!("transcripts/values.txt"),
    ] {
        let input: Vec<_> =
            expected.lines().filter(|line| line.starts_with("--") || line.ends_with(';')).collect();
        let play = r#"printf '%s\n' "$@" | psql -XAtwa -v VERBOSITY=sqlstate 2>&1"#;
        let output =
            postgres_client("sh", &server, "").args(["-c", play, "sh"]).args(input).output().await.unwrap();
        let (found, mut before) = (String::from_utf8(output.stdout).unwrap(), "");
        for (found, expected) in found.lines().zip(expected.lines()) {
            assert_eq!(found, expected, "after {before}");
            before = expected;
        }
        assert_eq!(found, expected);
    }
}

#[tokio::test]
#[ignore = "needs psql"]
async fn a_query_over_a_model_is_of_the_projects_that_have_it() {
    let (folder, mut config) = (tempfile::tempdir().unwrap(), config());
    std::fs::write(folder.path().join("sizes.sql"), "SELECT count(*) AS cases FROM names").unwrap();
    config.queries = config.queries.with_folder(folder.path()).unwrap();
    config.postgres = Some("127.0.0.1:0".into());
    let server = Running::start(config).await;
    server.seed("blog", &[("posts", STABLE)]).await;
    server.seed("shop", &[("adds", FLAKY), ("removes", STABLE)]).await;
    let model = server.request(reqwest::Method::PUT, "/v1/projects/shop/models/names");
    model.body("SELECT name FROM case_scores").ok().await;
    assert_eq!(psql(&server, "", "SELECT * FROM sizes").await.unwrap().trim(), "shop|2");
}
