//! The flakes by cost, and the broken cases.

use std::collections::HashSet;
use std::time::Duration;

use axum::response::Response;
use chrono::{DateTime, Utc};
use futures::future::OptionFuture;
use maud::{Markup, html};
use serde::Deserialize;

use super::checks::badge;
use super::frame::{Basis, list};
use crate::pages::parts::format::{NONE, commit, count, counted, decimal, duration, moment};
use crate::pages::parts::marks;
use crate::pages::parts::panels::{case_name, none_found, owners};
use crate::pages::parts::trend::trend;
use crate::pages::refusal::Refusal;
use crate::pages::visit::{Answer, Visit};

/// A page waits for the clusters of this many flakes, and for this long. Those of more are for the next visit.
const FEW_FLAKES: usize = 50;
const PATIENCE: Duration = Duration::from_secs(1);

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
    /// It has other cases beside this one if it is a `cluster`.
    case_ids: String,
    cluster: Option<String>,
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

/// The `flakes` of `fix_first` with each cluster as one row, if those are known for these very flakes.
pub(crate) async fn in_clusters(
    visit: &Visit,
    range: &[(&str, &str)],
    flakes: &Answer<Flake>,
) -> Option<Answer<Flake>> {
    let patience = match flakes.len() {
        ..2 => return None,
        2..=FEW_FLAKES => PATIENCE,
        _ => Duration::ZERO,
    };
    let arguments = [range, &[("by", "cluster")]].concat();
    let clusters = visit.ask_briefly::<Flake>("fix_first", &arguments, patience).await.ok()??;
    let members: HashSet<_> = clusters.iter().flat_map(|row| row.case_ids.split(',')).collect();
    let is_current = members == flakes.iter().map(|row| &*row.case_id).collect()
        && clusters.iter().all(|row| {
            flakes
                .iter()
                .any(|own| (&own.case_id, own.critical, &own.fix) == (&row.case_id, row.critical, &row.fix))
        });
    is_current.then_some(clusters)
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
    let rows = rows?;
    let clusters = in_clusters(&visit, &range, &rows).await;
    let table = |visit: &Visit, shown: &[Flake]| flakes_table(visit, shown, &rows, true);
    list(&visit, ("Flakes", &about), basis, clusters.as_ref().unwrap_or(&rows), table).await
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

/// Unless it is `wide`, it has half of the page. `all` has the other cases of each cluster.
pub(crate) fn flakes_table(visit: &Visit, cases: &[Flake], all: &[Flake], wide: bool) -> Markup {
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
                    @if let Some(evidence) = &case.cluster {
                        @let others: Vec<_> = all.iter().filter(|other| other.case_id != case.case_id && case.case_ids.contains(&other.case_id)).collect();
                        small { b { "With " (counted(others.len() as i64, "more case", "more cases")) ". " } (evidence) }
                        @for other in others.iter().take(if wide { usize::MAX } else { 0 }) {
                            small { a href=(visit.home.at("cases").at(&other.case_id)) { (other.name) } }
                        }
                    }
                }
                td { span.badges { (marks::verdict(Some(&case.verdict))) (marks::critical(case.critical)) } }
                td.number data-label="Red launches" { (decimal(case.red_share, 1)) }
                @if wide {
                    @for (title, number) in [("Alone", case.red_launches), ("Failed in", case.failed_launches), ("Pull requests", case.pull_requests), ("Re-runs", case.reruns)] {
                        td.number data-label=(title) { @if case.cluster.is_some() { "≥ " } (count(number)) }
                    }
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
