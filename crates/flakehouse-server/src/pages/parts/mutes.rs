//! The cases that are muted.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::format::moment;
use super::panels::{case_name, panel};
use crate::pages::visit::{Answer, Visit};

#[derive(Deserialize)]
pub(crate) struct Mute {
    case_id: String,
    suite: String,
    name: String,
    until: DateTime<Utc>,
    author: String,
    note: Option<String>,
}

impl Mute {
    /// What a muted case's own page says.
    pub(crate) fn notice(&self) -> Markup {
        html! {
            p.notice {
                "Muted by " (self.author) " until " (moment(self.until)) " UTC. The gate excuses its failures. "
                @if let Some(note) = &self.note { q { (note) } }
            }
        }
    }
}

/// Nothing if no case is muted.
pub(crate) fn muted(visit: &Visit, mutes: &Answer<Mute>) -> Markup {
    let rows = html! {
        table.cards {
            thead { tr { th { "Case" } th { "By" } th { "Until (UTC)" } } }
            tbody {
                @for mute in mutes.iter() {
                    tr {
                        td.lead {
                            (case_name(&visit.home, &mute.case_id, &mute.suite, &mute.name))
                            @if let Some(note) = &mute.note { small { q { (note) } } }
                        }
                        td data-label="By" { span.clip title=(mute.author) { (mute.author) } }
                        td.muted data-label="Until" { (moment(mute.until)) }
                    }
                }
            }
        }
    };
    html! { @if !mutes.is_empty() { (panel("Muted", "They run and count, but the gate excuses their failures", &mutes.sql, rows)) } }
}
