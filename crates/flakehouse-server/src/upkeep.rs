//! What the server does unasked: refresh, compact and notify. Each has a loop of its own, so that a
//! long compaction or a dead webhook delays nothing else.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use flakehouse::Project;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::notify::week_of;
use crate::{Delivery, Target};

#[derive(Clone)]
pub(crate) enum Chore {
    Refresh,
    Compact,
    Notify(Target),
    Digest(Target),
}

/// A project's version and the week or hour, at which nothing was left to do.
type UpToDate = (u64, DateTime<Utc>);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Store(#[from] flakehouse::Error),
    #[error(transparent)]
    Notify(#[from] crate::NotifyError),
}

impl Chore {
    fn name(&self) -> &'static str {
        match self {
            Self::Refresh => "refresh",
            Self::Compact => "compact",
            Self::Notify(target) | Self::Digest(target) => target.name(),
        }
    }

    /// Goes round all projects until `stop`, with a `pause` between rounds.
    pub(crate) async fn repeat(self, app: App, pause: Duration, stop: CancellationToken) {
        let mut up_to_date = HashMap::new();
        loop {
            let names = app.store.projects().await.inspect_err(|cause| self.report(&app, "", cause));
            for name in names.unwrap_or_default().into_iter().take_while(|_| !stop.is_cancelled()) {
                let (chore, shared, project, last) =
                    (self.clone(), app.clone(), name.clone(), up_to_date.remove(&name));
                // A task of its own, so that not even a panic ends the loop.
                let work = async move { chore.tend(&shared, shared.store.project(&project)?, last).await };
                match app.workers.attempt(work).await {
                    Ok(Ok(reached)) => up_to_date.extend(reached.map(|reached| (name, reached))),
                    Ok(Err(cause)) => self.report(&app, &name, &cause),
                    Err(cause) => self.report(&app, &name, &cause),
                }
            }
            if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
        }
    }

    fn report(&self, app: &App, project: &str, cause: &dyn std::error::Error) {
        app.metrics.failures.get_or_create(&[("task", self.name())]).inc();
        tracing::warn!(
            task = self.name(),
            project,
            cause = cause.to_string(),
            "upkeep failed, and will try again"
        );
    }

    /// Returns up to where all is done, if that can be told.
    async fn tend(
        &self,
        app: &App,
        project: Project,
        up_to_date: Option<UpToDate>,
    ) -> Result<Option<UpToDate>, Failure> {
        let name = project.name();
        if let Self::Refresh = self {
            let turns = app.intake.turns(&project);
            let _alone = turns.uploading.write().await;
            let changes = project.refresh().await?;
            changes.warnings.iter().for_each(|warning| tracing::warn!(project = name, warning, "refresh"));
            if changes.uploads > 0 {
                let (opened, closed) = (changes.opened.len(), changes.closed.len());
                tracing::info!(project = name, uploads = changes.uploads, opened, closed, "refreshed");
            }
            return Ok(None);
        }
        let (version, now) =
            (project.version(up_to_date.map_or(0, |(version, _)| version)).await?, Utc::now());
        // A mute nears its end with no new version.
        let hour = now.duration_trunc(TimeDelta::hours(1)).unwrap_or(now);
        let reached = (version, if matches!(self, Self::Notify(_)) { hour } else { week_of(now) });
        match self {
            _ if up_to_date == Some(reached) => {}
            Self::Notify(target) => match target.deliver(&project).await? {
                Delivery::Waiting(_) => return Ok(None),
                Delivery::Sent(events) => {
                    app.metrics.notified.get_or_create(&[("target", target.name())]).inc_by(events as u64);
                }
            },
            Self::Digest(target) => {
                if let Delivery::Waiting(_) =
                    target.deliver_digests(&project, &app.config.queries, now).await?
                {
                    return Ok(None);
                }
            }
            _ if project.compaction_due().await? => {
                let done = project.compact(None).await?;
                tracing::info!(
                    project = name,
                    merged = done.files_merged,
                    removed = done.objects_removed,
                    "compacted"
                );
            }
            _ => {}
        }
        Ok(Some(reached))
    }
}
