//! The frame around every page.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use crate::pages::assets::{ICON, STYLE};
use crate::pages::link::Link;
use crate::pages::visit::Visit;

/// A tab of the navigation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Overview,
    ToFix,
    Cases,
    Launches,
    Defects,
    Settings,
    Queries,
}

impl Section {
    const ALL: [Self; 7] = [
        Self::Overview,
        Self::ToFix,
        Self::Cases,
        Self::Launches,
        Self::Defects,
        Self::Settings,
        Self::Queries,
    ];

    fn tab(self, home: &Link) -> (&'static str, Link) {
        match self {
            Self::Overview => ("Overview", home.clone()),
            Self::ToFix => ("To fix", home.at("flakes")),
            Self::Cases => ("Browse", home.at("cases")),
            Self::Launches => ("Launches", home.at("launches")),
            Self::Defects => ("Defects", home.at("defects")),
            Self::Settings => ("Settings", home.at("settings")),
            Self::Queries => ("SQL", home.at("sql")),
        }
    }
}

/// A page of the visited project.
pub(crate) fn page(visit: &Visit, section: Section, title: &str, content: Markup) -> Response {
    let project = visit.project.name();
    let bar = html! {
        div.switcher {
            // A popover closes on Escape and on a click elsewhere, with no script.
            button popovertarget="projects" { span.unseen { "Project: " } b { (project) } }
            ul #projects popover {
                @for name in &visit.projects {
                    li {
                        a href=(visit.here.in_project(name)) aria-current=[(name == project).then_some("true")] {
                            (name)
                        }
                    }
                }
            }
        }
        nav aria-label="Main" {
            @for other in Section::ALL {
                @let (name, link) = other.tab(&visit.home);
                a href=(link) aria-current=[(other == section).then_some("page")] { (name) }
            }
        }
        @if let Some(account) = visit.account() {
            form.account method="post" action=(visit.action(Link::to("/sign-out"))) { span { (account) } button { "Sign out" } }
        }
    };
    let content = html! {
        @if let Some(done) = &visit.done { (done.toast(visit)) }
        (visit.cautions.show(visit))
        @if let Some(limit) = visit.reached_row_limit() {
            p.notice.wrong { "A list on this page ends early, at the server’s limit of " (limit) " rows." }
        }
        (content)
    };
    frame(&format!("{title} · {project}"), bar, content)
}

/// A page that belongs to no project.
pub(crate) fn bare(title: &str, content: Markup) -> Response {
    frame(title, html! {}, content)
}

fn frame(title: &str, bar: Markup, content: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Flakehouse" }
                link rel="icon" href=(ICON.address());
                link rel="stylesheet" href=(STYLE.address());
            }
            body {
                a.skip href="#content" { "Skip to content" }
                header.top { div {
                    a.brand href=(Link::to("/")) { img src=(ICON.address()) alt="" width="22" height="22"; "Flakehouse" }
                    (bar)
                } }
                main #content tabindex="-1" { (content) }
            }
        }
    };
    Html(document.into_string()).into_response()
}
