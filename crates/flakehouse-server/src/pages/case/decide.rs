//! A case's defects, the decisions taken about it, and the form that takes another.

use maud::{Markup, html};

use super::summary::Case;
use crate::pages::defects::Defect;
use crate::pages::parts::format::moment;
use crate::pages::parts::{marks, panels};
use crate::pages::refusal::Refusal;
use crate::pages::triage::{self, Action, Record};
use crate::pages::visit::{Answer, Visit};

pub(super) async fn panel(
    visit: &Visit,
    case: &Case,
    is_muted: bool,
    decisions: &Answer<Record>,
) -> Result<Markup, Refusal> {
    let this = [("case_id", case.case_id.as_str())];
    let defects = visit.ask::<Defect>("defects", &this).await?;
    let open = defects.iter().find(|defect| defect.is_open());

    let mut actions = open.map_or(Vec::new(), |_| vec![Action::Close, Action::FalsePositive]);
    actions.push(if case.archived { Action::Restore } else { Action::Archive });
    actions.push(if case.critical { Action::NotCritical } else { Action::Critical });
    actions.push(Action::Fixed);
    actions.push(if is_muted { Action::Unmute } else { Action::Mute });
    let has_just_closed = open.is_none() && visit.done.as_ref().is_some_and(|done| done.defect_id.is_some());
    let note = html! {
        // As the form's first button, it keeps Enter in the note from taking a decision.
        button disabled hidden {}
        input type="text" name="note" maxlength="500" value=[visit.here.get("note")] aria-label="Note" placeholder="A note for the record (optional)";
        input.short type="text" name="commit" maxlength="100" value=[visit.here.get("commit")] aria-label="Commit of the fix"
            placeholder="Fix’s commit (optional)" autocapitalize="off" spellcheck="false";
        input.short type="date" name="until" value=[visit.here.get("until")] aria-label="End of a mute" title="When a mute ends. The default is in 14 days";
        // The other buttons keep their places, so that a second click meets none of them.
        @if has_just_closed { button disabled { "Close" } button disabled { "False positive" } }
    };
    let content = html! {
        div.body #decided {
            @if visit.may_edit() {
                (triage::form(visit, &case.case_id, open.map(|defect| defect.defect_id.as_str()), &actions, note))
            } @else {
                p.muted { "Closing a defect or archiving a case needs an editor’s token." }
            }
        }
        @if !defects.is_empty() {
            table.cards {
                thead { tr { th { "Defect" } th { "Status" } th { "Opened (UTC)" } th { "Closed (UTC)" } } }
                tbody {
                    @for (age, defect) in defects.iter().enumerate() {
                        tr {
                            td.lead { code { (defect.defect_id) } }
                            td.status {
                                (marks::defect_status(&defect.status))
                                @if age == 0 && defect.was_closed_by_hand() && !case.archived && visit.may_edit() {
                                    (triage::form(visit, &case.case_id, Some(&defect.defect_id), &[Action::Reopen], html! {}))
                                }
                            }
                            td.muted data-label="Opened" { (moment(defect.opened_at)) }
                            td.muted data-label="Closed" { (defect.ending()) }
                        }
                    }
                }
            }
        }
    };
    Ok(html! {
        (panels::panel("Defects and triage", "", &defects.sql, content))
        (triage::log("Decisions", decisions))
    })
}
