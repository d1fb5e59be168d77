//! Starts servers and fills their stores.

use std::net::SocketAddr;
use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use flakehouse::{Decision, Launch, Signature, Store};
use flakehouse_server::{Config, Limits, Mount, Role, Server, Tokens};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::oneshot;

/// A running server, which stops when dropped.
pub(crate) struct Running {
    /// Such as `http://127.0.0.1:41234`.
    pub(crate) url: String,
    pub(crate) postgres: Option<SocketAddr>,
    pub(crate) store: Store,
    pub(crate) folder: TempDir,
    client: reqwest::Client,
    _stop: oneshot::Sender<()>,
}

/// A free port, no upkeep, and time enough for an unoptimized build on a busy machine.
pub(crate) fn config() -> Config {
    let limits = Limits { time: Duration::from_secs(300), queries: 16, ..Limits::default() };
    Config { listen: "127.0.0.1:0".into(), upkeep: None, limits, ..Config::default() }
}

impl Running {
    /// A server on an empty store.
    pub(crate) async fn start(config: Config) -> Self {
        Self::start_at(config, Mount::default()).await
    }

    pub(crate) async fn start_at(config: Config, mount: Mount) -> Self {
        let folder = TempDir::new().unwrap();
        let store = Store::open(folder.path().to_str().unwrap()).unwrap();
        let server = Server::bind_at(store.clone(), config, mount).await.unwrap();
        let (url, postgres) = (format!("http://{}", server.address()), server.postgres_address());
        let (stop, stopped) = oneshot::channel();
        tokio::spawn(server.run(async { stopped.await.unwrap_or_default() }));
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Self { url, postgres, store, folder, client: client.build().unwrap(), _stop: stop }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub(crate) fn sql(&self, sql: &str) -> RequestBuilder {
        self.post("/v1/sql").json(&json!({"sql": sql}))
    }

    /// Makes a token for `projects`, or for all if there are none, and returns its secret.
    /// The server needs tokens from the first request that carries one.
    pub(crate) async fn token(&self, name: &str, role: Role, projects: &[&str]) -> String {
        let projects = (!projects.is_empty()).then(|| projects.iter().map(ToString::to_string).collect());
        Tokens::of(&self.store).create(name, role, projects).await.unwrap()
    }

    /// Stores a history and refreshes. Each case has a name and a letter a launch, as for [`junit`].
    /// The launches are `1`, `2` and so on, six hours apart from the start of 2026.
    pub(crate) async fn seed(&self, project: &str, cases: &[(&str, &str)]) {
        self.seed_from(1, project, cases).await;
    }

    /// The same, from the launch of this number on.
    pub(crate) async fn seed_from(&self, first: usize, project: &str, cases: &[(&str, &str)]) {
        let launches = (0..cases.iter().map(|(_, results)| results.len()).max().unwrap()).map(|index| {
            let results =
                cases.iter().filter_map(|(name, results)| Some((*name, results.chars().nth(index)?)));
            (launch(first + index), junit(&results.collect::<Vec<_>>()))
        });
        self.add(project, launches).await;
    }

    /// Stores these reports and refreshes.
    pub(crate) async fn add(&self, project: &str, launches: impl IntoIterator<Item = (Launch, String)>) {
        let project = self.store.project(project).unwrap();
        for (launch, xml) in launches {
            let report = flakehouse::reports::read("seed.xml", xml.as_bytes(), None).unwrap();
            project.upload(&launch, &report).await.unwrap();
        }
        project.refresh().await.unwrap();
    }

    pub(crate) async fn decide(&self, project: &str, decision: Decision) {
        let signature = Signature { author: "setup".into(), note: None };
        self.store.project(project).unwrap().decide(&decision, &signature).await.unwrap();
    }
}

/// The launch of this number in a seeded history: on main, with a commit of its own.
pub(crate) fn launch(number: usize) -> Launch {
    let start = DateTime::parse_from_rfc3339("2026-01-01T00:00:00Z").unwrap().to_utc();
    let mut launch = Launch::new(number.to_string());
    launch.time = Some(start + TimeDelta::hours(6 * (number as i64 - 1)));
    (launch.branch, launch.commit_sha) = (Some("main".into()), Some(format!("c{number:06}")));
    launch
}

/// Gives the cases `adds` to `@pay` and `clears` to `@cart`.
pub(crate) const OWNERS: &str = "tests/adds.py @pay\ntests/clears.py @cart\n";

pub(crate) fn owners() -> Decision {
    Decision::Owners(flakehouse::CodeOwners::read("CODEOWNERS", OWNERS.as_bytes()).unwrap())
}

/// Ten launches whose results flag a case, and ten that do not.
pub(crate) const FLAKY: &str = "PFPFPFPFPP";
pub(crate) const STABLE: &str = "PPPPPPPPPP";

/// The two ends of a request.
pub(crate) trait Answer {
    /// The JSON of a success.
    async fn ok(self) -> Value;
    /// The detail of a problem, which must have this status and code.
    async fn refused(self, status: u16, code: &str) -> String;
}

impl Answer for RequestBuilder {
    async fn ok(self) -> Value {
        let response = self.send().await.unwrap();
        let (url, status) = (response.url().clone(), response.status());
        let body = response.text().await.unwrap();
        assert!(status.is_success(), "{url}: {status} {body}");
        serde_json::from_str(&body).unwrap()
    }

    async fn refused(self, status: u16, code: &str) -> String {
        let response = self.send().await.unwrap();
        let (url, found, headers) = (response.url().clone(), response.status(), response.headers().clone());
        let body = response.text().await.unwrap();
        assert_eq!(found, status, "{url}: {body}");
        assert_eq!(headers["content-type"], "application/problem+json", "{url}");
        let problem: Value = serde_json::from_str(&body).unwrap();
        assert_eq!((&problem["status"], &problem["code"]), (&json!(status), &json!(code)), "{url}: {body}");
        problem["detail"].as_str().unwrap().into()
    }
}

/// One text field of each row.
pub(crate) fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

/// Waits for what the server does in the background. Only a hang reaches the deadline.
pub(crate) async fn eventually(what: &str, happened: impl AsyncFn() -> bool) {
    let poll = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(600), poll).await.expect(what);
}

/// A report of the suite `cart`, where `P` passed, `F` failed, `R` passed on retry and `-` was skipped.
pub(crate) fn junit(cases: &[(&str, char)]) -> String {
    let cases = cases.iter().map(|(name, result)| {
        let name = name.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        let inside = match result {
            'P' => "",
            'F' => r#"<failure message="expected 2 items, found 1"/>"#,
            'R' => r#"<flakyFailure message="timed out after 5000 ms"/>"#,
            _ => "<skipped/>",
        };
        let file = if ["adds", "clears"].contains(&&*name) { &name } else { "other" };
        format!(r#"<testcase classname="cart" name="{name}" file="tests/{file}.py" time="0.25">{inside}</testcase>"#)
    });
    format!("<testsuite>{}</testsuite>", cases.collect::<String>())
}
