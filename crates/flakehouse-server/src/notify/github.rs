//! One issue for a case, or for a cluster of flakes, through GitHub's REST API.

use std::collections::BTreeSet;
use std::time::Duration;

use flakehouse::render::rows_as;
use flakehouse::{Project, restarting};
use flakehouse_reports::markdown::{code, prose};
use reqwest::{Client, Method};
use serde_json::{Value, json};
use url::Url;

use super::event::Event;
use super::send::{Refusal, send};
use crate::mount::beneath;

const TITLE_CHARS: usize = 250;
const LINE_CHARS: usize = 1_000;
/// Only those who may triage can give an issue a label, so no stranger's issue is taken for ours.
const LABEL: &str = "flakehouse";
const PAGE: u64 = 100;
/// What GitHub asks for after a rate limit that names no time.
const LIMITED: Duration = Duration::from_secs(60);

pub(super) struct GitHub {
    pub(super) api: Url,
    pub(super) token: String,
    /// The owner and the name.
    pub(super) repository: [String; 2],
}

impl GitHub {
    /// Tells the case's issue of the event, or makes one. Returns the issue's address, if there is one.
    pub(super) async fn send(
        &self,
        client: &Client,
        project: &Project,
        event: &Event,
        again: bool,
    ) -> Result<Option<String>, Refusal> {
        let calls = Calls { github: self, client };
        let issue = match calls.find(event).await? {
            Some(issue) => issue,
            None if event.kind.is_trouble() => {
                let title = format!("{:.TITLE_CHARS$}", event.title().replace('@', "@\u{200b}"));
                calls
                    .call(
                        Method::POST,
                        &[],
                        &[],
                        json!({"title": title, "body": text(event), "labels": [LABEL]}),
                    )
                    .await?
            }
            None => return Ok(None),
        };
        let (Some(number), Some(url)) = (issue["number"].as_u64(), issue["html_url"].as_str()) else {
            return Err(Refusal::because("it named no issue".into()));
        };
        let number = &*number.to_string();
        if event.issue_url.as_deref() != Some(url) {
            super::tracker::link(project, event, url).await?;
        }
        // Neither creating nor commenting is idempotent, so each carries the event's id.
        let is_told = |text: &Value| text.to_string().contains(&event.id());
        let last_page = issue["comments"].as_u64().unwrap_or(0).div_ceil(PAGE).max(1).to_string();
        let newest = [("per_page", &*PAGE.to_string()), ("page", &last_page)];
        // A locked issue takes no comment from an app.
        if !(issue["locked"] == true
            || is_told(&issue["body"])
            || again && is_told(&calls.call(Method::GET, &[number, "comments"], &newest, Value::Null).await?))
        {
            calls.call(Method::POST, &[number, "comments"], &[], json!({"body": text(event)})).await?;
        }
        if issue["state"] != "open" && event.kind.is_trouble() {
            calls.call(Method::PATCH, &[number], &[], json!({"state": "open"})).await?;
        }
        Ok(Some(url.into()))
    }

    /// Closes the issue at `url`, unless a person has.
    pub(super) async fn close(&self, client: &Client, url: &str) -> Result<(), Refusal> {
        let (calls, Some(number)) = (Calls { github: self, client }, self.number(url)) else { return Ok(()) };
        if calls.issue(number).await?.is_some_and(|issue| issue["state"] == "open") {
            let closed = json!({"state": "closed", "state_reason": "completed"});
            calls.call(Method::PATCH, &[number], &[], closed).await?;
        }
        Ok(())
    }

    /// The number of the issue at `url`, if that is in this repository.
    fn number<'a>(&self, url: &'a str) -> Option<&'a str> {
        let (repository, number) = url.rsplit_once("/issues/")?;
        let own = format!("/{}", self.repository.join("/")).to_lowercase();
        repository.to_lowercase().ends_with(&own).then_some(number)
    }
}

/// Those of the `open` issues of which no case needs work any more.
pub(super) async fn done(project: &Project, open: &BTreeSet<String>) -> flakehouse::Result<Vec<String>> {
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let read = || async {
        rows_as::<Value>(project.session().await?.sql(include_str!("done_issues.sql")).await?).await
    };
    let rows = restarting(read).await?;
    Ok(rows.iter().filter_map(|row| open.get(row["issue_url"].as_str()?).cloned()).collect())
}

struct Calls<'a> {
    github: &'a GitHub,
    client: &'a Client,
}

impl Calls<'_> {
    /// `path` is beneath the repository's issues.
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Value,
    ) -> Result<Value, Refusal> {
        let GitHub { api, token, repository: [owner, name] } = self.github;
        let url = beneath(&beneath(api, &["repos", owner, name, "issues"]), path);
        let request = self.client.request(method, url).query(query).bearer_auth(token);
        let request = request.header("accept", "application/vnd.github+json");
        let mut sent = send(if body.is_null() { request } else { request.json(&body) }, true).await;
        if let Err(Refusal { status: Some(status), retry_after, .. }) = &mut sent
            && matches!(status.as_u16(), 403 | 429)
        {
            retry_after.get_or_insert(LIMITED);
        }
        Ok(sent?.json().await?)
    }

    /// Gives nothing if the issue was deleted, or moved to another repository.
    async fn issue(&self, number: &str) -> Result<Option<Value>, Refusal> {
        match self.call(Method::GET, &[number], &[], Value::Null).await {
            Err(refusal) if matches!(refusal.status.map(u16::from), Some(301 | 404 | 410)) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The case's issue: the one that it or its cluster links to, or else a recent one that names it.
    async fn find(&self, event: &Event) -> Result<Option<Value>, Refusal> {
        let shared = event.cluster.iter().flat_map(|cluster| &cluster.issue_urls);
        let links = [&event.issue_url].into_iter().chain(shared).flatten();
        let numbers: Vec<_> = links.filter_map(|url| self.github.number(url)).collect();
        for number in numbers {
            if let found @ Some(_) = self.issue(number).await? {
                return Ok(found);
            }
        }
        let ours = [("labels", LABEL), ("state", "all"), ("per_page", &*PAGE.to_string())];
        let recent = self.call(Method::GET, &[], &ours, Value::Null).await?;
        let names_it = |issue: &&Value| {
            issue["pull_request"].is_null()
                && issue["body"].as_str().is_some_and(|body| body.contains(&event.case_label()))
        };
        Ok(recent.as_array().and_then(|issues| issues.iter().find(names_it)).cloned())
    }
}

fn text(event: &Event) -> String {
    let launch =
        event.launch_id.as_ref().map_or(String::new(), |launch| format!(", at launch {}", code(launch, 200)));
    let lines = [
        Some(format!("**{}**: {}", event.kind.name(), code(&event.case(), LINE_CHARS))),
        Some(format!("Project {}: {}", code(&event.project, 200), prose(&event.detail(), LINE_CHARS))),
        event.defect_id.as_ref().map(|defect| format!("Defect {}{launch}.", code(defect, 200))),
        event.cluster.as_ref().map(|cluster| {
            format!("It seems to share a cause with other flakes. {}", prose(&cluster.evidence, LINE_CHARS))
        }),
        event.url.as_ref().map(|url| format!("[Its history](<{url}>)")),
        Some(format!("<!-- {} {} -->", event.id(), event.case_label())),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
