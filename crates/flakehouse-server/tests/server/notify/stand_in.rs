//! A webhook receiver, Slack, [Jira](super::jira) and [GitHub](super::github) on loopback. Each refuses what its documentation rules out.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use flakehouse_server::Target;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use super::jira::{self, GATEWAY, Issue, SCOPED_TOKEN};

const KEY: &[u8] = b"a key that only these tests use!";
pub(crate) const SECRET_PATH: &str = "/services/T0/B0/s3cr3t";
pub(crate) const JIRA_TOKEN: &str = "jira-s3cr3t";

/// A case of this name makes any message unacceptable.
pub(crate) const POISON: &str = "poison";

/// How the next message goes wrong.
pub(crate) enum Fault {
    /// A 429 with this `Retry-After`.
    Busy(&'static str),
    /// The message is taken, and a gateway answers 502.
    LostAnswer,
}

#[derive(Clone, Default)]
pub(crate) struct StandIn {
    pub(super) url: String,
    pub(super) issues: Arc<Mutex<Vec<Issue>>>,
    pub(super) github: super::github::Issues,
    taken: Arc<Mutex<Vec<Value>>>,
    faults: Arc<Mutex<VecDeque<Fault>>>,
}

impl StandIn {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let this = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let routes = Router::new()
            .route("/hook", post(webhook))
            .route(SECRET_PATH, post(slack))
            .nest("/repos/shop/web", super::github::routes())
            .nest("/rest/api/3", jira::routes(JIRA_TOKEN))
            .nest(&format!("{GATEWAY}/rest/api/3"), jira::routes(SCOPED_TOKEN));
        tokio::spawn(axum::serve(listener, routes.with_state(this.clone())).into_future());
        this
    }

    /// The target of this name, with links to `dashboard`.
    pub(crate) fn target(&self, name: &str, dashboard: &str) -> Target {
        self.target_with(name, &[("PUBLIC_URL", dashboard)])
    }

    /// The target of this label, under these further variables.
    pub(crate) fn target_with(&self, label: &str, more: &[(&str, &str)]) -> Target {
        let usual = |name: &str| match name {
            "WEBHOOK_URL" => Some(format!("{}/hook", self.url)),
            "WEBHOOK_SECRET" => Some(format!("whsec_{}", BASE64_STANDARD.encode(KEY))),
            "SLACK_WEBHOOK_URL" => Some(format!("{}{SECRET_PATH}", self.url)),
            "JIRA_URL" => Some(self.url.clone()),
            "JIRA_USER" => Some("ci@example.com".into()),
            "JIRA_TOKEN" => Some(JIRA_TOKEN.into()),
            "JIRA_PROJECT" => Some("QA".into()),
            _ => None,
        };
        let variable = |name: &str| {
            let name = name.strip_prefix("FLAKEHOUSE_")?;
            more.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).into()).or(usual(name))
        };
        Target::from_variables(variable).unwrap().into_iter().find(|target| target.label() == label).unwrap()
    }

    pub(crate) fn fail(&self, fault: Fault) {
        self.faults.lock().unwrap().push_back(fault);
    }

    pub(crate) fn taken(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    pub(super) fn take<T: IntoResponse>(
        &self,
        valid: bool,
        message: Value,
        act: impl FnOnce() -> T,
    ) -> Response {
        if !valid || message.to_string().contains(POISON) {
            return StatusCode::BAD_REQUEST.into_response();
        }
        let fault = self.faults.lock().unwrap().pop_front();
        if let Some(Fault::Busy(seconds)) = fault {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds)]).into_response();
        }
        self.taken.lock().unwrap().push(message);
        let success = act();
        if fault.is_some() { StatusCode::BAD_GATEWAY.into_response() } else { success.into_response() }
    }
}

/// Standard Webhooks: the HMAC of the id, the timestamp and the body, joined by dots.
async fn webhook(State(this): State<StandIn>, headers: HeaderMap, body: String) -> Response {
    let [id, time, signature] =
        ["id", "timestamp", "signature"].map(|name| headers[format!("webhook-{name}")].to_str().unwrap());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(KEY).unwrap().chain_update([id, time, &body].join("."));
    let signed =
        mac.verify_slice(&BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap()).is_ok();
    let recent = (chrono::Utc::now().timestamp() - time.parse::<i64>().unwrap()).abs() < 300;
    let message: Value = serde_json::from_str(&body).unwrap();
    this.take(signed && recent && message["id"] == id, message, || StatusCode::NO_CONTENT)
}

/// At most 50 blocks, 1 to 3,000 characters in a section, and 1 to 10 elements of up to 2,000 in a context.
async fn slack(State(this): State<StandIn>, Json(message): Json<Value>) -> Response {
    let has = |text: &Value, most| (1..=most).contains(&text["text"].as_str().unwrap().chars().count());
    let fits = |block: &Value| match block["elements"].as_array() {
        Some(elements) => (1..=10).contains(&elements.len()) && elements.iter().all(|text| has(text, 2000)),
        None => has(&block["text"], 3000),
    };
    let blocks = message["blocks"].as_array().map_or(&[][..], Vec::as_slice);
    this.take(blocks.len() <= 50 && blocks.iter().all(fits) && has(&message, 40_000), message, || "ok")
}
