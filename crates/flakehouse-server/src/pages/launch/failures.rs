//! A launch's failures, each with the gate's blame.

use std::collections::HashMap;

use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::{count, counted, duration};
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

/// Whose fault a failure is, in the order in which people must look at them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    ThisChange,
    Incident,
    AlreadyBroken,
    Flake,
}

impl Cause {
    fn badge(self) -> Markup {
        html! {
            @match self {
                Self::ThisChange => span.badge.fail { "✕ This change" },
                Self::Incident => span.badge.fail { "✕ Incident" },
                Self::AlreadyBroken => span.badge { "Already broken" },
                Self::Flake => span.badge.retry { "↻ Known flake" },
            }
        }
    }
}

/// `was_red` tells whether the launch's counts have a failed attempt, and `incidents` in which environments it is one.
pub(super) async fn failures(
    visit: &Visit,
    (id, environment): (&str, Option<&str>),
    was_red: bool,
    incidents: &[&str],
) -> Result<Markup, Refusal> {
    if was_red {
        tokio::spawn(visit.project.clone().plan_gate());
    }
    let named = environment.filter(|name| !name.is_empty()).map(|name| ("environment", name));
    let arguments: Vec<_> = [("launch_id", id)].into_iter().chain(named).collect();
    let (answer, notice) =
        (visit.ask::<Trouble>("launch_trouble", &arguments).await?, main_branch_notice(visit).await?);
    let trouble: Vec<_> =
        answer.iter().filter(|case| environment.is_none_or(|name| case.environment == name)).collect();
    let paging = Paging::of(&visit.here).within(trouble.len());

    let failed = trouble.iter().filter(|case| !case.flaky_run);
    let failed: Vec<_> = failed.map(|case| (case.environment.clone(), case.case_id.clone())).collect();
    let found = if failed.is_empty() { Ok(Vec::new()) } else { visit.blame::<Blame>(id, failed).await };
    // It reads the history, so may reach a limit. The failures must show all the same.
    let (found, missing) = found.map_or_else(|refusal| (Vec::new(), Some(refusal)), |found| (found, None));
    let blames: HashMap<_, _> = found.iter().map(|row| ((&row.environment, &row.case_id), row)).collect();
    let judged = |case: &Trouble| {
        let found = blames.get(&(&case.environment, &case.case_id))?;
        let cause = match found.blame.as_str() {
            "flake" => Cause::Flake,
            "already_broken" => Cause::AlreadyBroken,
            _ if incidents.contains(&case.environment.as_str()) => Cause::Incident,
            _ => Cause::ThisChange,
        };
        Some((cause, found.reason.clone()))
    };
    let mut rows: Vec<_> = trouble.iter().map(|&case| (case, judged(case))).collect();
    rows.sort_by_key(|(case, found)| (case.flaky_run, found.as_ref().map(|found| found.0)));
    let causes: Vec<_> = rows.iter().filter_map(|(_, found)| Some(found.as_ref()?.0)).collect();

    let content = html! {
        @if trouble.is_empty() && was_red {
            (empty("Its attempts are no longer stored", "The counts above are kept when old attempts expire."))
        } @else if trouble.is_empty() {
            (empty(if environment.is_some() { "No failures in this environment" } else { "No failures" }, "No case failed, and none needed a retry."))
        } @else {
            (notice)
            @if causes.len() > 1 {
                p.facts.counts {
                    @for same in causes.chunk_by(PartialEq::eq) { span { (same[0].badge()) " " b { (count(same.len() as i64)) } } }
                }
            }
            table.cards.top-aligned {
                thead { tr { th { "Case" } th { "Result" } th { "Blame" } th.number.optional { "Duration" } } }
                tbody { @for (case, blame) in paging.cut(&rows) { (row(visit, case, blame.as_ref())) } }
            }
            footer {
                a href=(visit.home.at("view").with("name", "gate/failures")) { "How the gate blames" }
                (paging.links(trouble.len(), "failures"))
            }
        }
    };
    Ok(html! {
        @if let Some(refusal) = missing { (refusal.in_place_of("Blame")) }
        (panel("Failures", "Each as the gate judges it by the history before this launch, then the passes on retry", &answer.sql, content))
    })
}

fn row(visit: &Visit, case: &Trouble, blame: Option<&(Cause, String)>) -> Markup {
    let mark = if case.flaky_run { Mark::Retry } else { Mark::Fail };
    html! {
        tr {
            td.lead {
                (case_name(&visit.home, &case.case_id, &case.suite, &case.name))
                @if !case.environment.is_empty() { small { "In " (case.environment) } }
                @if let Some(message) = &case.message { (marks::message(message)) }
                @if let Some((_, reason)) = blame { small { (reason) } }
            }
            td { span.badges {
                (mark.badge(&case.status))
                @if case.retries > 0 { span.badge { (counted(case.retries, "retry", "retries")) } }
            } }
            td { @if let Some((cause, _)) = blame { (cause.badge()) } }
            td.number.optional { (duration(case.duration_ms)) }
        }
    }
}
