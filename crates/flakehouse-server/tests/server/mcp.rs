//! The MCP server over HTTP. The command's tests hold it to the official client.

use flakehouse::Queries;
use flakehouse_server::{Config, Role};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{Answer, FLAKY, Running, STABLE, column, config, owners};

fn rpc(server: &Running, method: &str, params: Value) -> RequestBuilder {
    let request = server.post("/mcp").header("accept", "application/json, text/event-stream");
    request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

/// The tool's data, or its error.
async fn call(server: &Running, token: &str, tool: &str, arguments: Value) -> Result<Value, String> {
    let answer = rpc(server, "tools/call", json!({"name": tool, "arguments": arguments}))
        .bearer_auth(token)
        .ok()
        .await;
    let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"));
    assert!(text.len() <= 40_000 && text.contains("untrusted data"), "{text}");
    let data = serde_json::from_str::<Value>(text).unwrap()["data"].take();
    if answer["result"]["isError"] == true { Err(data["error"].to_string()) } else { Ok(data) }
}

#[tokio::test]
async fn an_agent_learns_why_a_launch_is_red_and_all_about_a_case() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", "PFPFPFPFPPF"), ("clears", "PPPPPPPPPPF")]).await;
    server.decide("shop", owners()).await;
    let token = server.token("agent", Role::Viewer, &[]).await;

    let launch = call(&server, &token, "launch", json!({"launch_id": 11})).await.unwrap();
    assert_eq!(column(&launch["failures"], "name"), ["clears", "adds"]);
    assert_eq!(column(&launch["failures"], "blame"), ["this_change", "flake"]);
    assert!(call(&server, &token, "launch", json!({"launch_id": 11, "environment": "mac"})).await.is_err());

    let case = call(&server, &token, "case", json!({"case": "adds"})).await.unwrap();
    assert_eq!(
        [&case["verdict"]["verdict"], &case["file"], &case["owners"]],
        ["flaky", "tests/adds.py", "@pay"]
    );
    assert_eq!(column(&case["last_failures"], "launch_id"), ["11", "8", "6"]);
    assert_eq!(case["messages"][0]["latest_message"], "expected 2 items, found 1");
    assert!(case["reproduce"]["command"].as_str().unwrap().contains("-- pytest"), "{case}");
    let to_fix = call(&server, &token, "fix_first", json!({"days": 7})).await.unwrap();
    assert_eq!(column(&to_fix, "name"), ["adds"]);
}

#[tokio::test]
async fn a_token_bounds_what_an_agent_sees_and_no_tool_writes() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ours.sql"), "-- Ours.\n-- @param n integer\nSELECT $n + 1 AS next")
        .unwrap();
    let queries = Queries::built_in().with_folder(folder.path()).unwrap();
    let server = Running::start(Config { queries, ..config() }).await;
    server.seed("shop", &[("adds", FLAKY)]).await;
    server.seed("secret", &[("hidden", STABLE)]).await;
    let (one, all) =
        (server.token("one", Role::Editor, &["shop"]).await, server.token("all", Role::Viewer, &[]).await);

    let tools = rpc(&server, "tools/list", json!({})).bearer_auth(&one).ok().await["result"]["tools"].take();
    let ours = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "ours").unwrap();
    assert_eq!(
        [&ours["inputSchema"]["required"], &ours["annotations"]["readOnlyHint"]],
        [&json!(["n"]), &json!(true)]
    );
    assert_eq!(call(&server, &one, "ours", json!({"n": 2})).await, Ok(json!([{"next": 3}])));
    rpc(&server, "tools/list", json!({})).refused(401, "unauthorized").await;
    let unknown =
        rpc(&server, "tools/call", json!({"name": "close"})).bearer_auth(&one).send().await.unwrap();
    assert_eq!(unknown.json::<Value>().await.unwrap()["error"]["code"], -32602);

    let names = call(&server, &one, "sql", json!({"sql": "SELECT name FROM case_scores"})).await;
    assert_eq!(names, Ok(json!([{"name": "adds"}])));
    let huge = json!({"sql": "SELECT repeat('x', 9000) AS x FROM generate_series(1, 5000)"});
    assert!(call(&server, &one, "sql", huge).await.is_ok());
    for (token, tool, arguments, cause) in [
        (&one, "case", json!({"case": "hidden", "project": "secret"}), "is not for the project"),
        (&one, "sql", json!({"sql": "SELECT 1", "project": "secret"}), "is not for the project"),
        (&one, "sql", json!({"sql": "DROP TABLE triage"}), "read"),
        (&one, "ours", json!({"n": "two"}), "a whole number"),
        (&one, "case", json!({"name": "adds"}), "takes case"),
        (&all, "fix_first", json!({}), "one of secret, shop"),
    ] {
        let refusal = call(&server, token, tool, arguments).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
