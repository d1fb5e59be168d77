//! `serve`, `token`, `notify`, `ingest --server` and `demo --serve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command};

use serde_json::Value;

use crate::support::{Done, Sandbox, column, finish, junit, says};

/// A serving process, which is killed when dropped.
pub(crate) struct Serving {
    child: Option<Child>,
    pub(crate) address: String,
}

impl Serving {
    pub(crate) fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut child = sandbox.command(&format!("{line} --listen 127.0.0.1:0")).spawn().unwrap();
        let mut first = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
        let address = first.trim().split_once("http://").expect("the server starts").1.into();
        Self { child: Some(child), address }
    }

    fn send(&self, line: &str, headers: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        write!(socket, "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n").unwrap();
        socket
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn wait(mut self) -> Done {
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

#[test]
fn an_upload_under_way_outlasts_sigterm_and_logs_are_json() {
    let sandbox = Sandbox::new();
    let (server, report) = (Serving::start(&sandbox, "serve"), junit(&[("adds", "")]));
    let headers = format!("Expect: 100-continue\r\nContent-Length: {}\r\n", report.len());
    let mut upload = server.send("POST /v1/projects/default/launches?launch=1", &headers);
    // `100 Continue` shows that the route is reading the body.
    upload.read_exact(&mut [0; 25]).unwrap();
    server.signal("TERM");
    while TcpStream::connect(&server.address).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    upload.write_all(report.as_bytes()).unwrap();
    says(&std::io::read_to_string(upload).unwrap(), &["201 Created"]);

    let done = server.wait();
    done.ok();
    let logs: Vec<Value> = done.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(logs.iter().any(|line| line["status"] == 201 && line["method"] == "POST"), "{logs:?}");
    assert_eq!(sandbox.sql("SELECT name FROM case_scores"), ["adds"]);
}

#[test]
fn a_job_with_only_a_token_uploads_what_it_would_have_stored() {
    let (host, job) = (Sandbox::with_history(&[("adds", ".X.X.X.X.")]), Sandbox::new());
    let secret = host.run("token create ci --role uploader --project default").ok().trim().to_owned();
    host.run("settings set branches=all").ok();
    let server = Serving::start(&host, "serve --upkeep 0");
    let ingest =
        "ingest report.xml --launch 10 --time 2020-02-01T00:00:00+01:00 --branch a&b --run-attempt 2";
    let remote = |more: &str, token: &str| {
        finish(
            job.command(&format!("{ingest} --server http://{} {more}", server.address))
                .env("FLAKEHOUSE_TOKEN", token),
        )
    };
    [&host, &job].iter().for_each(|sandbox| sandbox.write("report.xml", junit(&[("adds", "")])));

    remote("", "fh_0").refused(3, &["401", "FLAKEHOUSE_TOKEN"]);
    remote("--project other", &secret).refused(3, &["403", "other"]);
    says(remote("", &secret).ok(), &["Stored 1 attempt", "Opened", "Flaky detection: adds"]);
    says(remote("", &secret).ok(), &["Already stored"]);
    says(host.run(ingest).ok(), &["Already stored"]);
    assert!(job.is_empty());
    server.signal("INT");
    let done = server.wait();
    assert!(done.code == Some(0) && !done.stderr.contains(&secret), "{done:?}");
}

/// Answers one request for each of `answers`, on loopback, and returns its URL.
fn scripted(answers: &'static [&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (answer, socket) in answers.iter().zip(listener.incoming()) {
            let (mut socket, (status, body)) = (socket.unwrap(), answer.split_once(' ').unwrap());
            socket.read_exact(&mut [0]).unwrap();
            write!(
                socket,
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
            std::io::copy(&mut socket, &mut std::io::sink()).ok();
        }
    });
    url
}

#[test]
fn an_upload_is_tried_again_and_only_a_real_answer_is_success() {
    let job = Sandbox::new();
    job.write("report.xml", junit(&[("adds", "")]));
    let done =
        job.run(&format!("ingest report.xml --server {}", scripted(&["503 ", "200 <html>Sign in</html>"])));
    done.refused(3, &["503", "trying again", "not a Flakehouse server's"]);
}

#[test]
fn notify_sends_once_and_fails_when_the_target_does() {
    let sandbox = Sandbox::with_history(&[("adds", ".X.X.X.X.")]);
    sandbox.run("notify").refused(3, &["no target"]);
    sandbox.write("report.xml", junit(&[("adds", "")]));
    sandbox.run("ingest report.xml --launch 10").ok();
    let url = scripted(&["500 ", "200 ok"]);
    let notify = || finish(sandbox.command("notify").env("FLAKEHOUSE_SLACK_WEBHOOK_URL", &url));
    notify().refused(4, &["slack", "500"]);
    let sent = std::iter::repeat_with(notify).find(|done| !done.ok().contains("waiting")).unwrap();
    assert_eq!([sent.ok(), notify().ok()], ["slack: sent 1 event.\n", "slack: sent 0 events.\n"]);
}

#[test]
fn tokens_are_made_listed_and_revoked() {
    let sandbox = Sandbox::new();
    sandbox.run("serve --listen 0.0.0.0:0").refused(3, &["token create", "--allow-anonymous"]);
    sandbox.run("token create ci --role owner").refused(2, &["viewer, uploader or editor"]);
    let secret = sandbox.json("token create ci --role viewer --projects b,c --project a")["secret"].clone();
    sandbox.run("token create ci --role editor").refused(3, &["already"]);
    let tokens = sandbox.json("token list");
    assert_eq!(
        (column(&tokens, "role"), tokens[0]["projects"].to_string()),
        (vec!["viewer"], r#"["a","b","c"]"#.into())
    );
    assert!(!sandbox.run("token list").ok().contains(secret.as_str().unwrap()));
    sandbox.run("token revoke ci").ok();
    sandbox.run("token revoke ci").refused(3, &["no token named ci"]);
}

#[test]
fn the_demo_serves_its_sample() {
    let sandbox = Sandbox::new();
    let server = Serving::start(&sandbox, "demo --serve");
    let answer =
        std::io::read_to_string(server.send("GET /v1/projects/default/defects?status=open", "")).unwrap();
    says(&answer, &["200 OK", "Flaky detection: "]);
}

#[test]
fn a_job_with_only_an_uploaders_token_gates_as_the_store_would() {
    let (host, job) =
        (Sandbox::with_history(&[("flake", "..X...X...X."), ("steady", "............")]), Sandbox::new());
    let secret = host.run("token create ci --role uploader --project default").ok().trim().to_owned();
    let server = Serving::start(&host, "serve --upkeep 0");
    let remote = |more: &str, token: &str| {
        let line = format!("gate report.xml --server http://{} {more}", server.address);
        finish(job.command(&line).env("FLAKEHOUSE_TOKEN", token))
    };
    for (name, code) in [("flake", 0), ("steady", 1)] {
        [&host, &job]
            .iter()
            .for_each(|sandbox| sandbox.write("report.xml", junit(&[(name, "timed out after 9 ms")])));
        let (there, here) = (remote("--output csv", &secret), host.run("gate report.xml --output csv"));
        assert_eq!((there.code, there.stdout), (Some(code), here.stdout));
    }
    says(&remote("", &secret).stdout, &[&format!("http://{}/projects/default/cases/", server.address)]);
    remote("", "fh_0").refused(3, &["401"]);
    remote("--project other", &secret).refused(3, &["403"]);
    job.write("report.xml", junit(&[("steady", "")]));
    assert_eq!(
        ["0", "1"].map(|code| remote(&format!("--exit-code {code}"), &secret).code),
        [Some(0), Some(1)]
    );
    assert!(job.is_empty());
}
