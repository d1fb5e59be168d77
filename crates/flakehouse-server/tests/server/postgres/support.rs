//! Points a client at a server.

use tokio::process::Command;

use crate::clients::{program, run};
use crate::support::Running;

pub(super) fn postgres_client(name: &str, server: &Running, token: &str) -> Command {
    let (mut command, port) = (program(name), server.postgres.unwrap().port().to_string());
    command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "anyone"), ("PGPASSWORD", token)]);
    command
}

pub(super) async fn psql(server: &Running, token: &str, sql: &str) -> Result<String, String> {
    run(postgres_client("psql", server, token).args(["-XAtw", "-v", "VERBOSITY=verbose", "-c", sql])).await
}
