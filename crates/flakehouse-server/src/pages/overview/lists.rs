//! The short lists of cases to start with.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::{count, duration, moment};
use crate::pages::parts::marks;
use crate::pages::parts::panels::{case_name, none_found, panel};
use crate::pages::visit::{Answer, Visit};

/// The rows of each short list.
pub(super) const SHORT: usize = 5;

#[derive(Deserialize)]
pub(super) struct NewlyFlagged {
    case_id: String,
    suite: String,
    name: String,
    flaky_score: Option<f64>,
    flagged: bool,
    verdict: Option<String>,
    passes: i64,
    failures: i64,
    opened_at: DateTime<Utc>,
}

#[derive(Deserialize)]
pub(super) struct Retried {
    case_id: String,
    suite: String,
    name: String,
    retries: i64,
    retry_ms: i64,
}

pub(super) fn newly_flagged(visit: &Visit, cases: &Answer<NewlyFlagged>) -> Markup {
    let content = html! {
        @if cases.is_empty() {
            (none_found(visit, "Nothing new in this range", "A case appears here when a check opens a defect for it. Try a longer range."))
        } @else {
            table.cards {
                thead { tr { th { "Case" } th { "Score and verdict" } th.number { "Passed" } th.number { "Failed" } th { "Flagged (UTC)" } } }
                tbody {
                    @for case in cases.iter().take(SHORT) {
                        tr {
                            td.lead { (case_name(&visit.home, &case.case_id, &case.suite, &case.name)) }
                            td { (marks::score(case.flaky_score, case.flagged)) " " (marks::verdict(case.verdict.as_deref())) }
                            td.number data-label="Passed" { (count(case.passes)) }
                            td.number data-label="Failed" { (count(case.failures)) }
                            td.muted data-label="Flagged" { (moment(case.opened_at)) }
                        }
                    }
                }
            }
            @if cases.len() > SHORT {
                footer { a href=(visit.home.at("defects")) { (count((cases.len() - SHORT) as i64)) " more under Defects" } }
            }
        }
    };
    panel("Newly flagged", "Cases whose defect opened in this range and is still open", &cases.sql, content)
}

/// The first rows of a list that has a `page` of its own.
pub(super) fn excerpt<T>(
    visit: &Visit,
    (title, about, page): (&str, &str, &str),
    rows: &Answer<T>,
    table: impl Fn(&[T]) -> Markup,
) -> Markup {
    let whole = visit.filtered(page);
    let content = html! {
        (table(&rows[..rows.len().min(SHORT)]))
        @if !rows.is_empty() { footer { a href=(whole) { "See all " (count(rows.len() as i64)) } } }
    };
    panel(title, about, &rows.sql, content)
}

pub(super) fn most_retried(visit: &Visit, cases: &Answer<Retried>) -> Markup {
    let content = html! {
        @if cases.is_empty() {
            (none_found(visit, "No retries", "If your runner retries, have it report every attempt, not only the last."))
        } @else {
            table.cards {
                thead { tr { th { "Case" } th.number { "Retries" } th.number { "Time" } } }
                tbody {
                    @for case in cases.iter() {
                        tr {
                            td.lead { (case_name(&visit.home, &case.case_id, &case.suite, &case.name)) }
                            td.number data-label="Retries" { (count(case.retries)) }
                            td.number data-label="Time" { (duration(case.retry_ms)) }
                        }
                    }
                }
            }
        }
    };
    panel("Costliest retries", "Time spent retrying, over each case’s window", &cases.sql, content)
}
