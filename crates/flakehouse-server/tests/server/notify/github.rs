//! GitHub's issues, against the part of its REST API that keeps them.

use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use flakehouse::Decision;
use flakehouse_server::Target;
use serde_json::{Value, json};

use super::delivery::{drain, flagged};
use super::stand_in::{Fault, StandIn};
use crate::support::{Answer, Running, column, config, junit, launch};

/// The first has the number 1. Each has what was `said` on it, and a deleted one is null.
pub(super) type Issues = Arc<Mutex<Vec<Value>>>;

pub(super) fn routes() -> Router<StandIn> {
    let signed_in =
        async |request: Request, next: Next| match request.headers()["authorization"] == "Bearer s3cr3t" {
            true => next.run(request).await,
            false => StatusCode::UNAUTHORIZED.into_response(),
        };
    let list = async |State(this): State<StandIn>| {
        Json(
            this.github
                .lock()
                .unwrap()
                .iter()
                .rev()
                .filter(|issue| !issue.is_null())
                .cloned()
                .collect::<Value>(),
        )
    };
    let comments = async |State(this): State<StandIn>, Path(number): Path<usize>| {
        Json(this.github.lock().unwrap()[number - 1]["said"].clone())
    };
    Router::new()
        .route("/issues", get(list).post(create))
        .route("/issues/{number}", get(show).patch(change))
        .route("/issues/{number}/comments", get(comments).post(comment))
        .layer(from_fn(signed_in))
}

async fn create(State(this): State<StandIn>, Json(mut issue): Json<Value>) -> Response {
    this.take(issue["title"].as_str().unwrap().chars().count() <= 256, issue.clone(), || {
        let mut issues = this.github.lock().unwrap();
        let number = issues.len() + 1;
        (issue["number"], issue["state"], issue["said"]) = (number.into(), "open".into(), json!([]));
        issue["html_url"] = format!("https://github.example.com/Shop/Web/issues/{number}").into();
        issues.push(issue.clone());
        (StatusCode::CREATED, Json(issue))
    })
}

async fn show(State(this): State<StandIn>, Path(number): Path<usize>) -> Result<Json<Value>, StatusCode> {
    Some(this.github.lock().unwrap()[number - 1].clone())
        .filter(Value::is_object)
        .map(Json)
        .ok_or(StatusCode::GONE)
}

async fn change(
    State(this): State<StandIn>,
    Path(number): Path<usize>,
    Json(sent): Json<Value>,
) -> Json<Value> {
    this.github.lock().unwrap()[number - 1]["state"] = sent["state"].clone();
    Json(sent)
}

async fn comment(
    State(this): State<StandIn>,
    Path(number): Path<usize>,
    Json(sent): Json<Value>,
) -> Response {
    this.take(true, sent.clone(), || {
        this.github.lock().unwrap()[number - 1]["said"].as_array_mut().unwrap().push(sent.clone());
        (StatusCode::CREATED, Json(sent))
    })
}

fn target(host: &StandIn) -> Target {
    let variables = [
        ("JIRA_URL", ""),
        ("GITHUB_REPOSITORY", "shop/web"),
        ("GITHUB_TOKEN", "s3cr3t"),
        ("GITHUB_API_URL", &host.url),
    ];
    host.target_with("github", &variables)
}

/// Each issue's state and number of comments.
fn states(host: &StandIn) -> Vec<String> {
    let issues = host.github.lock().unwrap();
    let issues = issues.iter().filter(|issue| issue.is_object());
    issues
        .map(|issue| {
            format!("{} {}", issue["state"].as_str().unwrap(), issue["said"].as_array().unwrap().len())
        })
        .collect()
}

async fn close(server: &Running, name: &str) {
    let open = server
        .sql(&format!("SELECT defect_id FROM defects WHERE status = 'open' AND name = '{name}'"))
        .ok()
        .await;
    let defect_id = column(&open, "defect_id")[0].into();
    server.decide("shop", Decision::CloseDefect { defect_id, false_positive: false }).await;
}

#[tokio::test]
async fn an_issue_is_opened_once_closed_reopened_and_made_again() {
    let ((server, project), host) = (flagged(&["pays @all"]).await, StandIn::start().await);
    let target = target(&host);
    host.fail(Fault::LostAnswer);
    assert!(target.deliver(&project).await.is_err());
    drain(&target, &project).await;
    assert_eq!(states(&host), ["open 0"]);
    assert!(!host.taken()[0].to_string().contains("@all"), "{:?}", host.taken());
    let links = server.sql("SELECT issue_url FROM case_issues").ok().await;
    assert_eq!(column(&links, "issue_url"), ["https://github.example.com/Shop/Web/issues/1"]);

    close(&server, "pays @all").await;
    host.fail(Fault::LostAnswer);
    assert!(target.deliver(&project).await.is_err());
    drain(&target, &project).await;
    assert_eq!(states(&host), ["closed 1"]);
    server.seed_from(11, "shop", &[("pays @all", "F")]).await;
    drain(&target, &project).await;
    assert_eq!(states(&host), ["open 2"]);

    host.github.lock().unwrap()[0] = Value::Null;
    close(&server, "pays @all").await;
    server.seed_from(12, "shop", &[("pays @all", "P")]).await;
    drain(&target, &project).await;
    assert_eq!(states(&host), ["open 0"]);
}

#[tokio::test]
async fn an_issue_outlasts_its_cleared_defect_until_the_case_is_stable_and_a_lock_stops_nothing() {
    let ((server, project), host) = (flagged(&["pays"]).await, StandIn::start().await);
    let target = target(&host);
    drain(&target, &project).await;
    host.github.lock().unwrap()[0]["locked"] = true.into();
    let mut seen = Vec::new();
    for first in (11..311).step_by(20) {
        server.seed_from(first, "shop", &[("pays", &"P".repeat(20))]).await;
        drain(&target, &project).await;
        let now = "SELECT concat(status, ' ', verdict = 'flaky') AS now FROM defects JOIN case_verdicts USING (case_id)";
        seen.push(format!("{} {}", column(&server.sql(now).ok().await, "now")[0], states(&host)[0]));
        if seen.last().is_some_and(|now| now.contains("closed false")) {
            break;
        }
    }
    assert_eq!(seen[seen.len() - 2..], ["closed true open 0", "closed false closed 0"], "{seen:?}");
}

#[tokio::test]
async fn a_cluster_has_one_issue_which_closes_with_its_last_defect() {
    let (server, host) = (Running::start(config()).await, StandIn::start().await);
    let launches = (1..=24).map(|n| {
        let fails = |turn: usize| if (n + 2 * turn) % 5 < 2 { 'F' } else { 'P' };
        let shared = junit(&[("adds", fails(0)), ("clears", fails(1))]);
        let shared = shared
            .replace("expected 2 items, found 1", "the ledger fixture was left locked by its migration");
        (launch(n), format!("<testsuites>{shared}{}</testsuites>", junit(&[("totals", fails(2))])))
    });
    server.add("shop", launches.collect::<Vec<_>>()).await;
    let (project, target) = (server.store.project("shop").unwrap(), target(&host));
    let sorted = || BinaryHeap::from(states(&host)).into_sorted_vec();
    drain(&target, &project).await;
    assert_eq!(sorted(), ["open 0", "open 1"]);

    close(&server, "adds").await;
    drain(&target, &project).await;
    assert_eq!(sorted(), ["open 0", "open 2"]);
    close(&server, "clears").await;
    drain(&target, &project).await;
    assert_eq!(sorted(), ["closed 3", "open 0"]);
}
