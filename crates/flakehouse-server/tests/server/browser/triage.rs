//! Triage does what was meant, can be taken back, and loses no note.

use flakehouse::Decision;
use serde_json::json;

use super::driver::Browser;
use crate::pages::visitor::{HOME, case_page, shop};
use crate::support::{Answer, FLAKY, Running, column, config};

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn no_button_slides_under_the_pointer_however_many_are_decided() {
    let (server, browser) = (Running::start(config()).await, Browser::start(1280).await);
    server.seed("shop", &["a", "b", "c", "d"].map(|name| (name, FLAKY))).await;
    browser.open(&format!("{}{HOME}/defects", server.url)).await;
    for left in ["Open 3", "Open 2", "Open 1"] {
        let close = browser.place_of("Close").await;
        browser.click(&close, 1).await;
        browser.expect(left).await;
        browser.run("for (const each of document.getAnimations()) each.finish()").await;
        let under = format!("return document.elementFromPoint({}, {}).closest('button')", close[0], close[1]);
        assert_eq!(browser.run(&under).await, json!(null), "{left}");
    }
    browser.open(&format!("{}{HOME}/defects?status=closed", server.url)).await;
    browser.enter("Reopen", "", "is open again").await;
    browser.expect("Open 2").await;
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn undoing_an_archive_reopens_the_same_defect() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    let state = "SELECT defect_id, status, flagged, archived FROM defects JOIN case_scores USING (case_id) ORDER BY 1";
    let before = server.sql(state).ok().await;
    browser.open(&format!("{}{HOME}/defects", server.url)).await;
    browser.enter("Archive", "", "is archived").await;
    assert_ne!(server.sql(state).ok().await, before);
    browser.enter("Undo", "", "is open again").await;
    assert_eq!(server.sql(state).ok().await, before);
    browser.quit().await;
}

#[tokio::test]
#[ignore = "needs chromium and chromedriver"]
async fn a_note_outlasts_a_refusal_and_another_person_s_decision() {
    let (server, browser) = (shop().await, Browser::start(1280).await);
    browser.open(&format!("{}{}", server.url, case_page("totals"))).await;
    browser.enter("Note", "a slow disk", "Score over time").await;
    browser.enter("Commit of the fix", "two words", "Score over time").await;
    browser.enter("Mark fixed", "", "Your note was: a slow disk").await;
    browser.enter("Back to the form, with your note", "", "Score over time").await;

    server.decide("shop", Decision::Critical { case: "totals".into(), critical: true }).await;
    browser.enter("Mark critical", "", "Something changed meanwhile").await;
    browser.enter("Back to the form, with your note", "", "Score over time").await;
    browser.enter("Close", "", "is closed").await;
    let notes = server.sql("SELECT note FROM triage WHERE action = 'close'").ok().await;
    assert_eq!(column(&notes, "note"), ["a slow disk"]);
    browser.quit().await;
}
