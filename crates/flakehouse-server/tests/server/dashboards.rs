//! What the author of a dashboard relies on: honest refusals, shared filters, totals, downloads and types.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Answer, FLAKY, OWNERS, Running, STABLE, column, config, junit, launch};

const SHOP: &str = "/v1/projects/shop";

#[tokio::test]
async fn what_is_unknown_is_refused_with_the_values_that_would_do() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    for (path, status, cause) in [
        ("shpo/defects", 404, "shop"),
        ("shpo/settings", 404, "shop"),
        ("shpo/models", 404, "shop"),
        ("shop/cases/0123456789abcdef", 404, "0123456789abcdef"),
        ("shop/queries/case_history?case_id=0123456789abcdef", 404, "0123456789abcdef"),
        ("shop/queries/flaky_cost?owner=@nobody", 404, "@nobody"),
        ("shop/defects?status=opne", 400, "false_positive"),
        ("shop/queries/verdicts?verdict=Flaky", 400, "broken"),
        ("shop/queries/cases?show=bogus", 400, "flagged"),
        ("shop/launches?format=xml", 400, "raw-csv"),
    ] {
        let code = if status == 404 { "not_found" } else { "invalid_request" };
        let detail = server.get(&format!("/v1/projects/{path}")).refused(status, code).await;
        assert!(detail.contains(cause), "{path}: {detail}");
    }
    let change = server.request(Method::PATCH, "/v1/projects/shpo/settings").json(&json!({"threshold": 20}));
    change.refused(404, "not_found").await;
    assert_eq!(server.store.projects().await.unwrap(), ["shop"]);

    let token = server.token("new", flakehouse_server::Role::Viewer, &["payroll"]).await;
    assert_eq!(server.get("/v1/projects/payroll/defects").bearer_auth(token).ok().await, json!([]));
}

#[tokio::test]
async fn trends_and_lists_take_the_same_filters() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "PRPP"), ("clears", "PPPP")]).await;
    let mut other = launch(5);
    (other.branch, other.environment) = (Some("release/2".into()), "macos".into());
    other.labels.insert("shard", "3").unwrap();
    server.add("shop", [(other, junit(&[("adds", 'R')]))]).await;
    server.request(Method::PUT, &format!("{SHOP}/owners")).body(OWNERS).ok().await;

    let rows = async |query: &str, filter: &str| {
        let rows = server.get(&format!("{SHOP}/queries/{query}?{filter}")).ok().await;
        rows.as_array().unwrap().clone()
    };
    for (filter, executions, launches, cases) in [
        ("", 9, 5, 2),
        ("branch=release/*", 1, 1, 1),
        ("environment=macos", 1, 1, 1),
        ("label=shard=3", 1, 1, 1),
        ("since=2026-01-02", 1, 1, 1),
        ("until=2026-01-01T07:00:00Z", 4, 2, 2),
        ("owner=@cart", 4, 4, 1),
    ] {
        let sum = |days: Vec<Value>| days.iter().map(|day| day["executions"].as_u64().unwrap()).sum::<u64>();
        let found = (
            [sum(rows("flake_rate_by_day", filter).await), sum(rows("overview", filter).await)],
            rows("launches", filter).await.len(),
            rows("cases", filter).await.len(),
        );
        assert_eq!(found, ([executions; 2], launches, cases), "{filter}");
    }
    server.request(Method::DELETE, &format!("{SHOP}/owners")).ok().await;
    assert_eq!(rows("cases", "owner=none").await.len(), 2);
}

#[tokio::test]
async fn rows_are_counted_downloaded_and_chosen_by_bound_values() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("=adds", FLAKY), ("totals", STABLE)]).await;
    let page = server.get(&format!("{SHOP}/launches?page_size=3&count=true")).send().await.unwrap();
    assert_eq!(page.headers()["flakehouse-total"], "10");
    assert_eq!(column(&page.json().await.unwrap(), "launch_id"), ["10", "9", "8"]);

    for (format, name) in [("csv", ",'=adds,"), ("raw-csv", ",=adds,")] {
        let file = server.get(&format!("{SHOP}/queries/flagged?format={format}")).send().await.unwrap();
        assert_eq!(file.headers()["content-disposition"], r#"attachment; filename="flagged.csv""#);
        assert!(file.text().await.unwrap().contains(name), "{format}");
    }

    let sql = |sql: &str, params: Value| server.post("/v1/sql").json(&json!({"sql": sql, "params": params}));
    let by_place =
        sql("SELECT name FROM case_scores WHERE name = $1 OR failures > $2", json!(["' OR ''='", 3]));
    assert_eq!(by_place.ok().await, json!([{"name": "=adds"}]));
    let by_name =
        sql("SELECT count(*) AS n FROM launches WHERE launch_time >= $from", json!({"from": "2026-01-03"}));
    assert_eq!(by_name.ok().await, json!([{"n": 2}]));
    sql("SELECT $1, $2", json!([1])).refused(400, "invalid_sql").await;
    sql("SELECT $1", json!([[1]])).refused(400, "invalid_request").await;
}

#[tokio::test]
async fn a_file_of_owners_can_be_said_to_be_gitlabs() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    for (query, owners) in [("", "@pay"), ("?gitlab=true", "@help @pay")] {
        server.request(Method::PUT, &format!("{SHOP}/owners{query}")).body("* @pay # or @help").ok().await;
        let case = server.get(&format!("{SHOP}/cases/adds")).ok().await;
        let mut found: Vec<_> = case["owners"].as_str().unwrap().split(' ').collect();
        found.sort_unstable();
        assert_eq!(found.join(" "), owners);
    }
}

#[tokio::test]
async fn a_case_has_a_route_and_its_fix_is_followed() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    server.request(Method::PUT, &format!("{SHOP}/owners")).body(OWNERS).ok().await;
    let case = server.get(&format!("{SHOP}/cases/{}", flakehouse::case_id("cart", "adds"))).ok().await;
    assert_eq!([&case["name"], &case["owners"], &case["verdict"]], ["adds", "@pay", "flaky"]);

    server.post(&format!("{SHOP}/cases/adds/fixed")).json(&json!({"commit": "c000011"})).ok().await;
    let status = async || server.get(&format!("{SHOP}/queries/fix_checks")).ok().await[0]["status"].clone();
    assert_eq!(status().await, "watching");
    server.seed_from(11, "shop", &[("adds", "PF")]).await;
    assert_eq!(status().await, "refuted");
}

#[tokio::test]
async fn the_document_types_every_query_s_rows_and_choices() {
    let server = Running::start(config()).await;
    let document = server.get("/openapi.json").ok().await;
    let operation =
        |query: &str| &document["paths"][format!("/v1/projects/{{project}}/queries/{query}")]["get"];
    let columns = |query: &str| {
        let items = &operation(query)["responses"]["200"]["content"]["application/json"]["schema"]["items"];
        &document.pointer(&items["$ref"].as_str().unwrap()[1..]).unwrap()["properties"]
    };
    for query in flakehouse::Queries::built_in().iter() {
        assert!(
            columns(&query.name).as_object().is_some_and(|columns| !columns.is_empty()),
            "{}",
            query.name
        );
    }
    assert_eq!(columns("flagged")["flaky_score"]["type"][0], "number");
    assert_eq!(columns("launches")["launch_time"]["format"], "date-time");
    let status =
        operation("defects")["parameters"].as_array().unwrap().iter().find(|each| each["name"] == "status");
    assert_eq!(status.unwrap()["schema"]["enum"], json!(["open", "closed", "false_positive"]));
}
