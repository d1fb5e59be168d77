//! The routes that read: their rows, encodings, pages, tags and errors.

use std::io::Read;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use flakehouse::{Launch, Queries, Store};
use flakehouse_server::{Config, Limits, ServeError, Server};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, FLAKY, Running, STABLE, column, config, junit};

const SHOP: &str = "/v1/projects/shop";

#[tokio::test]
async fn the_lists_and_every_named_query_answer() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", FLAKY), ("removes", STABLE)]).await;
    assert_eq!(server.get("/healthz").ok().await, json!({"status": "ok"}));
    assert_eq!(server.get("/v1/projects").ok().await, json!([{"project": "shop"}]));
    assert_eq!(column(&server.get(&format!("{SHOP}/defects?status=open")).ok().await, "name"), ["adds"]);
    assert_eq!(server.get(&format!("{SHOP}/defects?status=closed")).ok().await, json!([]));
    let flagged = server.get(&format!("{SHOP}/queries/flagged")).ok().await;
    assert_eq!((column(&flagged, "name"), &flagged[0]["flaky_score"]), (vec!["adds"], &json!(0.4)));
    let sql = server.get("/v1/queries/flagged").send().await.unwrap().text().await.unwrap();
    assert_eq!(sql, Queries::built_in().get("flagged").unwrap().sql);

    let (queries, document) = (server.get("/v1/queries").ok().await, server.get("/openapi.json").ok().await);
    assert_eq!(queries.as_array().unwrap().len(), Queries::built_in().iter().count());
    let case = flakehouse::case_id("cart", "adds");
    for query in queries.as_array().unwrap() {
        let name = query["name"].as_str().unwrap();
        assert!(document["paths"][format!("/v1/projects/{{project}}/queries/{name}")]["get"].is_object());
        let required = query["parameters"].as_array().unwrap().iter().filter(|each| each["required"] == true);
        let value = |name| (name, if name == "case_id" { case.as_str() } else { "1" });
        let values: Vec<_> = required.map(|parameter| value(parameter["name"].as_str().unwrap())).collect();
        assert!(server.get(&format!("{SHOP}/queries/{name}")).query(&values).ok().await.is_array());
    }
}

#[tokio::test]
async fn a_team_s_query_is_a_route_and_its_values_stay_values() {
    let folder = tempfile::tempdir().unwrap();
    let with = |sql: &str| {
        std::fs::write(folder.path().join("echo.sql"), sql).unwrap();
        Config { queries: Queries::built_in().with_folder(folder.path()).unwrap(), ..config() }
    };
    let server = Running::start(with("-- Echoes.\n-- @param word text -- any\nSELECT $word AS word")).await;
    let word = "'; DROP TABLE defects; --";
    let rows = server.get("/v1/projects/default/queries/echo").query(&[("word", word)]).ok().await;
    assert_eq!(rows, json!([{"word": word}]));

    let clash = with("-- Echoes.\n-- @param offset integer -- any\nSELECT $offset");
    let refusal = Server::bind(server.store.clone(), clash).await.err();
    assert!(matches!(refusal, Some(ServeError::Reserved { .. })));
}

#[tokio::test]
async fn every_error_is_a_problem_that_names_its_cause() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "P")]).await;
    for (path, status, code, cause) in [
        ("/v1/nothing", 404, "not_found", "/openapi.json"),
        ("/v1/sql", 405, "wrong_method", "GET"),
        ("/v1/queries/nothing", 404, "not_found", "flagged"),
        ("/v1/projects/shop/queries/nothing", 404, "not_found", "flagged"),
        ("/v1/projects/shop/queries/case", 400, "invalid_request", "case_id"),
        ("/v1/projects/shop/queries/overview?days=many", 400, "invalid_request", "whole number"),
        ("/v1/projects/shop/defects?state=open", 400, "invalid_request", "status"),
        ("/v1/projects/shop/defects?page_size=0", 400, "invalid_request", "page_size"),
        ("/v1/projects/%FF/defects", 400, "invalid_request", "UTF-8"),
    ] {
        let detail = server.get(path).refused(status, code).await;
        assert!(detail.contains(cause), "{path}: {detail}");
    }
    for (sql, cause) in
        [("SELEC 1", "SELEC"), ("SELECT nothing FROM defects", "nothing"), ("SELECT 1; SELECT 2", "one")]
    {
        assert!(server.sql(sql).refused(400, "invalid_sql").await.contains(cause), "{sql}");
    }
    assert!(
        server
            .post("/v1/sql")
            .body(r#"{"query": "1"}"#)
            .refused(400, "invalid_request")
            .await
            .contains("sql")
    );
    server.post("/v1/sql").body(" ".repeat((1 << 20) + 1)).refused(413, "too_large").await;
}

#[tokio::test]
async fn following_the_links_gives_every_row_once() {
    let server = Running::start(Config { limits: Limits { rows: 4, ..config().limits }, ..config() }).await;
    let sql = json!({"sql": "SELECT value FROM generate_series(1, 10) ORDER BY value"});
    for (start, sizes) in [("/v1/sql", vec![4, 4, 2]), ("/v1/sql?page_size=99&offset=2", vec![4, 4])] {
        let (mut next, mut pages) = (Some(start.to_owned()), Vec::<Vec<Value>>::new());
        while let Some(path) = next {
            let response = server.post(&path).json(&sql).send().await.unwrap();
            let link = response.headers().get("link").map(|link| link.to_str().unwrap());
            assert_eq!(link.is_some(), response.headers().contains_key("flakehouse-truncated"));
            next = link.map(|link| link[1..].strip_suffix(r#">; rel="next""#).unwrap().into());
            pages.push(response.json().await.unwrap());
        }
        assert_eq!(pages.iter().map(Vec::len).collect::<Vec<_>>(), sizes);
        let first = 11 - sizes.iter().sum::<usize>();
        assert_eq!(pages.concat(), (first..=10).map(|value| json!({"value": value})).collect::<Vec<_>>());
    }

    server.seed("shop", &[("adds", "PPP")]).await;
    let first = server.get(&format!("{SHOP}/queries/launches?branch=main&page_size=2")).send().await.unwrap();
    let next = format!("{SHOP}/queries/launches?branch=main&page_size=2&offset=2");
    assert_eq!(first.headers()["link"], format!(r#"<{next}>; rel="next""#));
    assert_eq!(column(&server.get(&next).ok().await, "launch_id"), ["1"]);
}

#[tokio::test]
async fn rows_come_as_json_csv_or_arrow_and_gzipped() {
    let server = Running::start(config()).await;
    let sql = "SELECT * FROM (SELECT 7 AS n, '=1+1' AS t, NULL AS nothing) a, (SELECT 8 AS n) b";
    assert_eq!(server.sql(sql).ok().await, json!([{"n": 7, "t": "=1+1", "nothing": null, "n_2": 8}]));

    let csv = server.sql(sql).header("accept", "application/json;q=0.5, text/csv").send().await.unwrap();
    assert_eq!(csv.headers()["content-type"], "text/csv; charset=utf-8");
    assert_eq!(csv.text().await.unwrap(), "n,t,nothing,n_2\n7,'=1+1,,8\n");

    let arrow = server.sql(sql).header("accept", "application/vnd.apache.arrow.stream").send().await.unwrap();
    let bytes = arrow.bytes().await.unwrap();
    let rows = arrow::ipc::reader::StreamReader::try_new(&bytes[..], None).unwrap().next().unwrap().unwrap();
    assert_eq!(rows["n_2"].as_primitive::<Int64Type>().values(), &[8]);

    let gzipped = server.sql(sql).header("accept-encoding", "gzip").send().await.unwrap();
    assert_eq!(gzipped.headers()["content-encoding"], "gzip");
    let mut text = String::new();
    flate2::read::GzDecoder::new(&gzipped.bytes().await.unwrap()[..]).read_to_string(&mut text).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), server.sql(sql).ok().await);
}

#[tokio::test]
async fn a_tag_holds_until_another_writer_s_refresh_changes_the_rows() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", &FLAKY[..9])]).await;
    let defects = || server.get(&format!("{SHOP}/defects"));
    let tag = defects().send().await.unwrap().headers()["etag"].clone();
    let again = defects().header("if-none-match", &tag).send().await.unwrap();
    assert_eq!((again.status().as_u16(), &again.headers()["etag"]), (304, &tag));
    let as_csv = defects().header("if-none-match", &tag).header("accept", "text/csv").send().await.unwrap();
    assert_eq!(as_csv.status(), 200);
    let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    for line in [
        "flakehouse_cache_hits_total 1\n",
        "flakehouse_queries_total 2\n",
        "flakehouse_http_requests_total{route=\"/v1/projects/{project}/defects\",status=\"304\"} 1\n",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }

    // This handle shares nothing with the server but the folder.
    let other = Store::open(server.folder.path().to_str().unwrap()).unwrap().project("shop").unwrap();
    let report = flakehouse::reports::read("10.xml", junit(&[("adds", 'P')]).as_bytes(), None).unwrap();
    other.upload(&Launch::new("10"), &report).await.unwrap();
    assert_eq!(server.sql("SELECT count(*) AS n FROM attempts").ok().await, json!([{"n": 10}]));
    other.refresh().await.unwrap();
    assert_eq!(column(&defects().header("if-none-match", &tag).ok().await, "name"), ["adds"]);
}

#[tokio::test]
async fn cors_is_off_until_an_origin_is_named() {
    const FRIEND: &str = "https://grafana.example.com";
    let allowed = async |server: &Running, origin: &str| {
        let ask = server.request(Method::OPTIONS, "/v1/sql").header("access-control-request-method", "POST");
        let answer = ask.header("origin", origin).send().await.unwrap();
        answer.headers().get("access-control-allow-origin").is_some_and(|allowed| allowed == origin)
    };
    assert!(!allowed(&Running::start(config()).await, FRIEND).await);

    let server = Running::start(Config { cors_origins: vec![FRIEND.into()], ..config() }).await;
    assert!(allowed(&server, FRIEND).await);
    assert!(!allowed(&server, "https://other.example.com").await);
    let call = server.sql("SELECT 1").header("origin", FRIEND).header("sec-fetch-site", "cross-site");
    let answer = call.send().await.unwrap();
    assert_eq!(answer.status(), 200);
    assert!(answer.headers()["access-control-expose-headers"].to_str().unwrap().contains("link"));

    for wrong in ["*", "https://example.com/", "example.com"] {
        let config = Config { cors_origins: vec![wrong.into()], ..config() };
        assert!(matches!(
            Server::bind(server.store.clone(), config).await.err(),
            Some(ServeError::Origin(_))
        ));
    }
}
