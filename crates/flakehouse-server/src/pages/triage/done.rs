//! What a page says of the decision that led to it, for as long as that stands.

use maud::{Markup, html};
use serde::Deserialize;

use super::{Action, form};
use crate::pages::visit::Visit;

/// The row of the query `decision`.
#[derive(Deserialize)]
pub(crate) struct Done {
    pub(crate) action: String,
    pub(crate) case_id: Option<String>,
    name: Option<String>,
    pub(crate) defect_id: Option<String>,
}

impl Done {
    /// It floats over the page, so that no button moves under the pointer.
    pub(crate) fn toast(&self, visit: &Visit) -> Markup {
        const AGAIN: &str = "If the case is still flagged at its next upload, a new one opens.";
        let (what, next, undo) = match self.action.as_str() {
            "close" => ("is closed", AGAIN, Some(Action::Reopen)),
            "false_positive" => ("is marked a false positive", AGAIN, Some(Action::Reopen)),
            "reopen" => ("is open again", "", None),
            "archive" => ("is archived", "It is no longer checked.", Some(Action::Restore)),
            "restore" => {
                ("is restored", "Its next upload checks it, and opens a defect if it is flagged.", None)
            }
            "critical" => {
                ("is marked critical", "It comes first in the order to fix.", Some(Action::NotCritical))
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
                    @match &self.defect_id { Some(id) => { "The defect " code { (id) } " of " }, None => "The case " }
                    b.clip { (name) } " " (what) ". " (next)
                }
                @if let Some(undo) = undo.filter(|_| visit.may_edit()) {
                    (form(visit, case_id, self.defect_id.as_deref(), &[], undo.button("Undo")))
                }
            }
        }
    }
}
