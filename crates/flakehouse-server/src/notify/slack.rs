//! One message to an incoming webhook, however many events are waiting.

use flakehouse::render::printable;
use reqwest::Client;
use serde_json::{Value, json};
use url::Url;

use super::event::Event;
use super::send::{self, Refusal};
use crate::digest::{Digest, Line};

/// Each has two blocks, and a message holds at most 50.
const LISTED: usize = 10;
/// A section holds 3,000 characters and a context's text 2,000, and escaping makes up to five of one.
const NAME_CHARS: usize = 400;
/// A digest's section has three.
const DIGEST_NAME_CHARS: usize = 160;

/// Says how many `events` were sent. Where Slack refuses a message, a shorter one takes its place.
pub(super) async fn send(client: &Client, url: &Url, events: &[Event]) -> Result<usize, Refusal> {
    let post = async |body: Value| send::send(client.post(url.clone()).json(&body), false).await;
    let mut count = events.len();
    loop {
        match post(message(&events[..count])).await {
            Err(refusal) if refusal.is_for_content() && count > 1 => count = count.min(LISTED) / 2,
            Err(refusal) if refusal.is_for_content() => break,
            sent => return sent.map(|_| count),
        }
    }
    let Event { kind, project, case_id, .. } = &events[0];
    let text = format!("{} in {}: case {case_id}", kind.name(), escape(&printable(project)));
    post(json!({"text": text, "mrkdwn": false, "unfurl_links": false})).await.map(|_| 1)
}

fn message(events: &[Event]) -> Value {
    let project = escape(&printable(&events[0].project));
    let is_mixed = events.iter().any(|event| event.kind != events[0].kind);
    let headline = match (events[0].kind.name(), events.len()) {
        (_, count) if is_mixed => format!("{count} events in {project}"),
        (name, 1) => format!("{name} in {project}"),
        (name, count) => format!("{name}: {count} tests in {project}"),
    };
    let mut blocks = vec![plain(&headline)];
    let (troubles, others): (Vec<_>, Vec<_>) = events.iter().partition(|event| event.kind.is_trouble());
    for event in troubles.into_iter().chain(others).take(LISTED) {
        let kind = if is_mixed { format!("{}: ", event.kind.name()) } else { String::new() };
        blocks.push(plain(&escape(&format!("{kind}{:.NAME_CHARS$}", event.case()))));
        let subject = event.defect_id.as_ref().map_or("case".into(), |defect| format!("defect {defect}"));
        let details = [
            Some(text(&escape(&format!("{:.NAME_CHARS$}", event.detail())))),
            event
                .url
                .as_ref()
                .map(|url| link(url, &subject))
                .or(event.defect_id.as_ref().map(|_| text(&subject))),
            event.issue_url.as_ref().map(|url| link(url, "issue")),
        ];
        blocks
            .push(json!({"type": "context", "elements": details.into_iter().flatten().collect::<Vec<_>>()}));
    }
    if events.len() > LISTED {
        blocks.push(plain(&format!("and {} more", events.len() - LISTED)));
    }
    json!({"text": headline, "mrkdwn": false, "blocks": blocks, "unfurl_links": false})
}

pub(super) async fn send_digest(
    client: &Client,
    url: &Url,
    digest: &Digest,
    dashboard: Option<&Url>,
) -> Result<(), Refusal> {
    let headline = escape(&format!("Flakes in {:.NAME_CHARS$}, {}", digest.subject(), digest.range()));
    let mut blocks = vec![plain(&headline)];
    for (heading, lines) in digest.sections() {
        blocks.push(json!({"type": "header", "text": text(heading)}));
        let lines = lines.iter().map(|Line { case, words }| match case {
            Some((_, name)) => escape(&format!("{name:.DIGEST_NAME_CHARS$}: {words}")),
            None => escape(words),
        });
        blocks.extend(lines.collect::<Vec<_>>().chunks(3).map(|some| plain(&some.join("\n"))));
    }
    let links = dashboard.map(|base| link(digest.link(base, None).as_str(), "This week in the dashboard"));
    blocks.extend(links.map(|link| json!({"type": "context", "elements": [link]})));
    let body = json!({"text": headline, "mrkdwn": false, "blocks": blocks, "unfurl_links": false});
    send::send(client.post(url.clone()).json(&body), false).await.map(drop)
}

/// Users' text is plain text, in which Slack reads no markup and makes no link or mention.
fn text(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn plain(words: &str) -> Value {
    json!({"type": "section", "text": text(words)})
}

fn link(url: &str, words: &str) -> Value {
    json!({"type": "mrkdwn", "text": format!("<{}|{words}>", escape(&url.replace('|', "%7C"))), "verbatim": true})
}

/// Slack's three control characters.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
