//! What the lists have in common.

use axum::response::Response;
use maud::{Markup, html};

use crate::pages::parts::filters::{filter_form, owner_form};
use crate::pages::parts::layout::{Section, page};
use crate::pages::parts::notices::main_branch_notice;
use crate::pages::parts::paging::Paging;
use crate::pages::parts::panels::sql_link;
use crate::pages::refusal::Refusal;
use crate::pages::visit::{Answer, Visit};

const LISTS: [(&str, &str); 5] = [
    ("flakes", "Flakes"),
    ("broken", "Broken"),
    ("fixes", "Fixes"),
    ("slower", "Slower"),
    ("owners", "Owners"),
];

/// What decides a list, and so what its page offers.
pub(super) enum Basis {
    /// The main branches, as they are now.
    Main,
    /// The costs in a range. This stands above the list.
    Range(Markup),
}

/// The page of the list `title`, with one page of its rows drawn by `table`.
pub(super) async fn list<T>(
    visit: &Visit,
    (title, about): (&str, &str),
    basis: Basis,
    rows: &Answer<T>,
    table: impl Fn(&Visit, &[T]) -> Markup,
) -> Result<Response, Refusal> {
    let paging = Paging::of(&visit.here).within(rows.len());
    let notice = main_branch_notice(visit).await?;
    let (filters, ranges, above) = match basis {
        Basis::Main => (owner_form(visit).await?, html! {}, html! {}),
        Basis::Range(above) => (filter_form(visit).await?, visit.ranges(), above),
    };
    let content = html! {
        div.heading { div { h1 { (title) } p.muted { (about) " " (sql_link(&rows.sql, title)) } } (ranges) }
        (notice)
        div.toolbar {
            nav.choices aria-label="List" {
                @for (path, name) in LISTS {
                    a href=(visit.filtered(path)) aria-current=[(name == title).then_some("true")] { (name) }
                }
            }
            (filters)
        }
        (above)
        section.panel {
            (table(visit, paging.cut(rows)))
            @if !rows.is_empty() { footer { (paging.links(rows.len(), "content")) } }
        }
    };
    Ok(page(visit, Section::ToFix, title, content))
}
