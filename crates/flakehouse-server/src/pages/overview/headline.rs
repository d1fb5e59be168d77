//! The page itself, with its range and its tiles.

use axum::response::Response;
use chrono::NaiveDate;
use futures::future::OptionFuture;
use maud::{Markup, html};
use serde::Deserialize;

use super::charts::{flakiness, retry_burden};
use super::lists::{SHORT, excerpt, most_retried, newly_flagged};
use crate::pages::fix::{broken_table, flakes_table, in_clusters, owners_table};
use crate::pages::link::Link;
use crate::pages::parts::filters::filter_form;
use crate::pages::parts::format::{NONE, burden, count, counted, day, duration, percent, percent_beside};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::mutes::muted;
use crate::pages::parts::notices::{detector_notice, main_branch_notice, outdated_notice};
use crate::pages::parts::panels::{no_results, none_found, tile};
use crate::pages::parts::trend::trend;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

#[derive(Deserialize)]
struct Headline {
    first_day: Option<NaiveDate>,
    last_day: Option<NaiveDate>,
    executions: i64,
    flaky_runs: i64,
    retries_recorded: bool,
    retry_ms: i64,
    flake_rate: Option<f64>,
    success_rate: Option<f64>,
    retry_burden: Option<f64>,
    first_attempt_failure_rate: Option<f64>,
    target_flake_rate: f64,
    cases: i64,
    flagged_cases: i64,
    open_defects: i64,
    flaky_cases: i64,
    broken_cases: i64,
    launches: i64,
    red_launches: i64,
    red_by_flakes: i64,
    failed_by_flakes: i64,
    red_by_flakes_rate: Option<f64>,
}

#[derive(Deserialize)]
struct FailedModel {
    name: String,
    error: String,
}

pub(crate) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let (days, short) = (visit.days(), SHORT.to_string());
    let (range, few, all) =
        (visit.filters(&[("days", &days)]), visit.filters(&[("limit", &short)]), visit.filters(&[]));

    let owner: Vec<_> = all.iter().copied().filter(|(key, _)| *key == "owner").collect();
    let (newly, owners) = (visit.settings().await?.show_newly_flagged, visit.has_owners().await?);
    // Two at a time, since each takes one of the server's places for queries. The first computes the blame,
    // and those that need none run meanwhile.
    let costs = async {
        Ok::<_, Refusal>((
            visit.ask("fix_first", &range).await?,
            visit.ask::<Headline>("overview", &range).await?,
            OptionFuture::from(owners.then(|| visit.ask("owners", &range))).await.transpose()?,
        ))
    };
    let others = async {
        let (filters, broken) = (filter_form(&visit).await?, visit.ask("broken_cases", &all).await?);
        let days =
            (visit.ask("flake_rate_by_day", &range).await?, visit.ask("retry_burden_by_day", &range).await?);
        let newly =
            OptionFuture::from(newly.then(|| visit.ask("newly_flagged", &range))).await.transpose()?;
        Ok((
            (filters, broken),
            days,
            newly,
            visit.ask("retry_burden_by_case", &few).await?,
            html! { (outdated_notice(&visit).await?) (detector_notice(&visit).await?) },
            visit.ask("mutes", &owner).await?,
            trend(&visit).await?,
        ))
    };
    let (
        (to_fix, headline, owners),
        ((filters, broken), (flaky_days, retry_days), newly, retried, advice, mutes, trend),
    ) = tokio::try_join!(costs, others)?;
    let Some(now) = headline.first().filter(|now| now.last_day.is_some() || now.launches > 0) else {
        let content = html! {
            h1 { "Overview" }
            @if all.is_empty() && !visit.cautions.nothing_counts {
                (no_results(&visit))
            } @else {
                (filters)
                section.panel { (none_found(&visit, "", "")) }
            }
        };
        return Ok(page(&visit, Section::Overview, "Overview", content));
    };
    let (failed, notice) = tokio::try_join!(
        visit.ask::<FailedModel>("models", &[("failed", "true")]),
        main_branch_notice(&visit)
    )?;

    let clusters = in_clusters(&visit, &range, &to_fix).await;

    let content = html! {
        @for FailedModel { name, error } in failed.iter() {
            p.notice.wrong role="alert" {
                "The model " code { (name) } " has failed, and is not kept up: " (error) ". "
                "Add it again once it is fixed, or recompute."
            }
        }
        div.heading {
            div {
                h1 { "Overview" }
                p.muted {
                    @if let Some((first, last)) = now.first_day.zip(now.last_day) {
                        @if first < last { (day(first)) " to " }
                        (day(last)) " · " (counted(now.executions, "execution", "executions"))
                    } @else {
                        "The attempts of this range have expired. Its trend and its costs are kept."
                    }
                }
            }
            div.toolbar { (filters) (visit.ranges()) }
        }
        (notice)
        (advice)
        (tiles(&visit, now, &headline.sql))
        (trend)
        div.columns.uneven {
            (excerpt(&visit, ("Fix first", "Critical cases, then flakes by their cost in this range", "flakes"), clusters.as_ref().unwrap_or(&to_fix), |rows| flakes_table(&visit, rows, &to_fix, false)))
            (excerpt(&visit, ("Broken", "Failing on a main branch, with no recovery", "broken"), &broken, |rows| broken_table(&visit, rows, false)))
        }
        (muted(&visit, &mutes))
        @if now.retries_recorded {
            div.columns.wide {
                (flakiness(&flaky_days, now.target_flake_rate))
                (retry_burden(&retry_days))
            }
        }
        @if let Some(owners) = &owners {
            (excerpt(&visit, ("By owner", "Flake rate over the rule’s window, and cost in this range", "owners"), owners, |rows| owners_table(&visit, rows)))
        }
        @if let Some(newly) = &newly { (newly_flagged(&visit, newly)) }
        (most_retried(&visit, &retried))
    };
    Ok(page(&visit, Section::Overview, "Overview", content))
}

fn tiles(visit: &Visit, now: &Headline, sql: &Link) -> Markup {
    let target = percent(now.target_flake_rate);
    let against_target = html! {
        @match now.flake_rate {
            Some(rate) if rate > now.target_flake_rate => span.over { "▲ Above the " (target) " target" },
            Some(_) if now.flaky_runs == 0 && now.failed_by_flakes > 0 => "No retry caught the flakes",
            Some(_) => span.within { "✓ Within the " (target) " target" },
            None => { "The target is " (target) },
        }
        br;
        (count(now.flaky_runs)) " passed on retry"
    };
    let red = html! {
        (count(now.red_by_flakes)) " of " (counted(now.launches, "launch", "launches")) br;
        (count(now.red_launches)) " red in all, " (count(now.failed_by_flakes)) " with a flake"
    };
    let first_tries =
        html! { "of executions passed" br; (percent(now.first_attempt_failure_rate)) " failed at first try" };
    let time = html! { "retries per execution" br; (duration(now.retry_ms)) " retrying" };
    let cases = |key: &str, value: &str, text: String| html! { a href=(visit.filtered("cases").with(key, value)) { (text) } };
    let defects = html! {
        "of " (counted(now.cases, "case", "cases")) " · "
        a href=(visit.filtered("defects")) { (counted(now.open_defects, "open defect", "open defects")) } br;
        "To fix: " a href=(visit.filtered("flakes")) { (count(now.flaky_cases)) " flaky" }
        " and " (cases("verdict", "broken", format!("{} broken", count(now.broken_cases))))
    };
    html! {
        dl.tiles {
            (tile("Red through flakes", sql, html! { a href=(visit.filtered("flakes")) { (percent(now.red_by_flakes_rate)) } }, red))
            @if now.retries_recorded {
                (tile("Flake rate", sql, cases("show", "retried", percent_beside(now.flake_rate, now.target_flake_rate)), against_target))
                (tile("Retry burden", sql, cases("sort", "retry_time", burden(now.retry_burden)), time))
            } @else {
                (tile("Flake rate", sql, NONE, "No retries are recorded in this range, so it cannot show flakes"))
            }
            (tile("Success rate", sql, cases("show", "failed", percent(now.success_rate)), first_tries))
            (tile("Flagged", sql, cases("show", "flagged", count(now.flagged_cases)), defects))
        }
    }
}
