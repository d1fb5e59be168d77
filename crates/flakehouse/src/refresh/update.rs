//! A refresh: one round of the steps, from the files that have arrived to the tables.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::job::Rebuild;
use super::program::Program;
use super::round::Round;
use crate::defects::Defects;
use crate::intake::Intake;
use crate::store::{Draft, Snapshot};
use crate::{Changes, Project, Result};

impl Project {
    /// Takes every upload that has arrived, checks its cases, and opens and closes defects. It first
    /// sets aside any damaged file that it meets, and builds the tables whose SQL has changed.
    /// Any number of processes may refresh at once.
    pub async fn refresh(&self) -> Result<Changes> {
        // After a lost race, only what had arrived by the first try is still this call's to take.
        let (first_seen, rebuilt) = (OnceLock::new(), Mutex::new(Changes::default()));
        let refresh = self.repairing(|| async {
            let mut draft = self.verified_draft().await?;
            let mut arrivals = draft.arrivals().await?;
            if draft.has_unbuilt_tables() && (draft.has_history() || !arrivals.is_empty()) {
                let changes = self.run_job(draft, &Rebuild::UNBUILT, None).await?;
                let earlier = std::mem::take(&mut *rebuilt.lock().unwrap_or_else(PoisonError::into_inner));
                *rebuilt.lock().unwrap_or_else(PoisonError::into_inner) = earlier.and(changes);
                draft = self.draft().await?;
                arrivals = draft.arrivals().await?;
                if draft.has_unbuilt_tables() && !arrivals.is_empty() {
                    return Err(crate::StoreError::Conflict.into());
                }
            }
            let paths = || arrivals.iter().map(|arrival| arrival.object().location.clone());
            let first_seen: &HashSet<_> = first_seen.get_or_init(|| paths().collect());
            if !paths().any(|path| first_seen.contains(&path)) {
                return draft.leave_logs_current().await.map(|()| Changes::default());
            }
            let _planning = Program::of(&draft).plan_ahead();
            let intake = Intake::take(&mut draft, arrivals, true).await?;
            let snapshot = draft.0.clone();
            let (changes, merged) = futures::try_join!(draft.apply(&intake), snapshot.merge_uploads())?;
            draft.manifest.merged = merged;
            draft.commit().await.map(|()| changes)
        });
        let changes = refresh.await?;
        Ok(rebuilt.into_inner().unwrap_or_else(PoisonError::into_inner).and(changes))
    }

    /// Plans the SQL of a refresh, which the next one in this process would otherwise wait for. It
    /// changes nothing, and any failure shows again in that refresh.
    pub async fn plan_refresh(self) {
        if let Ok(manifest) = self.manifest().await {
            let program = Program::of(&Snapshot::of(&self, manifest));
            program.fold(&self.store).await.ok();
            program.plan_ahead().join().await.ok();
        }
    }
}

impl Draft {
    /// Makes the tables follow what `intake` took, and the decisions that this draft has appended.
    pub(crate) async fn apply(&mut self, intake: &Intake) -> Result<Changes> {
        let (mut changes, mut defects) = (intake.changes(), Defects::live(self).await?);
        let advanced = self.advance(Round::of(self, &intake.files, defects.open()), None).await?;
        defects.enter(self.defects_in(&advanced.spans, |_, _| true).await?);
        let origin = |launch_id: Option<&str>| match intake.origin(launch_id) {
            Some(origin) => origin,
            None if intake.files.is_empty() => "triage",
            // A late launch causes a check at a newer one, which need not be among those that arrived.
            None if intake.backfilled.values().all(|&backfill| backfill) => "backfill",
            None => "upload",
        };
        defects.write(self, origin).await?;
        changes.warnings.extend(advanced.warnings);
        Ok(Changes { opened: defects.opened, closed: defects.closed, ..changes })
    }
}
