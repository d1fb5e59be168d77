//! The form of the settings.

use futures::TryStreamExt;
use object_store::ObjectStoreExt;

use super::visitor::{HOME, Visitor, shop};

#[tokio::test]
async fn a_preview_saves_nothing_and_foretells_the_recompute() {
    let server = shop().await;
    let (mut visitor, project) = (Visitor::of(&server), server.store.project("shop").unwrap());
    let form = visitor.open(&format!("{HOME}/settings")).await;
    form.says("A lower threshold flags more cases");

    let preview = visitor.press(&form, "Preview", &[("threshold", "40")]).await;
    preview.says("would flag 0 more cases and clear 1 case").says("</script> cart Cleared").omits("totals");
    assert_eq!(project.settings().await.unwrap().threshold, 30);
    let view = preview.links("SQL").into_iter().find(|link| link.contains("/view")).unwrap();
    visitor.open(&view).await.says("sql/refresh/flag_changes.sql");

    let saved = visitor.press(&preview, "Save and recompute", &[]).await;
    saved.says("at least 40%").says("threshold=40 anonymous");
    visitor.open(&format!("{HOME}/cases?show=flagged")).await.says("totals").says("1–1 of 1");

    visitor.open(HOME).await.says("Newly flagged");
    visitor.press(&saved, "Save", &[("show_newly_flagged", "false"), ("target_flake_rate", "7.5")]).await;
    visitor.open(HOME).await.says("Within the 7.5% target").omits("Newly flagged");
}

#[tokio::test]
async fn a_form_saves_only_valid_edits_of_its_own() {
    let server = shop().await;
    let (mut visitor, project) = (Visitor::of(&server), server.store.project("shop").unwrap());
    let form = visitor.open(&format!("{HOME}/settings")).await;
    visitor.press(&form, "Save", &[]).await.says("Nothing was changed");

    let refused = visitor.press(&form, "Save", &[("threshold", "20"), ("window", "5")]).await;
    refused.answers(400).says("Nothing was saved: Minimum executions (10) may not exceed Window (5)");
    assert_eq!(refused.html.matches(r#"aria-invalid="true""#).count(), 1);
    assert_eq!(project.settings().await.unwrap().threshold, 30);
    // What was typed is still in the form.
    visitor
        .press(&refused, "Save", &[("window", "12")])
        .await
        .says("The settings are saved. They apply from");
    let stale = visitor.press(&form, "Save", &[("target_flake_rate", "0.5")]).await;
    stale.answers(409).says("this form was out of date").says("Threshold is now “20”");
    visitor.press(&stale, "Save", &[]).await.answers(200);
    let settings = project.settings().await.unwrap();
    assert_eq!((settings.threshold, settings.window, settings.target_flake_rate), (20, 12, 0.005));
}

#[tokio::test]
async fn branches_that_match_no_launch_are_saved_only_after_a_warning() {
    let server = shop().await;
    let (mut visitor, project) = (Visitor::of(&server), server.store.project("shop").unwrap());
    let (form, before) = (visitor.open(&format!("{HOME}/settings")).await, project.settings().await.unwrap());
    for typed in ["main master", "All"] {
        visitor.press(&form, "Save", &[("branches", typed)]).await.omits("The settings are saved");
    }
    let warned = visitor.press(&form, "Save", &[("branches", "mian")]).await;
    warned.in_order(&["Nothing is saved yet", "Branches", "mian"]);
    assert_eq!(project.settings().await.unwrap(), before);
    visitor.press(&warned, "Save", &[]).await.says("The settings are saved").says("matches no launch");
}

#[tokio::test]
async fn a_failed_recompute_does_not_hide_that_the_settings_were_saved() {
    let server = shop().await;
    let (mut visitor, project) = (Visitor::of(&server), server.store.project("shop").unwrap());
    let form = visitor.open(&format!("{HOME}/settings")).await;
    // A file in the folder's place fails the write.
    let table = server.folder.path().join("state/project=shop/tables/case_outcomes");
    std::fs::remove_dir_all(&table).unwrap();
    std::fs::write(table, "").unwrap();
    let page = visitor.press(&form, "Save and recompute", &[("threshold", "20")]).await;
    page.says("The settings were saved, but the recompute failed");
    assert_eq!(project.settings().await.unwrap().threshold, 20);
}

#[tokio::test]
async fn a_recompute_that_loses_a_file_says_so() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    let form = visitor.open(&format!("{HOME}/settings")).await;
    let objects = server.store.objects();
    let files: Vec<_> = objects.list(Some(&"results".into())).try_collect().await.unwrap();
    objects.delete(&files[0].location).await.unwrap();
    let page = visitor.press(&form, "Save and recompute", &[("threshold", "20")]).await;
    page.in_order(&["The settings are saved, with a warning", "it is missing", "at least 20%"]);
}
