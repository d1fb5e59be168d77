//! Cases that have become slower.

use axum::response::Response;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Basis, list};
use crate::pages::parts::format::{NONE, commit, measured, moment};
use crate::pages::parts::panels::{case_name, none_found, owners};
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
struct Slower {
    case_id: String,
    suite: String,
    name: String,
    owners: Option<String>,
    before_ms: f64,
    after_ms: f64,
    first_slow_commit: Option<String>,
    slower_since: DateTime<Utc>,
}

pub(crate) async fn slower(visit: Visit) -> Result<Response, Refusal> {
    let rows = visit.ask("slower", &visit.filters(&[])).await?;
    list(
        &visit,
        ("Slower", "Cases whose median time on a main branch rose and stayed up, while the others’ did not."),
        Basis::Main,
        &rows,
        table,
    )
    .await
}

fn table(visit: &Visit, cases: &[Slower]) -> Markup {
    if cases.is_empty() {
        return none_found(
            visit,
            "No slowdown found",
            "It takes ten timed passes on a main branch before a step, and ten after it.",
        );
    }
    html! {
        table.cards {
            thead { tr { th { "Case" } th.number { "Before" } th.number { "After" } th { "First slow commit" } th { "Since (UTC)" } } }
            tbody { @for case in cases { tr {
                td.lead { (case_name(&visit.home, &case.case_id, &case.suite, &case.name)) small { (owners(case.owners.as_deref())) } }
                td.number data-label="Before" { (measured(case.before_ms)) }
                td.number data-label="After" { (measured(case.after_ms)) }
                td data-label="First slow" { @match &case.first_slow_commit { Some(sha) => (commit(sha)), None => (NONE) } }
                td.muted data-label="Since" { (moment(case.slower_since)) }
            } } }
        }
    }
}
