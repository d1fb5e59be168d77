//! The page itself, with its range and its tiles.

use axum::response::Response;
use chrono::NaiveDate;
use maud::{Markup, html};
use serde::Deserialize;

use super::charts::{flakiness, retry_burden};
use super::lists::{SHORT, fix_first, most_retried, newly_flagged};
use crate::pages::link::Link;
use crate::pages::parts::format::{burden, count, counted, day, duration, percent};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::panels::{choices, no_results, tile};
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

const RANGES: [(&str, &str); 4] = [("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "1 year")];

#[derive(Deserialize)]
struct Headline {
    first_day: Option<NaiveDate>,
    last_day: Option<NaiveDate>,
    executions: i64,
    flaky_runs: i64,
    retry_ms: i64,
    flake_rate: Option<f64>,
    success_rate: Option<f64>,
    retry_burden: Option<f64>,
    first_attempt_failure_rate: Option<f64>,
    target_flake_rate: f64,
    cases: i64,
    flagged_cases: i64,
    open_defects: i64,
}

#[derive(Deserialize)]
struct FailedModel {
    name: String,
    error: String,
}

pub(crate) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let days = visit.here.get("days").and_then(|days| days.parse::<u32>().ok()).unwrap_or(30);
    let (days, short) = (days.clamp(1, 1000).to_string(), SHORT.to_string());
    let (range, few) = ([("days", days.as_str())], [("limit", short.as_str())]);

    let headline = visit.ask::<Headline>("overview", &range).await?;
    let Some(now @ &Headline { first_day: Some(first), last_day: Some(last), .. }) = headline.first() else {
        let content = html! { h1 { "Overview" } (no_results(visit.project.name())) };
        return Ok(page(&visit, Section::Overview, "Overview", content));
    };
    let flaky_days = visit.ask("flake_rate_by_day", &range).await?;
    let retry_days = visit.ask("retry_burden_by_day", &range).await?;
    let newly = match visit.settings().await?.show_newly_flagged {
        true => Some(visit.ask("newly_flagged", &range).await?),
        false => None,
    };
    let to_fix = visit.ask("fix_order", &few).await?;
    let retried = visit.ask("retry_burden_by_case", &few).await?;

    let failed = visit.ask::<FailedModel>("models", &[("failed", "true")]).await?;

    let content = html! {
        @for FailedModel { name, error } in failed.iter() {
            p.notice.wrong role="alert" {
                "The model " code { (name) } " has failed, and is not kept up: " (error) ". "
                "Add it again once it is mended, or recompute."
            }
        }
        div.heading {
            div {
                h1 { "Overview" }
                p.muted {
                    @if first < last { (day(first)) " to " }
                    (day(last)) " · " (counted(now.executions, "execution", "executions"))
                }
            }
            (choices("Time range", &visit.here, ("days", &days), RANGES))
        }
        (tiles(&visit, now, &headline.sql))
        div.columns.wide {
            (flakiness(&flaky_days, now.target_flake_rate))
            (retry_burden(&retry_days))
        }
        @if let Some(newly) = &newly { (newly_flagged(&visit, newly)) }
        div.columns.wide { (fix_first(&visit, &to_fix)) (most_retried(&visit, &retried)) }
    };
    Ok(page(&visit, Section::Overview, "Overview", content))
}

fn tiles(visit: &Visit, now: &Headline, sql: &Link) -> Markup {
    let target = percent(now.target_flake_rate);
    let against_target = html! {
        @match now.flake_rate {
            Some(rate) if rate > now.target_flake_rate => span.over { "▲ Above the " (target) " target" },
            Some(_) => span.within { "✓ Within the " (target) " target" },
            None => { "The target is " (target) },
        }
        br;
        (count(now.flaky_runs)) " passed on retry"
    };
    let first_tries =
        html! { "of executions passed" br; (percent(now.first_attempt_failure_rate)) " failed at first try" };
    let time = html! { "retries per execution" br; (duration(now.retry_ms)) " retrying" };
    let flagged =
        html! { a href=(visit.home.at("cases").with("show", "flagged")) { (count(now.flagged_cases)) } };
    let defects = html! {
        "of " (counted(now.cases, "case", "cases")) ", as of now" br;
        a href=(visit.home.at("defects")) { (counted(now.open_defects, "open defect", "open defects")) }
    };
    html! {
        dl.tiles {
            (tile("Flake rate", sql, percent(now.flake_rate), against_target))
            (tile("Success rate", sql, percent(now.success_rate), first_tries))
            (tile("Retry burden", sql, burden(now.retry_burden), time))
            (tile("Flagged flaky", sql, flagged, defects))
        }
    }
}
