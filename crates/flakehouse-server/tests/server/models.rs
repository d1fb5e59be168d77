//! The routes for a team's models, and labels on an upload.

use flakehouse_server::Role;
use reqwest::Method;
use serde_json::json;

use crate::support::{Answer, Running, column, config, junit};

const MODEL: &str = "/v1/projects/shop/models/by_runner";
const SQL: &str = "-- @materialize per_launch
SELECT launch_id, environment, max(labels['runner'] || labels['zone']) AS runner, 1 / (2 - count(*)) AS ratio
FROM case_runs GROUP BY launch_id, environment";

#[tokio::test]
async fn an_editor_adds_a_model_and_its_failure_shows() {
    let server = Running::start(config()).await;
    let (editor, viewer) =
        (server.token("a", Role::Editor, &["shop"]).await, server.token("b", Role::Viewer, &[]).await);
    let put = |token: &str, sql| server.request(Method::PUT, MODEL).bearer_auth(token).body(sql);
    put(&viewer, SQL).refused(403, "forbidden").await;
    put(&editor, "SELECT nothing").refused(400, "invalid_request").await;
    put(&editor, SQL).ok().await;

    let upload = |query: &str, cases| {
        server.post(&format!("/v1/projects/shop/launches?{query}")).bearer_auth(&editor).body(junit(cases))
    };
    upload("launch=1&label=runner", &[("adds", 'P')]).refused(400, "invalid_request").await;
    upload("launch=1&label=runner=spot&label=zone=1", &[("adds", 'P')]).ok().await;
    let rows = server.get(MODEL).bearer_auth(&viewer).ok().await;
    assert_eq!(rows, json!([{"launch_id": "1", "environment": "", "runner": "spot1", "ratio": 1}]));

    upload("launch=2", &[("adds", 'P'), ("pays", 'P')]).ok().await;
    let listed = server.get("/v1/projects/shop/models").bearer_auth(&viewer).ok().await;
    assert!(column(&listed, "error")[0].contains("zero"), "{listed}");
    server.request(Method::DELETE, MODEL).bearer_auth(&editor).ok().await;
    server.get(MODEL).bearer_auth(&viewer).refused(404, "not_found").await;
}
