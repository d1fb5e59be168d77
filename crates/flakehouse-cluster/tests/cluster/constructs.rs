//! SQL that users may write, above all what a serialized plan would change.

use flakehouse_sim::{Config, Simulator};
use futures::{StreamExt, stream};

use crate::history::{eventful, local, project, upload};
use crate::processes::{Cluster, errors};

/// The rows of `t` have a unique `(c, n)`, and `v` is often null.
const T: &str = "t AS (
    SELECT case_id AS c, launch_id || environment || attempt AS n, status, duration_ms AS ms,
        CASE WHEN duration_ms % 3 = 0 THEN duration_ms END AS v
    FROM attempts
)";
const WINDOWS: &str = "WINDOW up AS (PARTITION BY c ORDER BY n), down AS (PARTITION BY c ORDER BY n DESC),
    near AS (PARTITION BY c ORDER BY n ROWS BETWEEN 4 PRECEDING AND 1 FOLLOWING)";

const OVER_WINDOWS: &[&str] = &[
    "count(*) FILTER (WHERE status = 'passed') OVER near, sum(ms) FILTER (WHERE v > 0) OVER up",
    "avg(ms) FILTER (WHERE v IS NULL) OVER near, max(n) FILTER (WHERE v > 0) OVER near",
    "last_value(v) IGNORE NULLS OVER near, first_value(v) IGNORE NULLS OVER near, last_value(v) OVER near AS plain",
    "lag(v) IGNORE NULLS OVER up, lead(v, 2) IGNORE NULLS OVER up, nth_value(v, 2) IGNORE NULLS OVER near",
    "lag(ms) OVER up, lag(ms, 2, -1) OVER down, lead(ms) OVER down, nth_value(ms, 2) OVER down",
    "lag(ms) OVER down, lead(ms) OVER up, nth_value(ms, 2) OVER up",
    "sum(ms) OVER up, sum(ms) OVER down, array_agg(ms) OVER up, array_agg(ms) OVER down",
    "string_agg(status, '') OVER up",
    "count(DISTINCT status) OVER near, rank() OVER down, ntile(3) OVER up",
    "sum(ms) OVER (ORDER BY c, n), count(*) OVER (), max(v) OVER (ORDER BY c, n ROWS UNBOUNDED PRECEDING)",
    "count(*) OVER (ORDER BY ms RANGE 50 PRECEDING), sum(ms) OVER (PARTITION BY c ORDER BY v GROUPS 1 PRECEDING)",
];

const STATEMENTS: &[&str] = &[
    "SELECT c, string_agg(status, ',' ORDER BY n DESC), array_agg(v ORDER BY n) FROM t GROUP BY c ORDER BY c",
    "SELECT c, first_value(ms ORDER BY n DESC), last_value(v ORDER BY n) IGNORE NULLS, nth_value(ms, 2 ORDER BY n DESC)
        FROM t GROUP BY c ORDER BY c",
    "SELECT count(*) FILTER (WHERE v > 0), count(DISTINCT c), median(ms) FROM t",
    "SELECT c, status, count(*) FROM t GROUP BY ROLLUP (c, status) ORDER BY 1, 2",
    "SELECT count(*) FROM t WHERE ms NOT IN (SELECT v FROM t)",
    "SELECT count(*) FROM t WHERE ms NOT IN (SELECT v FROM t WHERE v > 0)",
    "SELECT c, count(*) FROM t WHERE ms NOT IN (SELECT DISTINCT v FROM t WHERE v > 0) GROUP BY c ORDER BY c",
    "SELECT count(*) FROM t WHERE EXISTS (SELECT 1 FROM t AS u WHERE u.c = t.c AND u.v > t.ms) OR v > 0",
    "SELECT c, n, (SELECT max(ms) FROM t) FROM t WHERE ms > (SELECT avg(ms) FROM t AS u WHERE u.c = t.c) ORDER BY 1, 2",
    "SELECT count(*) FROM t JOIN t AS u ON t.c = u.c AND t.v IS NOT DISTINCT FROM u.v",
    "SELECT t.c, t.n, u.v FROM t LEFT JOIN (SELECT * FROM t WHERE false) AS u ON t.c = u.c ORDER BY 1, 2",
    "SELECT count(*), max(u.v) FROM t FULL JOIN (SELECT * FROM t WHERE ms < 0) AS u ON t.c = u.c",
    "SELECT count(*), max(v) FROM t WHERE false",
    "SELECT count(*), (SELECT max(v) FROM t WHERE false) FROM t",
    "SELECT c, n FROM t WHERE ms < 0",
    "SELECT c, n FROM t LIMIT 0",
    "SELECT c, n, v FROM t ORDER BY v DESC NULLS LAST, c, n LIMIT 7 OFFSET 3",
    "SELECT count(*) FROM (SELECT c FROM t LIMIT 5)",
    "SELECT DISTINCT ON (c) c, ms FROM t ORDER BY c, n DESC",
    "SELECT ms FROM t EXCEPT SELECT v FROM t UNION SELECT -1 ORDER BY 1",
    "SELECT c, unnest([ms, v]) FROM t WHERE status LIKE 'f%' OR status SIMILAR TO 'p.*' ORDER BY 1, 2",
    "SELECT label, count(*) FROM t JOIN (VALUES ('passed', 'good')) AS l(status, label) USING (status) GROUP BY 1",
    "SELECT count(*) FROM (SELECT c FROM t UNION ALL SELECT case_id FROM triage)",
    "SELECT n, sum(ms) OVER (PARTITION BY status, c ORDER BY n DESC), count(*) OVER (PARTITION BY status)
        FROM t WHERE status = 'failed' ORDER BY c, n",
    "SELECT 1 + 1",
];

#[tokio::test(flavor = "multi_thread")]
async fn sql_means_what_it_means_in_one_process() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().to_str().unwrap();
    let (project, cluster) = (&project(store), &Cluster::start());
    let mut history = Simulator::new(Config { cases: 8, ..eventful() });
    upload(project, &mut history, 10).await;
    upload(project, &mut history, 10).await;

    let windows =
        OVER_WINDOWS.iter().map(|calls| format!("SELECT c, n, {calls} FROM t {WINDOWS} ORDER BY c, n"));
    let statements = windows.chain(STATEMENTS.iter().map(ToString::to_string));
    let problems = stream::iter(statements).map(|statement| async move {
        let sql = format!("WITH {T} {statement}");
        let problem = match cluster.rows(store, &["sql", &sql]).await {
            Ok(found) => local(project, &sql).await.difference(&found)?,
            Err(error) => error,
        };
        Some(format!("{statement}: {problem}"))
    });
    let problems: Vec<_> = problems.buffered(4).filter_map(std::future::ready).collect().await;
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));

    for (sql, reason) in [
        ("SELECT array_agg(name) FILTER (WHERE attempt > 1) OVER () FROM attempts", "filter in a subquery"),
        (
            "WITH RECURSIVE r AS (SELECT attempt AS n FROM attempts UNION ALL SELECT n + 1 FROM r WHERE n < 3)
                SELECT * FROM r",
            "cannot run WITH RECURSIVE",
        ),
        ("SELECT * FROM attempts, generate_series(1, 2)", "not in the store"),
        ("COPY (SELECT 1) TO 'one.csv'", "not supported"),
    ] {
        let output = cluster.client(store, &["sql", sql]).output().unwrap();
        assert!(errors(&output).contains(reason), "{sql}: {}", errors(&output));
        assert_eq!((output.status.code(), output.stdout.len()), (Some(3), 0), "{sql}");
    }
}
