//! One issue for a case, or for a cluster of flakes, through GitHub's REST API.

use datafusion::scalar::ScalarValue;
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
        if !(is_told(&issue["body"])
            || again && is_told(&calls.call(Method::GET, &[number, "comments"], &newest, Value::Null).await?))
        {
            calls.call(Method::POST, &[number, "comments"], &[], json!({"body": text(event)})).await?;
        }
        let state = match (issue["state"] == "open", event.kind.is_trouble()) {
            (false, true) => json!({"state": "open"}),
            (true, false) if is_all_closed(project, url).await? => {
                json!({"state": "closed", "state_reason": "completed"})
            }
            _ => return Ok(Some(url.into())),
        };
        calls.call(Method::PATCH, &[number], &[], state).await?;
        Ok(Some(url.into()))
    }

    /// The number of the issue at `url`, if that is in this repository.
    fn number<'a>(&self, url: &'a str) -> Option<&'a str> {
        let (repository, number) = url.rsplit_once("/issues/")?;
        let own = format!("/{}", self.repository.join("/")).to_lowercase();
        repository.to_lowercase().ends_with(&own).then_some(number)
    }
}

/// Whether none of the issue's cases needs work any more.
async fn is_all_closed(project: &Project, url: &str) -> Result<bool, Refusal> {
    let read = || async {
        let frame = project.session().await?.sql(include_str!("still_open.sql")).await?;
        rows_as::<Value>(frame.with_param_values(vec![("issue_url", ScalarValue::from(url))])?).await
    };
    let cases =
        restarting(read).await.map_err(|cause| Refusal::because(format!("the store failed: {cause}")))?;
    Ok(cases.is_empty())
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
        Ok(send(if body.is_null() { request } else { request.json(&body) }, true).await?.json().await?)
    }

    /// The case's issue: the one that it or its cluster links to, or else a recent one that names it.
    async fn find(&self, event: &Event) -> Result<Option<Value>, Refusal> {
        let shared = event.cluster.iter().flat_map(|cluster| &cluster.issue_urls);
        let links = [&event.issue_url].into_iter().chain(shared).flatten();
        let numbers: Vec<_> = links.filter_map(|url| self.github.number(url)).collect();
        for number in numbers {
            match self.call(Method::GET, &[number], &[], Value::Null).await {
                // It was moved to another repository, or deleted.
                Err(refusal) if matches!(refusal.status.map(u16::from), Some(301 | 404 | 410)) => {}
                found => return found.map(Some),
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
