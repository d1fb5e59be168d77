//! Who may see a page, and who may submit a form.

use flakehouse_server::{Role, Tokens};

use super::visitor::{HOME, Visitor, case_page, shop};
use crate::support::{Running, config, eventually};

#[tokio::test]
async fn signing_in_leads_to_the_page_that_was_asked_for() {
    let server = shop().await;
    let token = server.token("team", Role::Viewer, &[]).await;
    let mut visitor = Visitor::signed_in(&server, "unknown").await;
    let form = visitor.open(&format!("{HOME}/cases?search=a%26b")).await;
    let form = visitor.press(&form, "Sign in", &[("token", "wrong")]).await;
    form.answers(403).says("That token is unknown or revoked.");

    let page = visitor.press(&form, "Sign in", &[("token", &token)]).await;
    assert!(!page.says("team · viewer").says("No case matches “a&b”").html.contains(&token));
    visitor.press(&page, "Sign out", &[]).await;
    visitor.open(HOME).await.says("Sign in").omits("Overview");

    let elsewhere = [("token", token.as_str()), ("next", "//example.com/projects/shop")];
    let answer = visitor.send(server.post("/sign-in").form(&elsewhere)).await;
    assert_eq!(answer.headers["location"], "/");
    assert!(answer.headers["set-cookie"].to_str().unwrap().contains("HttpOnly; SameSite=Strict"));
}

#[tokio::test]
async fn only_an_editor_decides() {
    let server = shop().await;
    let mut editor = Visitor::signed_in(&server, &server.token("leads", Role::Editor, &[]).await).await;
    let (defects, settings) = (format!("{HOME}/defects"), format!("{HOME}/settings"));
    let (triage_form, settings_form) = (editor.open(&defects).await, editor.open(&settings).await);

    for role in [Role::Viewer, Role::Uploader] {
        let mut other = Visitor::signed_in(&server, &server.token(role.as_str(), role, &[]).await).await;
        for path in [&defects, &settings] {
            let page = other.open(path).await;
            assert!(!page.says("needs an editor’s token").html.contains("<button name="), "{path}");
        }
        for (form, button) in [(&triage_form, "Close"), (&triage_form, "Archive"), (&settings_form, "Save")] {
            other.press(form, button, &[("threshold", "5")]).await.answers(403).says("needs the role editor");
        }
    }
    Visitor::of(&server).press(&triage_form, "Close", &[]).await.says("Sign in");
    editor.open(&defects).await.says("Open 2");
    editor
        .press(&settings_form, "Save", &[("window", "30")])
        .await
        .says("at least 30%")
        .says("window=30 leads");
}

#[tokio::test]
async fn a_token_sees_no_other_project() {
    let server = Running::start(config()).await;
    server.seed("payroll", &[("salaries", "F")]).await;
    server.seed("shop", &[("totals", "F")]).await;
    let mut visitor = Visitor::signed_in(&server, &server.token("team", Role::Editor, &["shop"]).await).await;
    visitor.open("/").await.says("Project: shop").omits("payroll");
    visitor.open(&format!("{HOME}/cases")).await.says("totals").omits("salaries");
    visitor.open(&case_page("salaries")).await.answers(404);

    let case = flakehouse::case_id("cart", "salaries");
    let pages =
        ["", "/cases", &format!("/cases/{case}"), "/launches", "/launch?id=1", "/defects", "/settings"];
    let archive = [("decision", "archive"), ("case_id", &case), ("intent", "preview")];
    // A project that exists is refused just as one that does not.
    for project in ["payroll", "absent"] {
        let reads = pages.iter().map(|page| server.get(&format!("/projects/{project}{page}")));
        let writes = ["triage", "settings"].map(|form| server.post(&format!("/projects/{project}/{form}")));
        for request in reads.chain(writes.map(|request| request.form(&archive))) {
            visitor.send(request).await.answers(403).says("is not for the project").omits("salaries");
        }
    }
    let mut everyone = Visitor::signed_in(&server, &server.token("all", Role::Viewer, &[]).await).await;
    everyone.open(HOME).await.says("Project: shop payroll shop");
}

#[tokio::test]
async fn another_site_cannot_post_a_form() {
    let server = shop().await;
    let (mut visitor, project) = (Visitor::of(&server), server.store.project("shop").unwrap());
    let post = |path: &str| server.post(path).form(&[("intent", "save"), ("threshold", "5")]);
    let settings = format!("{HOME}/settings");
    for path in [&settings, &format!("{HOME}/triage"), "/sign-in", "/sign-out"] {
        for (name, value) in
            [("origin", "https://example.com"), ("origin", "null"), ("sec-fetch-site", "same-site")]
        {
            let page = visitor.send(post(path).header(name, value)).await;
            assert!(page.answers(403).html.contains("another site"), "{path}");
        }
    }
    visitor.send(post(&settings).header("host", "example.com")).await.answers(403);
    assert_eq!(project.settings().await.unwrap().threshold, 30);

    visitor.send(post(&settings).header("origin", &server.url)).await.answers(303);
    assert_eq!(project.settings().await.unwrap().threshold, 5);
}

#[tokio::test]
async fn edits_outlive_a_revoked_token_and_a_refusal_offers_another() {
    let server = shop().await;
    let [first, second] =
        [server.token("first", Role::Editor, &[]).await, server.token("second", Role::Editor, &[]).await];
    let mut visitor = Visitor::signed_in(&server, &first).await;
    let form = visitor.open(&format!("{HOME}/settings")).await;
    assert_eq!(form.headers["cache-control"], "no-store");
    Tokens::of(&server.store).revoke("first").await.unwrap();
    let refused =
        async || server.get("/v1/projects").bearer_auth(&first).send().await.unwrap().status() == 401;
    eventually("the server drops the token", refused).await;

    let sign_in = visitor.press(&form, "Save", &[("threshold", "20")]).await;
    let form = visitor.press(sign_in.says("nothing was saved"), "Sign in", &[("token", &second)]).await;
    visitor.press(form.says("edits that are not saved yet"), "Save", &[]).await.says("at least 20%");

    let mut outsider =
        Visitor::signed_in(&server, &server.token("other", Role::Editor, &["payroll"]).await).await;
    let refusal = outsider.open(&format!("{HOME}/cases")).await;
    let sign_in = outsider.open(&refusal.answers(403).links("Sign in with another token")[0]).await;
    outsider.press(&sign_in, "Sign in", &[("token", &second)]).await.says("totals");
}
