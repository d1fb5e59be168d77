//! The page itself: a case's figures, the rule's finding and the verdict.

use std::time::Duration;

use axum::extract::Path;
use axum::response::Response;
use chrono::{DateTime, Utc};
use futures::future::OptionFuture;
use maud::{Markup, html};
use serde::Deserialize;

use super::{causes, cost, decide, runs, times};
use crate::pages::link::Link;
use crate::pages::parts::format::{burden, commit, count, counted, day, duration, label, moment, percent};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::marks;
use crate::pages::parts::mutes::Mute;
use crate::pages::parts::panels::{issue_link, owners, panel, tile};
use crate::pages::refusal::Refusal;
use crate::pages::triage::Record;
use crate::pages::visit::{Answer, Visit};

/// How long the page waits for the suspects, once it has all else.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
pub(super) struct Case {
    pub(super) case_id: String,
    executions: i64,
    passes: i64,
    failures: i64,
    flaky_score: Option<f64>,
    flagged: bool,
    flaky_runs: i64,
    flake_rate: Option<f64>,
    retries: i64,
    retry_burden: Option<f64>,
    retry_ms: i64,
    first_attempt_failure_rate: Option<f64>,
    pub(super) archived: bool,
    pub(super) critical: bool,
    last_seen_at: DateTime<Utc>,
    why: String,
}

#[derive(Deserialize)]
struct Identity {
    case_id: String,
    suite: String,
    name: String,
    path: Option<String>,
    owners: Option<String>,
    issue_url: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    verdict: String,
    reason: String,
    since: Option<DateTime<Utc>>,
    runs: i64,
    failures: i64,
    runs_since: i64,
    failures_since: i64,
    failure_rate: Option<f64>,
    failure_rate_low: Option<f64>,
    failure_rate_high: Option<f64>,
    last_good_commit: Option<String>,
    first_bad_commit: Option<String>,
    flake_chance: Option<f64>,
    broken_environments: i64,
    flaky_environments: i64,
    gone: bool,
    unmerged: bool,
}

#[derive(Deserialize)]
struct InEnvironment {
    environment: String,
    verdict: String,
    failures: i64,
    runs: i64,
}

#[derive(Deserialize)]
struct Successor {
    case_id: String,
    name: String,
    command: String,
}

pub(crate) async fn show(
    visit: Visit,
    Path((_, case_id)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    let this = [("case_id", case_id.as_str())];
    let missing = || visit.missing(format!("This project has no case with the id “{case_id}”."));
    // The causes take longest, so the verdict that calls for them has a lane of its own.
    let diagnosis = async {
        let verdict = visit.ask::<Verdict>("case_verdict", &this).await?;
        let holds = |test: fn(&Verdict) -> bool| verdict.first().is_some_and(test);
        let is_failing = holds(|found| found.verdict != "stable" && !found.gone);
        let widespread = holds(|found| found.broken_environments + found.flaky_environments > 1);
        // These read the whole history, so may reach a limit. The page must then still serve for triage.
        let symptoms = OptionFuture::from(is_failing.then(|| visit.ask("symptoms", &this))).await;
        let places = OptionFuture::from(widespread.then(|| visit.ask("environment_verdicts", &this))).await;
        let successors =
            OptionFuture::from(holds(|found| found.gone).then(|| visit.ask("renamed_cases", &this))).await;
        Ok::<_, Refusal>((verdict, symptoms, places, successors))
    };
    let record = async {
        let identity = visit
            .ask::<Identity>("case_summary", &this)
            .await
            .map_err(|refusal| refusal.leading_to(visit.home.clone()))?;
        let found = visit.ask::<Case>("case", &this).await?;
        let decisions = visit.ask::<Record>("decisions", &this).await?;
        let is_claimed = decisions.iter().any(|record| record.action == "fixed" || record.action == "alias");
        Ok::<_, Refusal>((
            identity,
            found,
            decisions,
            cost::panels(&visit, &case_id, is_claimed).await,
            visit.ask::<runs::Run>("case_history", &this).await,
            visit.ask("case_duration", &this).await,
        ))
    };
    let (record, diagnosis) = tokio::join!(record, diagnosis);
    let ((identity, found, decisions, cost, history, times), (verdict, symptoms, places, successors)) =
        (record?, diagnosis?);
    let identity = identity.first().ok_or_else(missing)?;
    let Some(case) = found.first() else { return uncounted(&visit, identity).await };
    let was_muted = decisions.iter().any(|record| record.action == "mute" || record.action == "alias");
    let mutes = OptionFuture::from(was_muted.then(|| visit.ask::<Mute>("mutes", &this))).await.transpose()?;
    let mute = mutes.as_ref().and_then(|mutes| mutes.first());
    let triage = decide::panel(&visit, case, mute.is_some(), &decisions).await?;
    let was_tried = decisions.iter().any(|record| record.action == "isolate" || record.action == "alias");
    let tried =
        OptionFuture::from(was_tried.then(|| visit.ask("case_experiments", &this))).await.transpose()?;
    let has_order = history.as_ref().is_ok_and(|history| history.iter().any(runs::Run::failed_in_place));
    let suspects =
        OptionFuture::from(has_order.then(|| visit.ask_briefly("suspects", &this, PATIENCE))).await;
    let has_culprit = matches!(&suspects, Some(Ok(Some(found))) if !found.is_empty());
    let threshold = visit.settings().await?.threshold;

    let facts = html! {
        span.badges {
            @if case.flagged { (marks::score(case.flaky_score, true)) } @else { span.badge { "Not flagged" } }
            (marks::critical(case.critical))
            @if case.archived { span.badge { "Archived" } }
        }
        span { "Last run " (moment(case.last_seen_at)) " UTC" }
    };
    let content = html! {
        (heading(&visit, identity, facts))
        @if let Some(mute) = mute { (mute.notice()) }
        (cost)
        (tiles(case, &found.sql))
        div.columns {
            (panel("The rule", "", &found.sql, html! {
                div.body { p { b { @if case.flagged { "Flagged. " } @else { "Not flagged. " } } (case.why) } }
            }))
            (judgement(&verdict))
            @if let Some(tried) = &tried { (causes::experiment(&visit, tried)) }
            @if let Some(suspects) = &suspects { (causes::suspects(&visit, &case_id, suspects)) }
            @match &symptoms {
                Some(Ok(symptoms)) => (causes::likely_cause(symptoms, has_culprit)),
                Some(Err(refusal)) => (refusal.in_place_of("Likely cause")),
                None => {},
            }
            @match &places {
                Some(Ok(places)) => (by_environment(places)),
                Some(Err(refusal)) => (refusal.in_place_of("By environment")),
                None => {},
            }
            @match &successors {
                Some(Ok(successors)) => (renamed(&visit, successors)),
                Some(Err(refusal)) => (refusal.in_place_of("Renamed")),
                None => {},
            }
        }
        @if let Ok(history) = &history { (runs::chart(history, threshold)) }
        @match (&times, &history) {
            (Ok(times), Ok(history)) => (times::chart(times, history)),
            (Err(refusal), _) => (refusal.in_place_of("Duration")),
            _ => {},
        }
        (triage)
        @match &history {
            Ok(history) => (runs::table(&visit, history)),
            Err(refusal) => (refusal.in_place_of("Runs")),
        }
    };
    Ok(page(&visit, Section::Cases, &identity.name, content))
}

/// A case that has run only on branches that the settings leave out.
async fn uncounted(visit: &Visit, case: &Identity) -> Result<Response, Refusal> {
    let history = visit.ask("case_history", &[("case_id", &case.case_id)]).await?;
    let content = html! {
        (heading(visit, case, html! {}))
        p.notice {
            "This case has no score and no verdict, because none of its runs has been counted: see "
            a href=(visit.home.at("settings")) { "the Branches setting" } "."
        }
        (runs::table(visit, &history))
    };
    Ok(page(visit, Section::Cases, &case.name, content))
}

fn heading(visit: &Visit, case: &Identity, facts: Markup) -> Markup {
    html! {
        div.heading { div {
            @if !case.suite.is_empty() { p { a href=(visit.home.at("cases").with("search", &case.suite)) { (case.suite) } } }
            h1 { (case.name) }
            p.facts {
                (facts)
                span title=[&case.path] { (owners(case.owners.as_deref())) }
                span { "Id " code { (case.case_id) } }
                (issue_link(case.issue_url.as_deref()))
            }
        } }
    }
}

fn tiles(case: &Case, sql: &Link) -> Markup {
    let outcomes = format!("{} passed, {} failed", count(case.passes), count(case.failures));
    let rescued = format!("{} passed only on retry", count(case.flaky_runs));
    let retries = format!("{}, {}", counted(case.retries, "retry", "retries"), duration(case.retry_ms));
    let executions = format!("of the last {}", counted(case.executions, "execution", "executions"));
    html! {
        dl.tiles {
            (tile("Flaky score", sql, percent(case.flaky_score), outcomes))
            (tile("Flake rate", sql, percent(case.flake_rate), rescued))
            (tile("Retry burden", sql, burden(case.retry_burden), retries))
            (tile("Failed first try", sql, percent(case.first_attempt_failure_rate), executions))
        }
    }
}

fn judgement(verdict: &Answer<Verdict>) -> Markup {
    let content = html! {
        div.body {
            @if let Some(found) = verdict.first() {
                p { (marks::verdict(Some(&found.verdict))) " " (marks::absence(found.gone, found.unmerged)) " " (found.reason) }
                @if found.verdict == "flaky" && found.flake_chance.is_some() {
                    p { "Chance that its next run flakes: " b { (percent(found.flake_chance)) } "." }
                }
                @if found.failures > 0 {
                    p.muted {
                        "Failed in " (count(found.failures)) " of its last " (counted(found.runs, "run", "runs")) ": "
                        (percent(found.failure_rate)) " (95% interval " (percent(found.failure_rate_low)) " to "
                        (percent(found.failure_rate_high)) ")."
                    }
                    @if let Some(since) = found.since {
                        p.muted {
                            (label(&found.verdict)) " since " (day(since.date_naive()))
                            @if found.runs_since > 0 {
                                ": from then on it failed in " (count(found.failures_since)) " of "
                                (counted(found.runs_since, "run", "runs")) " on a main branch"
                            }
                            "."
                        }
                    }
                }
                @if let Some(bad) = &found.first_bad_commit {
                    p.facts {
                        @if let Some(good) = &found.last_good_commit { span { "Last good " (commit(good)) } }
                        span { "First bad " (commit(bad)) }
                    }
                }
            } @else {
                p.muted { "None yet. It is judged at its next upload on a branch that counts." }
            }
        }
    };
    panel("Verdict", "", &verdict.sql, content)
}

fn by_environment(places: &Answer<InEnvironment>) -> Markup {
    let content = html! {
        div.body {
            @for place in places.iter().filter(|place| place.verdict != "stable") {
                p {
                    (marks::verdict(Some(&place.verdict))) " " b { (place.environment) }
                    " failed in " (count(place.failures)) " of " (counted(place.runs, "run", "runs"))
                }
            }
        }
    };
    panel("By environment", "Where it is not stable", &places.sql, content)
}

fn renamed(visit: &Visit, successors: &Answer<Successor>) -> Markup {
    html! {
        @if let Some(successor) = successors.first() {
            (panel("Renamed", "", &successors.sql, html! {
                div.body {
                    p {
                        a href=(visit.home.at("cases").at(&successor.case_id)) { (successor.name) }
                        " began as this case ended. If they are one test, carry the history over:"
                    }
                    p { code { (successor.command) } }
                }
            }))
        }
    }
}
