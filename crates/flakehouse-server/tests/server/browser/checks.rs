//! What only a browser can show: layout, focus, contrast, and what becomes of markup and cookies.

use axum::response::Html;
use flakehouse::{Decision, Launch};
use flakehouse_server::Role;
use serde_json::json;

use super::driver::{Browser, ENTER};
use crate::pages::visitor::{HOME, MARKUP, case_page, shop};
use crate::support::junit;

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_name_that_is_markup_shows_as_text() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let pages = ["", "/cases", "/defects", "/launch?id=2"].map(|page| format!("{HOME}{page}"));
    for path in pages.into_iter().chain([case_page(MARKUP)]) {
        browser.open(&format!("{}{path}", server.url)).await;
        browser.expect(MARKUP).await;
        assert_eq!(browser.run("return document.scripts.length").await, 0, "{path}");
        assert_eq!(browser.errors().await, json!([]), "{path}");
    }
    assert_eq!(browser.run("return document.title").await, format!("{MARKUP} · shop · Flakehouse"));
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn every_page_fits_the_screen_and_can_be_read() {
    let (server, browser, long) = (shop().await, Browser::start(1280).await, "unbroken_".repeat(14));
    let mut launch = Launch::new(&long);
    (launch.environment, launch.branch) = (long.clone(), Some(long.clone()));
    launch.commit_sha = Some("0123456789".repeat(4));
    let report = junit(&[(&long, 'R'), ("totals", 'F')]).replace("timed out", &long);
    server.add("shop", [(launch, report)]).await;
    let file = flakehouse::CodeOwners::read("CODEOWNERS", format!("* @{long}").as_bytes());
    server.decide("shop", Decision::Owners(file.unwrap())).await;
    server.decide("shop", Decision::Fixed { case: "totals".into(), commit: None }).await;

    let launch = format!("/launch?id={long}");
    let pages =
        ["", "/cases", "/launches", &launch, "/defects?status=all", "/settings", "/sql", "/sql/cases"];
    let lists = ["/flakes", "/broken", "/fixes", "/slower", "/owners"];
    let pages = pages.iter().chain(&lists).map(|page| format!("{HOME}{page}"));
    let mut faults = Vec::new();
    for path in pages.chain([case_page(&long), case_page("totals")]) {
        browser.open(&format!("{}{path}", server.url)).await;
        browser.expect("Defects").await;
        browser.run("for (const part of document.querySelectorAll('details')) part.open = true").await;
        // Two phones, then the narrowest screen of each wider layout.
        for width in [320, 390, 821, 981, 1201] {
            browser.resize(width).await;
            let needed = browser.run("return document.documentElement.scrollWidth").await;
            if needed.as_u64().unwrap() > width.into() {
                faults.push(format!("{path} needs {needed} pixels of {width}"));
            }
        }
        browser.resize(390).await;
        let hidden = "return [...document.querySelectorAll('code.clip')].some(it => !it.checkVisibility())";
        faults.extend((browser.run(hidden).await == true).then(|| format!("{path} hides a commit")));
        for scheme in ["dark", "light"] {
            browser.prefer(scheme).await;
            let faint = browser.run(include_str!("contrast.js")).await;
            faults.extend(faint.as_array().unwrap().iter().map(|text| format!("{path}, {scheme}: {text}")));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn the_keyboard_alone_signs_in_triages_and_changes_a_setting() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let token = server.token("leads", Role::Editor, &[]).await;
    // The server may take a second to notice its first token, unless a request carries it.
    server.get(HOME).bearer_auth(&token).send().await.unwrap();
    browser.open(&server.url).await;
    for (label, keys, outcome) in [
        ("Token", token.as_str(), "Flakiness by day"),
        ("Browse", "", "1–3 of 3"),
        ("Search cases", "tot", "1–1 of 1"),
        ("totals", "", "Score over time"),
        // Enter in the note takes no decision: the defect is still there to mark.
        ("Note", "a slow disk", "Score over time"),
        ("False positive", "", "a slow disk"),
        ("Settings", "", "Quality settings"),
        ("Threshold", "40", "and clear 1 case"),
        ("Save", "", "at least 40%"),
    ] {
        browser.enter(label, keys, outcome).await;
    }
    assert_eq!(browser.run("return document.cookie").await, "");

    browser.tab_to("Skip to content").await;
    browser.press(ENTER).await;
    assert_eq!(browser.run("return document.activeElement.tagName").await, "MAIN");
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn another_site_may_link_to_a_page_but_not_post_to_it() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let settings = format!("{}{HOME}/settings", server.url);
    let page = format!(
        r#"<a href="{settings}">Link</a> <form method="post" action="{settings}">
        <input type="hidden" name="threshold" value="5"><button name="intent" value="save">Post</button></form>"#
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    // To a browser, localhost and 127.0.0.1 are two sites.
    let other = format!("http://localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(Html(page))).into_future());
    let follow = async |label: &str, outcome: &str| {
        browser.open(&other).await;
        browser.enter(label, "", outcome).await;
    };
    follow("Post", "another site").await;

    let token = server.token("leads", Role::Editor, &[]).await;
    server.get(HOME).bearer_auth(&token).send().await.unwrap();
    follow("Link", "Sign in").await;
    browser.open(&settings).await;
    browser.enter("Token", &token, "Quality settings").await;
    follow("Post", "another site").await;
    follow("Link", "at least 30%").await;
    browser.quit().await;
}
