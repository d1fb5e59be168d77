//! The page itself, and what its buttons do.

use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use flakehouse::{Decision, Settings};
use maud::{Markup, html};

use super::edits::{Edits, Typed};
use super::fields::GROUPS;
use super::preview::preview;
use crate::pages::link::Link;
use crate::pages::parts::format::sentence;
use crate::pages::parts::layout::{Section, page};
use crate::pages::refusal::Refusal;
use crate::pages::triage;
use crate::pages::visit::{Visit, fresh_key};

/// The address may hold edits that are not saved, and ask for their preview.
pub(crate) async fn show(visit: Visit) -> Result<Response, Refusal> {
    let present = visit.project.settings().await?;
    let edits = Edits::of(
        &visit.here.pairs().map(|(key, value)| (key.into(), value.into())).collect(),
        Some(&present),
    );
    let outcome = match edits.applied_to(&present) {
        Err(_) => return refuse(&visit, &present, &edits).await,
        Ok(next) if visit.here.get("intent") == Some("preview") => {
            let cases = visit.preview(edits.changes()).await?;
            html! { (unmatched(&visit, &next, &edits).await?.unwrap_or_default()) (preview(&visit, &edits.changes(), &cases)) }
        }
        Ok(_) if !edits.is_empty() => {
            html! { p.notice role="status" { "The form has edits that are not saved yet." } }
        }
        Ok(_) if visit.done.as_ref().is_none_or(|done| done.action != "settings") => html! {},
        Ok(_) if visit.project.is_recomputed().await? => {
            said("The settings are saved, and every case is checked under them.")
        }
        Ok(_) => said("The settings are saved. They apply from each case’s next upload."),
    };
    render(&visit, &present, &edits, outcome).await
}

pub(crate) async fn submit(
    visit: Result<Visit, Refusal>,
    form: Result<Form<Typed>, FormRejection>,
) -> Result<Response, Refusal> {
    let typed = form?.0;
    let kept =
        |refusal: Refusal| refusal.keeping(|home| Edits::of(&typed, None).added_to(home.at("settings")));
    let mut visit = visit.map_err(kept)?;
    let project = visit.as_editor().map_err(kept)?;
    let present = project.settings().await?;
    let edits = Edits::of(&typed, Some(&present));
    if let Some(changed) = Edits::outdated(&typed, &present) {
        let notice = html! {
            p.notice.wrong role="alert" {
                "Nothing was saved, because this form was out of date: " (changed) ". It now shows the present settings with your edits."
            }
        };
        return Ok((StatusCode::CONFLICT, render(&visit, &present, &edits, notice).await?).into_response());
    }
    let Ok(next) = edits.applied_to(&present) else { return refuse(&visit, &present, &edits).await };
    let here = visit.home.at("settings");
    let recomputes = match typed.get("intent").map(String::as_str) {
        Some(intent @ ("save" | "recompute")) => intent == "recompute",
        _ => return Ok(redirect(edits.added_to(here).with("intent", "preview"))),
    };
    if typed.get("warned") != Some(&edits.to_string())
        && let Some(warning) = unmatched(&visit, &next, &edits).await?
    {
        return render(&visit, &present, &edits, warning).await;
    }
    if edits.is_empty() {
        let outcome = if recomputes {
            let warnings = visit.recompute().await?;
            saved_with(&warnings).unwrap_or_else(|| said("Every case is checked again under these settings."))
        } else {
            said("Nothing was changed: these settings are already saved.")
        };
        return render(&visit, &present, &edits, outcome).await;
    }
    let decided = visit.decide(Decision::Settings(edits.changes()), None, typed.get("key").cloned()).await?;
    let mut warnings = decided.changes.warnings;
    if recomputes {
        let partly = |refusal: Refusal| {
            refusal.after("The settings were saved, but the recompute failed").leading_to(here.clone())
        };
        warnings.extend(visit.recompute().await.map_err(partly)?);
    }
    let Some(notice) = saved_with(&warnings) else {
        return Ok(redirect(here.with("done", decided.record_id)));
    };
    visit.look_again();
    render(&visit, &next, &Edits::of(&Typed::new(), None), notice).await
}

fn redirect(to: Link) -> Response {
    Redirect::to(&to.to_string()).into_response()
}

fn said(words: &str) -> Markup {
    html! { p.notice role="status" { (words) } }
}

fn saved_with(warnings: &[String]) -> Option<Markup> {
    (!warnings.is_empty()).then(|| {
        html! {
            p.notice.wrong role="alert" {
                "The settings are saved, with a warning." @for warning in warnings { " " (sentence(warning)) }
            }
        }
    })
}

async fn refuse(visit: &Visit, present: &Settings, edits: &Edits) -> Result<Response, Refusal> {
    let notice = html! {
        @if let Err(fault) = edits.applied_to(present) {
            p.notice.wrong role="alert" { "Nothing was saved: " a href={ "#" (fault.key) } { (fault.words) } "." }
        }
    };
    Ok((StatusCode::BAD_REQUEST, render(visit, present, edits, notice).await?).into_response())
}

/// A warning, if edited branches match no launch. A form that has shown it may save them.
async fn unmatched(visit: &Visit, next: &Settings, edits: &Edits) -> Result<Option<Markup>, Refusal> {
    let warnings = visit.unmatched_branches(next).await?;
    let warnings: Vec<_> = warnings.iter().filter_map(|warning| edits.labelled(warning)).collect();
    Ok((!warnings.is_empty()).then(|| html! {
        p.notice.wrong role="alert" {
            "Nothing is saved yet. " @for warning in warnings { (sentence(&warning)) " " } "To keep it all the same, press Save."
            input type="hidden" name="warned" value=(edits);
        }
    }))
}

async fn render(
    visit: &Visit,
    present: &Settings,
    edits: &Edits,
    outcome: Markup,
) -> Result<Response, Refusal> {
    let earlier = visit.ask("decisions", &[("action", "settings")]).await?;
    let fault = edits.applied_to(present).err();
    let content = html! {
        h1 { "Quality settings" }
        @if !visit.may_edit() { p.notice { "Changing the settings needs an editor’s token." } }
        form.stack method="post" action=(visit.action(visit.home.at("settings"))) {
            (outcome)
            input type="hidden" name="key" value=(fresh_key());
            fieldset disabled[!visit.may_edit()] {
                @for (index, (title, fields)) in GROUPS.into_iter().enumerate() {
                    section.panel {
                        header { h2 { (title) } }
                        @if index == 0 { (rule(present)) }
                        @for field in fields {
                            @let wrong = fault.as_ref().filter(|fault| fault.key == field.key).map(|fault| fault.words.as_str());
                            (field.draw(present, edits.get(field.key), wrong))
                        }
                    }
                }
            }
            @if visit.may_edit() {
                div.actions.docked {
                    button.primary name="intent" value="preview" { "Preview" }
                    button name="intent" value="save" { "Save" }
                    button name="intent" value="recompute" { "Save and recompute" }
                    span.muted.optional {
                        "Saved settings apply from each case’s next upload. Recomputing applies them to all history now."
                    }
                }
            }
        }
        (triage::log("Earlier changes", &earlier))
    };
    Ok(page(visit, Section::Settings, "Quality settings", content))
}

fn rule(settings: &Settings) -> Markup {
    html! {
        div.body {
            p {
                "A case is flagged when the " b { "rarer" } " of its two outcomes, passing or failing, makes up "
                b { "at least " (settings.threshold) "%" } " of the executions in its last "
                b { (settings.window) " runs" } ", and there are at least " b { (settings.min_executions) }
                " executions. That share is its flaky score."
            }
            p.muted {
                "Half passes and half failures is the flakiest that a case can be, at 50%. One that always passes \
                scores 0%, and so does one that always fails: that is broken, not flaky. A pass on retry counts as a \
                pass here, and shows in the flake rate. A skipped run takes a place in the window and counts as nothing."
            }
        }
    }
}
