//! The tool `case`: the rows of the queries on a case's page, in one answer.

use flakehouse::Project;
use flakehouse::render::shell_word;
use serde_json::{Value, json};

use crate::app::App;
use crate::problem::Problem;
use crate::query::{Encoding, Reading};

/// The rows of each list.
const SHORT: usize = 5;
const FAILURE_FIELDS: [&str; 9] = [
    "launch_id",
    "launch_time",
    "environment",
    "branch",
    "commit_sha",
    "url",
    "flaky_run",
    "message",
    "output",
];

pub(super) async fn describe(app: &App, reading: &Reading, case: String) -> Result<Value, Problem> {
    let project = reading.project.clone();
    let id = app.limited(|_| async move { Ok(project.find_case(&case).await?.case_id) }).await?;
    let ask = async |query: &str| {
        let arguments = vec![("case_id".into(), id.clone())];
        app.query(reading, query, arguments, app.first_page(), Encoding::Json).await?.parse::<Value>()
    };
    let first = |rows: Vec<Value>| rows.into_iter().next().unwrap_or_default();
    // These read the history, so may reach a limit. The answer then says so in their place.
    let listed = |rows: Result<Vec<Value>, Problem>| match rows {
        Ok(rows) => rows.into_iter().take(SHORT).collect(),
        Err(problem) => json!({"error": problem.detail}),
    };

    let (summary, history) = (first(ask("case_summary").await?), ask("case_history").await);
    let failures = history.map(|runs| {
        let failed = runs.iter().filter(|run| run["outcome"] == "fail" || run["flaky_run"] == true).take(3);
        failed
            .map(|run| FAILURE_FIELDS.into_iter().map(|field| (field, run[field].clone())).collect())
            .collect()
    });
    let experiments = ask("case_experiments").await?;
    let proved = experiments.iter().find(|row| row["stands"] == true && row["command"].is_string());
    let reproduce = match proved {
        Some(row) => json!({"proved": true, "command": row["command"]}),
        None => json!({"proved": false, "command": isolate_command(&reading.project, &id, &summary)}),
    };
    Ok(json!({
        "case_id": id, "suite": summary["suite"], "name": summary["name"],
        "file": summary["path"], "owners": summary["owners"], "issue_url": summary["issue_url"],
        "verdict": first(ask("case_verdict").await?),
        "reproduce": reproduce,
        "messages": listed(ask("failure_groups").await),
        "last_failures": listed(failures),
        "likely_causes": listed(ask("symptoms").await),
        "suspects": listed(ask("suspects").await),
        "experiments": listed(Ok(experiments)),
        "fix": first(ask("fix_checks").await?),
        "mute": first(ask("mutes").await?),
    }))
}

/// The command that runs the case alone and after its suspects, with the usual runner of its file.
fn isolate_command(project: &Project, id: &str, summary: &Value) -> String {
    let runner = match summary["path"].as_str().and_then(|path| path.rsplit('.').next()) {
        Some("py") => "report.xml -- pytest --junitxml=report.xml",
        Some("go") => "- -- go test -json ./...",
        Some("java" | "kt") => "target/surefire-reports -- mvn test",
        Some("js" | "jsx" | "ts" | "tsx") => "report.json -- npx jest --json --outputFile=report.json",
        _ => "REPORT -- TEST_COMMAND",
    };
    let store =
        project.store().location().map_or(String::new(), |store| format!(" --store {}", shell_word(&store)));
    format!("flakehouse{store} --project {} isolate {id} --report {runner}", shell_word(project.name()))
}
