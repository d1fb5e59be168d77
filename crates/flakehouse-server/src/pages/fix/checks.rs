//! Claimed fixes, and whether they held.

use axum::response::Response;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Basis, list};
use crate::pages::parts::format::{commit, count, moment, percent};
use crate::pages::parts::panels::{case_name, none_found};
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
pub(crate) struct Check {
    case_id: String,
    suite: String,
    name: String,
    status: String,
    reason: String,
    runs_before: i64,
    rate_before: Option<f64>,
    runs_after: i64,
    rate_after: Option<f64>,
    commit_sha: Option<String>,
    claimed_at: DateTime<Utc>,
}

pub(super) fn badge(status: &str) -> Markup {
    html! {
        @match status {
            "confirmed" => span.badge.pass { "✓ Confirmed" },
            "refuted" => span.badge.fail { "✕ Refuted" },
            "relapsed" => span.badge.fail { "✕ Relapsed" },
            _ => span.badge { "Watching" },
        }
    }
}

impl Check {
    fn rates(&self) -> [String; 2] {
        [(self.rate_before, self.runs_before), (self.rate_after, self.runs_after)].map(|(rate, runs)| {
            if runs == 0 { "no runs".into() } else { format!("{} of {}", percent(rate), count(runs)) }
        })
    }

    /// For the case's page.
    pub(crate) fn describe(&self) -> Markup {
        let [before, after] = self.rates();
        html! {
            p { (badge(&self.status)) " " (self.reason) }
            p.facts {
                span { "Failed before " b { (before) } } span { "Since " b { (after) } }
                @if let Some(sha) = &self.commit_sha { span { "Commit " (commit(sha)) } }
            }
        }
    }
}

pub(crate) async fn fixes(visit: Visit) -> Result<Response, Refusal> {
    let rows = visit.ask("fix_checks", &visit.filters(&[])).await?;
    list(
        &visit,
        ("Fixes", "Cases marked fixed, and whether their runs on a main branch bear that out."),
        Basis::Main,
        &rows,
        table,
    )
    .await
}

fn table(visit: &Visit, checks: &[Check]) -> Markup {
    if checks.is_empty() {
        return none_found(
            visit,
            "No case is marked fixed",
            "After a fix, press Mark fixed on the case’s page.",
        );
    }
    html! {
        table.cards {
            thead { tr { th { "Case" } th { "Fix" } th.number { "Failed before" } th.number { "Since" } th { "Claimed (UTC)" } } }
            tbody { @for check in checks {
                @let [before, after] = check.rates();
                tr {
                    td.lead { (case_name(&visit.home, &check.case_id, &check.suite, &check.name)) small { (check.reason) } }
                    td { (badge(&check.status)) }
                    td.number data-label="Failed before" { (before) }
                    td.number data-label="Since" { (after) }
                    td.muted data-label="Claimed" { (moment(check.claimed_at)) }
                }
            } }
        }
    }
}
