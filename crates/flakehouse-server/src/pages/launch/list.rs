//! The list of launches.

use axum::response::Response;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::link::Link;
use crate::pages::parts::filters::filter_form;
use crate::pages::parts::format::{commit, count, moment};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::marks::Mark;
use crate::pages::parts::paging::Paging;
use crate::pages::parts::panels::{empty, launch_link, no_results, sql_link};
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
pub(super) struct Launch {
    pub(super) launch_id: String,
    pub(super) launch_time: DateTime<Utc>,
    pub(super) environment: String,
    pub(super) commit_sha: Option<String>,
    pub(super) branch: Option<String>,
    pub(super) source: String,
    pub(super) url: Option<String>,
    pub(super) cases: i64,
    pub(super) passed: i64,
    pub(super) failed: i64,
    pub(super) skipped: i64,
    pub(super) flaky_runs: i64,
    pub(super) flaky_cases: Option<i64>,
    pub(super) first_attempt_red: bool,
    pub(super) final_red: bool,
}

impl Launch {
    /// Of a launch's environments, the gravest speaks for it.
    pub(super) fn gravity(&self) -> (bool, bool, bool) {
        (self.final_red, self.first_attempt_red, self.passed > 0)
    }

    pub(super) fn badge(&self) -> Markup {
        match self {
            Self { final_red: true, .. } => Mark::Fail.badge("failed"),
            Self { first_attempt_red: true, .. } => Mark::Retry.badge("passed"),
            Self { passed: 0, .. } => Mark::Skip.badge("skipped"),
            _ => Mark::Pass.badge("passed"),
        }
    }

    pub(super) fn link(&self, home: &Link) -> Link {
        launch_link(home, &self.launch_id, &self.environment)
    }
}

pub(crate) async fn list(visit: Visit) -> Result<Response, Refusal> {
    let filters = visit.filters(&[]);
    let (launches, filter) = (visit.ask::<Launch>("launches", &filters).await?, filter_form(&visit).await?);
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
            (filter)
        }
        @if launches.is_empty() && filters.is_empty() {
            (no_results(&visit))
        } @else if launches.is_empty() {
            section.panel { (empty("No launch fits these filters", html! { a href=(all) { "See all launches" } })) }
        } @else {
            section.panel {
                table.cards {
                    thead { tr {
                        th { "Launch" } th { "Result" } th { "Time (UTC)" } th { "Branch" } th { "Commit" }
                        th.number.optional { "Cases" } th.number { "Failed" } th.number { "On retry" } @if launches[0].flaky_cases.is_some() { th.number { "Flagged" } }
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
                                td { @if let Some(sha) = &launch.commit_sha { (commit(sha)) } }
                                td.number.optional { (count(launch.cases)) }
                                (figure("Failed", launch.failed))
                                (figure("On retry", launch.flaky_runs))
                                @if let Some(flagged) = launch.flaky_cases { (figure("Flagged", flagged)) }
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
