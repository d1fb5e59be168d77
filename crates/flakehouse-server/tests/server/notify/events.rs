//! Who hears of what.

use flakehouse::{Decision, Project};
use flakehouse_server::{Delivery, Target};

use super::delivery::{drain, flagged};
use super::jira::{GATEWAY, SCOPED_TOKEN, SITE};
use super::stand_in::{Fault, POISON, SECRET_PATH, StandIn};
use crate::pages::visitor::{HOME, Visitor};
use crate::support::{Answer, FLAKY, Running, STABLE, column, config, owners};

async fn close(server: &Running) {
    let open = server.get("/v1/projects/shop/defects?status=open").ok().await;
    let defect_id = column(&open, "defect_id")[0].into();
    server.decide("shop", Decision::CloseDefect { defect_id, false_positive: false }).await;
}

/// The type and the case of each event that was waiting for a webhook.
async fn news(target: &Target, project: &Project, receiver: &StandIn) -> Vec<String> {
    let known = receiver.taken().len();
    drain(target, project).await;
    let taken = receiver.taken().into_iter().skip(known);
    let mut news: Vec<_> =
        taken.map(|event| format!("{} {}", event["type"], event["data"]["name"]).replace('"', "")).collect();
    news.sort();
    news
}

#[tokio::test]
async fn a_target_hears_once_of_each_type_that_it_asked_for() {
    let (server, all, plain) =
        (Running::start(config()).await, StandIn::start().await, StandIn::start().await);
    server.seed("shop", &[("adds", FLAKY), ("clears", FLAKY), ("totals", STABLE)]).await;
    let project = server.store.project("shop").unwrap();
    let target = all.target_with("webhook", &[("WEBHOOK_EVENTS", "all")]);
    assert_eq!(
        news(&target, &project, &all).await,
        ["flaky_test.detected adds", "flaky_test.detected clears"]
    );

    for case in ["adds", "clears"] {
        server.decide("shop", Decision::Fixed { case: case.into(), commit: None }).await;
    }
    server.seed_from(11, "shop", &[("adds", "PP"), ("clears", "PF"), ("totals", "FF")]).await;
    assert_eq!(news(&target, &project, &all).await, ["fix.refuted clears", "test.broken totals"]);
    let broken = all.taken().into_iter().find(|event| event["type"] == "test.broken").unwrap();
    assert_eq!(broken["data"]["commit_sha"], "c000011");

    let passes = "P".repeat(22);
    server
        .seed_from(13, "shop", &[("adds", &passes), ("clears", &FLAKY.repeat(2)), ("totals", &passes)])
        .await;
    assert_eq!(news(&target, &project, &all).await, ["fix.confirmed adds", "flaky_test.closed adds"]);
    assert_eq!(target.deliver(&project).await.unwrap(), Delivery::Sent(0));

    let route =
        [("ROUTES", "pay"), ("PAY_OWNERS", "@pay"), ("PAY_WEBHOOK_URL", &format!("{}/hook", plain.url))];
    server.decide("shop", owners()).await;
    assert_eq!(
        news(&plain.target_with("webhook-pay", &route), &project, &plain).await,
        ["flaky_test.detected adds"]
    );
}

#[tokio::test]
async fn the_owner_hears_once_of_a_mute_that_is_about_to_end() {
    let (server, receiver) = (Running::start(config()).await, StandIn::start().await);
    server.seed("shop", &[("adds", STABLE), ("clears", STABLE)]).await;
    let (project, target) = (server.store.project("shop").unwrap(), receiver.target_with("webhook", &[]));
    server.post("/v1/projects/shop/cases/clears/mute").ok().await;
    assert!(news(&target, &project, &receiver).await.is_empty());
    // The notice is due in the second half of so short a mute.
    let until = chrono::Utc::now() + chrono::TimeDelta::seconds(40);
    server.post("/v1/projects/shop/cases/adds/mute").json(&serde_json::json!({"until": until})).ok().await;
    tokio::time::sleep(
        (until - chrono::Utc::now()).to_std().unwrap() / 2 + std::time::Duration::from_secs(2),
    )
    .await;
    assert_eq!(news(&target, &project, &receiver).await, ["mute.ending adds"]);
    assert!(news(&target, &project, &receiver).await.is_empty());
}

#[tokio::test]
async fn a_case_that_breaks_and_recovers_between_two_rounds_is_announced() {
    let ((server, project), receiver) = (flagged(&["adds"]).await, StandIn::start().await);
    let target = receiver.target_with("webhook", &[("WEBHOOK_EVENTS", "broken")]);
    server.seed("shop", &[("totals", STABLE), ("earlier", "PPFFPPPPPP")]).await;
    assert!(news(&target, &project, &receiver).await.is_empty());
    let calm = "P".repeat(30);
    for (first, results, told) in [
        (11, calm.clone(), 0),
        (41, format!("FFF{calm}FF"), 2),
        (76, format!("F{calm}FF"), 1),
        (109, "FP".into(), 0),
    ] {
        server.seed_from(first, "shop", &[("totals", &results)]).await;
        assert_eq!(
            news(&target, &project, &receiver).await,
            vec!["test.broken totals"; told],
            "from {first}"
        );
    }
}

#[tokio::test]
async fn a_message_that_is_refused_holds_back_no_later_one() {
    let (server, project) = flagged(&[POISON]).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    let (hook, slack) = (StandIn::start().await, StandIn::start().await);
    assert_eq!(news(&hook.target_with("webhook", &[]), &project, &hook).await, ["flaky_test.detected adds"]);
    drain(&slack.target_with("slack", &[]), &project).await;
    let [brief, next] = &slack.taken()[..] else { panic!("{:?}", slack.taken()) };
    assert!(
        brief.to_string().contains(&flakehouse::case_id("cart", POISON)) && next.to_string().contains("adds")
    );
}

#[tokio::test]
async fn a_route_takes_its_owners_cases_and_the_usual_target_the_rest() {
    let (server, project) = flagged(&["adds", "clears", "totals"]).await;
    server.decide("shop", owners()).await;
    let (rest, pay) = (StandIn::start().await, StandIn::start().await);
    let channel = format!("{}{SECRET_PATH}", pay.url);
    let route = [("ROUTES", "PAY"), ("PAY_OWNERS", "@Pay, @billing"), ("PAY_SLACK_WEBHOOK_URL", &channel)];
    for label in ["slack-pay", "slack"] {
        drain(&rest.target_with(label, &route), &project).await;
    }
    let named = |slack: &StandIn| {
        ["adds", "clears", "totals"].map(|name| slack.taken()[0].to_string().contains(name))
    };
    assert_eq!((named(&pay), named(&rest)), ([true, false, false], [false, true, true]));
    assert!(pay.taken()[0].to_string().contains("owned by @pay"));
}

#[tokio::test]
async fn a_case_that_returns_reopens_its_one_issue() {
    let ((server, project), jira) = (flagged(&["adds"]).await, StandIn::start().await);
    let target = jira.target_with("jira", &[("JIRA_EVENTS", "detected,closed")]);
    drain(&target, &project).await;
    let page = Visitor::of(&server).open(&format!("{HOME}/defects")).await;
    assert!(page.html.contains(&format!(r#"href="{}/browse/QA-1""#, jira.url)));

    jira.issues.lock().unwrap()[0].done = true;
    close(&server).await;
    drain(&target, &project).await;
    assert!(jira.issues.lock().unwrap()[0].done);

    server.seed_from(11, "shop", &[("adds", "F")]).await;
    jira.fail(Fault::LostAnswer);
    target.deliver(&project).await.unwrap_err();
    drain(&target, &project).await;
    let issues = jira.issues.lock().unwrap().clone();
    let [issue] = &issues[..] else { panic!("{issues:?}") };
    let [closed, back] = &issue.comments[..] else { panic!("{issue:?}") };
    assert!(
        !issue.done && closed.to_string().contains("Defect Closed") && back.to_string().contains("Detected")
    );
}

#[tokio::test]
async fn a_scoped_token_goes_through_the_gateway_and_links_to_the_site() {
    let ((server, project), jira) = (flagged(&["adds"]).await, StandIn::start().await);
    let at_site = jira.target_with("jira", &[("JIRA_TOKEN", SCOPED_TOKEN)]);
    assert!(at_site.deliver(&project).await.unwrap_err().to_string().contains("/ex/jira/CLOUD_ID"));

    let gateway = format!("{}{GATEWAY}", jira.url);
    drain(&jira.target_with("jira", &[("JIRA_TOKEN", SCOPED_TOKEN), ("JIRA_URL", &gateway)]), &project).await;
    let defects = server.get("/v1/projects/shop/defects").ok().await;
    assert_eq!(column(&defects, "issue_url"), [format!("{SITE}/browse/QA-1")]);
}
