//! Triage.

use super::visitor::{HOME, Visitor, case_page, shop};
use crate::support::Answer;

#[tokio::test]
async fn defects_are_closed_and_filtered() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let first = visitor.open(&format!("{HOME}/defects")).await;
    first.says("Open 2 Closed 1 False positive 0").says("Flaky detection: totals");

    let second = visitor.press(&first, "Close", &[]).await;
    second.in_order(&["The defect", "of", "is closed.", "Undo"]).says("Open 1 Closed 2 False positive 0");
    visitor.press(&first, "Close", &[]).await.answers(200).says("Open 1 Closed 2");
    visitor.press(&first, "False positive", &[]).await.answers(409).says("Something changed meanwhile");
    let third = visitor.press(&second, "False positive", &[]).await;
    third.says("Open 0 Closed 2 False positive 1");

    let filtered = |filters: &str| format!("{HOME}/defects?{filters}");
    visitor.open(&filtered("status=false_positive")).await.says("by a person").says("1–1 of 1");
    visitor.open(&filtered("status=all&category=Flakiness")).await.says("1–3 of 3");
    visitor.open(&filtered("status=all&branch=next")).await.says("these filters");
}

#[tokio::test]
async fn a_case_is_marked_archived_and_restored_with_a_record() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(&case_page("totals")).await;
    let page = visitor.press(&page, "Mark critical", &[]).await;
    page.says("Flagged 50% Critical").says("Unmark critical");
    let page = visitor.press(&page, "Archive", &[("note", "<b>moved</b> & gone")]).await;
    page.says("It is archived").says("case archived").says("<b>moved</b> & gone anonymous");
    visitor.press(&page, "Restore", &[]).await.says("The case totals is restored.").omits("It is archived");

    visitor.press(&page, "Restore", &[("case_id", "nothing")]).await.answers(404);
    visitor.press(&page, "Restore", &[("decision", "delete")]).await.answers(400);
}

#[tokio::test]
async fn a_notice_lasts_only_as_long_as_its_decision_stands() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let list = visitor.open(&format!("{HOME}/defects")).await;
    let closed = visitor.press(&list, "Close", &[]).await;
    visitor.open(&closed.path).await.says("is closed");
    visitor.press(&closed, "Undo", &[]).await.says("is open again").says("Open 2");
    for path in [&closed.path, &format!("{HOME}/defects?done=close")] {
        visitor.open(path).await.answers(200).omits("is closed");
    }
}

#[tokio::test]
async fn a_mute_shows_on_the_overview_until_it_is_lifted() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(&case_page("totals")).await;
    visitor.press(&page, "Mute", &[("until", "2099-01-01")]).await.answers(400).says("90 days");
    let muted = visitor.press(&page, "Mute", &[("note", "the sandbox is down")]).await;
    muted.says("Muted by anonymous until");
    visitor.open(HOME).await.in_order(&["Muted", "totals", "the sandbox is down", "anonymous"]);
    visitor.press(&muted, "Unmute", &[]).await.omits("Muted by");
    visitor.open(HOME).await.omits("Muted");
}

#[tokio::test]
async fn an_archive_that_was_undone_never_happened() {
    let server = shop().await;
    let state = "SELECT defect_id, status, flagged, archived FROM defects JOIN case_scores USING (case_id) ORDER BY 1";
    let (mut visitor, before) = (Visitor::of(&server), server.sql(state).ok().await);
    let page = visitor.open(&case_page("totals")).await;
    let archived = visitor.press(&page, "Archive", &[]).await;
    visitor.press(&archived, "Undo", &[]).await.says("is open again").omits("out of date");
    assert_eq!(server.sql(state).ok().await, before);
    server.store.project("shop").unwrap().recompute().await.unwrap();
    assert_eq!(server.sql(state).ok().await, before);
}
