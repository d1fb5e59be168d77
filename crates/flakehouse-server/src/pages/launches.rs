//! The list of launches, and one launch with its failures.

use axum::response::Response;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::link::Link;
use super::parts::format::{commit, count, counted, duration, moment};
use super::parts::layout::{Section, page};
use super::parts::marks::{self, Mark};
use super::parts::notices::main_branch_notice;
use super::parts::paging::Paging;
use super::parts::panels::{case_name, ci_link, empty, launch_link, no_results, panel, sql_link, tile};
use super::refusal::Refusal;
use super::visit::Visit;

#[derive(Deserialize)]
struct Launch {
    launch_id: String,
    launch_time: DateTime<Utc>,
    environment: String,
    commit_sha: Option<String>,
    branch: Option<String>,
    source: String,
    url: Option<String>,
    cases: i64,
    passed: i64,
    failed: i64,
    skipped: i64,
    flaky_runs: i64,
    flaky_cases: i64,
    first_attempt_red: bool,
    final_red: bool,
}

impl Launch {
    fn badge(&self) -> Markup {
        match self {
            Self { final_red: true, .. } => Mark::Fail.badge("failed"),
            Self { first_attempt_red: true, .. } => Mark::Retry.badge("passed"),
            Self { passed: 0, .. } => Mark::Skip.badge("skipped"),
            _ => Mark::Pass.badge("passed"),
        }
    }

    fn link(&self, home: &Link) -> Link {
        launch_link(home, &self.launch_id, &self.environment)
    }
}

#[derive(Deserialize)]
struct Trouble {
    case_id: String,
    suite: String,
    name: String,
    status: String,
    flaky_run: bool,
    retries: i64,
    duration_ms: Option<i64>,
    message: Option<String>,
    flaky_score: Option<f64>,
    flagged: Option<bool>,
    verdict: Option<String>,
}

pub(super) async fn list(visit: Visit) -> Result<Response, Refusal> {
    let branch = visit.here.get("branch").map(str::trim).filter(|branch| !branch.is_empty());
    let arguments: Vec<_> = branch.map(|branch| ("branch", branch)).into_iter().collect();
    let launches = visit.ask::<Launch>("launches", &arguments).await?;
    let paging = Paging::of(&visit.here).within(launches.len());
    let all = visit.home.at("launches");
    let figure = |label: &str, number: i64| {
        html! { td.number.nothing[number == 0] data-label=(label) { (count(number)) } }
    };
    let content = html! {
        div.heading {
            div {
                h1 { "Launches" }
                p.muted { "Each run of the suite, newest first. " (sql_link(&launches.sql, "the launches")) }
            }
            form.search role="search" action=(all) {
                input type="search" name="branch" value=[branch] aria-label="Branch" placeholder="Branch, such as main";
                button { "Filter" }
            }
        }
        @if launches.is_empty() && branch.is_none() {
            (no_results(visit.project.name()))
        } @else if launches.is_empty() {
            section.panel { (empty("No launch ran on this branch", html! { a href=(all) { "See all launches" } })) }
        } @else {
            section.panel {
                table.cards {
                    thead { tr {
                        th { "Launch" } th { "Result" } th { "Time (UTC)" } th { "Branch" } th.optional { "Commit" }
                        th.number.optional { "Cases" } th.number { "Failed" } th.number { "On retry" } th.number { "Flaky Tests" }
                    } }
                    tbody {
                        @for launch in paging.cut(&launches) {
                            tr {
                                td.lead {
                                    a href=(launch.link(&visit.home)) { (launch.launch_id) }
                                    " " span.muted { (launch.environment) }
                                }
                                td { (launch.badge()) }
                                td.muted { (moment(launch.launch_time)) }
                                td { @if let Some(branch) = &launch.branch { span.clip title=(branch) { (branch) } } }
                                td.optional { @if let Some(sha) = &launch.commit_sha { (commit(sha)) } }
                                td.number.optional { (count(launch.cases)) }
                                (figure("Failed", launch.failed))
                                (figure("On retry", launch.flaky_runs))
                                (figure("Flaky Tests", launch.flaky_cases))
                            }
                        }
                    }
                }
                footer { (paging.links(launches.len(), "content")) }
            }
        }
    };
    Ok(page(&visit, Section::Launches, "Launches", content))
}

pub(super) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let (id, environment) = (visit.here.get("id").unwrap_or_default(), visit.here.get("environment"));
    let namesakes = visit.ask::<Launch>("launches", &[("launch_id", id)]).await?;
    // A link from a CI job may know only the id.
    let exact = namesakes.iter().find(|launch| launch.environment == environment.unwrap_or_default());
    let Some(launch) = exact.or(namesakes.first().filter(|_| environment.is_none())) else {
        return Err(visit.missing(format!("This project has no launch “{id}” in that environment.")));
    };
    let this = [("launch_id", id), ("environment", launch.environment.as_str())];
    let trouble = visit.ask::<Trouble>("launch_trouble", &this).await?;
    let notice = main_branch_notice(&visit).await?;
    let paging = Paging::of(&visit.here).within(trouble.len());
    let (home, sql) = (&visit.home, &namesakes.sql);

    let failures = html! {
        @if !trouble.is_empty() { (notice) }
        @if trouble.is_empty() && launch.first_attempt_red {
            (empty("Its attempts are no longer stored", "The counts above are kept when old attempts expire."))
        } @else if trouble.is_empty() {
            (empty("No failures", "No case failed, and none needed a retry."))
        } @else {
            table.cards.top-aligned {
                thead { tr { th { "Case" } th { "Result" } th { "Score now" } th { "Verdict now" } th.number.optional { "Duration" } } }
                tbody { @for case in paging.cut(&trouble) { (trouble_row(home, case)) } }
            }
            footer { (paging.links(trouble.len(), "failures")) }
        }
    };
    let content = html! {
        div.heading {
            div {
                h1 { "Launch " (launch.launch_id) }
                p.facts {
                    (launch.badge())
                    span { (moment(launch.launch_time)) " UTC" }
                    @if !launch.environment.is_empty() { span { "Environment " b { (launch.environment) } } }
                    @if let Some(branch) = &launch.branch { span { "Branch " b { (branch) } } }
                    @if let Some(sha) = &launch.commit_sha { span { "Commit " (commit(sha)) } }
                    @if launch.source == "manual" { span.badge { "Manual" } }
                    (ci_link(launch.url.as_deref()))
                }
            }
            @if namesakes.len() > 1 {
                nav.choices aria-label="Environment" {
                    @for other in namesakes.iter() {
                        a href=(other.link(home)) aria-current=[(other.environment == launch.environment).then_some("true")] {
                            span.clip { @if other.environment.is_empty() { "Unnamed" } @else { (other.environment) } }
                        }
                    }
                }
            }
        }
        dl.tiles {
            (tile("Flaky Tests", sql, count(launch.flaky_cases), "flagged as of this launch"))
            (tile("Failed", sql, count(launch.failed), format!("of {}", counted(launch.cases, "case", "cases"))))
            (tile("Passed on retry", sql, count(launch.flaky_runs), "after a failed attempt"))
            (tile("Passed", sql, count(launch.passed), format!("and {} skipped", count(launch.skipped))))
        }
        (panel("Failures", "First those whose verdict is not flaky, and last those that passed on retry", &trouble.sql, failures))
    };
    Ok(page(&visit, Section::Launches, &format!("Launch {id}"), content))
}

fn trouble_row(home: &Link, case: &Trouble) -> Markup {
    let mark = if case.flaky_run { Mark::Retry } else { Mark::Fail };
    html! {
        tr {
            td.lead {
                (case_name(home, &case.case_id, &case.suite, &case.name))
                @if let Some(message) = &case.message { (marks::message(message)) }
            }
            td { span.badges {
                (mark.badge(&case.status))
                @if case.retries > 0 { span.badge { (counted(case.retries, "retry", "retries")) } }
            } }
            td data-label="Score" { (marks::score(case.flaky_score, case.flagged == Some(true))) }
            td data-label="Verdict" { (marks::verdict(case.verdict.as_deref())) }
            td.number.optional { (duration(case.duration_ms)) }
        }
    }
}
