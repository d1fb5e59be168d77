//! The forms that take decisions.

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::response::Redirect;
use flakehouse::Decision;
use maud::{Markup, html};
use serde::Deserialize;

use super::Record;
use crate::pages::link::Link;
use crate::pages::parts::paging::Paging;
use crate::pages::refusal::Refusal;
use crate::pages::visit::{KEEP, Visit, fresh_key};
use crate::routes::time;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Close,
    FalsePositive,
    Reopen,
    Archive,
    Restore,
    Critical,
    NotCritical,
    Fixed,
    Mute,
    Unmute,
}

impl Action {
    /// Its value in a form, its button, and what it does.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Close => ("close", "Close", "Close the defect, as after a fix"),
            Self::FalsePositive => ("false_positive", "False positive", "Close the defect as a mistake"),
            Self::Reopen => ("reopen", "Reopen", "Open the defect again"),
            Self::Fixed => ("fixed", "Mark fixed", "Watch whether its next runs bear a fix out"),
            Self::Mute => ("mute", "Mute", "Have the gate excuse the case until the date, or for 14 days"),
            Self::Unmute => ("unmute", "Unmute", "Have the gate judge the case by its history again"),
            Self::Archive => ("archive", "Archive", "Unflag the case, close its defect and stop checking it"),
            Self::Restore => ("restore", "Restore", "Check the case again, from its next upload"),
            Self::Critical => {
                ("critical", "Mark critical", "Put the case first in the lists to fix, while it still runs")
            }
            Self::NotCritical => ("not_critical", "Unmark critical", "Order the case by its cost again"),
        }
    }

    pub(super) fn button(self, text: &str) -> Markup {
        let (value, _, help) = self.words();
        html! { button name="decision" value=(value) title=(help) { (text) } }
    }
}

/// A button for each of `actions`, after any further `fields`. It leads back to the present page.
pub(crate) fn form(
    visit: &Visit,
    case_id: &str,
    defect_id: Option<&str>,
    actions: &[Action],
    fields: Markup,
) -> Markup {
    let earlier = visit.keep.split(',').filter(|id| !id.is_empty() && Some(*id) != defect_id);
    let keep: Vec<_> = defect_id.into_iter().chain(earlier).take(Paging::SIZE).collect();
    let back =
        visit.here.with(KEEP, if visit.here.ends_with("defects") { keep.join(",") } else { String::new() });
    html! {
        form.actions method="post" action=(visit.action(visit.home.at("triage"))) {
            input type="hidden" name="case_id" value=(case_id);
            @if let Some(defect_id) = defect_id { input type="hidden" name="defect_id" value=(defect_id); }
            input type="hidden" name="back" value=(back);
            input type="hidden" name="key" value=(fresh_key());
            (fields)
            @for action in actions { (action.button(action.words().1)) }
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Submitted {
    decision: Action,
    case_id: String,
    #[serde(default)]
    defect_id: String,
    note: Option<String>,
    #[serde(default)]
    commit: String,
    #[serde(default)]
    until: String,
    #[serde(default)]
    back: String,
    key: Option<String>,
}

pub(crate) async fn submit(
    visit: Result<Visit, Refusal>,
    form: Result<Form<Submitted>, FormRejection>,
) -> Result<Redirect, Refusal> {
    let Submitted { decision: action, case_id, defect_id, note, commit, until, back, key } = form?.0;
    let back = |home: &Link| Link::local(&back).unwrap_or_else(|| home.at("defects"));
    let typed =
        |home: &Link, note: &str| back(home).with("note", note).with("commit", &commit).with("until", &until);
    let words = note.as_deref().unwrap_or_default();
    let mut visit = visit.map_err(|refusal| refusal.keeping(|home| typed(home, words)))?;
    let form = typed(&visit.home, words);
    let kept = |refusal: Refusal| refusal.leading_to(form.clone());
    let (case, defect) = (case_id.clone(), defect_id.clone());
    let decision = match action {
        Action::Close => Decision::CloseDefect { defect_id: defect, false_positive: false },
        Action::FalsePositive => Decision::CloseDefect { defect_id: defect, false_positive: true },
        Action::Reopen => Decision::ReopenDefect { defect_id: defect },
        Action::Archive => Decision::Archive { case },
        Action::Restore => Decision::Restore { case },
        Action::Critical => Decision::Critical { case, critical: true },
        Action::NotCritical => Decision::Critical { case, critical: false },
        Action::Mute => {
            let until = Some(until.trim()).filter(|until| !until.is_empty()).map(time).transpose();
            Decision::Mute { case, until: until.map_err(|problem| kept(problem.into()))? }
        }
        Action::Unmute => Decision::Unmute { case },
        Action::Fixed => {
            Decision::Fixed { case, commit: Some(commit.clone()).filter(|commit| !commit.trim().is_empty()) }
        }
    };
    let back = back(&visit.home).with("note", "").with("commit", "").with("until", "");
    let record_id = match visit.decide(decision, note.clone(), key).await {
        Ok(decided) => decided.record_id,
        // The same person may just have done the same, from another tab.
        Err(refusal) if refusal.is_conflict() => {
            visit.look_again();
            let last = visit
                .ask::<Record>("decisions", &[("case_id", &case_id)])
                .await?
                .into_rows()
                .into_iter()
                .next();
            let is_same = |last: &Record| {
                last.action == action.words().0
                    && last.author == visit.author()
                    && (words.is_empty() || last.note.as_deref() == Some(words))
                    && last.defect_id.iter().all(|id| *id == defect_id)
            };
            last.filter(is_same).ok_or_else(|| kept(refusal))?.record_id
        }
        Err(refusal) => return Err(kept(refusal)),
    };
    Ok(Redirect::to(&back.with("done", record_id).anchored("decided").to_string()))
}
