//! What to fix first, whose it is, and whether the fix worked.

use super::visitor::{HOME, Visitor, case_page};
use crate::support::{Running, config, junit, launch, owners};

#[tokio::test]
async fn the_overview_lists_flakes_by_cost_and_broken_cases_apart() {
    let server = Running::start(config()).await;
    let cases =
        [("adds", "PFPPPFPPPFPPPPPP"), ("clears", "PPRPPPPRPPPPRPPP"), ("totals", "PPPPPPPPPPPPPFFF")];
    server.seed("shop", &cases).await;
    server.decide("shop", owners()).await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(HOME).await;
    page.says("adds cart @pay · last run 4 Jan 2026, 18:00 ↻ Flaky 3").in_order(&[
        "Fix first",
        "adds",
        "clears",
        "Broken",
        "totals",
        "c000014",
    ]);
    page.says("@pay 1 1 0").says("No owner 1 0 1").says("It misses 2 of 2 cases");
    visitor.open(&page.links("@cart")[0]).await.says("clears").omits("adds");

    let preview = visitor.open(&page.links("Preview defects by the verdict")[0]).await;
    preview.says("It would open 2 defects");
    visitor.press(&preview, "Save and recompute", &[("detector", "evidence")]).await.answers(200);
    visitor.open(HOME).await.says("2 open defects").omits("Defects follow the rule");

    let case = visitor.open(&case_page("clears")).await;
    visitor.press(&case, "Mark critical", &[]).await;
    visitor.open(&page.links("See all 2")[0]).await.in_order(&["clears", "Critical", "adds"]);
}

#[tokio::test]
async fn a_fix_is_watched_until_it_is_refuted() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "PFPFPFPP")]).await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(&case_page("adds")).await;
    visitor.press(&page, "Mark fixed", &[]).await.says("Watching Passes still needed for 99% confidence");
    server.seed_from(9, "shop", &[("adds", "PF")]).await;
    visitor
        .open(&format!("{HOME}/fixes"))
        .await
        .says("first in launch 10")
        .says("✕ Refuted 37.5% of 8 50% of 2");
}

#[tokio::test]
async fn a_lasting_slowdown_is_listed_and_drawn() {
    let server = Running::start(config()).await;
    let steady = junit(&[("clears", 'P'), ("totals", 'P'), ("refund", 'P')]);
    let launches = (1..=40).flat_map(|number| {
        let timed = junit(&[("adds", 'P')]).replace("0.25", if number > 24 { "3" } else { "1" });
        [timed, steady.clone()].map(|report| (launch(number), report))
    });
    server.add("shop", launches).await;
    let mut visitor = Visitor::of(&server);
    visitor.open(&format!("{HOME}/slower")).await.says("adds").says("c000025").omits("totals");
    visitor.open(&case_page("adds")).await.in_order(&["Duration", "c000025"]);
}

#[tokio::test]
async fn with_no_retries_the_overview_leads_with_red_launches_and_links_keep_its_range() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "PFPPPFPPPFPPPPPP"), ("totals", "PPPPPPPPPPPPPPPP")]).await;
    server.decide("shop", owners()).await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(&format!("{HOME}?since=2026-01-01&until=2026-01-03")).await;
    page.in_order(&["Red through flakes", "25%", "2 of 8 launches", "No retries are recorded", "Trend"])
        .omits("Within the");

    let case = visitor.open(&page.links("adds")[0]).await;
    case.in_order(&["From 2026-01-01, and before 2026-01-03", "It flaked in 2 runs", "Flaky score"]);
    let list = visitor.open(&case.links("To fix")[0]).await;
    list.says("From 2026-01-01, and before 2026-01-03").omits("Trend");
    let teams = visitor.open(&list.links("Owners")[0]).await;
    visitor.open(&teams.links("@pay")[0]).await.in_order(&["Trend", "2 Jan: 25%, 1 of 4 launches", "adds"]);
}
