//! Tokens, roles, projects kept apart, and browsers kept out.

use flakehouse_server::{Config, Role, ServeError, Server, TokenError, Tokens};
use reqwest::Method;
use serde_json::json;

use crate::support::{Answer, FLAKY, Running, column, config, eventually, junit};

/// Every operation in the OpenAPI document, so that no new route escapes these tests.
async fn operations(project: &str) -> Vec<(Method, String)> {
    let server = Running::start(config()).await;
    let (document, mut all) =
        (server.get("/openapi.json").ok().await, vec![(Method::GET, "/openapi.json".into())]);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{project}", project).replace(['{', '}'], "");
        for method in methods.as_object().unwrap().keys() {
            all.push((method.to_uppercase().parse().unwrap(), path.clone()));
        }
    }
    assert!(all.len() > 40);
    all
}

/// A request that is well formed, so that nothing but access can refuse it.
fn call(server: &Running, (method, path): &(Method, String)) -> reqwest::RequestBuilder {
    let request = server.request(method.clone(), path);
    match path.rsplit('/').next().unwrap() {
        "launches" | "gate" if method == Method::POST => {
            request.query(&[("launch", "1")]).body(junit(&[("a", 'P')]))
        }
        "settings" if method == Method::PATCH => request.json(&json!({"window": 30})),
        "model" if method == Method::PUT => request.body("SELECT 1 AS one"),
        "owners" if method == Method::PUT => request.body("* @all"),
        "alias" => request.json(&json!({"to": "other"})),
        "results" => request.json(&json!({"status": "passed"})),
        "sql" => request.json(&json!({"sql": "SELECT 1"})),
        _ => request,
    }
}

#[tokio::test]
async fn once_a_token_exists_every_route_but_health_needs_one() {
    let server = Running::start(config()).await;
    server.get("/v1/projects").ok().await;
    let secret = server.token("ci", Role::Editor, &[]).await;
    let status =
        async |secret: &str| server.get("/v1/projects").bearer_auth(secret).send().await.unwrap().status();
    assert_eq!(status(&secret).await, 200);
    for operation in operations("shop").await.iter().filter(|(_, path)| path != "/healthz") {
        call(&server, operation).refused(401, "unauthorized").await;
        call(&server, operation).bearer_auth("fh_0").refused(401, "unauthorized").await;
    }
    server.get("/healthz").ok().await;

    let stored = std::fs::read_to_string(server.folder.path().join("state/tokens/ci.json")).unwrap();
    assert!(!stored.contains(&secret[3..]));
    let tokens = Tokens::of(&server.store);
    assert!(matches!(tokens.create("ci", Role::Viewer, None).await, Err(TokenError::Taken(_))));
    assert!(matches!(tokens.create("../ci", Role::Viewer, None).await, Err(TokenError::Name(_))));
    tokens.revoke("ci").await.unwrap();
    eventually("the token is refused", async || status(&secret).await == 401).await;
    // Revoking the last token does not let everyone in.
    server.get("/v1/projects").refused(401, "unauthorized").await;
}

#[tokio::test]
async fn a_role_allows_its_own_changes_and_no_others() {
    let server = Running::start(config()).await;
    let mut changes = operations("shop").await;
    changes.retain(|(method, path)| method != Method::GET && path != "/v1/sql");
    for role in [Role::Viewer, Role::Uploader, Role::Editor] {
        let token = server.token(role.as_str(), role, &["shop"]).await;
        server.get("/v1/projects/shop/settings").bearer_auth(&token).ok().await;
        for operation in &changes {
            let uploads = operation.1.ends_with("/launches") || operation.1.ends_with("/gate");
            let needed = if uploads { Role::Uploader } else { Role::Editor };
            let status = call(&server, operation).bearer_auth(&token).send().await.unwrap().status().as_u16();
            let expected: &[u16] = if role < needed { &[403] } else { &[200, 201, 404] };
            assert!(expected.contains(&status), "{role:?} {operation:?}: {status}");
        }
    }
}

#[tokio::test]
async fn a_token_sees_no_other_project() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "P")]).await;
    server.seed("hidden", &[("hidden case", FLAKY)]).await;
    let all = server.token("all", Role::Viewer, &[]).await;
    let token = server.token("shop", Role::Editor, &["shop"]).await;
    // The answer is in the cache before the other token asks.
    assert_ne!(server.get("/v1/projects/hidden/defects").bearer_auth(&all).ok().await, json!([]));

    for operation in operations("hidden").await.iter().filter(|(_, path)| path.contains("hidden")) {
        call(&server, operation).bearer_auth(&token).refused(403, "forbidden").await;
    }
    assert_eq!(server.get("/v1/projects").bearer_auth(&token).ok().await, json!([{"project": "shop"}]));

    let tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'";
    let tables = server.sql(tables).bearer_auth(&token).ok().await;
    let mut probes: Vec<_> =
        column(&tables, "table_name").iter().map(|name| format!("SELECT * FROM {name}")).collect();
    assert!(probes.len() > 10);
    let catalog = ["tables", "views", "columns", "schemata", "df_settings"];
    probes.extend(catalog.map(|name| format!("SELECT * FROM information_schema.{name}")));
    probes.push("EXPLAIN SELECT * FROM attempts".into());
    for sql in probes {
        assert!(!server.sql(&sql).bearer_auth(&token).ok().await.to_string().contains("hidden"), "{sql}");
    }
    let projects = "SELECT DISTINCT project FROM attempts ORDER BY project";
    assert_eq!(column(&server.sql(projects).bearer_auth(&token).ok().await, "project"), ["shop"]);
    assert_eq!(column(&server.sql(projects).bearer_auth(&all).ok().await, "project"), ["hidden", "shop"]);
    let metrics = server.get("/metrics").bearer_auth(&token).send().await.unwrap().text().await.unwrap();
    assert!(metrics.contains("flakehouse_http_requests") && !metrics.contains("hidden"));
}

#[tokio::test]
async fn without_tokens_another_site_can_neither_change_nor_read() {
    let server = Running::start(config()).await;
    for operation in operations("shop").await.iter().filter(|(_, path)| path != "/healthz") {
        // A site that has pointed its own name at the loopback address.
        let rebound = call(&server, operation).header("host", "site.example:8080");
        rebound.header("sec-fetch-site", "same-origin").refused(403, "forbidden").await;
        if operation.0 != Method::GET {
            for (header, value) in
                [("origin", "https://site.example"), ("origin", "null"), ("sec-fetch-site", "same-site")]
            {
                call(&server, operation).header(header, value).refused(403, "forbidden").await;
            }
        }
    }
    assert_eq!(server.get("/").header("host", "site.example").send().await.unwrap().status(), 403);
    assert_eq!(server.get("/v1/projects").header("host", "localhost:8080").ok().await, json!([]));
    server.sql("SELECT 1").header("origin", &server.url).ok().await;

    let read = server.get("/v1/projects").header("origin", "https://site.example").send().await.unwrap();
    assert!(!read.headers().contains_key("access-control-allow-origin"));
    assert_eq!(read.headers()["cross-origin-resource-policy"], "same-origin");
}

#[tokio::test]
async fn listening_beyond_loopback_without_tokens_is_refused() {
    let store = Running::start(config()).await.store;
    let (http, postgres) = ("0.0.0.0:0".to_owned(), Some("0.0.0.0:0".to_owned()));
    for config in [Config { listen: http, ..config() }, Config { postgres, ..config() }] {
        assert!(matches!(Server::bind(store.clone(), config).await.err(), Some(ServeError::Unprotected(_))));
    }
    let open = Running::start(Config { allow_anonymous: true, ..config() }).await;
    open.get("/v1/projects").header("host", "flakes.example.com").ok().await;
}
