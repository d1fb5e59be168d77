//! Reports over HTTP, and what the server does with a store unasked.

use std::io::Write;
use std::time::Duration;

use flakehouse::Launch;
use flakehouse_server::{Config, Limits};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{Answer, FLAKY, Running, column, config, eventually, junit};

const LAUNCHES: &str = "/v1/projects/shop/launches";

#[tokio::test]
async fn an_upload_tells_which_defects_it_opened_and_counts_once() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", &FLAKY[..9])]).await;
    let stated =
        "launch=10&time=2026-02-01T09:00:00Z&commit=c0ffee&branch=main&url=https://ci.example.com/10";
    let upload = || server.post(&format!("{LAUNCHES}?{stated}")).body(junit(&[("adds", 'R')])).send();

    let first = upload().await.unwrap();
    assert_eq!(first.status(), 201);
    let stored: Value = first.json().await.unwrap();
    assert_eq!((&stored["attempts"], column(&stored["opened"], "name")), (&json!(2), vec!["adds"]));
    assert_eq!(upload().await.unwrap().status(), 200);
    let sql =
        "SELECT launch_time, commit_sha, branch, url, cases, flaky_runs FROM launches WHERE launch_id = '10'";
    let launch = json!({"launch_time": "2026-02-01T09:00:00Z", "commit_sha": "c0ffee", "branch": "main",
        "url": "https://ci.example.com/10", "cases": 1, "flaky_runs": 1});
    assert_eq!(server.sql(sql).ok().await, json!([launch]));
}

#[tokio::test]
async fn shards_may_upload_at_once_and_gzipped() {
    let server = Running::start(config()).await;
    let shards = (0..40).map(|shard| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(junit(&[(&format!("case {shard}"), 'P')]).as_bytes()).unwrap();
        server.post("/v1/projects/caf%C3%A9%2F..%3D/launches?launch=1").body(gzip.finish().unwrap()).ok()
    });
    join_all(shards).await;
    let launches = server.sql("SELECT project, cases FROM launches").ok().await;
    assert_eq!(launches, json!([{"project": "café/..=", "cases": 40}]));
}

#[tokio::test]
async fn a_refused_upload_stores_nothing() {
    let server =
        Running::start(Config { limits: Limits { upload_bytes: 1000, ..config().limits }, ..config() }).await;
    let sound = junit(&[("adds", 'P')]);
    for (stated, body, code, cause) in [
        ("launch=1", &sound[..60], "invalid_report", "line 1"),
        ("launch=1", "", "invalid_report", "empty"),
        ("launch=", &sound, "invalid_report", "id"),
        ("branch=main", &sound, "invalid_request", "launch"),
        ("launch=1&time=yesterday", &sound, "invalid_request", "yesterday"),
        ("launch=1&format=pdf", &sound, "invalid_request", "junit"),
        ("launch=1&brnch=main", &sound, "invalid_request", "brnch"),
    ] {
        let detail =
            server.post(&format!("{LAUNCHES}?{stated}")).body(body.to_owned()).refused(400, code).await;
        assert!(detail.contains(cause), "{stated}: {detail}");
    }
    let (large, upload) = (junit(&[("adds", 'P'); 20]), || server.post(&format!("{LAUNCHES}?launch=1")));
    upload().body(large.clone()).refused(413, "too_large").await;
    let unsized_body = futures::stream::iter([Ok::<_, std::io::Error>(large)]);
    upload().body(reqwest::Body::wrap_stream(unsized_body)).refused(413, "too_large").await;
    assert_eq!(server.get("/v1/projects").ok().await, json!([]));
}

#[tokio::test]
async fn the_server_refreshes_and_compacts_by_itself() {
    let server = Running::start(Config { upkeep: Some(Duration::from_millis(500)), ..config() }).await;
    let project = server.store.project("shop").unwrap();
    let report = flakehouse::reports::read("a.xml", junit(&[("adds", 'P')]).as_bytes(), None).unwrap();
    join_all((0..60).map(async |id| project.upload(&Launch::new(id.to_string()), &report).await.unwrap()))
        .await;

    let is_merged = async || {
        let files =
            server.store.objects().list_with_delimiter(Some(&"results/project=shop".into())).await.unwrap();
        files.objects.iter().any(|file| file.location.as_ref().contains("/compact-"))
    };
    eventually("the uploads are merged", is_merged).await;
    let launches =
        async || server.get("/v1/projects/shop/queries/launches").ok().await.as_array().unwrap().len();
    eventually("every launch is taken in", async || launches().await == 60).await;
    assert_eq!(server.sql("SELECT count(*) AS n FROM attempts").ok().await, json!([{"n": 60}]));
}
