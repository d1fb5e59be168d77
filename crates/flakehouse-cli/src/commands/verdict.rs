//! Verdicts and likely causes in words, for `case show` and `demo`.

use anyhow::Result;
use flakehouse::render::table;
use serde_json::Value;

use crate::app::App;
use crate::output::{case_name, minute, percent, text};

/// The case's verdict, with the rows of the queries that explain it. It is null if none of its runs count.
pub(super) async fn load(app: &App, case_id: &str, has_order: bool) -> Result<Value> {
    let by_id = [("case_id", case_id)];
    let Some(mut verdict) = app.rows("case_verdict", &by_id).await?.into_iter().next() else {
        return Ok(Value::Null);
    };
    // Each of these reads the history, so is asked only where it can have rows.
    let is_gone = verdict["gone"] == true;
    let failing_environments =
        ["broken_environments", "flaky_environments"].map(|name| verdict[name].as_u64());
    for (query, applies) in [
        ("likely_causes", !is_gone && (verdict["verdict"] != "stable" || has_order)),
        ("case_experiments", true),
        ("environment_verdicts", failing_environments.into_iter().flatten().sum::<u64>() > 1),
        ("renamed_cases", is_gone),
    ] {
        verdict[query] = if applies { app.rows(query, &by_id).await? } else { Vec::new() }.into();
    }
    Ok(verdict)
}

/// Whether a run failed at a known place in its job. Even a stable case may then have a suspect.
pub(super) fn has_place(run: &Value) -> bool {
    (run["outcome"] == "fail" || run["flaky_run"] == true)
        && (run["position"].is_number() || run["started_at"].is_string())
}

pub(super) fn describe(verdict: &Value) -> String {
    let field = |name| text(verdict, name);
    let since = if verdict["since"].is_null() {
        String::new()
    } else {
        format!(" since {}", minute(verdict, "since"))
    };
    let mut lines = vec![format!("Verdict: {}{since}. {}", field("verdict"), field("reason"))];
    if verdict["failures"].as_u64().is_some_and(|failures| failures > 0) {
        let [rate, low, high] =
            ["failure_rate", "failure_rate_low", "failure_rate_high"].map(|name| percent(verdict, name));
        let (failures, runs) = (field("failures"), field("runs"));
        lines.push(format!(
            "An attempt failed in {failures} of its last {runs} runs: {rate} (95% interval {low} to {high})."
        ));
        if verdict["runs_since"]
            .as_i64()
            .is_some_and(|later| later > 0 && Some(later) < verdict["runs"].as_i64())
        {
            let (failures, runs) = (field("failures_since"), field("runs_since"));
            lines.push(format!("Of those, {failures} of {runs} came{since}."));
        }
    }
    if verdict["verdict"] == "flaky" {
        lines.push(format!("Chance that its next run flakes: {}.", percent(verdict, "flake_chance")));
    }
    let rows = |query: &str| verdict[query].as_array().into_iter().flatten();
    for row in rows("environment_verdicts").filter(|row| row["verdict"] != "stable") {
        let [place, found, failures, runs] =
            ["environment", "verdict", "failures", "runs"].map(|name| text(row, name));
        lines.push(format!("  {place}: {found}, failed in {failures} of {runs} runs"));
    }
    if verdict["unmerged"] == true {
        lines.push("It has never run on a main branch, so the lists leave it out.".into());
    } else if verdict["gone"] == true {
        lines.push(format!(
            "It is gone: it last ran {}. The lists leave it out.",
            minute(verdict, "last_run_at")
        ));
    }
    for successor in rows("renamed_cases") {
        lines.push(format!(
            "If it was renamed to {}, run: {}",
            case_name(successor),
            text(successor, "command")
        ));
    }
    for (words, name) in
        [("Last good commit:", "last_good_commit"), ("First bad commit:", "first_bad_commit")]
    {
        if verdict[name].is_string() {
            lines.push(format!("{words} {}", field(name)));
        }
    }
    if verdict["last_failure_launch_id"].is_string() {
        let (launch, id) = (field("last_failure_launch_id"), field("case_id"));
        lines.push(format!(
            "Last failed in launch {launch}. For all: flakehouse query verdict_evidence case_id={id}"
        ));
    }
    for cause in rows("likely_causes") {
        let [name, evidence, remedy] = ["cause", "evidence", "remedy"].map(|name| text(cause, name));
        lines.push(format!("Likely cause: {name}. {evidence}\n  {remedy}"));
    }
    if let Some(tried) = rows("case_experiments").find(|tried| tried["stands"] == true) {
        lines.push(match tried["command"].is_string() {
            true => format!("To see it fail: {}", text(tried, "command")),
            false => format!("Experiment of {}: {}", minute(tried, "recorded_at"), text(tried, "finding")),
        });
    }
    lines.join("\n")
}

/// The flaky and the broken cases, each with the share of its last runs that a retry turned green.
pub(super) async fn listing(app: &App) -> Result<String> {
    let (verdicts, retried) =
        futures::try_join!(app.rows("verdicts", &[]), app.rows("retry_burden_by_case", &[]))?;
    let mut listing = table([("verdict", false), ("fails", true), ("case", false), ("why", false)]);
    for row in &verdicts {
        let mut why = text(row, "reason");
        let is_rescued = |case: &&Value| case["case_id"] == row["case_id"] && case["flake_rate"] != 0.0;
        if let Some(case) = retried.iter().find(is_rescued) {
            why = format!("Passed only on a retry in {} of its last runs.", percent(case, "flake_rate"));
        }
        listing.add_row([text(row, "verdict"), percent(row, "failure_rate"), case_name(row), why]);
    }
    Ok(listing.trim_fmt())
}
