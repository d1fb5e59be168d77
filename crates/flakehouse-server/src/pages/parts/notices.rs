//! What a visitor must know before trusting a page.

use maud::{Markup, html};
use serde::Deserialize;

use super::format::{count, counted};
use super::panels::sql_link;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

/// The row of the query `main_branches`.
#[derive(Deserialize)]
pub(crate) struct MainBranches {
    pub(crate) main_branches: String,
    main_launches: i64,
    launches: i64,
}

impl MainBranches {
    pub(crate) fn has_no_launch(&self) -> bool {
        self.launches > 0 && self.main_launches == 0
    }
}

/// Stands above verdicts while no launch is on a main branch, since failures then count for nothing.
pub(crate) async fn main_branch_notice(visit: &Visit) -> Result<Markup, Refusal> {
    let found = visit.ask::<MainBranches>("main_branches", &[]).await?;
    Ok(html! {
        @if let Some(found) = found.first().filter(|found| found.has_no_launch()) {
            p.notice.wrong {
                "No launch is on a main branch (" (found.main_branches) "), so a failure alone counts for nothing in a verdict. "
                a href=(visit.home.at("settings")) { "Name the main branches" } "."
            }
        }
    })
}

/// The row of the query `cautions`.
#[derive(Default, Deserialize)]
pub(crate) struct Cautions {
    branches: String,
    pub(crate) nothing_counts: bool,
}

impl Cautions {
    /// Stands at the top of every page.
    pub(crate) fn show(&self, visit: &Visit) -> Markup {
        html! {
            @if self.nothing_counts {
                p.notice.wrong role="alert" {
                    "The Branches setting, " code { (self.branches) } ", matches no launch, so nothing counts and the lists are empty. "
                    a href=(visit.home.at("settings")) { "Change the setting" } "."
                }
            }
        }
    }
}

#[derive(Deserialize)]
struct Outdated {
    cases: i64,
}

/// Stands above flags while a recompute is due.
pub(crate) async fn outdated_notice(visit: &Visit) -> Result<Markup, Refusal> {
    let found = visit.ask::<Outdated>("outdated_flags", &[]).await?;
    Ok(html! {
        @if let Some(found) = found.first().filter(|found| found.cases > 0) {
            p.notice {
                "The flag of " (counted(found.cases, "case", "cases")) " is out of date, after a change of the settings or a restore. "
                "A case is checked again at its next upload, or " a href=(visit.home.at("settings")) { "recompute" } " to check all now."
            }
        }
    })
}

#[derive(Deserialize)]
struct Advice {
    defects: i64,
    cases: i64,
    flaky_cases: i64,
    missed_cases: i64,
    flaps: bool,
    misses: bool,
}

/// Offers the verdict where the rule's defects serve badly.
pub(crate) async fn detector_notice(visit: &Visit) -> Result<Markup, Refusal> {
    let found = visit.ask::<Advice>("detector_advice", &[]).await?;
    let preview = visit.home.at("settings").with("detector", "evidence").with("intent", "preview");
    Ok(html! {
        @if let Some(advice) = found.first().filter(|advice| advice.flaps || advice.misses) {
            p.notice {
                "Defects follow the rule. "
                @if advice.flaps {
                    "They close and come back: " (counted(advice.cases, "case", "cases")) " got "
                    (count(advice.defects)) " defects in four weeks. "
                }
                @if advice.misses {
                    "It misses " (count(advice.missed_cases)) " of " (counted(advice.flaky_cases, "case", "cases"))
                    " that the verdict finds flaky. "
                }
                a href=(preview) { "Preview defects by the verdict" } ". " (sql_link(&found.sql, "this advice"))
            }
        }
    })
}
