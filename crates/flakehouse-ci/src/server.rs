//! `--server`: sends reports that were read here to a server.

use std::time::Duration;

use anyhow::{Context, Result};
use flakehouse_reports::{PACKED_MEDIA_TYPE, Report};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Launch;
use crate::launch::beneath;
use crate::output::note;

/// The seconds before each further try. A repeated upload counts once, so trying again is safe.
const PAUSES: [u64; 4] = [1, 2, 4, 8];
const LONGEST_PAUSE: u64 = 60;
const CONNECTING: Duration = Duration::from_secs(15);
const UPLOADING: Duration = Duration::from_secs(15 * 60);

/// Posts to a project's `route`, with the launch and `more` as parameters.
pub(crate) async fn post<T: DeserializeOwned>(
    server: &Url,
    [project, route]: [&str; 2],
    (launch, report): (&Launch, &Report),
    more: &impl Serialize,
) -> Result<T> {
    let url = beneath(server, ["v1", "projects", project, route]);
    let mut body = Vec::new();
    report.pack(&mut body)?;
    // A redirect could turn the POST into a GET, and a sign-in page's 200 into success.
    let client =
        Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECTING).build()?;
    let mut request = client
        .post(url)
        .timeout(UPLOADING)
        .header(CONTENT_TYPE, PACKED_MEDIA_TYPE)
        .body(body)
        .query(launch)
        .query(
            &launch.labels.iter().map(|(key, value)| ("label", format!("{key}={value}"))).collect::<Vec<_>>(),
        )
        .query(more);
    if let Ok(token) = std::env::var("FLAKEHOUSE_TOKEN") {
        request = request.bearer_auth(token.trim());
    }
    let mut pauses = PAUSES.into_iter();
    loop {
        let sent = request.try_clone().context("FLAKEHOUSE_TOKEN is not a token")?.send().await;
        let (cause, asked) = match &sent {
            Ok(answer) if may_pass(answer.status()) => (answer.status().to_string(), retry_after(answer)),
            Ok(_) => return read(sent?).await,
            Err(_) => ("no answer".into(), None),
        };
        let Some(pause) = pauses.next() else {
            return read(sent.map_err(reqwest::Error::without_url).context("the server gave no answer")?)
                .await;
        };
        let pause = pause.max(asked.unwrap_or(0)).min(LONGEST_PAUSE);
        note("note", &format!("{cause} from the server; trying again in {pause} s"));
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429)
}

/// The seconds that the answer asks one to wait.
pub(crate) fn retry_after(answer: &Response) -> Option<u64> {
    answer.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()
}

async fn read<T: DeserializeOwned>(answer: Response) -> Result<T> {
    let (status, failure) = (answer.status(), answer.error_for_status_ref().err());
    let body: Value = serde_json::from_slice(&answer.bytes().await?).unwrap_or_default();
    if status.is_success() {
        return serde_json::from_value(body)
            .ok()
            .context("the answer is not a Flakehouse server's; check --server");
    }
    let detail = body["detail"].as_str().unwrap_or("check --server");
    let hint = if status == StatusCode::UNAUTHORIZED { " (set FLAKEHOUSE_TOKEN)" } else { "" };
    let message = format!("the server answered {status}: {detail}{hint}");
    // The exit code tells a server's failure from a refusal by the error's type.
    Err(match failure.filter(|_| may_pass(status)) {
        Some(failure) => anyhow::Error::new(failure.without_url()).context(message),
        None => anyhow::Error::msg(message),
    })
}
