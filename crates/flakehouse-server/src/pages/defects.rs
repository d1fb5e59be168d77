//! The defects, to filter and triage.

use std::collections::HashMap;

use axum::response::Response;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::filters::filter_form;
use super::parts::format::{count, label, moment};
use super::parts::layout::{Section, page};
use super::parts::marks;
use super::parts::paging::Paging;
use super::parts::panels::{choices, empty, issue_link, none_found, sql_link};
use super::refusal::Refusal;
use super::triage::{self, Action};
use super::visit::Visit;

#[derive(Deserialize)]
pub(super) struct Defect {
    pub(super) defect_id: String,
    case_id: String,
    suite: String,
    title: String,
    severity: String,
    category: String,
    pub(super) status: String,
    pub(super) opened_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
    close_reason: Option<String>,
    issue_url: Option<String>,
    verdict: Option<String>,
}

impl Defect {
    pub(super) fn is_open(&self) -> bool {
        self.status == "open"
    }

    pub(super) fn was_closed_by_hand(&self) -> bool {
        matches!(self.close_reason.as_deref(), Some("manual" | "false_positive"))
    }

    /// When and why it closed, if it did.
    pub(super) fn ending(&self) -> Markup {
        let why = self.close_reason.as_deref().map(|reason| match reason {
            "cleared" => "cleared by a check",
            "manual" | "false_positive" => "by a person",
            "archived" => "case archived",
            other => other,
        });
        html! { @if let Some(time) = self.closed_at { (moment(time)) @if let Some(why) = why { " · " (why) } } }
    }
}

#[derive(Deserialize)]
struct Counts {
    category: String,
    open: i64,
    closed: i64,
    false_positive: i64,
}

pub(super) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let here = &visit.here;
    let (status, category) = (here.get("status").unwrap_or("open"), here.get("category"));
    // An open defect is its case's latest. Of the others, only the whole list tells.
    let needs_all = ["closed", "false_positive", "all"].contains(&status) || !visit.keep.is_empty();
    let filters = [("status", (!needs_all).then_some(status)), ("category", category)];
    let arguments: Vec<_> = filters.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let (all, filter) =
        (visit.ask::<Defect>("defects", &visit.filters(&arguments)).await?, filter_form(&visit).await?);
    let sql = all.sql.with("status", if status == "all" { "" } else { status });
    let latest: HashMap<_, _> = all.iter().rev().map(|defect| (&defect.case_id, &defect.defect_id)).collect();
    let is_kept = |defect: &Defect| visit.keep.split(',').any(|id| id == defect.defect_id);
    let defects: Vec<_> =
        all.iter().filter(|defect| status == "all" || defect.status == status || is_kept(defect)).collect();
    let counts = visit.ask::<Counts>("defect_counts", &visit.filters(&[])).await?;

    let tab = |status: &'static str, of: fn(&Counts) -> i64| {
        let chosen = counts.iter().filter(|row| category.is_none_or(|category| row.category == category));
        (status, html! { (label(status)) " " span.muted { (count(chosen.map(of).sum())) } })
    };
    let statuses = [
        tab("open", |row| row.open),
        tab("closed", |row| row.closed),
        tab("false_positive", |row| row.false_positive),
        ("all", html! { "All" }),
    ];
    let categories = counts.iter().map(|row| (row.category.as_str(), row.category.as_str()));
    let categories = [("", "All categories")].into_iter().chain(categories);
    let paging = Paging::of(here).within(defects.len());

    let ending = match status {
        "open" if visit.may_edit() => "Triage",
        "all" if visit.may_edit() => "Closed (UTC), or triage",
        _ => "Closed (UTC)",
    };

    let content = html! {
        div.heading { div {
            h1 { "Defects" }
            p.muted {
                "One opens when a check finds a case flaky, and closes when a check no longer does. "
                (sql_link(&sql, "the defects"))
            }
        } }
        div.toolbar {
            div.actions { (choices("Status", here, ("status", status), statuses)) (sql_link(&counts.sql, "the counts")) }
            (choices("Category", here, ("category", category.unwrap_or_default()), categories))
            (filter)
        }
        section.panel {
            @if defects.is_empty() {
                (nothing(&visit, counts.is_empty(), status))
            } @else {
                table.cards {
                    thead { tr {
                        th { "Defect" } th { "Status and verdict" } th.optional { "Severity" } th.optional { "Category" }
                        th { "Opened (UTC)" } th.number { (ending) }
                    } }
                    tbody { @for defect in paging.cut(&defects) { (row(&visit, defect, *latest[&defect.case_id] == defect.defect_id)) } }
                }
                footer {
                    @if visit.may_edit() {
                        "A case that stays flagged gets a new defect at its next upload. Archive it to stop that."
                    } @else {
                        "Closing a defect or archiving a case needs an editor’s token."
                    }
                    (paging.links(defects.len(), "content"))
                }
            }
        }
    };
    Ok(page(&visit, Section::Defects, "Defects", content))
}

fn row(visit: &Visit, defect: &Defect, is_latest: bool) -> Markup {
    let is_decided = visit.keep.split(',').next() == Some(&defect.defect_id);
    let actions = [Action::Close, Action::FalsePositive, Action::Archive];
    html! {
        tr id=[is_decided.then_some("decided")] {
            td.lead {
                a href=(visit.home.at("cases").at(&defect.case_id)) { (defect.title) }
                small { @if !defect.suite.is_empty() { (defect.suite) " · " } (defect.defect_id) " " (issue_link(defect.issue_url.as_deref())) }
            }
            td.status {
                (marks::defect_status(&defect.status)) " " (marks::verdict(defect.verdict.as_deref()))
                // It stands apart from the other buttons, so that a second click meets neither.
                @if is_latest && defect.was_closed_by_hand() && visit.may_edit() {
                    (triage::form(visit, &defect.case_id, Some(&defect.defect_id), &[Action::Reopen], html! {}))
                }
            }
            td.optional { (defect.severity) }
            td.optional { (defect.category) }
            td.muted data-label="Opened" { (moment(defect.opened_at)) }
            @if !defect.is_open() {
                td.muted.number.ending data-label="Closed" { (defect.ending()) }
            } @else if visit.may_edit() {
                td.ending { (triage::form(visit, &defect.case_id, Some(&defect.defect_id), &actions, html! {})) }
            } @else {
                td {}
            }
        }
    }
}

fn nothing(visit: &Visit, never_any: bool, status: &str) -> Markup {
    let all = html! { a href=(visit.home.at("defects").with("status", "all")) { "See all defects" } };
    if visit.cautions.nothing_counts || !visit.filters(&[]).is_empty() {
        none_found(visit, "", "")
    } else if never_any {
        let rule = html! { a href=(visit.home.at("settings")) { "the rule" } };
        empty(
            "No defects yet",
            html! { "Keep sending results. One opens by itself when a case meets " (rule) "." },
        )
    } else if status == "open" {
        empty(
            "No open defects",
            html! { "A flake need not have one: see " a href=(visit.home.at("flakes")) { "the list to fix" } ". " (all) },
        )
    } else {
        empty("No defect fits these filters", all)
    }
}
