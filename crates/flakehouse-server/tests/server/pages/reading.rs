//! What each page says.

use std::collections::BTreeSet;

use flakehouse::{Launch, Queries};
use flakehouse_server::Config;

use super::visitor::{HOME, MARKUP, Visitor, case_page, shop};
use crate::support::{Running, config, junit};

#[tokio::test]
async fn the_overview_has_the_rates_of_the_chosen_range() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    visitor
        .open("/")
        .await
        .says("1 Jan 2026 to 3 Jan 2026 · 48 executions")
        .says("Flake rate SQL 6.25% ▲ Above the 1% target 3 passed on retry")
        .says("Success rate SQL 62.5%")
        .says("Flagged SQL 2 of 3 cases · 2 open defects")
        .says("Target 1%")
        .says("2 Jan 2026 16 1 6.25%")
        .says("totals cart Flagged 50% ↻ Flaky 6 6 3 Jan 2026, 06:00");
    let tile = visitor.open(HOME).await.links("6.25%").remove(0);
    visitor.open(&tile).await.says("checkout").says("1–1 of 1");
    let last_day = visitor.open(&format!("{HOME}?days=1")).await;
    last_day.says("Overview 3 Jan 2026 · 16 executions").says("Success rate SQL 56.2%");
}

#[tokio::test]
async fn cases_are_searched_filtered_and_explained() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let all = visitor.open(&format!("{HOME}/cases")).await;
    all.says("totals cart Flagged 50%").says("checkout cart 0%").says("1–3 of 3").omits("refund");
    assert!(all.html.contains("Oldest first: 2 passed, 1 passed on retry, 3 passed, 1 passed on retry, 4"));
    visitor.open(&all.links("Flagged")[0]).await.says("totals").says(MARKUP).omits("checkout");
    visitor.open(&all.links("Archived")[0]).await.says("refund").says("1–1 of 1");
    visitor.open(&format!("{HOME}/cases?search=CHECK")).await.says("checkout").says("1–1 of 1");
    visitor.open(&format!("{HOME}/cases?search=%25'")).await.says("No case matches “%'”");
    let defect = format!("{}-1", flakehouse::case_id("cart", "totals"));
    for words in ["tot cart", "cart › totals", &defect] {
        visitor.open(&format!("{HOME}/cases?search={words}")).await.says("totals cart").says("1–1 of 1");
    }
    visitor.open(&format!("{HOME}/cases?verdict=stable")).await.says("No case here has this verdict");
    let by_name = visitor.open(&all.links("Case")[0]).await;
    visitor
        .open(&by_name.in_order(&["checkout", "totals"]).links("Case")[0])
        .await
        .in_order(&["totals", "checkout"]);

    let flagged = visitor.open(&all.links("totals")[0]).await;
    flagged.says("Flagged. It passed 6 and failed 6").says("Threshold 30%").says("Likely cause");
    let retried = visitor.open(&case_page("checkout")).await;
    retried.says("Not flagged.").says("7 timed out after 5000 ms ↻ Passed on retry 1 retry").says("of 12");
    visitor.open(&retried.links("Failed or retried")[0]).await.says("1–3 of 3");

    let launch = visitor.open(&retried.links("12")[0]).await;
    launch.says("Launch 12 ✕ Failed").says("Flagged SQL").says("Failed SQL 2 of 4 cases");
    launch.in_order(&["totals cart expected 2 items, found 1", "✕ Failed ↻ Known flake"]).omits(MARKUP);
    visitor.open(&format!("{HOME}/launch?id=1")).await.says("Flagged SQL 0").says("No failures");
    visitor.open(&format!("{HOME}/launches")).await.says("1 ✓ Passed 1 Jan 2026, 00:00 main").says("of 12");
    let filtered = visitor.open(&format!("{HOME}/launches?branch=ma*")).await;
    assert!(filtered.says("of 12").html.contains(r#"<option value="main">"#));
    visitor.open(&format!("{HOME}/launches?branch=next")).await.says("No launch fits these filters");
}

#[tokio::test]
async fn every_page_keeps_names_as_text_and_links_to_its_sql() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let pages = ["", "/cases", "/defects", "/launch?id=2"].map(|page| format!("{HOME}{page}"));
    let mut queries = BTreeSet::new();
    for path in pages.into_iter().chain([case_page(MARKUP)]) {
        let page = visitor.open(&path).await;
        assert!(!page.says(MARKUP).html.contains("<script"), "{path}");
        assert!(page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        queries.extend(page.links("SQL").into_iter().filter(|link| link.contains("/sql/")));
    }
    assert!(queries.len() >= 15, "{queries:?}");
    for link in queries {
        let page = visitor.open(&link).await;
        page.says(server.folder.path().to_str().unwrap()).says("--project shop query").says("SELECT");
        let rows = visitor.open(&page.links("Rows as JSON")[0]).await;
        assert!(rows.answers(200).html.starts_with('['), "{link}");
    }
    let overview = visitor.open(&format!("{HOME}/sql/overview?days=7")).await;
    overview.says("query overview days=7").says("sql/launch_totals.sql");
}

#[tokio::test]
async fn paging_reaches_every_case_once() {
    let server = Running::start(config()).await;
    let names: Vec<_> = (0..120).map(|number| format!("case{number:03}")).collect();
    server.seed("shop", &names.iter().map(|name| (name.as_str(), "F")).collect::<Vec<_>>()).await;
    let mut visitor = Visitor::of(&server);
    visitor.open(HOME).await.says("No retries are recorded in this range");
    for list in ["cases", "launch?id=1"] {
        let (mut next, mut seen) = (Some(format!("{HOME}/{list}")), Vec::new());
        while let Some(path) = next {
            let page = visitor.open(&path).await;
            seen.extend(names.iter().filter(|name| !page.links(name).is_empty()).cloned());
            next = page.says("of 120").links("Next").pop();
        }
        assert_eq!(seen, names, "{list}");
    }
    visitor.open(&format!("{HOME}/cases?page=4")).await.says("Go to the first page");
}

#[tokio::test]
async fn a_launch_may_have_any_id_and_links_only_to_the_web() {
    let server = Running::start(config()).await;
    let project = server.store.project("shop").unwrap();
    let report = flakehouse::reports::read("a.xml", junit(&[("totals", 'F')]).as_bytes(), None).unwrap();
    for (environment, url) in [("linux", "https://ci.example.com/7"), ("a b&c", "javascript:void(0)")] {
        let mut launch = Launch::new("../7?x#y");
        (launch.environment, launch.url) = (environment.into(), Some(url.into()));
        project.upload(&launch, &report).await.unwrap();
    }
    project.refresh().await.unwrap();
    let (mut visitor, mut jobs) = (Visitor::of(&server), Vec::new());
    let links = visitor.open(&format!("{HOME}/launches")).await.links("../7?x#y");
    assert_eq!(links.len(), 2);
    for link in links {
        jobs.extend(visitor.open(&link).await.says("Launch ../7?x#y ✕ Failed").links("CI job ↗"));
    }
    assert_eq!(jobs, ["https://ci.example.com/7"; 2], "each page shows both environments");
}

#[tokio::test]
async fn a_case_can_be_triaged_when_its_history_cannot_be_read() {
    let folder = tempfile::TempDir::new().unwrap();
    for query in ["case_history", "symptoms"] {
        let failing = "-- Fails.\n--\n-- @param case_id text\nSELECT 1 / (length($case_id) - 16)";
        std::fs::write(folder.path().join(format!("{query}.sql")), failing).unwrap();
    }
    let queries = Queries::built_in().with_folder(folder.path()).unwrap();
    let server = Running::start(Config { queries, ..config() }).await;
    server.seed("shop", &[("totals", "PR")]).await;
    let page = Visitor::of(&server).open(&case_page("totals")).await;
    page.answers(200).says("Likely cause Not available.").says("Runs Not available.").says("Mark critical");
}

#[tokio::test]
async fn an_empty_store_says_what_to_do() {
    let server = Running::start(config()).await;
    let mut visitor = Visitor::of(&server);
    let first = visitor.open("/").await;
    let command = format!("--server {}", server.url);
    first.says("No results yet").says(&command);
    for (tab, advice) in [
        ("Browse", command.as_str()),
        ("Launches", command.as_str()),
        ("Defects", "Keep sending results"),
        ("Settings", "makes up at least 30%"),
        ("SQL", "flake_rate_by_day"),
    ] {
        visitor.open(&first.links(tab)[0]).await.answers(200).says(advice);
    }
    for path in ["cases/0", "launch?id=0", "launch", "sql/nothing", "view?name=../Cargo", "nothing"] {
        visitor.open(&format!("/projects/default/{path}")).await.answers(404).says("Back to the dashboard");
    }
    assert!(server.store.projects().await.unwrap().is_empty());
}
