//! What Jira and GitHub share: a case's link to its issue.

use flakehouse::{Decision, Error, Project, Signature};

use super::event::Event;
use super::send::Refusal;

/// Keeps `url` as the issue of the event's case.
pub(super) async fn link(project: &Project, event: &Event, url: &str) -> Result<(), Refusal> {
    let link = Decision::Issue { case: event.case_id.clone(), url: url.into() };
    match project.decide(&link, &Signature { author: "flakehouse".into(), note: None }).await {
        // The issue's label finds it all the same.
        Err(cause @ (Error::Objects(object_store::Error::PermissionDenied { .. }) | Error::Triage(_))) => {
            tracing::warn!(%cause, "the link to an issue was not stored");
            Ok(())
        }
        stored => stored
            .map(drop)
            .map_err(|cause| Refusal::because(format!("the issue's link was not stored: {cause}"))),
    }
}
