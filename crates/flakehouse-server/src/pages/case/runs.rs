//! A case's runs: its score after each, and what happened in each.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::chart::{Chart, Shape, Slot};
use crate::pages::parts::format::{commit, counted, duration, moment, percent};
use crate::pages::parts::marks::{self, Mark};
use crate::pages::parts::paging::Paging;
use crate::pages::parts::panels::{choices, empty, launch_link, panel};
use crate::pages::visit::{Answer, Visit};

/// More runs than this would blur into one another.
pub(super) const CHARTED: usize = 120;

#[derive(Deserialize)]
pub(super) struct Run {
    launch_id: String,
    pub(super) launch_time: DateTime<Utc>,
    pub(super) environment: String,
    commit_sha: Option<String>,
    branch: Option<String>,
    source: String,
    status: String,
    pub(super) outcome: Option<String>,
    flaky_run: bool,
    retries: i64,
    pub(super) duration_ms: Option<i64>,
    flaky_score: Option<f64>,
    /// Null on a branch that does not count.
    flagged: Option<bool>,
    message: Option<String>,
    output: Option<String>,
    position: Option<i64>,
    started_at: Option<DateTime<Utc>>,
}

impl Run {
    /// Whether an attempt failed, and its report tells when in the job it ran.
    pub(super) fn failed_in_place(&self) -> bool {
        matches!(self.mark(), Mark::Fail | Mark::Retry)
            && (self.position.is_some() || self.started_at.is_some())
    }

    fn mark(&self) -> Mark {
        Mark::of(self.outcome.as_deref(), self.flaky_run)
    }
}

pub(super) fn chart(history: &Answer<Run>, threshold: u32) -> Markup {
    let counted_runs = history.iter().filter(|run| run.flagged.is_some()).take(CHARTED);
    let mut slots: Vec<_> = counted_runs
        .map(|run| Slot {
            value: run.flaky_score,
            whole: None,
            above: run.flagged == Some(true),
            mark: Some(run.mark()),
            label: run.launch_time.format("%-d %b").to_string(),
            readout: format!(
                "{}: {}, score {}",
                run.launch_time.format("%-d %b, %H:%M"),
                run.mark().words(),
                percent(run.flaky_score)
            ),
        })
        .collect();
    slots.reverse();
    let runs = counted(slots.len() as i64, "run", "runs");
    let about =
        format!("Over the last {runs}, under the present settings. It is shaded where the rule flags it.");
    let chart = Chart {
        description: "The flaky score after each run, against the threshold. The table of runs has the figures.",
        shape: Shape::Line,
        slots,
        limit: Some((f64::from(threshold) / 100.0, format!("Threshold {threshold}%"))),
        reach: 0.5,
        flat: "The score stayed at 0%",
        unit: |score| percent(score),
    };
    let content = html! {
        @if chart.slots.is_empty() {
            (empty("No run counts", "Its runs are on branches that the settings leave out, or they have expired."))
        } @else {
            (chart.draw())
            footer { (marks::legend()) }
        }
    };
    panel("Score over time", &about, &history.sql, content)
}

pub(super) fn table(visit: &Visit, history: &Answer<Run>) -> Markup {
    let show = visit.here.get("runs").unwrap_or("all");
    let wanted = |run: &&Run| show != "trouble" || matches!(run.mark(), Mark::Fail | Mark::Retry);
    let runs: Vec<_> = history.iter().filter(wanted).collect();
    let paging = Paging::of(&visit.here).within(runs.len());
    let filters = [("all", "All"), ("trouble", "Failed or retried")];
    let content = html! {
        div.body { div { (choices("Which runs", &visit.here.anchored("runs"), ("runs", show), filters)) } }
        @if runs.is_empty() {
            (empty("No such runs", "Only the attempts that are still stored are listed."))
        } @else {
            table.cards.top-aligned {
                thead { tr {
                    th { "Launch" } th { "Result" } th { "Time (UTC)" } th { "Branch" } th { "Commit" }
                    th.number { "Duration" } th.number { "Score" }
                } }
                tbody { @for run in paging.cut(&runs) { (row(visit, run)) } }
            }
            footer { (paging.links(runs.len(), "runs")) }
        }
    };
    panel("Runs", "Newest first, each with the message of its last failed attempt", &history.sql, content)
}

fn row(visit: &Visit, run: &Run) -> Markup {
    html! {
        tr {
            td.lead {
                a href=(launch_link(&visit.home, &run.launch_id, &run.environment)) { (run.launch_id) }
                " " span.muted { (run.environment) }
                @if let Some(message) = &run.message { (marks::message(message)) }
                @if let Some(output) = &run.output { details.message { summary { "Output" } pre tabindex="0" { (output) } } }
            }
            td { span.badges {
                (run.mark().badge(&run.status))
                @if run.retries > 0 { span.badge { (counted(run.retries, "retry", "retries")) } }
                @if run.source == "manual" { span.badge { "Manual" } }
            } }
            td.muted { (moment(run.launch_time)) }
            td { @if let Some(branch) = &run.branch { span.clip title=(branch) { (branch) } } }
            td { @if let Some(sha) = &run.commit_sha { (commit(sha)) } }
            td.number { (duration(run.duration_ms)) }
            td.number data-label="Score" { (percent(run.flaky_score)) }
        }
    }
}
