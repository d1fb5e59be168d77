//! What a case's flakes have cost, and whether its fix holds.

use futures::future::OptionFuture;
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::fix::Check;
use crate::pages::parts::format::{count, counted, duration};
use crate::pages::parts::panels::panel;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
struct Cost {
    flakes: i64,
    failed_launches: i64,
    pull_requests: i64,
    reruns: i64,
    ci_ms: i64,
}

/// The fix is asked for only if it `is_claimed`. A refusal takes a panel's place, so that the page still serves.
pub(super) async fn panels(visit: &Visit, case_id: &str, is_claimed: bool) -> Markup {
    let (this, days) = (("case_id", case_id), visit.days());
    let range = visit.home.pairs().filter(|(key, _)| *key != "days").chain([this, ("days", &days)]);
    let costs = visit.ask::<Cost>("case_cost", &range.collect::<Vec<_>>()).await;
    let fix =
        OptionFuture::from(is_claimed.then(async || visit.ask::<Check>("fix_checks", &[this]).await)).await;
    html! {
        div.columns {
            @match &costs {
                Ok(costs) => @for cost in costs.iter() {
                    (panel("Cost", &visit.range_in_words(), &costs.sql, html! { div.body { (cost.describe()) } }))
                },
                Err(refusal) => (refusal.in_place_of("Cost")),
            }
            @match &fix {
                Some(Ok(checks)) => @for check in checks.iter() {
                    (panel("Fix", "", &checks.sql, html! { div.body { (check.describe()) } }))
                },
                Some(Err(refusal)) => (refusal.in_place_of("Fix")),
                None => {},
            }
        }
    }
}

impl Cost {
    fn describe(&self) -> Markup {
        html! {
            @if self.flakes == 0 {
                p.muted { "No failure of it in this range is blamed on a flake." }
            } @else {
                p { "It flaked in " b { (counted(self.flakes, "run", "runs")) } ", and so failed " b { (counted(self.failed_launches, "launch", "launches")) } "." }
                p.facts {
                    span { "Pull requests " b { (count(self.pull_requests)) } }
                    span { "Re-runs " b { (count(self.reruns)) } }
                    span { "CI time " b { (duration(self.ci_ms)) } }
                }
            }
        }
    }
}
