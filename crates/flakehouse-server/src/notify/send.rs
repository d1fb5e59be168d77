//! One request to a target, and what its failure means.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, Response};

pub(super) const TIMEOUT: Duration = Duration::from_secs(15);

/// A delivery that did not succeed.
pub(super) struct Refusal {
    /// It holds no address, since a webhook's address is a secret.
    pub(super) cause: String,
    pub(super) retry_after: Option<Duration>,
    pub(super) status: Option<reqwest::StatusCode>,
}

impl Refusal {
    pub(super) fn because(cause: String) -> Self {
        Self { cause, retry_after: None, status: None }
    }

    /// Whether the target may well take another message.
    pub(super) fn is_for_content(&self) -> bool {
        self.status.is_some_and(|status| matches!(status.as_u16(), 400 | 413 | 422))
    }
}

pub(super) fn client() -> reqwest::Result<Client> {
    let agent = concat!("flakehouse/", env!("CARGO_PKG_VERSION"));
    // A redirect would turn the POST into a GET, and a sign-in page's 200 into success.
    Client::builder().user_agent(agent).timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()
}

impl From<reqwest::Error> for Refusal {
    fn from(error: reqwest::Error) -> Self {
        let cause = match error {
            _ if error.is_timeout() => format!("no answer within {TIMEOUT:?}"),
            _ if error.is_connect() => "cannot connect".into(),
            _ => error.without_url().to_string(),
        };
        Self::because(cause)
    }
}

/// Sends `request`. With `quote`, a refusal includes the start of the answer's body.
pub(super) async fn send(request: RequestBuilder, quote: bool) -> Result<Response, Refusal> {
    let mut response = request.send().await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    // GitHub says when its hourly limit is lifted.
    let reset = header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"));
    let reset = reset.and_then(|time| UNIX_EPOCH.checked_add(Duration::from_secs(time.parse().ok()?)));
    let retry_after = header(RETRY_AFTER.as_str()).and_then(pause);
    let retry_after = retry_after.or_else(|| reset?.duration_since(SystemTime::now()).ok());
    let mut cause = format!("it answered {}", response.status());
    if quote && let Ok(Some(start)) = response.chunk().await {
        cause = format!("{cause}: {:.300}", String::from_utf8_lossy(&start));
    }
    Err(Refusal { cause, retry_after, status: Some(response.status()) })
}

/// `Retry-After` is a number of seconds or a date.
fn pause(header: &str) -> Option<Duration> {
    let until = || httpdate::parse_http_date(header).ok()?.duration_since(SystemTime::now()).ok();
    header.parse().map(Duration::from_secs).ok().or_else(until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(pause("120"), Some(Duration::from_secs(120)));
        assert!(pause("Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > Duration::from_secs(86_400));
        assert_eq!([pause("Thu, 01 Jan 2015 00:00:00 GMT"), pause("soon")], [None, None]);
    }
}
