//! A visitor finds what matters, is told only what is so, and keeps their place.

use flakehouse::Decision;
use serde_json::json;

use super::driver::{Browser, ESCAPE};
use crate::pages::visitor::{HOME, case_page, shop};
use crate::support::{FLAKY, Running, config, junit, launch};

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_pull_request_s_own_failure_comes_before_those_of_a_broken_main() {
    let (server, browser) = (Running::start(config()).await, Browser::start(1280).await);
    let names: Vec<_> = (0..60).map(|number| format!("broken {number}")).collect();
    let report = |theirs, own| {
        junit(&names.iter().map(|name| (name.as_str(), theirs)).chain([("own", own)]).collect::<Vec<_>>())
    };
    let main = (1..=18).map(|number| (launch(number), report(if number > 10 { 'F' } else { 'P' }, 'P')));
    let (mut change, mut elsewhere) = (launch(19), launch(19));
    (change.branch, elsewhere.branch) = (Some("feature".into()), Some("feature".into()));
    elsewhere.environment = "mac".into();
    server.add("shop", main.chain([(change, report('F', 'F')), (elsewhere, junit(&[("own", 'P')]))])).await;

    browser.open(&format!("{}{HOME}/launch?id=19", server.url)).await;
    browser.enter("Unnamed", "", "See the failures of all").await;
    let text =
        |selector| format!("return document.querySelector('{selector}').innerText.replace(/\\s+/g, ' ')");
    assert_eq!(browser.run(&text(".counts")).await, "✕ This change 1 Already broken 60");
    let first = browser.run(&text("#failures tbody tr")).await.to_string();
    assert!(first.contains("own") && first.contains("Was stable before this launch."), "{first}");
    assert!(!browser.run(&text("main")).await.to_string().contains("incident"));
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn an_outage_blames_no_change() {
    let (server, browser) = (Running::start(config()).await, Browser::start(1280).await);
    let names: Vec<_> = (0..12).map(|number| number.to_string()).collect();
    server.seed("shop", &names.iter().map(|name| (name.as_str(), "PPPFP")).collect::<Vec<_>>()).await;
    browser.open(&format!("{}{HOME}/launch?id=4", server.url)).await;
    browser.expect("This launch is an incident").await;
    assert_eq!(browser.run("return document.body.innerText.includes('This change')").await, false);
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_page_promises_nothing_that_is_not_so() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let open = async |path: &str| browser.open(&format!("{}{path}", server.url)).await;
    open(&case_page("refund")).await;
    browser.enter("Mark critical", "", "No list to fix has it").await;
    open(&case_page("totals")).await;
    browser.enter("Mark critical", "", "It comes first among the flakes").await;

    server.decide("shop", Decision::Settings(vec![("threshold".into(), "40".into())])).await;
    open(&case_page(crate::pages::visitor::MARKUP)).await;
    browser.expect("the present ones do not flag it").await;
    open(HOME).await;
    browser.expect("The flag of 1 case is out of date").await;

    for (typed, warning) in [("all", "for every branch, write *"), ("+", "Main branches is empty")] {
        open(&format!("{HOME}/settings?main_branches={typed}")).await;
        browser.enter("Save", "", warning).await;
    }
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_switcher_keeps_the_view_and_closes_on_escape() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    for (environment, result) in [("linux", 'P'), ("windows", 'F')] {
        let launches = (1..=12).map(launch).map(|mut launch| {
            launch.environment = environment.into();
            (launch, junit(&[("paths", result)]))
        });
        server.add("tools", launches).await;
    }
    let is_open = "return document.querySelector('#projects').checkVisibility()";
    browser.open(&format!("{}{HOME}/broken?days=90", server.url)).await;
    browser.click(&browser.run("const box = document.querySelector('.switcher button').getBoundingClientRect(); return [Math.round(box.x + 9), Math.round(box.y + 9)]").await, 1).await;
    assert_eq!(browser.run(is_open).await, true);
    let to =
        browser.run("return document.querySelector('#projects li:last-child a').getAttribute('href')").await;
    assert_eq!(to, "/projects/tools/broken?days=90");
    browser.press(ESCAPE).await;
    assert_eq!(browser.run(is_open).await, false);

    for (environment, words) in [("windows", "paths"), ("linux", "Nothing fits these filters")] {
        browser.open(&format!("{}/projects/tools/broken?environment={environment}", server.url)).await;
        browser.expect(words).await;
    }
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_empty_page_leads_to_the_first_upload_s_project() {
    let (server, browser) = (Running::start(config()).await, Browser::start(1280).await);
    browser.open(&server.url).await;
    browser.expect("demo --serve --listen").await;
    server.seed("shop", &[("totals", FLAKY)]).await;
    browser.open(&format!("{}/projects/default", server.url)).await;
    browser.expect("Fix first").await;
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn on_a_phone_tabs_stand_apart_and_a_notice_is_small_and_closes() {
    let (server, browser) = (Running::start(config()).await, Browser::start(320).await);
    server.seed("shop", &[(&"a long name ".repeat(70), FLAKY)]).await;
    browser.open(&format!("{}{HOME}/defects", server.url)).await;
    browser.enter("Close", "", "is closed").await;
    let boxes = "const tabs = [...document.querySelectorAll('.top nav a')].map(it => it.getBoundingClientRect());
        return [
            tabs.every((it, at) => it.width >= 44 && (at === 0 || it.y > tabs[at - 1].y || it.x >= tabs[at - 1].right + 4)),
            document.querySelector('.toast').offsetHeight < innerHeight / 3,
        ]";
    assert_eq!(browser.run(boxes).await, json!([true, true]));
    let dismiss = browser.run("return document.querySelector('.toast .dismiss').href").await;
    browser.open(dismiss.as_str().unwrap()).await;
    assert_eq!(browser.run("return document.querySelector('.toast')").await, json!(null));
    browser.quit().await;
}
