//! All cases, to search and filter.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::filters::{filter_form, kept};
use super::parts::format::{duration, percent};
use super::parts::layout::{Section, page};
use super::parts::marks;
use super::parts::notices::{main_branch_notice, outdated_notice};
use super::parts::paging::Paging;
use super::parts::panels::{case_name, choices, empty, ingest_command, none_found, sql_link};
use super::refusal::Refusal;
use super::visit::Visit;

const FILTERS: [(&str, &str); 7] = [
    ("active", "All"),
    ("flagged", "Flagged"),
    ("failed", "Failed lately"),
    ("retried", "Passed on retry"),
    ("gone", "Gone"),
    ("critical", "Critical"),
    ("archived", "Archived"),
];

const VERDICTS: [(&str, &str); 5] = [
    ("", "Any verdict"),
    ("flaky", "Flaky"),
    ("broken", "Broken"),
    ("unknown", "Unknown"),
    ("stable", "Stable"),
];

#[derive(Deserialize)]
struct Case {
    matches: usize,
    case_id: String,
    suite: String,
    name: String,
    flaky_score: Option<f64>,
    flagged: bool,
    critical: bool,
    verdict: Option<String>,
    gone: Option<bool>,
    unmerged: Option<bool>,
    flake_rate: Option<f64>,
    retry_ms: Option<i64>,
    last_results: Option<String>,
}

pub(super) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let here = &visit.here;
    let search = here.get("search").map(str::trim).filter(|text| !text.is_empty());
    let (show, sort) = (here.get("show").unwrap_or("active"), here.get("sort").unwrap_or("score"));
    let paging = Paging::of(here);
    let (take, skip) = (Paging::SIZE.to_string(), paging.skipped().to_string());
    let mut arguments = visit.filters(&[("show", show), ("sort", sort), ("take", &take), ("skip", &skip)]);
    arguments.extend(["verdict", "reverse"].into_iter().filter_map(|key| Some((key, here.get(key)?))));
    arguments.extend(search.map(|text| ("search", text)));
    let cases = visit.ask::<Case>("cases", &arguments).await?;
    let (notice, filters) = (main_branch_notice(&visit).await?, filter_form(&visit).await?);
    let outdated = outdated_notice(&visit).await?;
    let is_reversed = here.get("reverse") == Some("true");

    let sortable = |key: &str, title: &str, number: bool| {
        let order = if (key == "name") != is_reversed { "ascending" } else { "descending" };
        html! {
            th.number[number] aria-sort=[(key == sort).then_some(order)] {
                a href=(here.with("sort", key).with("reverse", if key == sort && !is_reversed { "true" } else { "" }).with("page", "")) { (title) }
            }
        }
    };
    let content = html! {
        div.heading { div {
            h1 { "Browse" }
            p.muted {
                "The score counts final results. The verdict also weighs retries, commits and environments. "
                (sql_link(&cases.sql, "the cases"))
            }
        } }
        (notice)
        (outdated)
        div.toolbar {
            (choices("Filter", here, ("show", show), FILTERS))
            form.search role="search" action=(visit.home.at("cases")) {
                input type="search" name="search" value=[search] aria-label="Search cases" placeholder="Words of a name, or a case’s or defect’s id";
                (kept(here, &["search"]))
                button { "Search" }
            }
        }
        div.toolbar { (choices("Verdict", here, ("verdict", here.get("verdict").unwrap_or_default()), VERDICTS)) (filters) }
        section.panel {
            @if let Some(first) = cases.first() {
                table.cards {
                    thead.sorts { tr {
                        (sortable("name", "Case", false))
                        (sortable("score", "Score", false))
                        (sortable("verdict", "Verdict", false))
                        th.number { "Last results" }
                        (sortable("flake_rate", "Flake rate", true))
                        (sortable("retry_time", "Retry time", true))
                    } }
                    tbody { @for case in cases.iter() { (row(&visit, case)) } }
                }
                footer { (marks::legend()) (paging.links(first.matches, "content")) }
            } @else if paging.skipped() > 0 {
                (empty("The list ends before this page", html! { a href=(here.with("page", "")) { "Go to the first page" } }))
            } @else {
                (nothing(&visit, show, search))
            }
        }
    };
    Ok(page(&visit, Section::Cases, "Browse", content))
}

fn row(visit: &Visit, case: &Case) -> Markup {
    let retried =
        case.retry_ms.is_some_and(|time| time > 0) || case.flake_rate.is_some_and(|rate| rate > 0.0);
    html! {
        tr {
            td.lead { (case_name(&visit.home, &case.case_id, &case.suite, &case.name)) }
            td { span.badges {
                (marks::score(case.flaky_score, case.flagged))
                (marks::critical(case.critical))
            } }
            td { span.badges {
                (marks::verdict(case.verdict.as_deref()))
                (marks::absence(case.gone == Some(true), case.unmerged == Some(true)))
            } }
            td { (marks::strip(case.last_results.as_deref().unwrap_or_default())) }
            td.number.nothing[!retried] data-label="Flake rate" { (percent(case.flake_rate)) }
            td.number.nothing[!retried] data-label="Retry time" { (duration(case.retry_ms)) }
        }
    }
}

fn nothing(visit: &Visit, show: &str, search: Option<&str>) -> Markup {
    let all = visit.home.at("cases");
    match (search, show) {
        _ if visit.cautions.nothing_counts || !visit.filters(&[]).is_empty() => none_found(visit, "", ""),
        (None, _) if visit.here.get("verdict").is_some() => {
            empty("No case here has this verdict", html! { a href=(all) { "See all cases" } })
        }
        (Some(text), _) => empty(
            &format!("No case matches “{text}”"),
            html! { "Try fewer letters or another filter, or " a href=(all) { "see all cases" } "." },
        ),
        (_, "active") => empty(
            "No cases yet",
            html! { "Send a report with " code { (ingest_command(visit)) } ", and reload." },
        ),
        (_, "flagged") => empty(
            "No case is flagged",
            html! {
                "A retry hides a failure from the rule, so look also at the cases that "
                a href=(all.with("show", "retried")) { "passed on retry" } "."
            },
        ),
        (_, "archived") => empty("No case is archived", "Archive a case from its page to stop checking it."),
        _ => empty("No case fits this filter", html! { a href=(all) { "See all cases" } }),
    }
}
