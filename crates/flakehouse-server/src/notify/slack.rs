//! One message to an incoming webhook, however many events are waiting.

use flakehouse::render::printable;
use reqwest::Client;
use serde_json::{Value, json};
use url::Url;

use super::event::Event;
use super::send::{self, Refusal};

/// Each has two blocks, and a message holds at most 50.
const LISTED: usize = 10;
/// A section holds 3,000 characters and a context's text 2,000, and escaping makes up to five of one.
const NAME_CHARS: usize = 400;

pub(super) async fn send(client: &Client, url: &Url, events: &[Event]) -> Result<(), Refusal> {
    send::send(client.post(url.clone()).json(&message(events)), false).await.map(drop)
}

fn message(events: &[Event]) -> Value {
    let project = escape(&printable(&events[0].project));
    let is_mixed = events.iter().any(|event| event.kind != events[0].kind);
    let headline = match (events[0].kind.name(), events.len()) {
        (_, count) if is_mixed => format!("{count} events in {project}"),
        (name, 1) => format!("{name} in {project}"),
        (name, count) => format!("{name}: {count} tests in {project}"),
    };
    // Users' text is plain text, in which Slack reads no markup and makes no link or mention.
    let text = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
    let plain = |words: &str| json!({"type": "section", "text": text(words)});
    let link = |url: &String, words: &str| json!({"type": "mrkdwn", "text": format!("<{}|{words}>", escape(&url.replace('|', "%7C"))), "verbatim": true});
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

/// Slack's three control characters.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
