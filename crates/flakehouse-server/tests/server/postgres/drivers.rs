//! Drivers and the libraries over them. Each program in `clients/` checks what it is given.

use flakehouse_server::Role;

use super::support::{postgres_client, psql};
use crate::clients::{run, start};
use crate::support::{FLAKY, Running, STABLE, config, eventually};

/// A server with two cases in ten launches, and the token that it needs.
async fn shop() -> (Running, String) {
    let server = start(config().limits).await;
    server.seed("shop", &[("it's flaky", FLAKY), ("removes", STABLE)]).await;
    let token = server.token("notebook", Role::Editor, &["shop"]).await;
    eventually("a password is needed", async || psql(&server, "", "SELECT 1").await.is_err()).await;
    (server, token)
}

async fn python(script: &str) {
    let (server, token) = shop().await;
    let mut python = postgres_client("python3", &server, &token);
    python.args(["-W", "error", "-c", script, &server.url]).arg(server.folder.path());
    run(&mut python).await.unwrap_or_else(|error| panic!("{error}"));
}

#[tokio::test]
#[ignore = "needs psycopg"]
async fn psycopg_binds_parameters_and_reads_typed_values() {
    python(include_str!("clients/psycopg_client.py")).await;
}

#[tokio::test]
#[ignore = "needs SQLAlchemy, psycopg, psycopg2 and pandas"]
async fn sqlalchemy_reflects_and_pandas_reads() {
    python(include_str!("clients/sqlalchemy_client.py")).await;
}

#[tokio::test]
#[ignore = "needs polars, connectorx and ADBC"]
async fn polars_reads_through_connectorx_and_adbc() {
    python(include_str!("clients/polars_client.py")).await;
}

#[tokio::test]
#[ignore = "needs Java and Debian's libpostgresql-jdbc-java"]
async fn jdbc_reads_the_metadata_and_the_rows() {
    let (server, token) = shop().await;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/postgres/clients/JdbcClient.java");
    let mut java = postgres_client("java", &server, &token);
    java.args(["-Duser.timezone=Asia/Kolkata", "-cp", "/usr/share/java/postgresql.jar", source]);
    run(&mut java).await.unwrap_or_else(|error| panic!("{error}"));
}
