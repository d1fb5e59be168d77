//! `gate --comment` against a stand-in for GitHub and GitLab, which refuses what their documentation rules out.

use std::collections::{BTreeMap, HashMap};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Done, Sandbox, finish, junit, says};

const KNOWN: &str = "timed out after 9 ms";
const BOT: u64 = 1;
/// Whether the token `unlucky` has had its one failure.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// The comments by id, each with its author.
#[derive(Clone, Default)]
struct Thread(Arc<Mutex<BTreeMap<u64, (u64, String)>>>);

struct Host {
    url: String,
    thread: Thread,
    _runtime: tokio::runtime::Runtime,
}

async fn list(State(thread): State<Thread>, Query(query): Query<HashMap<String, String>>) -> Json<Value> {
    let number = |name: &str, usual: usize| query.get(name).map_or(usual, |text| text.parse().unwrap());
    let (size, comments) = (number("per_page", 20).min(100), thread.0.lock().unwrap());
    let page = comments.iter().skip((number("page", 1) - 1) * size).take(size);
    let shown = page.map(|(id, (author, body))| {
        let user = json!({"login": author.to_string(), "type": if *author == BOT { "Bot" } else { "User" }});
        json!({"id": id, "body": body, "user": user, "author": {"id": author}})
    });
    Json(shown.collect())
}

fn store(thread: &Thread, id: Option<u64>, sent: &Value) -> StatusCode {
    let (body, mut comments) = (sent["body"].as_str().unwrap(), thread.0.lock().unwrap());
    if body.chars().count() > 65_536 {
        return StatusCode::UNPROCESSABLE_ENTITY;
    }
    let author = id.map_or(Some(BOT), |id| Some(comments.get(&id)?.0));
    let Some(author) = author else { return StatusCode::NOT_FOUND };
    let id = id.unwrap_or(comments.keys().last().map_or(1, |last| last + 1));
    comments.insert(id, (author, body.into()));
    StatusCode::OK
}

async fn authorized(request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let token = header("authorization").strip_prefix("Bearer ").unwrap_or(header("private-token"));
    let refusal = |message| Json(json!({"message": message}));
    match token {
        _ if header("user-agent").is_empty() => StatusCode::FORBIDDEN.into_response(),
        "limited" => {
            (StatusCode::FORBIDDEN, [("x-ratelimit-remaining", "0")], refusal("API rate limit exceeded"))
                .into_response()
        }
        "fork" if request.method() != Method::GET => {
            (StatusCode::FORBIDDEN, refusal("Resource not accessible by integration")).into_response()
        }
        "unlucky" if request.method() == Method::POST && !HAS_FAILED.swap(true, Ordering::Relaxed) => {
            StatusCode::BAD_GATEWAY.into_response()
        }
        "fork" | "writer" | "unlucky" => {
            // Long enough for the requests of two jobs to cross.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            next.run(request).await
        }
        _ => StatusCode::UNAUTHORIZED.into_response(),
    }
}

impl Host {
    fn start() -> Self {
        let (runtime, thread) = (tokio::runtime::Runtime::new().unwrap(), Thread::default());
        let create = async |State(thread), Json(sent)| store(&thread, None, &sent);
        let edit = async |State(thread), Path(id), Json(sent)| store(&thread, Some(id), &sent);
        let delete = async |State(thread): State<Thread>, Path(id): Path<u64>| {
            thread.0.lock().unwrap().remove(&id).map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
        };
        let routes = Router::new()
            .route("/repos/shop/web/issues/7/comments", get(list).post(create))
            .route("/repos/shop/web/issues/comments/{id}", patch(edit).delete(delete))
            .route("/v4/projects/42/merge_requests/7/notes", get(list).post(create))
            .route("/v4/projects/42/merge_requests/7/notes/{id}", put(edit).delete(delete))
            .route("/repos/shop/web/pulls/7", get(Json(json!({"head": {"sha": "newest"}}))))
            .route("/v4/user", get(Json(json!({"id": BOT}))))
            .layer(from_fn(authorized))
            .with_state(thread.clone());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, thread, _runtime: runtime }
    }

    /// A job of this `run` and `environment` on GitHub, whose report has these `cases`.
    fn job(&self, sandbox: &Sandbox, (run, environment): (&str, &str), cases: &[(&str, &str)]) -> Command {
        sandbox.write(&format!("{environment}.xml"), junit(cases));
        let mut command =
            sandbox.command(&format!("gate {environment}.xml --comment --environment {environment}"));
        command
            .env("GITHUB_API_URL", &self.url)
            .env("GITHUB_RUN_ID", run)
            .env("GITHUB_SHA", format!("abc{run}"));
        command.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_REF", "refs/pull/7/merge"),
            ("GITHUB_HEAD_REF", "topic"),
            ("GITHUB_REPOSITORY", "shop/web"),
            ("GITHUB_TOKEN", "writer"),
            ("FLAKEHOUSE_PUBLIC_URL", "https://flakes.example.com"),
        ]);
        command
    }

    fn ours(&self) -> Vec<String> {
        let comments = self.thread.0.lock().unwrap();
        comments.values().filter(|(author, _)| *author == BOT).map(|(_, body)| body.clone()).collect()
    }

    #[track_caller]
    fn only(&self) -> String {
        let [comment] = self.ours().try_into().unwrap();
        comment
    }
}

fn shop() -> Sandbox {
    Sandbox::with_history(&[("flake", "..X...X...X."), ("rotten", "........XXXX"), ("solid", "............")])
}

#[test]
fn the_comment_says_whose_each_failure_is_and_turns_green_with_the_next_push() {
    let (host, sandbox) = (Host::start(), shop());
    finish(&mut host.job(&sandbox, ("1", "linux"), &[("solid", "")])).ok();
    assert!(host.ours().is_empty());

    // A long thread, in which someone has copied the mark.
    let others = (1..=250).map(|id| (id, (2, "<!-- flakehouse {} -->".to_owned())));
    host.thread.0.lock().unwrap().extend(others);
    let failed = [("flake", KNOWN), ("rotten", KNOWN), ("solid", "ask @all `about` #1&#10;/close")];
    assert_eq!(finish(&mut host.job(&sandbox, ("2", "linux"), &failed)).code, Some(1));
    finish(&mut host.job(&sandbox, ("2", "mac"), &[("solid", "")])).ok();
    says(
        &host.only(),
        &[
            "### Flakehouse: Gate failed in 1 job at abc2",
            "**Broken by this change**\n\n- **blocks** `shop › solid` · [history](<https://flakes.example.com/projects/default/cases/",
            "<br>`` ask @\u{200b}all `about` #1 /close ``\n",
            "**Already broken on main**\n\n- **blocks** `shop › rotten`",
            "**Known flakes**\n\n- **excused** `shop › flake`",
        ],
    );

    finish(&mut host.job(&sandbox, ("3", "mac"), &[("solid", "")])).ok();
    let comment = host.only();
    assert!(comment.contains("Gate passed") && !comment.contains("solid"), "{comment}");
    assert_eq!(host.thread.0.lock().unwrap().len(), 251);
}

#[test]
fn jobs_that_race_end_with_one_comment_that_has_them_all() {
    let (host, sandbox) = (Host::start(), Sandbox::new());
    let names = ["a", "b", "c", "d", "e"];
    let jobs = names.map(|name| host.job(&sandbox, ("1", name), &[(name, "no")]).spawn().unwrap());
    for job in jobs {
        let done = Done::from(job.wait_with_output().unwrap());
        assert!(done.code == Some(1) && !done.stderr.contains("comment"), "{done:#?}");
    }
    let comment = host.only();
    assert!(names.iter().all(|name| comment.contains(&format!("`shop › {name}`"))), "{comment}");
}

#[test]
fn only_jobs_of_the_pull_requests_head_report_whatever_the_ids_of_their_runs() {
    let (host, sandbox) = (Host::start(), shop());
    let job = |run, head: &str, message| {
        sandbox
            .write("event.json", json!({"pull_request": {"number": 7, "head": {"sha": head}}}).to_string());
        finish(
            host.job(&sandbox, (run, "linux"), &[("solid", message)]).env("GITHUB_EVENT_PATH", "event.json"),
        );
    };
    job("9", "older", "no");
    assert!(host.ours().is_empty());
    finish(&mut host.job(&sandbox, ("8", "mac"), &[("solid", "no")]));
    job("5", "newest", "no");
    job("9", "older", "");
    says(&host.only(), &["Gate failed in 1 job at newest", "`linux`"]);
}

#[test]
fn a_job_that_cannot_be_judged_is_red_and_a_bad_gateway_loses_nothing() {
    let (host, sandbox) = (Host::start(), shop());
    let mut crashed = host.job(&sandbox, ("1", "linux"), &[]);
    sandbox.write("linux.xml", "<testsuite><testcase name=");
    assert_eq!(finish(crashed.env("GITHUB_TOKEN", "unlucky")).code, Some(3));
    finish(&mut host.job(&sandbox, ("1", "mac"), &[("solid", "401 from /?api_key=hunter2")]));
    let comment = host.only();
    says(&comment, &["Gate failed in 2 jobs", "could not judge this job", "api_key=***"]);
}

#[test]
fn a_host_that_refuses_gets_a_warning_and_changes_no_exit_status() {
    let (host, sandbox) = (Host::start(), shop());
    for (token, cause) in [
        ("", "GITHUB_TOKEN is not set"),
        ("fork", "a fork's is not"),
        ("limited", "has reached a rate limit"),
    ] {
        let done = finish(host.job(&sandbox, ("1", "linux"), &[("flake", KNOWN)]).env("GITHUB_TOKEN", token));
        says(done.ok(), &["Gate passed"]);
        says(&done.stderr, &["warning: the pull request's comment is not up to date", cause]);
    }
    assert!(host.ours().is_empty());
}

#[test]
fn a_merge_request_gets_one_note_which_a_retried_job_updates() {
    let (host, sandbox) = (Host::start(), shop());
    host.thread.0.lock().unwrap().extend((1..=120).map(|id| (id, (2, "<!-- flakehouse {} -->".to_owned()))));
    let job = |id: &str, message| {
        sandbox.write("out.xml", junit(&[("solid", message)]));
        let mut command = sandbox.command("gate out.xml --comment");
        command.env("CI_API_V4_URL", format!("{}/v4", host.url)).envs([
            ("GITLAB_CI", "true"),
            ("GITLAB_TOKEN", "writer"),
            ("CI_PROJECT_ID", "42"),
            ("CI_MERGE_REQUEST_IID", "7"),
            ("CI_PIPELINE_ID", "500"),
            ("CI_JOB_NAME", "test: [linux]"),
            ("CI_JOB_ID", id),
        ]);
        finish(&mut command).code
    };
    assert_eq!(job("9", "no"), Some(1));
    says(&host.only(), &["Gate failed in 1 job", "`test: [linux]`"]);
    assert_eq!(job("10", ""), Some(0));
    says(&host.only(), &["Gate passed"]);
}
