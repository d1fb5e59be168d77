//! Each cloud's client against its emulator, and against a stand-in for answers that none gives on demand.

use std::collections::HashSet;
use std::io::Read;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;

use crate::support::{Sandbox, column, finish, history, junit, says};

const UPLOAD: &str = "ingest report.xml --launch 1 --no-refresh";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("report.xml", junit(&[("adds", "")]));
    sandbox
}

/// The command on a store of this `scheme` at `listener`. With credentials, no client asks a metadata service.
fn command(sandbox: &Sandbox, line: &str, scheme: &str, listener: &TcpListener) -> Command {
    let endpoint = &*format!("http://{}", listener.local_addr().unwrap());
    let mut command = sandbox.command(&format!("--store {scheme}://bucket/ci {line}"));
    command.envs([
        ("AWS_ACCESS_KEY_ID", "key"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_ENDPOINT", endpoint),
    ]);
    command.envs([("GOOGLE_OAUTH_ACCESS_TOKEN", "token"), ("GOOGLE_BASE_URL", endpoint)]);
    command.envs([("AZURE_STORAGE_ACCOUNT_NAME", "ci"), ("AZURE_STORAGE_ACCOUNT_KEY", "a2V5")]);
    command.env("AZURE_STORAGE_ENDPOINT", endpoint);
    command.envs(["AWS", "GOOGLE", "AZURE"].map(|cloud| (format!("{cloud}_ALLOW_HTTP"), "true")));
    command
}

/// A bucket that answers its first `conflicts` PUTs with 409 and stores nothing, and a repeated one with 412.
fn bucket(conflicts: usize, may_get: bool) -> (TcpListener, Arc<Mutex<HashSet<String>>>) {
    let (listener, paths) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<HashSet<_>>>::default());
    let (stored, conflicts) = (paths.clone(), Arc::new(Mutex::new(0..conflicts)));
    let answer = move |method: Method, uri: Uri, headers: HeaderMap, _: Bytes| async move {
        let (mut stored, path) = (stored.lock().unwrap(), uri.path().to_owned());
        let has = |name, value| headers.get(name).is_some_and(|found| found == value);
        let status = match method {
            Method::HEAD if !may_get => StatusCode::FORBIDDEN,
            Method::HEAD if stored.contains(&path) => StatusCode::OK,
            Method::HEAD => StatusCode::NOT_FOUND,
            _ if !has("if-none-match", "*") && !has("x-goog-if-generation-match", "0") => {
                StatusCode::BAD_REQUEST
            }
            _ if conflicts.lock().unwrap().next().is_some() => StatusCode::CONFLICT,
            _ if stored.insert(path) => StatusCode::OK,
            _ => StatusCode::PRECONDITION_FAILED,
        };
        (status, [("etag", "\"1\""), ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")], "").into_response()
    };
    let serving = listener.try_clone().unwrap();
    serving.set_nonblocking(true).unwrap();
    let serve = async move {
        axum::serve(tokio::net::TcpListener::from_std(serving)?, axum::Router::new().fallback(answer)).await
    };
    std::thread::spawn(move || tokio::runtime::Runtime::new()?.block_on(serve));
    (listener, paths)
}

#[test]
fn a_conflict_is_tried_again_and_a_repeat_is_recognised() {
    let sandbox = sandbox();
    for scheme in ["s3", "gs", "az"] {
        let (listener, stored) = bucket(2, true);
        assert!(!finish(&mut command(&sandbox, UPLOAD, scheme, &listener)).ok().contains("Already"));
        let paths = Vec::from_iter(stored.lock().unwrap().iter().map(|path| path.replace("%2F", "/")));
        assert!(matches!(&paths[..], [path] if path.starts_with("/bucket/ci/results/")), "{paths:?}");
        says(finish(&mut command(&sandbox, UPLOAD, scheme, &listener)).ok(), &["Already stored"]);
    }
}

#[test]
fn an_upload_that_is_not_seen_to_be_stored_fails() {
    let sandbox = sandbox();
    for (may_get, cause) in [(true, "nothing is there"), (false, "get permission")] {
        let (listener, _) = bucket(usize::MAX, may_get);
        finish(&mut command(&sandbox, UPLOAD, "s3", &listener)).refused(4, &[cause]);
    }
}

#[test]
fn a_bucket_that_hangs_up_is_not_taken_for_a_closed_output() {
    // Too large for a socket's buffer, so that the connection ends while it is being written.
    let mut state = 1_u64;
    let mut noise = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("{:08x}", state >> 32)
    };
    let cases: Vec<_> = (0..6000).map(|_| (noise(), (0..250).map(|_| noise()).collect::<String>())).collect();
    let sandbox = Sandbox::new();
    sandbox.write(
        "report.xml",
        junit(&Vec::from_iter(cases.iter().map(|(name, message)| (&**name, &**message)))),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = command(&sandbox, UPLOAD, "s3", &listener);
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            socket.read_exact(&mut [0]).ok();
            socket.shutdown(std::net::Shutdown::Both).ok();
        }
    });
    finish(&mut command).refused(4, &["PUT"]);
}

#[test]
fn a_closed_output_changes_no_exit_code() {
    let sandbox = Sandbox::with_history(&[("adds", "....")]);
    sandbox.write("report.xml", junit(&[("adds", "boom")]));
    sandbox.write("endless.sql", "SELECT * FROM range(9000000000000000000)");
    for (line, code) in
        [("gate report.xml", 1), ("--output json gate report.xml", 1), ("--output csv sql", 0)]
    {
        let closed = Stdio::from(std::io::pipe().unwrap().1);
        let sql = std::fs::File::open(sandbox.path("endless.sql")).unwrap();
        let done = finish(sandbox.command(line).stdin(sql).stdout(closed));
        assert_eq!(done.code, Some(code), "{line}: {done:?}");
    }
}

#[test]
fn a_google_external_account_is_told_to_bring_a_token() {
    let (sandbox, (listener, _)) = (sandbox(), bucket(0, true));
    sandbox.write("account.json", r#"{"type": "external_account"}"#);
    let mut command = command(&sandbox, UPLOAD, "gs", &listener);
    finish(command.env("GOOGLE_APPLICATION_CREDENTIALS", "account.json")).ok();
    let done = finish(command.env_remove("GOOGLE_OAUTH_ACCESS_TOKEN"));
    done.refused(4, &["external_account", "export GOOGLE_OAUTH_ACCESS_TOKEN="]);
}

#[test]
#[ignore = "needs an S3 server: run it under .ci/with-minio"]
fn triage_settings_and_tokens_work_on_s3() {
    triage_settings_and_tokens("FLAKEHOUSE_TEST_S3");
}

#[test]
#[ignore = "needs an Azure emulator: run it under .ci/with-azurite"]
fn triage_settings_and_tokens_work_on_azure() {
    triage_settings_and_tokens("FLAKEHOUSE_TEST_AZURE");
}

fn triage_settings_and_tokens(variable: &str) {
    let bucket = std::env::var(variable).expect("the variable names a bucket");
    let store = format!("{bucket}/triage-{}", chrono::Utc::now().timestamp_micros());
    let sandbox = Sandbox::new();
    let run = |line: &str| {
        let cloud = std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("AZUR"));
        finish(sandbox.command(&format!("--store {store} --output json {line}")).envs(cloud))
    };
    sandbox.write("history.csv", history(&[("adds", ".X.X.X"), ("removes", "......")]));
    run("settings set window=4 min_executions=4").ok();
    run("import history.csv").ok();
    let defects = run("defects").json();
    let [defect] = column(&defects, "defect_id")[..] else { panic!("{defects}") };
    run(&format!("defect close {defect}")).ok();
    run("case archive removes").ok();
    run("launch delete run-1").ok();
    run("compact").ok();
    assert_eq!(column(&run("defects --status closed").json(), "status"), ["closed"]);

    run("token create ci --role uploader").ok();
    run("token create ci --role editor").refused(3, &["ci"]);
    assert_eq!(column(&run("token list").json(), "role"), ["uploader"]);
    run("token revoke ci").ok();
    assert_eq!(column(&run("token list").json(), "role"), [""; 0]);
    run("token revoke ci").refused(3, &["ci"]);
}
