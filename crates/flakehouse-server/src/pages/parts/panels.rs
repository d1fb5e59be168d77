//! The boxes that a page is laid out in.

use flakehouse::render::shell_word;
use maud::{Markup, Render, html};

use crate::pages::link::{Link, external};
use crate::pages::visit::Visit;

/// The link from a figure to the query that gave it.
pub(crate) fn sql_link(sql: &Link, subject: &str) -> Markup {
    html! { a.sql href=(sql) aria-label={ "SQL for " (subject) } { "SQL" } }
}

pub(crate) fn panel(title: &str, about: &str, sql: &Link, content: Markup) -> Markup {
    html! {
        section.panel id=(title.to_lowercase().replace(' ', "-")) {
            header {
                div { h2 { (title) } @if !about.is_empty() { p { (about) } } }
                (sql_link(sql, title))
            }
            (content)
        }
    }
}

/// One figure, to stand in a `dl.tiles`.
pub(crate) fn tile(title: &str, sql: &Link, figure: impl Render, note: impl Render) -> Markup {
    html! {
        div.panel.tile {
            dt { span { (title) } (sql_link(sql, title)) }
            dd.figure { (figure) }
            dd.note { (note) }
        }
    }
}

/// Stands where rows would, and says what to do about it.
pub(crate) fn empty(title: &str, advice: impl Render) -> Markup {
    html! { div.empty { strong { (title) } p { (advice) } } }
}

/// Like [`empty`], for a list that filters or a setting may have emptied. Then it gives no good news.
pub(crate) fn none_found(visit: &Visit, title: &str, advice: impl Render) -> Markup {
    match visit.filters(&[]).is_empty() {
        _ if visit.cautions.nothing_counts => {
            empty("No launch counts", "The Branches setting matches none of them.")
        }
        true => empty(title, advice),
        false => empty("Nothing fits these filters", "Check the filters’ spelling, or clear them."),
    }
}

pub(crate) fn owners(names: Option<&str>) -> &str {
    names.unwrap_or("No owner")
}

/// A link to a case's issue, which reads as its key.
pub(crate) fn issue_link(url: Option<&str>) -> Markup {
    html! { @if let Some(url) = url.and_then(external) { a href=(url) rel="noreferrer" { (url.rsplit('/').next().unwrap_or_default()) " ↗" } } }
}

/// Links that set the parameter `key`, as pairs of a value and its label.
pub(crate) fn choices<L: Render>(
    name: &str,
    here: &Link,
    (key, chosen): (&str, &str),
    options: impl IntoIterator<Item = (impl AsRef<str>, L)>,
) -> Markup {
    html! {
        nav.choices aria-label=(name) {
            @for (value, label) in options {
                @let value = value.as_ref();
                a href=(here.with(key, value).with("page", "")) aria-current=[(value == chosen).then_some("true")] {
                    (label)
                }
            }
        }
    }
}

/// A case's name as a link to its page, over its suite. It fills a `td.lead`.
pub(crate) fn case_name(home: &Link, case_id: &str, suite: &str, name: &str) -> Markup {
    html! {
        a href=(home.at("cases").at(case_id)) { (name) }
        @if !suite.is_empty() { small { (suite) } }
    }
}

/// A launch's id may be any text, even `..`, so it goes in the query and not in the path.
pub(crate) fn launch_link(home: &Link, launch_id: &str, environment: &str) -> Link {
    home.at("launch").with("id", launch_id).with("environment", environment)
}

pub(crate) fn ci_link(url: Option<&str>) -> Markup {
    html! { @if let Some(url) = url.and_then(external) { a href=(url) rel="noreferrer" { "CI job ↗" } } }
}

pub(crate) fn ingest_command(visit: &Visit) -> String {
    let token = if visit.account().is_some() { "FLAKEHOUSE_TOKEN=… " } else { "" };
    format!(
        "{token}flakehouse --project {} ingest reports/ --server {}",
        shell_word(visit.project.name()),
        shell_word(&visit.address)
    )
}

/// What a project shows before its first upload.
pub(crate) fn no_results(visit: &Visit) -> Markup {
    html! {
        section.panel.empty {
            h2 { "No results yet" }
            p { "Send the reports of a test run to this server, and reload. JUnit XML and most runners’ own formats are read." }
            pre { (ingest_command(visit)) }
            p { "To look around with sample data first, run " code { "flakehouse demo --serve --listen 127.0.0.1:0" } ", which prints its own address." }
        }
    }
}
