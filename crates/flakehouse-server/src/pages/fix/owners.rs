//! Flake rate and cost by owner.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Basis, list};
use crate::pages::parts::filters::owner_name;
use crate::pages::parts::format::{count, duration, percent};
use crate::pages::parts::panels::none_found;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
pub(crate) struct Owner {
    owner: String,
    cases: i64,
    flaky_cases: i64,
    broken_cases: i64,
    flake_rate: Option<f64>,
    red_launches: i64,
    ci_ms: i64,
}

pub(crate) async fn owners(visit: Visit) -> Result<Response, Refusal> {
    let days = visit.days();
    let rows = visit.ask("owners", &visit.filters(&[("days", &days)])).await?;
    let about = match visit.has_owners().await? {
        true => "Each owner’s flake rate over the rule’s window, and what their flakes cost in this range.",
        false => "No case has an owner yet. Run “flakehouse owners set CODEOWNERS”.",
    };
    list(&visit, ("Owners", about), Basis::Range(html! {}), &rows, owners_table).await
}

pub(crate) fn owners_table(visit: &Visit, owners: &[Owner]) -> Markup {
    if owners.is_empty() {
        return none_found(visit, "No cases yet", "Owners show here once their cases have run.");
    }
    html! {
        table.cards {
            thead { tr {
                th { "Owner" }
                @for heading in ["Cases", "Flaky", "Broken", "Flake rate", "Red through flakes", "CI time"] { th.number { (heading) } }
            } }
            tbody { @for row in owners {
                @let list = |page| visit.filtered(page).with("owner", &row.owner);
                tr {
                    td.lead { a href=(list("flakes")) { (owner_name(&row.owner)) } }
                    td.number data-label="Cases" { a href=(list("cases")) { (count(row.cases)) } }
                    td.number data-label="Flaky" { (count(row.flaky_cases)) }
                    td.number data-label="Broken" { (count(row.broken_cases)) }
                    td.number data-label="Flake rate" { (percent(row.flake_rate)) }
                    td.number data-label="Red through flakes" { (count(row.red_launches)) }
                    td.number data-label="CI time" { (duration(row.ci_ms)) }
                }
            } }
        }
    }
}
