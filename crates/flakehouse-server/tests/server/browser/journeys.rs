//! What a hurried visitor does: double clicks, Back, and coming in through a proxy.

use flakehouse_server::Role;
use serde_json::json;

use super::driver::Browser;
use crate::pages::visitor::{HOME, shop};
use crate::proxy::Proxy;
use crate::support::{Answer, column};

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_second_click_closes_no_other_defect_and_undo_reopens() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    browser.open(&format!("{}{HOME}/defects", server.url)).await;
    let close = browser.place_of("Close").await;
    browser.click(&close, 2).await;
    browser.expect("is closed").await;
    browser.run("for (const each of document.getAnimations()) each.finish()").await;
    let under =
        format!("return document.elementFromPoint({}, {}).closest('button') === null", close[0], close[1]);
    assert_eq!(browser.run(&under).await, true);

    browser.click(&browser.place_of("Undo").await, 2).await;
    browser.expect("is open again").await;
    let log = server.sql("SELECT action FROM triage ORDER BY sequence").ok().await;
    assert_eq!(column(&log, "action"), ["archive", "close", "reopen"]);
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn back_loses_no_edit_and_shows_no_signed_out_visitor_s_page() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let token = server.token("leads", Role::Editor, &[]).await;
    server.get(HOME).bearer_auth(&token).send().await.unwrap();
    browser.open(&format!("{}{HOME}/settings", server.url)).await;
    browser.enter("Token", &token, "Quality settings").await;
    browser.enter("Threshold", "20", "a recompute would flag").await;
    browser.enter("Save", "", "at least 20%").await;
    browser.back().await;
    browser.expect("Nothing is saved yet").await;
    // The browser may load the page again, or show it as it was.
    let is_old = browser.run("return document.body.innerText.includes('With threshold=20')").await == true;
    browser.enter("Threshold", "30", if is_old { "out of date" } else { "threshold=30" }).await;
    browser.enter("Save", "", "The settings are saved").await;
    browser.expect("at least 30%").await;

    browser.enter("Sign out", "", "Sign in").await;
    browser.back().await;
    browser.expect("No token?").await;
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium, chromedriver, nginx and openssl"]
async fn the_dashboard_works_behind_nginx() {
    let (proxy, browser) = (Proxy::start().await, Browser::start(1280).await);
    for url in &proxy.urls {
        // Under a name, plain HTTP is not trusted as loopback is, and the browser sends fewer headers.
        let url = url.replace("127.0.0.1", "flakes.test");
        browser.open(&format!("{url}/")).await;
        browser.enter("Token", &proxy.token, "Fix first").await;
        let outside = "return [...document.querySelectorAll('a[href], link, form')]
            .map(it => it.href ?? it.action).filter(to => !new URL(to).pathname.startsWith('/flakes/'))";
        assert_eq!(browser.run(outside).await, json!([]));
        browser.enter("Defects", "", "Flaky detection").await;
        browser.enter("Close", "", "is closed").await;
        browser.enter("Undo", "", "is open again").await;
        browser.enter("Sign out", "", "Sign in").await;
        assert_eq!(browser.errors().await, json!([]));
    }
    let log =
        proxy.server.sql("SELECT action FROM triage ORDER BY sequence").bearer_auth(&proxy.token).ok().await;
    assert_eq!(column(&log, "action"), ["close", "reopen", "close", "reopen"]);
    browser.quit().await;
}
