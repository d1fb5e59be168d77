//! What a page says of the decision that led to it, for as long as that stands.

use maud::{Markup, html};
use serde::Deserialize;

use super::{Action, form};
use crate::pages::visit::{KEEP, Visit};

/// The row of the query `decision`.
#[derive(Deserialize)]
pub(crate) struct Done {
    pub(crate) action: String,
    pub(crate) case_id: Option<String>,
    name: Option<String>,
    pub(crate) defect_id: Option<String>,
    listed_as: Option<String>,
}

impl Done {
    /// It floats over the page, so that no button moves under the pointer.
    pub(crate) fn toast(&self, visit: &Visit) -> Markup {
        const AGAIN: &str = "If the case is still flagged at its next upload, a new one opens.";
        let (what, next, undo) = match self.action.as_str() {
            "close" => ("is closed", AGAIN, Some(Action::Reopen)),
            "false_positive" => ("is marked a false positive", AGAIN, Some(Action::Reopen)),
            "reopen" => ("is open again", "", None),
            "archive" => {
                let undo = if self.defect_id.is_some() { Action::Reopen } else { Action::Restore };
                ("is archived", "It is no longer checked.", Some(undo))
            }
            "restore" => {
                ("is restored", "Its next upload checks it, and opens a defect if it is flagged.", None)
            }
            "critical" => {
                let place = match self.listed_as.as_deref() {
                    Some("broken") => "It comes first among the broken cases.",
                    Some(_) => "It comes first among the flakes to fix.",
                    None => {
                        "No list to fix has it, since it is archived, gone, never merged or confirmed as fixed."
                    }
                };
                ("is marked critical", place, Some(Action::NotCritical))
            }
            "not_critical" => ("is no longer marked critical", "", Some(Action::Critical)),
            "fixed" => ("is marked fixed", "Its next runs on a main branch confirm or refute that.", None),
            "mute" => ("is muted", "It still runs and counts.", Some(Action::Unmute)),
            "unmute" => ("is no longer muted", "", None),
            _ => return html! {},
        };
        let (case_id, name) =
            (self.case_id.as_deref().unwrap_or_default(), self.name.as_deref().unwrap_or_default());
        html! {
            div.notice.toast role="status" {
                p {
                    @match self.defect_id.as_ref().filter(|_| self.action != "archive") { Some(id) => { "The defect " code { (id) } " of " }, None => "The case " }
                    b.clip { (name) } " " (what) ". " (next)
                }
                @if let Some(undo) = undo.filter(|_| visit.may_edit()) {
                    (form(visit, case_id, self.defect_id.as_deref(), &[], undo.button("Undo")))
                }
                a.dismiss href=(visit.here.with(KEEP, &visit.keep).anchored("decided")) aria-label="Dismiss" { "✕" }
            }
        }
    }
}
