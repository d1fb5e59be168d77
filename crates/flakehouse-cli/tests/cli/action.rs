//! The script of the GitHub action, with a release in a folder and a real server.

use std::process::Command;

use crate::serve::Serving;
use crate::support::{Done, Sandbox, finish, junit, says};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Runs it as a job of a matrix would, after tests that failed with this `message`.
fn act(job: &Sandbox, message: &str, inputs: &[(&str, &str)]) -> Done {
    job.write("out.xml", junit(&[("flake", message)]));
    let path = |name| job.path(name).display().to_string();
    let mut script = Command::new("bash");
    script.arg(format!("{ROOT}/.github/action.sh")).current_dir(job.path("")).env_clear();
    script.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    script.envs([
        ("RUNNER_TEMP", path("")),
        ("GITHUB_PATH", path("path")),
        ("GITHUB_STEP_SUMMARY", path("summary")),
    ]);
    script.env("RELEASE", format!("file://{}", path("release"))).env("GIT_CEILING_DIRECTORIES", path(".."));
    script.envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_ACTION_PATH", ROOT),
        ("GITHUB_RUN_ID", "7"),
        ("GITHUB_HEAD_REF", "topic"),
        ("RUNNER_OS", "Linux"),
        ("RUNNER_ARCH", "X64"),
        ("REPORTS", "out.xml\n"),
        ("EXIT_CODE", if message.is_empty() { "0" } else { "1" }),
        ("EXCUSE", "flake"),
        ("FAIL_ON_NEW_FLAKE", "false"),
        ("FLAKEHOUSE_ENVIRONMENT", ""),
        ("FLAKEHOUSE_MATRIX", r#"{"shard": 2, "python": "3.13", "os": "ubuntu"}"#),
    ]);
    finish(script.envs(inputs.iter().copied()))
}

#[test]
#[ignore = "needs bash, curl and tar"]
fn the_action_gates_by_history_and_else_leaves_it_to_the_runner() {
    let (host, job) = (Sandbox::with_history(&[("flake", "..X...X...X.")]), Sandbox::new());
    let token = host.run("token create ci --role uploader --project default").ok().trim().to_owned();
    let server = Serving::start(&host, "serve");
    let address = format!("http://{}", server.address);
    let inputs = [("FLAKEHOUSE_SERVER", address.as_str()), ("FLAKEHOUSE_TOKEN", token.as_str())];
    let known = "timed out after 9 ms";

    says(act(&job, "", &inputs).ok(), &["could not be downloaded"]);
    assert_eq!(act(&job, known, &inputs).code, Some(1));

    // The full binary has the same commands.
    job.write(
        "release/flakehouse-ci",
        format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_flakehouse")),
    );
    let pack = "chmod +x flakehouse-ci && tar -czf flakehouse-ci-x86_64-unknown-linux-gnu.tar.gz flakehouse-ci \
        && sha256sum *.gz >SHA256SUMS";
    finish(Command::new("sh").args(["-c", pack]).current_dir(job.path("release"))).ok();
    says(act(&job, known, &inputs).ok(), &["Gate passed: 1 failure"]);
    assert_eq!(host.sql("SELECT environment FROM launches WHERE launch_id = '7'"), ["ubuntu-3.13"]);
    says(&std::fs::read_to_string(job.path("summary")).unwrap(), &["### Gate passed"]);

    job.write("output.txt", "FAIL Required test coverage of 90% not reached. Total coverage: 60.00%\n");
    assert_eq!(act(&job, known, &[inputs[0], inputs[1], ("TEST_OUTPUT", "output.txt")]).code, Some(1));
    assert_eq!(act(&job, "null pointer", &inputs).code, Some(1));

    job.write(
        "release/SHA256SUMS",
        format!("{}  flakehouse-ci-x86_64-unknown-linux-gnu.tar.gz\n", "0".repeat(64)),
    );
    assert_eq!(act(&job, known, &inputs).code, Some(1), "an archive that is not the release's is not run");
}
