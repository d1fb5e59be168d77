//! One issue a case, through version 3 of Jira Cloud's REST API.

use flakehouse::Project;
use reqwest::{Client, Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::event::Event;
use super::send::{Refusal, send};
use crate::mount::beneath;

/// Jira counts them as Java does, in UTF-16.
const SUMMARY_UNITS: usize = 255;
/// A description or a comment holds 32,767 characters, its markup included.
const LINE_CHARS: usize = 1_000;

pub(super) struct Jira {
    /// The site, or for a token with scopes `https://api.atlassian.com/ex/jira/CLOUD_ID`.
    pub(super) api: Url,
    pub(super) user: String,
    pub(super) token: String,
    pub(super) project: String,
    pub(super) issue_type: String,
}

impl Jira {
    /// Tells the case's issue of the event, or makes one. Returns the issue's address, if there is one.
    pub(super) async fn send(
        &self,
        client: &Client,
        project: &Project,
        event: &Event,
        again: bool,
    ) -> Result<Option<String>, Refusal> {
        let calls = Calls { jira: self, client };
        let key = match calls.find(event).await? {
            Some(issue) => calls.update(&issue, event, again).await.map(|()| key_of(&issue))??,
            None if event.kind.is_trouble() => key_of(&calls.post(&["issue"], self.issue(event)).await?)?,
            None => return Ok(None),
        };
        if event.issue_url.as_ref().is_some_and(|url| url.ends_with(&format!("/{key}"))) {
            return Ok(event.issue_url.clone());
        }
        let url: String = beneath(&calls.site().await?, &["browse", &key]).into();
        super::tracker::link(project, event, &url).await?;
        Ok(Some(url))
    }

    fn issue(&self, event: &Event) -> Value {
        let mut units = 0;
        let fits = |letter: &char| {
            units += letter.len_utf16();
            units <= SUMMARY_UNITS
        };
        json!({"fields": {
            "project": {"key": self.project},
            "issuetype": {"name": self.issue_type},
            "summary": event.title().chars().take_while(fits).collect::<String>(),
            "description": document(event),
            "labels": ["flakehouse", event.id(), event.case_label()],
        }})
    }
}

struct Calls<'a> {
    jira: &'a Jira,
    client: &'a Client,
}

impl Calls<'_> {
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Result<Value, Refusal> {
        let url = beneath(&beneath(&self.jira.api, &["rest", "api", "3"]), path);
        let request =
            self.client.request(method, url).query(query).basic_auth(&self.jira.user, Some(&self.jira.token));
        match send(body.iter().fold(request, |request, body| request.json(body)), true).await {
            Ok(answer) if answer.status() == StatusCode::NO_CONTENT => Ok(Value::Null),
            Ok(answer) => Ok(answer.json().await?),
            Err(mut refusal) => {
                // A site takes a token with scopes for no token at all.
                if !self.is_gateway() && matches!(refusal.status.map(u16::from), Some(400 | 401 | 403)) {
                    refusal.cause += "; if the token has scopes, the address must be https://api.atlassian.com/ex/jira/CLOUD_ID";
                }
                Err(refusal)
            }
        }
    }

    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value, Refusal> {
        self.call(Method::GET, path, query, None).await
    }

    async fn post(&self, path: &[&str], body: Value) -> Result<Value, Refusal> {
        self.call(Method::POST, path, &[], Some(body)).await
    }

    fn is_gateway(&self) -> bool {
        self.jira.api.path().starts_with("/ex/jira/")
    }

    /// Where people see issues. The gateway serves only the API.
    async fn site(&self) -> Result<Url, Refusal> {
        if !self.is_gateway() {
            return Ok(self.jira.api.clone());
        }
        let site =
            self.get(&["serverInfo"], &[]).await?["baseUrl"].as_str().and_then(|site| Url::parse(site).ok());
        site.filter(Url::has_host).ok_or_else(|| Refusal::because("it did not name its site".into()))
    }

    /// The case's issue: the one that it links to, or else one with its label.
    async fn find(&self, event: &Event) -> Result<Option<Value>, Refusal> {
        if let Some((_, key)) = event.issue_url.as_ref().and_then(|url| url.rsplit_once("/browse/")) {
            match self.get(&["issue", key], &[("fields", "status,labels")]).await {
                Err(Refusal { status: Some(StatusCode::NOT_FOUND), .. }) => {}
                found => return found.map(Some),
            }
        }
        let search = json!({"jql": format!("labels = \"{}\"", event.case_label()), "maxResults": 1, "fields": ["status", "labels"]});
        Ok(self.post(&["search", "jql"], search).await?["issues"].get(0).cloned())
    }

    /// Neither creating nor commenting is idempotent, so each carries the event's id.
    async fn update(&self, issue: &Value, event: &Event, again: bool) -> Result<(), Refusal> {
        let (key, id) = (key_of(issue)?, event.id());
        let comments = ["issue", &key, "comment"];
        if issue["fields"]["labels"].to_string().contains(&id)
            || again && self.get(&comments, &[("orderBy", "-created")]).await?.to_string().contains(&id)
        {
            return Ok(());
        }
        if event.kind.is_trouble() && issue["fields"]["status"]["statusCategory"]["key"] == "done" {
            self.reopen(&key).await?;
        }
        self.post(&comments, json!({"body": document(event)})).await.map(drop)
    }

    /// Each workflow has its own statuses, but every status has one of three categories.
    async fn reopen(&self, key: &str) -> Result<(), Refusal> {
        let path = ["issue", key, "transitions"];
        let offered = self.get(&path, &[]).await?;
        let to = |category: &str| {
            offered["transitions"]
                .as_array()?
                .iter()
                .find(|way| way["to"]["statusCategory"]["key"] == category)
        };
        let cause = match to("new").or_else(|| to("indeterminate")) {
            None => "its workflow has no way back".into(),
            Some(way) => match self.post(&path, json!({"transition": {"id": way["id"]}})).await {
                Err(Refusal { status: Some(StatusCode::BAD_REQUEST), cause, .. }) => cause,
                moved => return moved.map(drop),
            },
        };
        tracing::warn!(key, cause, "an issue cannot be reopened, and gets only a comment");
        Ok(())
    }
}

fn key_of(issue: &Value) -> Result<String, Refusal> {
    issue["key"].as_str().map(String::from).ok_or_else(|| Refusal::because("it named no issue".into()))
}

/// The event in Atlassian's document format, which has no markup inside a text node.
fn document(event: &Event) -> Value {
    let launch =
        event.launch_id.as_ref().map_or(String::new(), |launch| format!(", at launch {launch:.200}"));
    let lines = [
        Some(format!("{}: {}", event.kind.name(), event.case())),
        Some(format!("Project {}: {}", event.project, event.detail())),
        event.defect_id.as_ref().map(|defect| format!("Defect {defect}{launch}.")),
        Some(format!("Event {}", event.id())),
    ];
    let texts =
        lines.iter().flatten().map(|text| json!({"type": "text", "text": format!("{text:.LINE_CHARS$}")}));
    let link = event
        .url
        .iter()
        .map(|url| json!({"type": "text", "text": url, "marks": [{"type": "link", "attrs": {"href": url}}]}));
    let paragraphs: Vec<_> =
        texts.chain(link).map(|text| json!({"type": "paragraph", "content": [text]})).collect();
    json!({"type": "doc", "version": 1, "content": paragraphs})
}
