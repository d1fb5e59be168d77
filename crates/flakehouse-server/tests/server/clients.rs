//! Real clients: psql, psycopg and schemathesis.

use std::time::Duration;

use flakehouse_server::{Config, Limits, Role, Tokens};
use tokio::process::Command;

use crate::limits::ENDLESS;
use crate::support::{FLAKY, Running, STABLE, config, eventually};

async fn start(limits: Limits) -> Running {
    Running::start(Config { postgres: Some("127.0.0.1:0".into()), limits, ..config() }).await
}

/// A program that sees none of the developer's own settings, proxies included.
fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("LANG", "C.UTF-8");
    command.kill_on_drop(true);
    command
}

fn postgres_client(name: &str, server: &Running, token: &str) -> Command {
    let (mut command, port) = (program(name), server.postgres.unwrap().port().to_string());
    command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "anyone"), ("PGPASSWORD", token)]);
    command
}

/// Standard output, or after a failure all that the program said.
async fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.expect("the client is on PATH");
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() && !errors.contains("ERROR") {
        Ok(out.trim().into())
    } else {
        Err(out + &errors)
    }
}

async fn psql(server: &Running, token: &str, sql: &str) -> Result<String, String> {
    run(postgres_client("psql", server, token).args(["-XAtw", "-v", "VERBOSITY=verbose", "-c", sql])).await
}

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
            "1767312000.0|8",
        ),
        (r"\d", "public|case_scores|table"),
        (r"\dv", "public|case_runs|view"),
        (r"\d case_scores", "flaky_score|double precision"),
        (r"\d launches", "launch_id|"),
    ] {
        let found = psql(&server, "", command).await.unwrap_or_else(|error| panic!("{command}: {error}"));
        assert!(found.contains(expected), "{command}: {found}");
    }
}

#[tokio::test]
#[ignore = "needs psql"]
async fn postgres_is_read_only_and_has_the_limits_of_http() {
    let server = start(Limits { rows: 5, memory: 1 << 20, ..config().limits }).await;
    let file = server.folder.path().join("new.csv");
    for (sql, state) in [
        ("CREATE TABLE t (a int)", "25006"),
        ("DELETE FROM defects", "25006"),
        (&format!("COPY defects TO '{}'", file.display()), "25006"),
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
    let error = psql(&hasty, "", &format!("SET statement_timeout = 0; {ENDLESS}")).await.unwrap_err();
    assert!(error.contains("57014"), "{error}");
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

#[tokio::test]
#[ignore = "needs psycopg"]
async fn psycopg_binds_parameters_and_reads_typed_values() {
    let server = start(config().limits).await;
    server.seed("shop", &[("it's flaky", FLAKY), ("removes", STABLE)]).await;
    let token = server.token("notebook", Role::Editor, &["shop"]).await;
    eventually("a password is needed", async || psql(&server, "", "SELECT 1").await.is_err()).await;
    let script = include_str!("psycopg_client.py");
    let mut python = postgres_client("python3", &server, &token);
    run(python.args(["-c", script, &server.url]).arg(server.folder.path()))
        .await
        .unwrap_or_else(|error| panic!("{error}"));
}

#[tokio::test]
#[ignore = "needs schemathesis"]
async fn schemathesis_finds_the_routes_true_to_their_document() {
    let server = start(config().limits).await;
    server.seed("default", &[("adds an item", FLAKY)]).await;
    let (token, scratch) = (server.token("fuzzer", Role::Editor, &[]).await, tempfile::tempdir().unwrap());
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
        response_headers_conformance,response_schema_conformance,ignored_auth,\
        negative_data_rejection,missing_required_header,unsupported_method";
    let mut command = program("schemathesis");
    command.current_dir(scratch.path()).args(["run", &format!("{}/openapi.json", server.url)]);
    command.args(["--header", &format!("Authorization: Bearer {token}"), "--checks", checks, "--no-color"]);
    command.args([
        "--phases",
        "examples,coverage,fuzzing",
        "--max-examples",
        "3",
        "--seed",
        "1",
        "--request-timeout",
        "300",
    ]);
    run(&mut command).await.unwrap_or_else(|report| panic!("{report}"));
}
