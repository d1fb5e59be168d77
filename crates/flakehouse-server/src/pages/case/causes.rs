//! Why a case fails: what its failures show, its suspects, and what an experiment proved.

use chrono::{DateTime, Utc};
use flakehouse::render::shell_word;
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::label;
use crate::pages::parts::panels::panel;
use crate::pages::refusal::Refusal;
use crate::pages::visit::{Answer, Visit};

#[derive(Deserialize)]
pub(super) struct Cause {
    cause: String,
    evidence: String,
    remedy: String,
}

#[derive(Deserialize)]
pub(super) struct Suspect {
    role: String,
    other_case_id: Option<String>,
    other_suite: String,
    other_name: Option<String>,
    evidence: String,
}

#[derive(Deserialize)]
pub(super) struct Tried {
    other_case_id: Option<String>,
    other_name: Option<String>,
    role: Option<String>,
    finding: String,
    command: Option<String>,
    recorded_at: DateTime<Utc>,
    author: String,
    stands: bool,
}

pub(super) fn likely_cause(causes: &Answer<Cause>, has_culprit: bool) -> Markup {
    let content = html! {
        div.body {
            @for found in causes.iter() {
                p { b { (label(&found.cause)) ". " } (found.evidence) }
                p.muted { (found.remedy) }
            }
            @if causes.is_empty() {
                p.muted { "The evidence is too thin to name one. " code { "flakehouse repeat" } " gathers more." }
            }
        }
    };
    html! { @if !(causes.is_empty() && has_culprit) { (panel("Likely cause", "", &causes.sql, content)) } }
}

/// `found` has nothing while the query is still at work.
pub(super) fn suspects(
    visit: &Visit,
    case_id: &str,
    found: &Result<Option<Answer<Suspect>>, Refusal>,
) -> Markup {
    let command = format!(
        "flakehouse --project {} isolate {case_id} --report REPORT -- TEST_COMMAND",
        shell_word(visit.project.name())
    );
    match found {
        Err(refusal) => refusal.in_place_of("Suspects"),
        Ok(None) => html! {
            section.panel #suspects {
                header { h2 { "Suspects" } }
                div.body { p.muted { "The order of running is still being searched. " a href=(visit.here) { "Look again" } } }
            }
        },
        Ok(Some(suspects)) if suspects.is_empty() => html! {},
        Ok(Some(suspects)) => panel(
            "Suspects",
            "Cases whose place in the order seems to decide its outcome",
            &suspects.sql,
            html! {
                div.body {
                    @for suspect in suspects.iter() {
                        p {
                            span.badge { (label(&suspect.role)) } " "
                            @match suspect.other_case_id.as_ref().zip(suspect.other_name.as_ref()) {
                                Some((id, name)) => a href=(visit.home.at("cases").at(id)) { (name) },
                                None => a href=(visit.home.at("cases").with("search", &suspect.other_suite)) { (suspect.other_suite) },
                            }
                        }
                        p.muted { (suspect.evidence) }
                    }
                    @if suspects.iter().any(|suspect| suspect.role != "overlap") { p { "To prove it: " code { (command) } } }
                }
            },
        ),
    }
}

pub(super) fn experiment(visit: &Visit, rows: &Answer<Tried>) -> Markup {
    let Some(last) = rows.first() else { return html! {} };
    let about = format!("By {}, on {}", last.author, last.recorded_at.format("%-d %b %Y"));
    let content = html! {
        div.body {
            p { (last.finding) @if !last.stands { " It has been marked fixed since." } }
            @for Tried { role, other_case_id, other_name, .. } in rows.iter() {
                @if let (Some(role), Some(id), Some(name)) = (role, other_case_id, other_name) {
                    p { span.badge { (label(role)) } " " a href=(visit.home.at("cases").at(id)) { (name) } }
                }
            }
            @if let Some(command) = &last.command { p { "To see it fail: " code { (command) } } }
        }
    };
    panel("Experiment", &about, &rows.sql, content)
}
