//! The cases whose flag or defect a change would change.

use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::parts::format::{NONE, count, counted, percent};
use crate::pages::parts::panels::{case_name, empty, panel};
use crate::pages::visit::{Answer, Visit};

/// The most cases that a preview lists.
const LISTED: usize = 200;

#[derive(Deserialize)]
pub(super) struct FlagChange {
    case_id: String,
    suite: String,
    name: String,
    change: String,
    present_score: Option<f64>,
    flaky_score: Option<f64>,
    executions: Option<i64>,
    failures: Option<i64>,
    defect: Option<String>,
}

pub(super) fn preview(visit: &Visit, changes: &[(String, String)], cases: &Answer<FlagChange>) -> Markup {
    let flags = |change| cases.iter().filter(|case| case.change == change).count() as i64;
    // A defect that is replaced both closes and opens.
    let defects = |other| {
        cases.iter().filter(|case| case.defect.as_ref().is_some_and(|defect| defect != other)).count() as i64
    };
    let figure = |number: Option<i64>| number.map_or(NONE.into(), count);
    let content = html! {
        div.body { p role="status" {
            @if changes.is_empty() { "With no setting changed" } @else { "With" }
            @for (key, value) in changes { " " code { (key) "=" (value) } }
            ", a recompute would flag " b { (counted(flags("flagged"), "more case", "more cases")) }
            " and clear " b { (counted(flags("cleared"), "case", "cases")) } ". It would open "
            b { (counted(defects("closed"), "defect", "defects")) } " and close " b { (count(defects("opened"))) } "."
        } }
        @if cases.is_empty() {
            (empty("The same cases stay flagged, with the same open defects", "To flag more of them, lower the threshold."))
        } @else {
            table.cards {
                thead { tr {
                    th { "Case" } th { "Flag" } th { "Defect" } th.number { "Score now" } th.number { "New score" }
                    th.number { "Failed" }
                } }
                tbody {
                    @for case in cases.iter().take(LISTED) {
                        tr {
                            td.lead { (case_name(&visit.home, &case.case_id, &case.suite, &case.name)) }
                            td { @if case.change == "flagged" { span.badge.flagged { "Flagged" } } @else if case.change == "cleared" { span.badge { "Cleared" } } }
                            td { @if let Some(defect) = &case.defect { span.badge.accent[defect != "closed"] { "Defect " (defect) } } }
                            td.number data-label="Now" { (percent(case.present_score)) }
                            td.number data-label="New" { (percent(case.flaky_score)) }
                            td.number data-label="Failed" { (figure(case.failures)) " of " (figure(case.executions)) }
                        }
                    }
                }
            }
            @if cases.len() > LISTED {
                footer { span { "The first " (LISTED) ". " code { "flakehouse recompute --dry-run" } " lists all." } }
            }
        }
    };
    panel("Preview", "Nothing is saved yet.", &cases.sql, content)
}
