//! The `flakehouse-ci` binary against a stand-in for the server. The `flakehouse` command's tests hold
//! the same code against the real one.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// The exit code, all that was printed, and the request's first line.
fn run(arguments: &str, answer: &Value) -> (i32, String, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://ci:secret@{}", listener.local_addr().unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_flakehouse-ci"));
    command.args(arguments.split(' ')).args(["-", "--launch", "7", "--project", "shop", "--server", &server]);
    // Inside a checkout, the launch would take its branch and commit.
    command.current_dir(std::env::temp_dir());
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"<testsuite><testcase name='a'/></testsuite>").unwrap();

    let (mut socket, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
    socket.read_line(&mut request).unwrap();
    let body = answer.to_string();
    write!(socket.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let done = child.wait_with_output().unwrap();
    (done.status.code().unwrap(), String::from_utf8([done.stderr, done.stdout].concat()).unwrap(), request)
}

#[test]
fn the_gate_shows_blame_message_and_link() {
    let failure = json!({
        "case_id": "c1", "suite": "cart", "name": "pays", "verdict": "broken", "blame": "already_broken", "excused": true,
        "reason": "Fails on main.", "message": "got 404\n\tat pay()\u{1b}",
    });
    let answer = json!({"passed": true, "earlier_launches": 3, "run_errors": [], "columns": [], "failures": [failure]});
    let (code, printed, request) = run("gate --excuse flake,already_broken", &answer);
    assert!(request.starts_with("POST /v1/projects/shop/gate?launch=7&"), "{request}");
    assert!(request.contains("&excuse=flake%2Calready_broken&"), "{request}");
    let lines: Vec<_> = printed.lines().map(str::trim).collect();
    assert_eq!(
        lines[..4],
        [
            "excused  cart › pays",
            "already broken, was broken. Fails on main.",
            "| got 404",
            r"|     at pay()\u{1b}"
        ]
    );
    assert!(
        lines[4].starts_with("http://127.0.0.1:") && lines[4].ends_with("/projects/shop/cases/c1"),
        "{printed}"
    );
    assert_eq!((code, lines[6]), (0, "Gate passed: 1 failure, none of them this change's."));
}

#[test]
fn another_servers_answer_is_no_success() {
    for command in ["ingest", "gate"] {
        let (code, printed, _) = run(command, &json!({"status": "ok"}));
        assert!(code == 3 && printed.contains("not a Flakehouse server's"), "{printed}");
    }
}

#[test]
fn ingest_says_what_the_server_stored() {
    let (code, printed, _) =
        run("ingest", &json!({"created": true, "opened": [{"defect_id": "D1", "title": "Flaky"}]}));
    assert_eq!(
        (code, &*printed),
        (0, "Stored 1 attempt of 1 case from 1 file in launch 7.\nOpened D1  Flaky\n")
    );
}
