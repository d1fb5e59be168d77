//! The port only reads, within the limits and a token's projects.

use std::time::Duration;

use flakehouse_server::{Limits, Role, Tokens};

use super::support::psql;
use crate::clients::start;
use crate::limits::ENDLESS;
use crate::support::{config, eventually};

#[tokio::test]
#[ignore = "needs psql"]
async fn postgres_is_read_only_and_has_the_limits_of_http() {
    let server = start(Limits { rows: 5, memory: 1 << 20, ..config().limits }).await;
    let file = server.folder.path().join("new.csv");
    for (sql, state) in [
        ("CREATE TABLE t (a int)", "25006"),
        ("DELETE FROM defects", "25006"),
        (&format!("COPY defects TO '{}'", file.display()), "25006"),
        (&format!("COPY (SELECT 1) TO PROGRAM 'touch {}'", file.display()), "25006"),
        (&format!("COPY defects FROM '{}'", file.display()), "25006"),
        ("COPY defects FROM STDIN", "25006"),
        ("COPY (DELETE FROM defects) TO STDOUT", "25006"),
        ("DECLARE c CURSOR WITH HOLD FOR DELETE FROM defects", "25006"),
        ("COPY (SELECT * FROM range(6)) TO STDOUT", "54000"),
        ("DECLARE c CURSOR WITH HOLD FOR SELECT * FROM range(6)", "54000"),
        ("SET datafusion.execution.batch_size = 1", "25006"),
        ("SELECT 1 INTO t", "42000"),
        ("SELECT * FROM range(6)", "54000"),
        ("SELECT count(*) FROM range(5000000) a JOIN range(5000000) b ON a.value = b.value", "53200"),
        ("SELECT repeat('x', 2000000000)", "53200"),
        (&format!("SELECT 1{}", "+1".repeat(50_000)), "54001"),
    ] {
        let error = psql(&server, "", sql).await.unwrap_err();
        assert!(error.contains(state), "{sql:.80}: {error:.300}");
    }
    assert!(!file.exists());
    let hasty = start(Limits { time: Duration::from_millis(500), ..config().limits }).await;
    for (server, sql) in [
        (&hasty, format!("SET statement_timeout = 0; {ENDLESS}")),
        (&hasty, format!("COPY ({ENDLESS}) TO STDOUT")),
        (&hasty, format!("DECLARE c CURSOR WITH HOLD FOR {ENDLESS}")),
        (&server, format!("SET statement_timeout = '100ms'; {ENDLESS}")),
    ] {
        let error = psql(server, "", &sql).await.unwrap_err();
        assert!(error.contains("57014"), "{error}");
        assert_eq!(error.contains("statement timeout"), sql.contains("100ms"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs psql"]
async fn open_cursors_count_against_the_memory_limit_until_they_close() {
    let server = start(Limits { memory: 8 << 20, ..config().limits }).await;
    let declare = |name| format!("DECLARE {name} CURSOR FOR SELECT * FROM range(90000)");
    let [a, b, c] = ["a", "b", "c"].map(declare);
    let error = psql(&server, "", &format!("BEGIN; {a}; {b}; {c}")).await.unwrap_err();
    assert!(error.contains("53200") && error.contains("open cursors"), "{error}");
    let sql = format!("BEGIN; {a}; CLOSE a; {b}; COMMIT; BEGIN; {c}; FETCH LAST c");
    eventually("the first cursors are gone", async || {
        psql(&server, "", &sql).await.is_ok_and(|rows| rows.ends_with("89999"))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs psql"]
async fn a_postgres_password_is_a_token_and_sees_its_projects_alone() {
    let server = start(config().limits).await;
    server.seed("shop", &[("adds", "P")]).await;
    server.seed("hidden", &[("hidden case", "P")]).await;
    let token = server.token("grafana", Role::Viewer, &["shop"]).await;
    eventually("a password is needed", async || psql(&server, "", "SELECT 1").await.is_err()).await;
    assert!(psql(&server, "fh_0", "SELECT 1").await.unwrap_err().contains("unknown or revoked"));

    assert_eq!(psql(&server, &token, "SELECT project, name FROM attempts").await.unwrap(), "shop|adds");
    let catalog = "SELECT * FROM pg_class; SELECT * FROM pg_views; SELECT * FROM information_schema.views";
    let catalog = psql(&server, &token, catalog).await.unwrap();
    assert!(catalog.contains("case_runs") && !catalog.contains("hidden"));
    Tokens::of(&server.store).revoke("grafana").await.unwrap();
    eventually("the token is refused", async || psql(&server, &token, "SELECT 1").await.is_err()).await;
}
