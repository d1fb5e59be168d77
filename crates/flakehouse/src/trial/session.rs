//! SQL over a recompute whose tables stay in temporary files.

use crate::catalog::{Views, views_of};
use crate::defects::Defects;
use crate::refresh::Rebuild;
use crate::{Project, Projects, Result, Session, Settings, Store, restarting};

impl Store {
    /// Like [`Self::session`], as if `changes` had been made to each project's settings and its
    /// history recomputed. It takes as long as that would, and stores nothing.
    pub async fn session_under(&self, projects: Projects, changes: &[(String, String)]) -> Result<Session> {
        let mut tried = Vec::new();
        for name in projects.names(self).await? {
            let project = self.project(&name)?;
            tried.push((name, restarting(|| project.views_under(changes)).await?));
        }
        if tried.is_empty() {
            Settings::default().with(changes)?;
        }
        self.session_over(tried)
    }
}

impl Project {
    async fn views_under(&self, changes: &[(String, String)]) -> Result<Views> {
        let (mut draft, what) = (self.draft().await?, Rebuild::EVERYTHING);
        let seen = draft.newest_launch().await;
        draft.manifest.settings = draft.manifest.settings.with(changes)?;
        if draft.has_history() {
            let replayed = draft.replay(&what, false, None).await?;
            replayed.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            let mut defects = Defects::replayed(&draft, [&replayed.spans, &[]], &what.checked, seen).await?;
            defects.write(&mut draft, |_| "recompute").await?;
        }
        views_of(&draft).await
    }
}
