//! A launch's failures, each with the gate's blame.

use std::collections::HashMap;

use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::{counted, duration};
use crate::pages::parts::marks::{self, Mark};
use crate::pages::parts::notices::main_branch_notice;
use crate::pages::parts::paging::Paging;
use crate::pages::parts::panels::{case_name, empty, panel};
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
struct Trouble {
    case_id: String,
    suite: String,
    name: String,
    environment: String,
    status: String,
    flaky_run: bool,
    retries: i64,
    duration_ms: Option<i64>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Blame {
    case_id: String,
    environment: String,
    blame: String,
    reason: String,
}

/// `was_red` tells whether the launch's counts have a failed attempt.
pub(super) async fn failures(
    visit: &Visit,
    id: &str,
    environment: Option<&str>,
    was_red: bool,
) -> Result<Markup, Refusal> {
    if was_red {
        tokio::spawn(visit.project.clone().plan_gate());
    }
    let arguments: Vec<_> =
        [("launch_id", id)].into_iter().chain(environment.map(|name| ("environment", name))).collect();
    let (trouble, notice) =
        (visit.ask::<Trouble>("launch_trouble", &arguments).await?, main_branch_notice(visit).await?);
    let paging = Paging::of(&visit.here).within(trouble.len());

    let failed = paging.cut(&trouble).iter().filter(|case| !case.flaky_run);
    let failed: Vec<_> = failed.map(|case| (case.environment.clone(), case.case_id.clone())).collect();
    let found = if failed.is_empty() { Ok(Vec::new()) } else { visit.blame::<Blame>(id, failed).await };
    // It reads the history, so may reach a limit. The failures must show all the same.
    let (found, missing) = found.map_or_else(|refusal| (Vec::new(), Some(refusal)), |found| (found, None));
    let blames: HashMap<_, _> = found.iter().map(|row| ((&row.environment, &row.case_id), row)).collect();
    let mut rows: Vec<_> = paging
        .cut(&trouble)
        .iter()
        .map(|case| (case, blames.get(&(&case.environment, &case.case_id)).copied()))
        .collect();
    rows.sort_by_key(|(case, found)| {
        (case.flaky_run, found.is_some_and(|found| found.blame != "this_change"))
    });

    let content = html! {
        @if trouble.is_empty() && was_red {
            (empty("Its attempts are no longer stored", "The counts above are kept when old attempts expire."))
        } @else if trouble.is_empty() {
            (empty(if environment.is_some() { "No failures in this environment" } else { "No failures" }, "No case failed, and none needed a retry."))
        } @else {
            (notice)
            table.cards.top-aligned {
                thead { tr { th { "Case" } th { "Result" } th { "Blame" } th.number.optional { "Duration" } } }
                tbody { @for (case, blame) in rows { (row(visit, case, blame)) } }
            }
            footer {
                a href=(visit.home.at("view").with("name", "gate/failures")) { "How the gate blames" }
                (paging.links(trouble.len(), "failures"))
            }
        }
    };
    Ok(html! {
        @if let Some(refusal) = missing { (refusal.in_place_of("Blame")) }
        (panel("Failures", "Each as the gate judges it by the history before this launch, then the passes on retry", &trouble.sql, content))
    })
}

fn row(visit: &Visit, case: &Trouble, blame: Option<&Blame>) -> Markup {
    let mark = if case.flaky_run { Mark::Retry } else { Mark::Fail };
    html! {
        tr {
            td.lead {
                (case_name(&visit.home, &case.case_id, &case.suite, &case.name))
                @if !case.environment.is_empty() { small { "In " (case.environment) } }
                @if let Some(message) = &case.message { (marks::message(message)) }
                @if let Some(found) = blame { small { (found.reason) } }
            }
            td { span.badges {
                (mark.badge(&case.status))
                @if case.retries > 0 { span.badge { (counted(case.retries, "retry", "retries")) } }
            } }
            td {
                @match blame.map(|found| found.blame.as_str()) {
                    Some("flake") => span.badge.retry { "↻ Known flake" },
                    Some("already_broken") => span.badge { "Already broken" },
                    Some(_) => span.badge.fail { "✕ This change" },
                    None => {},
                }
            }
            td.number.optional { (duration(case.duration_ms)) }
        }
    }
}
