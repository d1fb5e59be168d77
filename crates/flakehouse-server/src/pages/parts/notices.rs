//! What a visitor must know before trusting a page.

use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
struct MainBranches {
    main_branches: String,
    main_launches: i64,
    launches: i64,
}

/// Stands above verdicts while no launch is on a main branch, since failures then count for nothing.
pub(crate) async fn main_branch_notice(visit: &Visit) -> Result<Markup, Refusal> {
    let found = visit.ask::<MainBranches>("main_branches", &[]).await?;
    Ok(html! {
        @if let Some(found) = found.first().filter(|found| found.launches > 0 && found.main_launches == 0) {
            p.notice.wrong {
                "No launch is on a main branch (" (found.main_branches) "), so a failure alone counts for nothing in a verdict. "
                a href=(visit.home.at("settings")) { "Name the main branches" } "."
            }
        }
    })
}
