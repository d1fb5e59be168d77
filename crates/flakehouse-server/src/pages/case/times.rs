//! How long a case takes.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::runs::{CHARTED, Run};
use crate::pages::parts::chart::{Chart, Shape, Slot};
use crate::pages::parts::format::{commit, counted, day, duration, measured};
use crate::pages::parts::panels::panel;
use crate::pages::visit::Answer;

#[derive(Deserialize)]
pub(super) struct Times {
    environment: Option<String>,
    runs: i64,
    median_ms: Option<f64>,
    p95_ms: Option<f64>,
    before_ms: Option<f64>,
    after_ms: Option<f64>,
    first_slow_commit: Option<String>,
    slower_since: Option<DateTime<Utc>>,
}

/// Nothing, if no pass was timed.
pub(super) fn chart(found: &Answer<Times>, history: &[Run]) -> Markup {
    let Some(times @ &Times { median_ms: Some(median), p95_ms: Some(p95), .. }) = found.first() else {
        return html! {};
    };
    let is_shown = |run: &&Run| {
        run.outcome.as_deref() == Some("pass") && times.environment.as_ref() == Some(&run.environment)
    };
    let slot = |run: &Run| {
        Some(Slot {
            value: Some(run.duration_ms? as f64),
            above: times.slower_since.is_some_and(|since| run.launch_time >= since),
            label: run.launch_time.format("%-d %b").to_string(),
            readout: format!("{}: {}", run.launch_time.format("%-d %b, %H:%M"), duration(run.duration_ms)),
            ..Slot::default()
        })
    };
    let mut slots: Vec<_> = history.iter().filter(is_shown).filter_map(slot).take(CHARTED).collect();
    slots.reverse();
    let (usual, name) = times.before_ms.map_or((median, "Median"), |before| (before, "Before:"));
    let chart = Chart {
        description: "The time of each pass. The table of runs has the figures.",
        shape: Shape::Bars,
        slots,
        limit: Some((usual, format!("{name} {}", measured(usual)))),
        reach: 5.0,
        flat: "Every pass took under a millisecond",
        unit: |time| if time < 1e3 { measured(time) } else { format!("{} s", time.round() / 1e3) },
    };
    let place = times
        .environment
        .as_ref()
        .filter(|name| !name.is_empty())
        .map_or(String::new(), |name| format!(" in {name}"));
    let about = format!(
        "Median {}, 95th percentile {}, over its last {}{place}",
        measured(median),
        measured(p95),
        counted(times.runs, "pass", "passes")
    );
    let content = html! {
        @if let (Some(before), Some(after), Some(since)) = (times.before_ms, times.after_ms, times.slower_since) {
            div.body { p {
                span.badge.retry { "▲ Slower" } " From " (measured(before)) " to " (measured(after)) " since " (day(since.date_naive()))
                @if let Some(sha) = &times.first_slow_commit { ", first on commit " (commit(sha)) } "."
            } }
        }
        (chart.draw())
    };
    panel("Duration", &about, &found.sql, content)
}
