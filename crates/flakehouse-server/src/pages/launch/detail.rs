//! One launch, across its environments.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::failures::failures;
use super::list::Launch;
use crate::pages::link::Link;
use crate::pages::parts::format::{commit, count, counted, environment, moment};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::panels::{ci_link, launch_link, panel, tile};
use crate::pages::refusal::Refusal;
use crate::pages::visit::{Answer, Visit};

const UNNAMED: &str = "unnamed";

#[derive(Deserialize)]
struct Incident {
    launch_id: String,
    environment: String,
    failed: i64,
    cases: i64,
}

pub(crate) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let id = visit.here.get("id").unwrap_or_default();
    // An address drops an empty value.
    let chosen = visit.here.get("environment").or(visit.here.get(UNNAMED).map(|_| ""));
    let all = visit.ask::<Launch>("launches", &[("launch_id", id)]).await?;
    let shown: Vec<_> =
        all.iter().filter(|launch| chosen.is_none_or(|name| launch.environment == name)).collect();
    let Some(worst) = shown.iter().max_by_key(|launch| launch.gravity()) else {
        let place = if all.is_empty() { "" } else { " in that environment" };
        return Err(visit.missing(format!("This project has no launch “{id}”{place}.")));
    };
    let incidents = visit.ask::<Incident>("incidents", &[("launch", id)]).await?;
    let is_shown = |incident: &&Incident| {
        incident.launch_id == id && chosen.is_none_or(|name| incident.environment == name)
    };
    let incidents: Vec<_> = incidents.iter().filter(is_shown).collect();
    let struck: Vec<_> = incidents.iter().map(|incident| incident.environment.as_str()).collect();
    let was_red = shown.iter().any(|launch| launch.first_attempt_red);
    let failures = failures(&visit, (id, chosen), was_red, &struck).await?;

    let content = html! {
        div.heading { div {
            h1 { "Launch " (id) }
            p.facts {
                (worst.badge())
                span { (moment(worst.launch_time)) " UTC" }
                @if shown.len() > 1 {
                    span { "Failed in " b { (shown.iter().filter(|launch| launch.final_red).count()) } " of " (shown.len()) " environments" }
                } @else if !worst.environment.is_empty() {
                    span { "Environment " b { (worst.environment) } }
                }
                @if let Some(branch) = &worst.branch { span { "Branch " b { (branch) } } }
                @if let Some(sha) = &worst.commit_sha { span { "Commit " (commit(sha)) } }
                @if worst.source == "manual" { span.badge { "Manual" } }
                @if all.len() == 1 { (ci_link(worst.url.as_deref())) }
            }
        } }
        @for incident in &incidents {
            p.notice.wrong {
                "This launch is an incident" @if !incident.environment.is_empty() { " in " b { (incident.environment) } } ": "
                (count(incident.failed)) " of " (counted(incident.cases, "case", "cases"))
                " failed together, as in an outage or a broken build. Its failures count against no case, and the gate does not excuse them for that."
            }
        }
        @if all.len() > 1 { (environments(&visit, &all, chosen)) }
        @if let [launch] = shown[..] { (tiles(&visit, launch, &all.sql)) }
        (failures)
    };
    Ok(page(&visit, Section::Launches, &format!("Launch {id}"), content))
}

fn environments(visit: &Visit, all: &Answer<Launch>, chosen: Option<&str>) -> Markup {
    let mut launches: Vec<_> = all.iter().collect();
    launches.sort_by_key(|launch| (std::cmp::Reverse(launch.gravity()), &launch.environment));
    let content = html! {
        table.cards {
            thead { tr { th { "Environment" } th { "Result" } th.number { "Cases" } th.number { "Failed" } th.number { "On retry" } th { "Job" } } }
            tbody { @for launch in launches { tr {
                td.lead {
                    a href=(launch.link(&visit.home).with(UNNAMED, if launch.environment.is_empty() { "true" } else { "" })) aria-current=[(chosen == Some(&launch.environment)).then_some("true")] {
                        (environment(&launch.environment))
                    }
                }
                td { (launch.badge()) }
                td.number data-label="Cases" { (count(launch.cases)) }
                td.number data-label="Failed" { (count(launch.failed)) }
                td.number data-label="On retry" { (count(launch.flaky_runs)) }
                td { (ci_link(launch.url.as_deref())) }
            } } }
        }
        @if chosen.is_some() { footer { a href=(launch_link(&visit.home, &all[0].launch_id, "")) { "See the failures of all" } } }
    };
    panel("Environments", "", &all.sql, content)
}

fn tiles(visit: &Visit, launch: &Launch, sql: &Link) -> Markup {
    let listed = |number| html! { a href=(visit.here.anchored("failures")) { (count(number)) } };
    let flagged = count(launch.flaky_cases.unwrap_or_default());
    html! {
        dl.tiles {
            (tile("Failed", sql, listed(launch.failed), format!("of {}", counted(launch.cases, "case", "cases"))))
            (tile("Passed on retry", sql, listed(launch.flaky_runs), "after a failed attempt"))
            (tile("Passed", sql, count(launch.passed), format!("and {} skipped", count(launch.skipped))))
            (tile("Flagged", sql, flagged, "by the rule, as of this launch"))
        }
    }
}
