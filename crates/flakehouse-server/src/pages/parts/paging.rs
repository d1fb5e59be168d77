//! Long lists, a page at a time.

use maud::{Markup, html};

use super::format::count;
use crate::pages::link::Link;

/// The page of a list that an address asks for.
pub(crate) struct Paging<'a> {
    here: &'a Link,
    /// From 1.
    page: usize,
}

impl<'a> Paging<'a> {
    pub(crate) const SIZE: usize = 50;

    pub(crate) fn of(here: &'a Link) -> Self {
        let page = here.get("page").and_then(|page| page.parse::<u32>().ok()).unwrap_or(1);
        Self { here, page: page.clamp(1, 1_000_000) as usize }
    }

    /// The rows on earlier pages.
    pub(crate) fn skipped(&self) -> usize {
        (self.page - 1) * Self::SIZE
    }

    /// Steps back to the last page if the list is shorter, as after closing a page's only defect.
    pub(crate) fn within(self, total: usize) -> Self {
        Self { page: self.page.min(total.div_ceil(Self::SIZE)).max(1), ..self }
    }

    pub(crate) fn cut<'r, T>(&self, rows: &'r [T]) -> &'r [T] {
        rows.chunks(Self::SIZE).nth(self.page - 1).unwrap_or_default()
    }

    /// Says where in `total` rows this page is, with links that land on the element `anchor`.
    pub(crate) fn links(&self, total: usize, anchor: &'static str) -> Markup {
        let last = total.min(self.skipped() + Self::SIZE);
        let to = |page: usize| self.here.with("page", page).anchored(anchor);
        html! {
            nav.pager aria-label="Pages" {
                span { (count(self.skipped() as i64 + 1)) "–" (count(last as i64)) " of " (count(total as i64)) }
                @if self.page > 1 { a.button rel="prev" href=(to(self.page - 1)) { "Previous" } }
                @if last < total { a.button rel="next" href=(to(self.page + 1)) { "Next" } }
            }
        }
    }
}
