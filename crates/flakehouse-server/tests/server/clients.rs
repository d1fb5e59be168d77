//! Real clients, and schemathesis among them. Those of the Postgres port are in `postgres/`.

use flakehouse_server::{Config, Limits, Role};
use tokio::process::Command;

use crate::support::{FLAKY, Running, config};

pub(crate) async fn start(limits: Limits) -> Running {
    Running::start(Config { postgres: Some("127.0.0.1:0".into()), limits, ..config() }).await
}

/// A program that sees none of the developer's own settings, proxies included.
pub(crate) fn program(name: &str) -> Command {
    let mut command = Command::new(name);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("LANG", "C.UTF-8");
    command.kill_on_drop(true);
    command
}

/// Standard output, or after a failure all that the program said.
pub(crate) async fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.expect("the client is on PATH");
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() && !errors.contains("ERROR") {
        Ok(out.trim().into())
    } else {
        Err(out + &errors)
    }
}

#[tokio::test]
#[ignore = "needs schemathesis"]
async fn schemathesis_finds_the_routes_true_to_their_document() {
    let server = start(config().limits).await;
    server.seed("default", &[("adds an item", FLAKY)]).await;
    let (token, scratch) = (server.token("fuzzer", Role::Editor, &[]).await, tempfile::tempdir().unwrap());
    // The first request plans every query, which can take an unoptimized build longer than the client waits.
    server.get("/openapi.json").bearer_auth(&token).send().await.unwrap().error_for_status().unwrap();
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
