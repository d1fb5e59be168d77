//! The part of Jira Cloud's REST API that keeps issues, with its limits.

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::stand_in::StandIn;

/// A token with scopes works only under this path, and a classic one only at the site.
pub(super) const GATEWAY: &str = "/ex/jira/1234-abcd";
pub(super) const SCOPED_TOKEN: &str = "scoped-s3cr3t";
pub(super) const SITE: &str = "https://shop.example.com";

/// The first has the key `QA-1`.
#[derive(Clone, Debug)]
pub(super) struct Issue {
    pub(super) fields: Value,
    pub(super) done: bool,
    pub(super) comments: Vec<Value>,
}

pub(super) fn routes(token: &str) -> Router<StandIn> {
    let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("ci@example.com:{token}")));
    let signed_in = move |request: Request, next: Next| {
        let known = request.headers()["authorization"] == expected;
        async move { if known { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() } }
    };
    Router::new()
        .route("/issue", post(create))
        .route("/issue/{key}", get(show))
        .route("/issue/{key}/comment", get(comments).post(comment))
        .route("/issue/{key}/transitions", get(transitions).post(transition))
        .route("/search/jql", post(search))
        .route("/serverInfo", get(Json(json!({"baseUrl": SITE}))))
        .layer(from_fn(signed_in))
}

fn is_document(body: &Value) -> bool {
    body["type"] == "doc" && body["version"] == 1 && body.to_string().encode_utf16().count() <= 32_767
}

fn place(key: &str) -> usize {
    key.strip_prefix("QA-").unwrap().parse::<usize>().unwrap() - 1
}

fn shown(place: usize, issue: &Issue) -> Value {
    let status = json!({"statusCategory": {"key": if issue.done { "done" } else { "new" }}});
    json!({"key": format!("QA-{}", place + 1), "fields": {"status": status, "labels": issue.fields["labels"]}})
}

/// A summary is one line of at most 255 characters, and labels have no spaces.
async fn create(State(this): State<StandIn>, Json(issue): Json<Value>) -> Response {
    let fields = issue["fields"].clone();
    let summary = fields["summary"].as_str().unwrap();
    let valid = (fields["project"]["key"] == "QA" && fields["issuetype"]["name"] == "Bug")
        && (summary.encode_utf16().count() <= 255 && !summary.contains('\n'))
        && is_document(&fields["description"])
        && !fields["labels"].to_string().contains(' ');
    this.take(valid, issue, || {
        let mut issues = this.issues.lock().unwrap();
        issues.push(Issue { fields, done: false, comments: Vec::new() });
        (StatusCode::CREATED, Json(json!({"key": format!("QA-{}", issues.len())})))
    })
}

async fn show(State(this): State<StandIn>, Path(key): Path<String>) -> Result<Json<Value>, StatusCode> {
    let issues = this.issues.lock().unwrap();
    issues.get(place(&key)).map(|issue| Json(shown(place(&key), issue))).ok_or(StatusCode::NOT_FOUND)
}

async fn comments(State(this): State<StandIn>, Path(key): Path<String>) -> Json<Value> {
    Json(json!({"comments": this.issues.lock().unwrap()[place(&key)].comments}))
}

async fn comment(State(this): State<StandIn>, Path(key): Path<String>, Json(sent): Json<Value>) -> Response {
    this.take(is_document(&sent["body"]), sent.clone(), || {
        this.issues.lock().unwrap()[place(&key)].comments.push(sent.clone());
        (StatusCode::CREATED, Json(sent))
    })
}

async fn transitions() -> Json<Value> {
    let way = |id, category| json!({"id": id, "to": {"statusCategory": {"key": category}}});
    Json(json!({"transitions": [way("31", "done"), way("11", "new")]}))
}

async fn transition(
    State(this): State<StandIn>,
    Path(key): Path<String>,
    Json(sent): Json<Value>,
) -> StatusCode {
    this.issues.lock().unwrap()[place(&key)].done = sent["transition"]["id"] != "11";
    StatusCode::NO_CONTENT
}

async fn search(State(this): State<StandIn>, Json(search): Json<Value>) -> Json<Value> {
    let label: Value = search["jql"].as_str().unwrap().strip_prefix("labels = ").unwrap().parse().unwrap();
    let issues = this.issues.lock().unwrap();
    let found = issues
        .iter()
        .enumerate()
        .filter(|(_, issue)| issue.fields["labels"].as_array().unwrap().contains(&label));
    Json(
        json!({"issues": found.map(|(place, issue)| shown(place, issue)).collect::<Vec<_>>(), "isLast": true}),
    )
}
