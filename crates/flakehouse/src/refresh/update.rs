//! A refresh: one round of the steps, from the files that have arrived to the tables.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;

use super::Rebuild;
use super::judge::Judge;
use super::program::Program;
use crate::catalog::{CASE_SCORES, Views};
use crate::defects::{Defects, Scope};
use crate::intake::Intake;
use crate::store::manifest::ResultFile;
use crate::store::{Draft, Part, Snapshot};
use crate::{Changes, Defect, Project, Result};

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

impl Snapshot {
    pub(crate) fn has_unbuilt_tables(&self) -> bool {
        let views = Views::of(self);
        views.models.materialized().any(|model| views.built(model).is_none())
    }

    /// Whether there is anything to build tables from, or to take out of them.
    pub(crate) fn has_history(&self) -> bool {
        !self.manifest.results.is_empty() || !self.manifest.definitions.is_empty()
    }
}

/// What one round has to do.
#[derive(Clone)]
pub(super) struct Round {
    /// The files of attempts that the tables lack, and those that they have.
    pub(super) arrived: Vec<Part>,
    pub(super) earlier: Vec<ResultFile>,
    /// Whether the tables start from the expired runs alone.
    pub(super) is_replay: bool,
    /// Whether `launch_checks` is to follow.
    pub(super) recounts: bool,
    /// Whether to warn of uploads that contradict each other.
    pub(super) compares: bool,
    /// The cases that may be checked. The others keep their `scores`, which are in these files.
    pub(super) checked: Scope,
    pub(super) scores: Vec<Part>,
    /// The decisions after this commit are yet to be applied.
    pub(super) since: u64,
    /// The defects that are open.
    pub(super) open: Vec<Defect>,
}

impl Round {
    /// A round for those of the snapshot's files that have `arrived`.
    pub(super) fn of(snapshot: &Snapshot, arrived: &[ResultFile], open: Vec<Defect>) -> Self {
        let (manifest, new) =
            (&snapshot.manifest, arrived.iter().map(ResultFile::identity).collect::<HashSet<_>>());
        Self {
            arrived: arrived.iter().map(|file| file.part.clone()).collect(),
            earlier: manifest.results.iter().filter(|file| !new.contains(file.identity())).cloned().collect(),
            is_replay: false,
            recounts: true,
            compares: true,
            checked: Scope::All,
            scores: manifest.parts(CASE_SCORES).to_vec(),
            since: manifest.sequence,
            open,
        }
    }
}

/// What came of a round.
#[derive(Default)]
pub(crate) struct Advanced {
    /// Files with the defects of the cases that it met: those that were open, and those that have opened.
    pub(crate) spans: Vec<Part>,
    pub(crate) warnings: Vec<String>,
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

    /// Takes the steps. Those that read attempts run on `remote`, if there is one.
    // Boxed, so that it is compiled here and not again in each crate that awaits it.
    pub(super) fn advance<'a>(
        &'a mut self,
        round: Round,
        remote: Option<&'a SessionContext>,
    ) -> BoxFuture<'a, Result<Advanced>> {
        Box::pin(self.take_steps(round, remote))
    }

    async fn take_steps(&mut self, round: Round, remote: Option<&SessionContext>) -> Result<Advanced> {
        let program = Program::of(self);
        let (decisions, _) = futures::join!(self.decisions(&program, &round), self.prefetch_tables());
        let decisions = decisions?;
        if !round.is_replay && round.arrived.is_empty() && decisions.pending().next().is_none() {
            return Ok(Advanced::default());
        }
        let listed = self.list_launches(&program, &round, remote).await?;
        let indexed = Arc::new(self.index(&round, &listed, remote).await?);

        let (by_launch, checks) = futures::try_join!(
            self.run_per_launch(&program, &listed, &indexed),
            self.count_checks(&program, &round, &listed, &indexed, &decisions)
        )?;
        let mut warnings = self.set_tables(by_launch.into_iter().chain(checks));
        let incidents = self.find_incidents(&program, &listed.index).await?;

        let judge =
            Judge::new(self, program.clone(), round, &listed, indexed.clone(), incidents, decisions).await?;
        let few = judge.few_cases().await?;
        let ((by_case, spans), index) =
            futures::try_join!(judge.run(few.clone()), self.extended_index(&program, &listed, &indexed))?;
        warnings
            .extend(self.set_tables(by_case.into_iter().chain(index)).into_iter().chain(indexed.warning()));

        let (verdicts, by_launch) =
            futures::try_join!(self.store_verdicts(&program, few), self.store_by_launch(&program))?;
        self.set_tables(by_launch.into_iter().chain([verdicts]));
        Ok(Advanced { spans, warnings })
    }
}
