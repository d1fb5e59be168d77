//! The weekly digest.

use chrono::{DateTime, TimeDelta, Utc};
use flakehouse::Queries;
use flakehouse_server::Delivery;

use super::stand_in::{Fault, SECRET_PATH, StandIn};
use crate::support::{Running, config, eventually, junit, launch, owners};

#[tokio::test]
async fn each_owner_gets_each_week_once() {
    let (server, receiver) = (Running::start(config()).await, StandIn::start().await);
    server.seed("shop", &[("adds", "PFPPPFPPPPPPPPPPPPFP"), ("totals", "PPPFPPPPPPPPPPPPPPPP")]).await;
    server.decide("shop", owners()).await;
    let (project, queries, url) = (
        server.store.project("shop").unwrap(),
        Queries::built_in(),
        format!("{}{SECRET_PATH}", receiver.url),
    );
    let variables = [
        ("ROUTES", "pay"),
        ("PAY_OWNERS", "@PAY,@elsewhere"),
        ("PAY_SLACK_WEBHOOK_URL", url.as_str()),
        ("SLACK_EVENTS", "all,digest"),
        ("WEBHOOK_EVENTS", "digest"),
    ];
    let tuesday: DateTime<Utc> = "2026-01-06T09:00:00Z".parse().unwrap();
    let send = async |label, days| {
        receiver
            .target_with(label, &variables)
            .deliver_digests(&project, &queries, tuesday + TimeDelta::days(days))
            .await
    };
    for (days, sent) in [(0, 1), (5, 0), (6, 1), (60, 0)] {
        assert_eq!(send("slack-pay", days).await.unwrap(), Delivery::Sent(sent), "after {days} days");
    }
    let first = receiver.taken()[0].to_string();
    for words in ["owner=@pay, 29 Dec 2025 to 4 Jan 2026", "12.5%, 2 of 16", "cart › adds"] {
        assert!(first.contains(words) && !first.contains("totals"), "{words}: {first}");
    }

    receiver.fail(Fault::LostAnswer);
    send("webhook", 0).await.unwrap_err();
    eventually("a second try", async || send("webhook", 0).await.unwrap() == Delivery::Sent(1)).await;
    let [.., lost, again] = &receiver.taken()[..] else { panic!("it was not sent twice") };
    assert_eq!((&lost["id"], &again["type"]), (&again["id"], &"digest.weekly".into()));
    assert_eq!(again["data"]["period"]["red_by_flakes"], 3);
    assert!(!receiver.target_with("slack", &[("SLACK_EVENTS", "all")]).wants_digest());
}

#[tokio::test]
async fn the_server_sends_it_unasked() {
    let (receiver, mut config) = (StandIn::start().await, config());
    config.targets = vec![receiver.target_with("webhook", &[("WEBHOOK_EVENTS", "digest")])];
    config.upkeep = Some(std::time::Duration::from_millis(50));
    let (server, mut last_week) = (Running::start(config).await, launch(1));
    last_week.time = Some(Utc::now() - TimeDelta::days(7));
    server.add("shop", [(last_week, junit(&[("adds", 'P')]))]).await;
    eventually("the digest", async || receiver.taken().len() == 1).await;
    assert_eq!(receiver.taken()[0]["data"]["period"]["launches"], 1);
}
