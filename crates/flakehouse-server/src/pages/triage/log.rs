//! The record of decisions.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::{label, moment};
use crate::pages::parts::panels::panel;
use crate::pages::visit::Answer;

/// The newest decisions that a page lists.
const LISTED: usize = 10;

#[derive(Deserialize)]
pub(crate) struct Record {
    recorded_at: DateTime<Utc>,
    pub(super) record_id: String,
    pub(super) defect_id: Option<String>,
    pub(super) author: String,
    pub(crate) action: String,
    detail: Option<String>,
    pub(super) note: Option<String>,
}

/// The newest decisions, or nothing if there are none.
pub(crate) fn log(title: &str, records: &Answer<Record>) -> Markup {
    let rows = html! {
        table.cards {
            thead { tr { th { "What" } th { "By" } th { "When (UTC)" } } }
            tbody {
                @for record in records.iter().take(LISTED) {
                    tr {
                        td.lead {
                            (label(&record.action))
                            @if let Some(detail) = &record.detail { " " code { (detail) } }
                            @if let Some(note) = &record.note { small { (note) } }
                        }
                        td data-label="By" { span.clip title=(record.author) { (record.author) } }
                        td.muted { (moment(record.recorded_at)) }
                    }
                }
            }
        }
        @if records.len() > LISTED { footer { a href=(records.sql) { "The query has the earlier ones" } } }
    };
    html! { @if !records.is_empty() { (panel(title, "", &records.sql, rows)) } }
}
