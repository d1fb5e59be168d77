//! The flakes by cost, and the broken cases.

use axum::response::Response;
use chrono::{DateTime, Utc};
use futures::future::OptionFuture;
use maud::{Markup, html};
use serde::Deserialize;

use super::checks::badge;
use super::frame::{Basis, list};
use crate::pages::parts::format::{NONE, commit, count, decimal, duration, moment};
use crate::pages::parts::marks;
use crate::pages::parts::panels::{case_name, none_found, owners};
use crate::pages::parts::trend::trend;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
pub(crate) struct Flake {
    case_id: String,
    suite: String,
    name: String,
    critical: bool,
    verdict: String,
    owners: Option<String>,
    last_run_at: DateTime<Utc>,
    fix: Option<String>,
    red_launches: i64,
    red_share: f64,
    failed_launches: i64,
    pull_requests: i64,
    reruns: i64,
    ci_ms: i64,
}

#[derive(Deserialize)]
pub(crate) struct Broken {
    case_id: String,
    suite: String,
    name: String,
    critical: bool,
    owners: Option<String>,
    environment: Option<String>,
    since: Option<DateTime<Utc>>,
    first_bad_commit: Option<String>,
}

pub(crate) async fn flakes(visit: Visit) -> Result<Response, Refusal> {
    let days = visit.days();
    let range = visit.filters(&[("days", &days)]);
    let chart = OptionFuture::from(visit.here.get("owner").map(|_| trend(&visit)));
    let (rows, chart) = tokio::join!(visit.ask("fix_first", &range), chart);
    let about = format!(
        "Critical cases, then by each one’s share of the launches that flakes made red, then by CI time. {}.",
        visit.range_in_words()
    );
    let basis = Basis::Range(chart.transpose()?.unwrap_or_default());
    list(&visit, ("Flakes", &about), basis, &rows?, |visit, rows| flakes_table(visit, rows, true)).await
}

pub(crate) async fn broken(visit: Visit) -> Result<Response, Refusal> {
    let rows = visit.ask("broken_cases", &visit.filters(&[])).await?;
    list(
        &visit,
        ("Broken", "Cases that fail on a main branch and do not recover."),
        Basis::Main,
        &rows,
        |visit, rows| broken_table(visit, rows, true),
    )
    .await
}

/// Unless it is `wide`, it has half of the page.
pub(crate) fn flakes_table(visit: &Visit, cases: &[Flake], wide: bool) -> Markup {
    if cases.is_empty() {
        return none_found(
            visit,
            "No flake found",
            "No case that still runs is judged flaky, unless its fix is confirmed.",
        );
    }
    html! {
        table.cards {
            thead { tr {
                th { "Case" } th { "Verdict" } th.number title="Those in which only flakes failed, shared among them" { "Red launches" }
                @if wide { th.number { "Alone" } th.number { "Failed in" } th.number { "Pull requests" } th.number { "Re-runs" } }
                th.number { "CI time" }
            } }
            tbody { @for case in cases { tr {
                td.lead {
                    (case_name(&visit.home, &case.case_id, &case.suite, &case.name))
                    small { (owners(case.owners.as_deref())) " · last run " (moment(case.last_run_at)) }
                    @if let Some(status) = &case.fix { small { "Fix: " (badge(status)) } }
                }
                td { span.badges { (marks::verdict(Some(&case.verdict))) (marks::critical(case.critical)) } }
                td.number data-label="Red launches" { (decimal(case.red_share, 1)) }
                @if wide {
                    td.number data-label="Alone" { (count(case.red_launches)) }
                    td.number data-label="Failed in" { (count(case.failed_launches)) }
                    td.number data-label="Pull requests" { (count(case.pull_requests)) }
                    td.number data-label="Re-runs" { (count(case.reruns)) }
                }
                td.number data-label="CI time" { (duration(case.ci_ms)) }
            } } }
        }
    }
}

pub(crate) fn broken_table(visit: &Visit, cases: &[Broken], wide: bool) -> Markup {
    if cases.is_empty() {
        return none_found(
            visit,
            "No case is judged broken",
            "A case is once it fails twice in a row on a main branch, and is no flake.",
        );
    }
    html! {
        table.cards {
            thead { tr { th { "Case" } @if wide { th { "Environment" } th { "Since (UTC)" } } th { "First bad commit" } } }
            tbody { @for case in cases { tr {
                td.lead {
                    (case_name(&visit.home, &case.case_id, &case.suite, &case.name))
                    small { (owners(case.owners.as_deref())) " " (marks::critical(case.critical)) }
                }
                @if wide {
                    td { span.clip title=[&case.environment] { (case.environment.as_deref().unwrap_or_default()) } }
                    td.muted data-label="Since" { @if let Some(since) = case.since { (moment(since)) } }
                }
                td data-label="First bad" { @match &case.first_bad_commit { Some(sha) => (commit(sha)), None => (NONE) } }
            } } }
        }
    }
}
