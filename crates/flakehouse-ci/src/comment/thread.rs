//! The comments of a pull request on GitHub, or of a merge request on GitLab.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::{LINK, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};

use crate::launch::{address, beneath};
use crate::server::retry_after;

/// The most that either host gives at once.
const PAGE: usize = 100;
const PAGES: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
enum Host {
    GitHub,
    GitLab,
}

pub(super) struct Thread {
    host: Host,
    client: Client,
    api: Url,
    token: String,
    /// Where its comments are listed and made.
    list: Url,
    /// What a comment's id is appended to.
    each: Url,
    /// The pull request itself.
    about: Url,
}

/// A request that failed.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(super) struct Refusal {
    cause: String,
    /// After how long another try may succeed.
    pub(super) wait: Option<Duration>,
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Thread {
    /// That of the job's `pull_request`, if it tests one.
    pub(super) fn of(pull_request: Option<&str>) -> Result<Option<Self>> {
        let Some(number) = pull_request else { return Ok(None) };
        let needed = |name| variable(name).with_context(|| format!("{name} is not set"));
        let (host, api, token, list, each, about);
        if variable("GITHUB_ACTIONS").is_some() {
            number.parse::<u64>().context("this event does not tell the pull request's number")?;
            let repository = needed("GITHUB_REPOSITORY")?;
            (host, token) = (Host::GitHub, needed("GITHUB_TOKEN")?);
            api = web_address(variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into()))?;
            let repository = beneath(&api, ["repos"].into_iter().chain(repository.split('/')));
            let issues = beneath(&repository, ["issues"]);
            about = beneath(&repository, ["pulls", number]);
            (list, each) = (beneath(&issues, [number, "comments"]), beneath(&issues, ["comments"]));
        } else if variable("GITLAB_CI").is_some() {
            let number = needed("CI_MERGE_REQUEST_IID")?;
            let project = needed("CI_MERGE_REQUEST_PROJECT_ID").or_else(|_| needed("CI_PROJECT_ID"))?;
            (host, token) =
                (Host::GitLab, needed("GITLAB_TOKEN").context("a job's own token cannot comment")?);
            api = web_address(needed("CI_API_V4_URL")?)?;
            about = beneath(&api, ["projects", &project, "merge_requests", &number]);
            list = beneath(&about, ["notes"]);
            each = list.clone();
        } else {
            bail!("only GitHub Actions and GitLab CI are known");
        }
        let agent = concat!("flakehouse/", env!("CARGO_PKG_VERSION"));
        // A redirect could carry the token elsewhere.
        let client =
            Client::builder().user_agent(agent).timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        Ok(Some(Self { host, client: client.build()?, api, token, list, each, about }))
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.client.request(method, url);
        match self.host {
            Host::GitHub => request.bearer_auth(&self.token).header("accept", "application/vnd.github+json"),
            Host::GitLab => request.header("private-token", &self.token),
        }
    }

    /// The commit that the pull request is at now, if the host tells.
    pub(super) async fn head(&self) -> Option<String> {
        let answer = accepted(self.request(Method::GET, self.about.clone()).send().await).await.ok()?;
        let about: Value = answer.json().await.ok()?;
        about["head"]["sha"].as_str().or(about["sha"].as_str()).map(String::from)
    }

    /// The texts of our own comments that begin with `mark`, by id.
    pub(super) async fn marked(&self, mark: &str) -> Result<BTreeMap<u64, String>> {
        let mut all = BTreeMap::new();
        for page in 1..=PAGES {
            let request =
                self.request(Method::GET, self.list.clone()).query(&[("per_page", PAGE), ("page", page)]);
            // Newest first, a comment that comes meanwhile would shift the pages.
            let order: &[_] =
                if self.host == Host::GitLab { &[("sort", "asc"), ("order_by", "created_at")] } else { &[] };
            let answer = accepted(request.query(order).send().await).await?;
            let link = answer.headers().get(LINK).and_then(|link| link.to_str().ok());
            let has_next = link.is_some_and(|link| link.contains("rel=\"next\""));
            let (comments, known): (Vec<Value>, _) =
                (answer.json().await.context("the list of comments")?, all.len());
            let is_full = comments.len() >= PAGE;
            all.extend(comments.into_iter().filter_map(|comment| Some((comment["id"].as_u64()?, comment))));
            if !(has_next || is_full) || all.len() == known {
                break;
            }
        }
        all.retain(|_, comment| comment["body"].as_str().is_some_and(|body| body.starts_with(mark)));

        // Anyone can write the mark. An app's token has no user, and writes as a bot.
        let is_bot = |comment: &Value| comment["user"]["type"] == "Bot";
        if !all.values().all(is_bot) {
            let me = self.request(Method::GET, beneath(&self.api, ["user"])).send().await;
            let me: Value = async { accepted(me).await.ok()?.json().await.ok() }.await.unwrap_or_default();
            all.retain(|_, comment| match self.host {
                Host::GitHub => is_bot(comment) || comment["user"]["login"] == me["login"],
                // Only its author can edit a note, so a wrong guess changes nothing.
                Host::GitLab => me["id"].is_null() || comment["author"]["id"] == me["id"],
            });
        }
        Ok(all
            .into_iter()
            .map(|(id, comment)| (id, comment["body"].as_str().unwrap_or_default().into()))
            .collect())
    }

    /// Edits the comment `id`, or makes one. A comment that has gone meanwhile is no error.
    pub(super) async fn write(&self, id: Option<u64>, text: &str) -> Result<()> {
        let edit = if self.host == Host::GitHub { Method::PATCH } else { Method::PUT };
        let request = match id {
            Some(id) => self.request(edit, beneath(&self.each, [&*id.to_string()])),
            None => self.request(Method::POST, self.list.clone()),
        };
        let sent = request.json(&json!({"body": text})).send().await;
        if id.is_some() && is_gone(&sent) { Ok(()) } else { accepted(sent).await.map(drop) }
    }

    pub(super) async fn delete(&self, id: u64) -> Result<()> {
        let sent = self.request(Method::DELETE, beneath(&self.each, [&*id.to_string()])).send().await;
        if is_gone(&sent) { Ok(()) } else { accepted(sent).await.map(drop) }
    }
}

fn web_address(text: String) -> Result<Url> {
    address(&text).map_err(|cause| anyhow!("the API's address: {cause}"))
}

fn is_gone(sent: &reqwest::Result<Response>) -> bool {
    sent.as_ref().is_ok_and(|answer| answer.status() == StatusCode::NOT_FOUND)
}

async fn accepted(sent: reqwest::Result<Response>) -> Result<Response> {
    let silence = Refusal { cause: "the host gave no answer".into(), wait: Some(Duration::ZERO) };
    let answer = sent.map_err(reqwest::Error::without_url).context(silence)?;
    let (status, headers) = (answer.status(), answer.headers());
    if status.is_success() {
        return Ok(answer);
    }
    let is_limited = status == StatusCode::TOO_MANY_REQUESTS
        || headers.contains_key(RETRY_AFTER)
        || headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0");
    let hint = match status.as_u16() {
        _ if is_limited => "; the token has reached a rate limit",
        401 | 403 | 404 => "; the token must be allowed to write to pull requests, which a fork's is not",
        _ => "",
    };
    let wait = retry_after(&answer).or(status.is_server_error().then_some(0)).map(Duration::from_secs);
    let said: Value = answer.json().await.unwrap_or_default();
    let cause =
        format!("the host answered {status} {:.200}{hint}", said["message"].as_str().unwrap_or_default());
    Err(Refusal { cause, wait }.into())
}
