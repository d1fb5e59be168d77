//! The trend's chart, for the project or for one owner.

use chrono::{Days, Months, NaiveDate};
use maud::{Markup, html};

use super::chart::{Chart, Shape, Slot};
use super::format::{count, counted, day, duration, label, percent};
use super::panels::panel;
use crate::digest::TrendRow;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

/// The first day of the next `period`.
fn next(first: NaiveDate, period: &str) -> Option<NaiveDate> {
    match period {
        "day" => first.succ_opt(),
        "week" => first.checked_add_days(Days::new(7)),
        _ => first.checked_add_months(Months::new(1)),
    }
}

/// The panel, under the page's range and filters.
pub(crate) async fn trend(visit: &Visit) -> Result<Markup, Refusal> {
    let (days, period) = (
        visit.days(),
        match visit.length_in_days() {
            ..=31 => "day",
            32..=400 => "week",
            _ => "month",
        },
    );
    let rows = visit.ask::<TrendRow>("trend", &visit.filters(&[("days", &days), ("period", period)])).await?;
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(html! {}) };
    let periods = std::iter::successors(Some(first.period), |&start| next(start, period));
    let slots = periods.take_while(|start| *start <= last.period).map(|start| {
        let found = rows.iter().find(|row| row.period == start);
        let label = start.format(if period == "month" { "%b %Y" } else { "%-d %b" }).to_string();
        let readout = found.map_or("no launches".into(), |row| {
            let launches = counted(row.launches, "launch", "launches");
            let (rate, alone, any) =
                (percent(row.red_by_flakes_rate), count(row.red_by_flakes), count(row.failed_by_flakes));
            format!("{rate}, {alone} of {launches}; {any} with a flake")
        });
        Slot {
            whole: found.and_then(|row| row.failed_by_flakes_rate),
            value: found.and_then(|row| row.red_by_flakes_rate),
            readout: format!("{label}: {readout}"),
            label,
            ..Slot::default()
        }
    });
    let chart = Chart {
        description: "The share of launches that flakes made red, in each period. A table of the figures follows.",
        shape: Shape::Bars,
        slots: slots.collect(),
        limit: None,
        reach: 0.05,
        flat: "No flake failed a launch in this range",
        unit: |rate| percent(rate),
    };
    let content = html! {
        (chart.draw())
        details.figures {
            summary { "Show as a table" }
            table.cards {
                thead { tr { th { (label(period)) } @for heading in HEADINGS { th.number { (heading) } } } }
                tbody { @for row in rows.iter().rev() {
                    @let until = next(row.period, period).unwrap_or(row.period);
                    @let counts = [row.launches, row.red_launches, row.failed_by_flakes, row.red_by_flakes, row.flaky_cases, row.new_flakes, row.fixed_flakes];
                    tr {
                        td.lead { a href=(visit.here.with("page", "").with("since", row.period).with("until", until)) { (day(row.period)) } }
                        @for (heading, figure) in HEADINGS.iter().zip(counts.map(count).into_iter().chain([duration(row.ci_ms)])) {
                            td.number data-label=(heading) { (figure) }
                        }
                    }
                } }
            }
        }
    };
    Ok(panel(
        "Trend",
        &format!(
            "The share of launches in which only flakes failed, by {period}. Pale: something else failed too."
        ),
        &rows.sql,
        content,
    ))
}

const HEADINGS: [&str; 8] =
    ["Launches", "Red", "With a flake", "Only flakes", "Cases that flaked", "New", "Fixed", "CI time"];
