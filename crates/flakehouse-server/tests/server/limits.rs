//! What a caller's SQL may not do, and how much it may take.

use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::{SessionConfig, SessionContext};
use flakehouse::limits::Guard;
use flakehouse::render::{Format, RowWriter};
use flakehouse_server::{Config, Limits};
use futures::FutureExt;
use serde_json::{Value, json};

use crate::support::{Answer, Running, config, eventually};

/// It would run for years, in no memory.
pub(crate) const ENDLESS: &str = "SELECT max(value % 7) FROM generate_series(1, 9000000000000000000)";

/// Each would compute for hours without giving a row or asking for one.
const SILENT: [&str; 4] = [
    "SELECT count(*) FROM range(300000) a, range(300000) b WHERE concat(a.value, b.value) LIKE '%z%'",
    "SELECT count(*) FROM range(300000) a JOIN range(300000) b
     ON a.value / 1000000 = b.value / 1000000 AND concat(a.value, b.value) LIKE '%z%'",
    "SELECT count(*) FROM range(300000) a WHERE a.value / 1000000 IN (SELECT value / 1000000 FROM range(300000))",
    "SELECT max(m) FROM (SELECT median(value) OVER (ORDER BY value ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING) m
     FROM range(300000))",
];

async fn limited(limits: Limits) -> Running {
    Running::start(Config { limits, ..config() }).await
}

#[tokio::test]
async fn sql_only_reads_the_registered_tables() {
    let server = Running::start(config()).await;
    let folder = tempfile::tempdir().unwrap();
    let (existing, new) = (folder.path().join("own.csv"), folder.path().join("new.csv"));
    std::fs::write(&existing, "a\n1\n").unwrap();
    let (existing, target) = (existing.display(), new.display());
    for sql in [
        "CREATE TABLE t AS SELECT 1".into(),
        "CREATE VIEW v AS SELECT 1".into(),
        "DROP TABLE defects".into(),
        "INSERT INTO defects SELECT * FROM defects".into(),
        "UPDATE defects SET status = 'closed'".into(),
        "DELETE FROM defects".into(),
        "SET datafusion.execution.batch_size = 1".into(),
        "PREPARE p AS SELECT 1".into(),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{existing}'"),
        format!("COPY (SELECT 1) TO '{target}'"),
        format!("EXPLAIN ANALYZE COPY (SELECT 1) TO '{target}'"),
    ] {
        server.sql(&sql).refused(400, "read_only").await;
    }
    for sql in [
        "SELECT 1 INTO t".into(),
        format!("SELECT * FROM '{existing}'"),
        format!("SELECT * FROM read_csv('{existing}')"),
    ] {
        server.sql(&sql).refused(400, "invalid_sql").await;
    }
    assert!(!new.exists());
    for sql in ["SHOW TABLES", "DESCRIBE defects", "EXPLAIN SELECT * FROM defects"] {
        assert_ne!(server.sql(sql).ok().await, json!([]));
    }
}

#[tokio::test]
async fn short_sql_that_the_planner_would_blow_up_is_refused() {
    let server = Running::start(config()).await;
    let nested = |wrap: &str, depth| {
        let inner = (0..depth).fold("x".to_owned(), |inner, _| wrap.replace('@', &inner));
        format!("SELECT {inner} FROM (SELECT nullif(value, 1) > 0 AS x FROM range(3))")
    };
    let chained = |first: &str, next: &str, depth| {
        let steps = (1..=depth).map(|n| format!(", t{n} AS (SELECT {next} AS x FROM t{})", n - 1));
        format!(
            "WITH t0 AS (SELECT {first} AS x FROM range(3)){} SELECT * FROM t{depth} WHERE x IS NULL",
            steps.collect::<String>()
        )
    };
    let keys = |count| (0..count).map(|n| format!("value + {n}")).collect::<Vec<_>>().join(", ");
    for sql in [
        format!("SELECT 1 FROM range(3) GROUP BY CUBE ({})", keys(17)),
        format!("SELECT 1 FROM range(3) GROUP BY {}", vec![format!("ROLLUP ({})", keys(3)); 12].join(", ")),
        format!("SELECT concat({}) FROM range(3) GROUP BY 1{}", keys(5000), ", 1".repeat(5000)),
        nested("coalesce(@, true)", 22),
        nested("(@ BETWEEN false AND true)", 20),
        nested("(@ IN (true, false, x))", 20),
        nested("CASE WHEN @ THEN x ELSE NULL END", 20),
        chained("value", "x + x * x", 20),
        chained("value", "struct(x, x)", 22),
        chained("repeat('a', 100000)", "x || x", 14),
    ] {
        server.sql(&sql).refused(400, "too_complex").await;
    }
    for sql in
        [nested("coalesce(@, true)", 6), chained("value", "x + x * x", 3), chained("value", "abs(x + 1)", 40)]
    {
        server.sql(&sql).ok().await;
    }
}

#[tokio::test]
async fn sql_past_a_limit_of_size_is_refused_before_it_is_planned() {
    let server = Running::start(config()).await;
    let doubling = (1..30).map(|n| format!(", t{n} AS (FROM t{0} UNION ALL FROM t{0})", n - 1));
    for sql in [
        format!("SELECT 1 {}", " ".repeat(300_000)),
        format!("SELECT 1{}", " + 1".repeat(50_000)),
        format!("SELECT 1{}", " UNION SELECT 1".repeat(10_000)),
        format!("WITH t0 AS (SELECT 1){} SELECT * FROM t29", doubling.collect::<String>()),
    ] {
        server.sql(&sql).refused(400, "too_complex").await;
    }
    server
        .sql(&format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)))
        .refused(400, "invalid_sql")
        .await;
    assert_eq!(server.sql(&format!("SELECT 1{} AS n", " + 1".repeat(150))).ok().await, json!([{"n": 151}]));
}

#[tokio::test]
async fn a_query_stops_at_the_time_limit_and_gives_up_its_place() {
    let server = limited(Limits { time: Duration::from_millis(200), ..config().limits }).await;
    for sql in [ENDLESS].into_iter().chain(SILENT) {
        server.sql(sql).refused(422, "time_limit").await;
        eventually(sql, async || running(&server).await == 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guard_is_idle_only_once_a_dropped_query_has_stopped_computing() {
    let runtime = Arc::new(RuntimeEnv::default());
    let guard = Guard::new(runtime.memory_pool.clone());
    let config = SessionConfig::new().with_target_partitions(1);
    let builder = SessionStateBuilder::new_with_default_features().with_config(config);
    let context =
        SessionContext::new_with_state(guard.install(builder.with_runtime_env(runtime.clone())).build());
    let query = tokio::spawn(context.sql(SILENT[0]).await.unwrap().collect());
    eventually("the join has its rows", async || runtime.memory_pool.reserved() >= 300_000 * 8).await;
    query.abort();
    let early = guard.idle().now_or_never();
    guard.stop();
    guard.idle().await;
    assert_eq!(early, None);
    eventually("its memory is free", async || runtime.memory_pool.reserved() == 0).await;
}

#[tokio::test]
async fn what_the_engine_does_not_count_stops_at_the_memory_limit_too() {
    let server = limited(Limits { memory: 64 << 20, ..config().limits }).await;
    let all = "(SELECT string_agg(md5(value::text), '') AS s FROM range(5000))";
    let many = |open: &str, between: &str, close: &str| {
        format!(
            "SELECT max(length({open}{}{close})) FROM (SELECT lpad(value::text, 500) AS s FROM range(8000))",
            ["s"; 40].join(between)
        )
    };
    for sql in [
        "SELECT array_agg(value) OVER () FROM range(5000)",
        "SELECT array_agg(value) OVER (ORDER BY value) FROM range(5000)",
        "SELECT array_agg(value) OVER (ORDER BY value ROWS 2000 PRECEDING) FROM range(5000)",
        "SELECT string_agg(value::text, ',') OVER (PARTITION BY value % 2) FROM range(5000)",
        "SELECT array_agg(value) FILTER (WHERE value < 300) OVER () FROM range(50000)",
        "SELECT max(value) OVER () FROM range(6000000)",
        "SELECT repeat('x', 2000000000)",
        "SELECT repeat('x', value) FROM range(100000)",
        "SELECT value FROM range(9000) WHERE repeat('x', 1000000) || value = ''",
        "SELECT * FROM range(length(repeat('x', 2000000000)))",
        "SELECT lpad('x', 2000000000)",
        "SELECT range(2000000000)",
        "SELECT generate_series(TIMESTAMP '2000-01-01', TIMESTAMP '2020-01-01', INTERVAL '1 second')",
        "SELECT array_repeat('x', 2000000000)",
        "SELECT array_resize([1], 2000000000)",
        "SELECT replace(replace(repeat('x', 9000), 'x', repeat('x', 9000)), 'x', repeat('x', 9000))",
        "WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT max(length(s)) FROM t",
        &format!("SELECT max(length(s || value)) FROM range(9000), {all}"),
        &format!("SELECT max(length({all} || value)) FROM range(9000)"),
        &format!("SELECT s, unnest(range(1000)) FROM {all}"),
        "SELECT repeat(value::text, 200) FROM range(100000)",
        &many("concat(", ", ", ")"),
        &many("concat_ws(", ", ", ")"),
        &many("make_array(", ", ", ")::text"),
        &many("", " || ", ""),
    ] {
        match server.sql(sql).send().await.unwrap().status().as_u16() {
            // A table function reports any failure of its arguments as its own.
            400 if sql.contains("FROM range(length") => {}
            status => assert_eq!(status, 422, "{sql}"),
        }
    }
    assert_eq!(server.sql("SELECT repeat('*', 3) AS bar").ok().await, json!([{"bar": "***"}]));
}

#[tokio::test]
async fn a_shuffle_that_spills_ends() {
    let server = limited(Limits { memory: 1 << 20, ..config().limits }).await;
    let rows = ["SELECT value FROM range(60000)"; 8].join(" UNION ALL ");
    let sql = format!(
        "SELECT max(n) FROM (SELECT count(DISTINCT value::text) AS n FROM ({rows}) GROUP BY value % 100)"
    );
    for _ in 0..5 {
        let answer: Value = server.sql(&sql).send().await.unwrap().json().await.unwrap();
        assert!(answer[0]["max(n)"] == 600 || answer["code"] == "memory_limit", "{answer}");
    }
}

#[tokio::test]
async fn many_flakes_that_fail_together_get_their_causes_under_a_small_limit() {
    let server = limited(Limits { memory: 64 << 20, ..config().limits }).await;
    let names: Vec<_> = (0..400).map(|case| format!("case {case}")).collect();
    // Each twentieth of them fails together, which is too few for an incident.
    let pattern =
        |group: usize| (0..120).map(|at| if at % 20 == group { 'R' } else { 'P' }).collect::<String>();
    let patterns: Vec<_> = (0..20).map(pattern).collect();
    let cases: Vec<_> =
        names.iter().zip(patterns.iter().cycle()).map(|(name, runs)| (&**name, &**runs)).collect();
    server.seed("default", &cases).await;
    let sql = "SELECT count(*) AS cases FROM symptoms WHERE cause = 'shared state or order'";
    assert_eq!(server.sql(sql).ok().await, json!([{"cases": 400}]));
}

#[tokio::test]
async fn the_limits_change_no_answer() {
    let (server, plain) =
        (limited(Limits { memory: 128 << 20, ..config().limits }).await, SessionContext::new());
    for sql in [
        "SELECT array_agg(value) OVER (PARTITION BY value % 2 ORDER BY value) FROM range(6) ORDER BY value",
        "SELECT array_agg(value) FILTER (WHERE value % 3 = 0) OVER (ORDER BY value ROWS 1 PRECEDING) AS a,
                array_agg(value) FILTER (WHERE value > 1) OVER (ORDER BY value) AS b,
                string_agg(value::text, '-') OVER (ORDER BY value) AS c, median(value) OVER () AS d,
                count(DISTINCT value / 2) OVER (ORDER BY value) AS e, stddev(value) OVER () AS f
         FROM range(6) ORDER BY value",
        // Far more than the limit in all, and little at a time.
        "SELECT sum(cardinality(a)) FROM (SELECT array_agg(repeat('x', 1000) || value)
         OVER (ORDER BY value ROWS 1 PRECEDING) a FROM range(60000))",
        "SELECT value FROM range(9) WHERE value NOT IN (SELECT value * 2 FROM range(3)) ORDER BY 1",
        "SELECT value FROM range(9) WHERE value NOT IN (SELECT nullif(value, 1) FROM range(3))",
        "SELECT value FROM range(9) a WHERE value = 8 OR EXISTS (SELECT 1 FROM range(3) b WHERE a.value = b.value) ORDER BY 1",
        "SELECT a.value AS a, b.value AS b FROM range(3) a FULL JOIN range(3) b ON a.value < b.value ORDER BY 1, 2",
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t JOIN range(5) ON n = value) SELECT * FROM t",
        "SELECT lpad(value::text, 3, '0'), range(value), replace('a-b', '-', '+'), (SELECT 7) FROM range(3)",
        "SELECT range(DATE '2026-01-01', DATE '2026-01-03', INTERVAL '1 day'), range(5, 1, -2), repeat('x', NULL)",
        "SELECT count(*) FROM (SELECT unnest(array_agg(value)) FROM range(50000))",
        "SELECT value % 2 || 'x' || nullif(value % 2, 0), count(*) FROM range(5) GROUP BY 1 ORDER BY 1",
        "SELECT concat('a', NULL, value), concat_ws('-', 'a', value), [value] || [1], [] FROM range(2)",
    ] {
        let frame = plain.sql(sql).await.unwrap();
        let mut json = RowWriter::new(Format::Json, frame.schema().inner().clone(), Vec::new()).unwrap();
        frame.collect().await.unwrap().iter().for_each(|rows| json.write(rows).unwrap());
        let expected: Value = serde_json::from_slice(&json.finish().unwrap()).unwrap();
        assert_eq!(server.sql(sql).ok().await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_query_stops_at_the_memory_limit() {
    let server = limited(Limits { memory: 1 << 20, ..config().limits }).await;
    let join = "SELECT count(*) FROM range(5000000) a JOIN range(5000000) b ON a.value = b.value";
    server.sql(join).refused(422, "memory_limit").await;
    assert_eq!(server.sql("SELECT 1 AS n").ok().await, json!([{"n": 1}]));
}

#[tokio::test]
async fn a_full_server_says_so_and_a_caller_who_leaves_frees_a_place() {
    let server = limited(Limits { queries: 1, ..config().limits }).await;
    let slow = tokio::spawn(server.sql(ENDLESS).send());
    eventually("the query starts", async || running(&server).await == 1).await;
    let refused = server.sql("SELECT 1").send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (429, true));
    server.get("/healthz").ok().await;

    slow.abort();
    eventually("the query stops", async || running(&server).await == 0).await;
    assert_eq!(server.sql("SELECT 1 AS n").ok().await, json!([{"n": 1}]));
}

async fn running(server: &Running) -> usize {
    let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    metrics
        .lines()
        .find_map(|line| line.strip_prefix("flakehouse_queries_running "))
        .unwrap()
        .parse()
        .unwrap()
}
