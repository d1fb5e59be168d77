//! Each event arrives, once if it can, and no secret leaks.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use flakehouse::{Decision, Launch, Project, Signature};
use flakehouse_server::{Config, Delivery, NotifyError, Target};
use futures::TryStreamExt;
use object_store::ObjectStoreExt;

use super::stand_in::{Fault, JIRA_TOKEN, SECRET_PATH, StandIn};
use crate::support::{Answer, FLAKY, Running, config, eventually, junit};

/// A server whose project `shop` has just opened a defect for each of `names`.
pub(super) async fn flagged(names: &[&str]) -> (Running, Project) {
    let server = Running::start(config()).await;
    server.seed("shop", &names.iter().map(|name| (*name, FLAKY)).collect::<Vec<_>>()).await;
    let project = server.store.project("shop").unwrap();
    (server, project)
}

pub(super) async fn drain(target: &Target, project: &Project) {
    let done = async || matches!(target.deliver(project).await.unwrap(), Delivery::Sent(_));
    eventually("the back-off ends", done).await;
}

#[tokio::test]
async fn a_webhook_gets_each_event_signed_and_again_under_its_id() {
    let ((server, project), receiver) = (flagged(&["adds", "clears"]).await, StandIn::start().await);
    let target = receiver.target("webhook", &server.url);
    receiver.fail(Fault::LostAnswer);
    assert!(matches!(target.deliver(&project).await, Err(NotifyError::Refused { waiting: 2, .. })));
    drain(&target, &project).await;
    assert_eq!(target.deliver(&project).await.unwrap(), Delivery::Sent(0));

    let [first, again, second] = &receiver.taken()[..] else { panic!("{:?}", receiver.taken()) };
    assert!(first == again && first["id"] != second["id"]);
    assert_eq!(
        (first["event"].as_str(), first["data"]["flaky_score"].as_f64()),
        (Some("Flaky Test Detected"), Some(0.4))
    );
    let page = first["data"]["url"].as_str().unwrap().strip_prefix(&server.url).unwrap();
    assert_eq!(server.get(page).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_burst_reaches_slack_as_one_message_of_inert_text() {
    let names: Vec<_> = (0..60).map(|n| format!("<!channel> *{n}* {}", "&".repeat(700))).collect();
    let (server, project) = flagged(&names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let slack = StandIn::start().await;
    let target = slack.target("slack", &server.url);
    // Of two senders, one has the claim.
    let (one, other) = tokio::join!(target.deliver(&project), target.deliver(&project));
    assert!([one.unwrap(), other.unwrap()].contains(&Delivery::Sent(60)));

    let [message] = &slack.taken()[..] else { panic!("{:?}", slack.taken()) };
    assert_eq!(message["text"], "Flaky Test Detected: 60 tests in shop");
    let text = message.to_string();
    assert!(
        text.contains("&lt;!channel&gt;") && !text.contains("<!channel>") && text.contains("and 50 more")
    );
}

#[tokio::test]
async fn jira_gets_one_issue_though_its_answer_is_lost() {
    let ((server, project), jira) = (flagged(&[&"🙂".repeat(200)]).await, StandIn::start().await);
    let target = jira.target("jira", &server.url);
    jira.fail(Fault::LostAnswer);
    assert!(target.deliver(&project).await.unwrap_err().to_string().contains("502"));
    drain(&target, &project).await;
    let [issue] = &jira.taken()[..] else { panic!("{:?}", jira.taken()) };
    assert!(issue["fields"]["summary"].as_str().unwrap().starts_with("Flaky detection: 🙂"));
}

#[tokio::test]
async fn retry_after_holds_and_no_secret_is_shown_or_stored() {
    let ((server, project), service) = (flagged(&["adds"]).await, StandIn::start().await);
    let mut seen = String::new();
    for name in ["slack", "jira"] {
        let (target, asked) = (service.target(name, &server.url), Utc::now() + TimeDelta::hours(1));
        service.fail(Fault::Busy("3600"));
        seen += &format!("{target:?} {:?}", target.deliver(&project).await.unwrap_err());
        assert!(
            matches!(target.deliver(&project).await.unwrap(), Delivery::Waiting(until) if until >= asked)
        );
    }
    assert!(service.taken().is_empty());
    let objects = server.store.objects();
    for file in objects.list(None).try_collect::<Vec<_>>().await.unwrap() {
        seen += &String::from_utf8_lossy(&objects.get(&file.location).await.unwrap().bytes().await.unwrap());
    }
    assert!(seen.contains("not_before") && !seen.contains(SECRET_PATH) && !seen.contains(JIRA_TOKEN));
}

#[tokio::test]
async fn backfills_and_recomputes_send_nothing() {
    let (server, receiver) = (Running::start(config()).await, StandIn::start().await);
    let project = server.store.project("shop").unwrap();
    for (id, (old, rare)) in FLAKY.chars().zip("PFPPPFPPPP".chars()).enumerate() {
        let mut launch = Launch::new(id.to_string());
        launch.backfill = true;
        let report =
            flakehouse::reports::read("a.xml", junit(&[("old", old), ("rare", rare)]).as_bytes(), None);
        project.upload(&launch, &report.unwrap()).await.unwrap();
    }
    assert_eq!(project.refresh().await.unwrap().opened.len(), 1);
    let lower = Decision::Settings(vec![("threshold".into(), "20".into())]);
    project.decide(&lower, &Signature { author: "test".into(), note: None }).await.unwrap();
    assert_eq!(project.recompute().await.unwrap().opened.len(), 1);
    assert_eq!(receiver.target("webhook", &server.url).deliver(&project).await.unwrap(), Delivery::Sent(0));
}

#[tokio::test]
async fn the_server_notifies_by_itself_and_a_target_that_is_down_blocks_nothing() {
    let (up, down) = (StandIn::start().await, StandIn::start().await);
    down.fail(Fault::Busy("3600"));
    let targets = vec![down.target("slack", ""), up.target("webhook", "")];
    let server =
        Running::start(Config { targets, upkeep: Some(Duration::from_millis(500)), ..config() }).await;
    server.seed("shop", &[("adds", FLAKY), ("clears", &FLAKY[..9])]).await;
    eventually("the first event arrives", async || up.taken().len() == 1).await;
    server.post("/v1/projects/shop/launches?launch=11").body(junit(&[("clears", 'P')])).ok().await;
    eventually("the second event arrives", async || up.taken().len() == 2).await;
    assert_eq!((up.taken()[1]["data"]["name"].as_str(), down.taken().len()), (Some("clears"), 0));
}

#[test]
fn a_target_s_variables_are_checked_and_never_quoted() {
    for (variables, cause) in [
        (vec![("SLACK_WEBHOOK_URL", "s3cr3t")], "FLAKEHOUSE_SLACK_WEBHOOK_URL must be"),
        (vec![("WEBHOOK_URL", "http://localhost/s3cr3t")], "FLAKEHOUSE_WEBHOOK_SECRET must be set"),
        (vec![("WEBHOOK_URL", "http://localhost"), ("WEBHOOK_SECRET", "s3cr3t")], "24 or more"),
        (
            vec![("JIRA_URL", "http://localhost"), ("JIRA_TOKEN", "s3cr3t")],
            "FLAKEHOUSE_JIRA_USER must be set",
        ),
        (vec![("SLACK_WEBHOOK_URL", "http://localhost"), ("SLACK_EVENTS", "s3cr3t")], "fix_refuted"),
        (vec![("ROUTES", "pay"), ("PAY_SLACK_WEBHOOK_URL", "http://localhost")], "FLAKEHOUSE_PAY_OWNERS"),
        (vec![("ROUTES", "pay"), ("PAY_SLACK_WEBHOOK_URL", "s3cr3t")], "in the route PAY"),
    ] {
        let lookup = |name: &str| {
            Some(variables.iter().find(|(own, _)| name == format!("FLAKEHOUSE_{own}"))?.1.into())
        };
        let error = Target::from_variables(lookup).unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("s3cr3t"), "{error}");
    }
}
