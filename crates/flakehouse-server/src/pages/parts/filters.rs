//! The filters that lists and trends share.

use maud::{Markup, html};
use serde::Deserialize;

use crate::pages::link::Link;
use crate::pages::refusal::Refusal;
use crate::pages::visit::Visit;

const KEYS: [&str; 6] = ["branch", "environment", "since", "until", "owner", "label"];
/// How many branches the field offers. It takes any.
const OFFERED: &str = "100";

#[derive(Deserialize)]
struct Branch {
    branch: String,
}

#[derive(Deserialize)]
struct Owner {
    owner: String,
}

impl Visit {
    /// The filters in the page's address, followed by `more`, as a query's arguments.
    pub(crate) fn filters<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let given = KEYS.into_iter().filter_map(|key| Some((key, self.here.get(key)?.trim())));
        given.filter(|(_, value)| !value.is_empty()).chain(more.iter().copied()).collect()
    }

    /// Another page of the project, under the same filters.
    pub(crate) fn filtered(&self, page: &str) -> Link {
        self.filters(&[]).into_iter().fold(self.home.at(page), |link, (key, value)| link.with(key, value))
    }

    /// Whether CODEOWNERS has been set.
    pub(crate) async fn has_owners(&self) -> Result<bool, Refusal> {
        Ok(self.ask::<Owner>("owner_names", &[]).await?.len() > 1)
    }
}

/// The page's other parameters, so that a form which sets `own` keeps them.
pub(crate) fn kept(here: &Link, own: &[&str]) -> Markup {
    html! {
        @for (key, value) in here.pairs().filter(|(key, _)| !own.contains(key) && *key != "page") {
            input type="hidden" name=(key) value=(value);
        }
    }
}

pub(crate) async fn filter_form(visit: &Visit) -> Result<Markup, Refusal> {
    form(visit, &visit.ask::<Branch>("branches", &[("limit", OFFERED)]).await?).await
}

/// For a list that only the main branches decide.
pub(crate) async fn owner_form(visit: &Visit) -> Result<Markup, Refusal> {
    form(visit, &[]).await
}

/// It has a field only where there is something to choose.
async fn form(visit: &Visit, branches: &[Branch]) -> Result<Markup, Refusal> {
    let owners = visit.ask::<Owner>("owner_names", &[]).await?;
    let (here, active) = (&visit.here, visit.filters(&[]));
    let fields = [("branch", !branches.is_empty()), ("owner", owners.len() > 1)];
    let fields: Vec<_> =
        fields.into_iter().filter_map(|(key, is_offered)| is_offered.then_some(key)).collect();
    Ok(html! {
        form.actions.filters action=(here.bare()) aria-label="Filters" {
            @if !branches.is_empty() {
                input type="search" name="branch" list="branches" value=[here.get("branch")] aria-label="Branch"
                    placeholder="All branches" title="A branch, or a pattern such as release/*";
                datalist #branches { @for known in branches { option value=(known.branch) {} } }
            }
            @if owners.len() > 1 {
                select name="owner" aria-label="Owner" {
                    option value="" { "All owners" }
                    @for Owner { owner } in owners.iter() {
                        option value=(owner) selected[here.get("owner") == Some(owner)] { (owner_name(owner)) }
                    }
                }
            }
            (kept(here, &fields))
            @if !fields.is_empty() { button { "Filter" } }
            @for (key, value) in active.iter().filter(|(key, _)| !fields.contains(key)) {
                code.clip { (key) "=" (value) }
            }
            @if !active.is_empty() {
                a href=(KEYS.iter().fold(here.with("page", ""), |link, key| link.with(key, ""))) { "Clear filters" }
            }
        }
    })
}

pub(crate) fn owner_name(owner: &str) -> &str {
    if owner == "none" { "No owner" } else { owner }
}
