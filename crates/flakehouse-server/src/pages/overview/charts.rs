//! The figures by day.

use chrono::NaiveDate;
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::chart::{Chart, Shape, Slot};
use crate::pages::parts::format::{burden, count, counted, day, decimal, duration, percent, percent_beside};
use crate::pages::parts::panels::panel;
use crate::pages::visit::Answer;

#[derive(Deserialize)]
pub(super) struct FlakyDay {
    date: NaiveDate,
    executions: i64,
    flaky_runs: i64,
    flake_rate: Option<f64>,
    above_target: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct RetryDay {
    date: NaiveDate,
    retries: i64,
    retry_burden: Option<f64>,
    retry_ms: i64,
}

/// A slot for every day from the first row's to the last's, so that a quiet day leaves a gap.
fn by_day<T>(rows: &[T], date: fn(&T) -> NaiveDate, slot: impl Fn(&T) -> Slot) -> Vec<Slot> {
    let (Some(first), Some(last)) = (rows.first().map(date), rows.last().map(date)) else {
        return Vec::new();
    };
    let slots = first.iter_days().take_while(|today| *today <= last).map(|today| {
        let found = rows.binary_search_by_key(&today, date).map(|index| slot(&rows[index]));
        let found = found.unwrap_or_else(|_| Slot { readout: "no launches".into(), ..Slot::default() });
        let label = today.format("%-d %b").to_string();
        Slot { readout: format!("{label}: {}", found.readout), label, ..found }
    });
    slots.collect()
}

/// A chart's figures as a table, newest first.
fn figures(headings: [&str; 3], rows: impl DoubleEndedIterator<Item = (NaiveDate, [String; 3])>) -> Markup {
    html! {
        details.figures {
            summary { "Show as a table" }
            table {
                thead { tr { th { "Day" } @for heading in headings { th.number { (heading) } } } }
                tbody {
                    @for (date, cells) in rows.rev() {
                        tr { td { (day(date)) } @for cell in cells { td.number { (cell) } } }
                    }
                }
            }
        }
    }
}

pub(super) fn flakiness(days: &Answer<FlakyDay>, target: f64) -> Markup {
    let slot = |day: &FlakyDay| Slot {
        value: day.flake_rate,
        above: day.above_target == Some(true),
        readout: format!(
            "{}, {} of {}",
            percent_beside(day.flake_rate, target),
            count(day.flaky_runs),
            count(day.executions)
        ),
        ..Slot::default()
    };
    let chart = Chart {
        description: "Each day's flake rate against the target. A table of the figures follows.",
        shape: Shape::Bars,
        slots: by_day(days, |day| day.date, slot),
        limit: Some((target, format!("Target {}", percent(target)))),
        reach: 0.005,
        flat: "Nothing passed on retry in this range",
        unit: |rate| percent(rate),
    };
    let rows = days.iter().map(|day| {
        (day.date, [count(day.executions), count(day.flaky_runs), percent_beside(day.flake_rate, target)])
    });
    let content = html! { (chart.draw()) (figures(["Executions", "Flaky runs", "Flake rate"], rows)) };
    panel("Flakiness by day", "The share of executions that passed only on retry", &days.sql, content)
}

pub(super) fn retry_burden(days: &Answer<RetryDay>) -> Markup {
    let slot = |day: &RetryDay| Slot {
        value: day.retry_burden,
        readout: format!(
            "{}, {}, {}",
            burden(day.retry_burden),
            counted(day.retries, "retry", "retries"),
            duration(day.retry_ms)
        ),
        ..Slot::default()
    };
    let chart = Chart {
        description: "Each day's retries per execution. A table of the figures follows.",
        shape: Shape::Bars,
        slots: by_day(days, |day| day.date, slot),
        limit: None,
        reach: 0.005,
        flat: "Nothing was retried in this range",
        unit: |value| decimal(value, 3),
    };
    let rows = days
        .iter()
        .map(|day| (day.date, [count(day.retries), duration(day.retry_ms), burden(day.retry_burden)]));
    let content = html! { (chart.draw()) (figures(["Retries", "Time", "Per execution"], rows)) };
    panel("Retry Burden", "Retries per execution, by day", &days.sql, content)
}
