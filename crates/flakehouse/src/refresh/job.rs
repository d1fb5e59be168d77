//! Work that reads all of history. It finishes on the snapshot that it began with, and then catches
//! up with what was committed meanwhile, so that steady uploads cannot make it start again.

use std::collections::HashSet;

use async_trait::async_trait;
use chrono::Utc;
use datafusion::prelude::SessionContext;

use super::program::Program;
use super::round::{Advanced, Round};
use crate::catalog::{CASE_SCORES, INCIDENTS, LAUNCH_CHECKS, MODEL_RUNS, Models, Views};
use crate::defects::{Defects, Scope};
use crate::intake::Intake;
use crate::schema::Log;
use crate::store::manifest::Manifest;
use crate::store::{Draft, Snapshot};
use crate::{Changes, Error, Project, Result, StoreError, restarting};

/// A replay of more attempts than this asks compactions to wait.
const LONG_REPLAY_ROWS: u64 = 50_000_000;

/// What a replay is to do beside building the tables that follow from the attempts alone.
#[derive(Debug, Clone)]
pub(crate) struct Rebuild {
    /// The cases whose checks and decisions are replayed. The others keep their scores and defects.
    pub(crate) checked: Scope,
    /// Whether the attempts or their meaning have changed. Otherwise only an unbuilt table calls for a
    /// replay, `launch_checks` stays, and a model that has failed gets no other try.
    pub(crate) tables: bool,
}

impl Rebuild {
    pub(crate) const UNBUILT: Self = Self { checked: Scope::None, tables: false };
    pub(crate) const EVERYTHING: Self = Self { checked: Scope::All, tables: true };
}

/// The change that calls for a job. It is made twice: to the snapshot that the job reads, and to the
/// one that it commits.
#[async_trait]
pub(crate) trait Edit: Sync {
    /// Returns what to build, or nothing if an earlier try has committed the change.
    async fn apply(&self, draft: &mut Draft) -> Result<Option<Rebuild>>;

    /// May refuse the change, now that the tables are built.
    fn accept(&self, _built: &Draft) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Edit for Rebuild {
    async fn apply(&self, _: &mut Draft) -> Result<Option<Rebuild>> {
        Ok(Some(self.clone()))
    }
}

/// Tables that were built on an earlier snapshot.
struct Built {
    /// The manifest that the job began with.
    began: Manifest,
    draft: Draft,
    checked: Scope,
    replayed: Advanced,
}

impl Project {
    /// Builds every table again from the attempts, and replays every check and decision under the
    /// present settings. Defects keep their ids. Uploads may go on meanwhile.
    pub async fn recompute(&self) -> Result<Changes> {
        self.rebuild(&Rebuild::EVERYTHING, None).await
    }

    /// Like [`Self::recompute`], with one task of `context`, such as a cluster's, for each range of
    /// cases. Uploads that wait for a refresh are taken in the same commit, so a failure changes nothing.
    pub async fn recompute_on(&self, context: &SessionContext) -> Result<Changes> {
        self.store.attach(&context.runtime_env());
        self.rebuild(&Rebuild::EVERYTHING, Some(context)).await
    }

    pub(crate) async fn rebuild(&self, edit: &dyn Edit, remote: Option<&SessionContext>) -> Result<Changes> {
        self.repairing(|| async { self.run_job(self.verified_draft().await?, edit, remote).await }).await
    }

    pub(super) async fn run_job(
        &self,
        mut draft: Draft,
        edit: &dyn Edit,
        remote: Option<&SessionContext>,
    ) -> Result<Changes> {
        let began = draft.manifest.clone();
        let Some(mut what) = edit.apply(&mut draft).await? else { return Ok(Changes::default()) };
        let _planning = Program::of(&draft).plan_ahead();
        if Views::of(&draft).built(Models::built_in(CASE_SCORES)).is_none() {
            what.checked = Scope::All;
        }
        let intake = draft.take_if_all(&what.checked, remote.is_none()).await?;
        if !draft.has_history() || !(what.tables || draft.has_unbuilt_tables()) {
            let is_changed = serde_json::to_value(&began).ok() != serde_json::to_value(&draft.manifest).ok();
            return if is_changed { draft.commit().await } else { Ok(()) }.map(|()| intake.changes());
        }
        if began.results.iter().map(|file| file.part.rows).sum::<u64>() > LONG_REPLAY_ROWS {
            self.announce_replay().await?;
        }
        let replayed = draft.replay(&what, !intake.files.is_empty(), remote).await?;
        edit.accept(&draft)?;
        let built = Built { began, draft, checked: what.checked, replayed };

        // Only a lost race is tried again here. Any other failure starts the whole job again.
        let commit = restarting(|| async {
            match self.catch_up(&built, &intake, edit, remote.is_none()).await {
                Err(conflict @ Error::Store(StoreError::Conflict)) => Err(conflict),
                outcome => Ok(outcome),
            }
        });
        commit.await??.ok_or(StoreError::Conflict.into())
    }

    async fn announce_replay(&self) -> Result<()> {
        restarting(|| async {
            let mut draft = self.draft().await?;
            draft.manifest.replaying_since = Some(Utc::now());
            draft.commit().await
        })
        .await
    }

    /// Commits what was `built`, with all that has happened since. Gives nothing if that is more
    /// than uploads and decisions about cases.
    async fn catch_up(
        &self,
        built: &Built,
        intake: &Intake,
        edit: &dyn Edit,
        verifies: bool,
    ) -> Result<Option<Changes>> {
        let (Built { began, checked, replayed, .. }, mut later) = (built, Advanced::default());
        let (mut draft, mut intake) = (built.draft.clone(), intake.clone());
        let seen;
        if draft.is_newest().await? {
            seen = Snapshot { manifest: began.clone(), ..draft.0.clone() }.newest_launch().await;
        } else {
            draft = self.draft().await?;
            if !only_grew(began, &draft.manifest) {
                return Ok(None);
            }
            seen = draft.newest_launch().await;
            let scores = draft.manifest.parts(CASE_SCORES).to_vec();
            if edit.apply(&mut draft).await?.is_none() {
                return Ok(Some(Changes::default()));
            }
            intake = draft.take_if_all(checked, verifies).await?;
            let read: HashSet<_> = built.draft.manifest.results.iter().map(|file| file.identity()).collect();
            let (kept, newer): (Vec<_>, Vec<_>) =
                draft.manifest.results.iter().cloned().partition(|file| read.contains(file.identity()));
            if kept.len() < read.len() {
                return Ok(None);
            }
            let (models, tables) = (Models::of(&draft.manifest), &built.draft.manifest);
            for table in models.materialized().map(|model| model.id.as_str()).chain([MODEL_RUNS]) {
                draft.manifest.tables.insert(table.into(), tables.parts(table).to_vec());
            }
            (draft.manifest.definitions, draft.manifest.uneven) =
                (tables.definitions.clone(), tables.uneven.clone());
            draft.manifest.settings_replayed &= tables.settings_replayed;

            let open = draft.defects_in(&replayed.spans, |_, status| status == "open").await?;
            let round = Round {
                checked: checked.clone(),
                scores,
                since: began.sequence,
                ..Round::of(&draft, &newer, open)
            };
            later = draft.advance(round, None).await?;
        }

        let mut changes = intake.changes();
        if !matches!(checked, Scope::None) {
            let mut defects =
                Defects::replayed(&draft, [&replayed.spans, &later.spans], checked, seen).await?;
            defects.write(&mut draft, |launch_id| intake.origin(launch_id).unwrap_or("recompute")).await?;
            (changes.opened, changes.closed) = (defects.opened, defects.closed);
        }
        changes.warnings.extend(replayed.warnings.iter().cloned().chain(later.warnings));
        if verifies && !intake.files.is_empty() {
            draft.manifest.merged = draft.merge_uploads().await?;
        }
        draft.manifest.settings_replayed |= matches!(checked, Scope::All);
        draft.manifest.replaying_since = None;
        draft.commit().await.map(|()| Some(changes))
    }
}

impl Draft {
    /// A replay of every case may as well take what waits for a refresh.
    async fn take_if_all(&mut self, checked: &Scope, verifies: bool) -> Result<Intake> {
        let arrivals = if matches!(checked, Scope::All) { self.arrivals().await? } else { Vec::new() };
        Intake::take(self, arrivals, verifies).await
    }

    /// Builds the tables from all the attempts. The spans that it returns are all those of the checked
    /// cases. With `compares`, it warns of uploads that contradict each other.
    pub(crate) async fn replay(
        &mut self,
        what: &Rebuild,
        compares: bool,
        remote: Option<&SessionContext>,
    ) -> Result<Advanced> {
        let views = Views::of(self);
        for model in views.models.materialized() {
            let is_past = [CASE_SCORES, INCIDENTS].contains(&model.id.as_str());
            let stays = is_past || !what.tables && (model.id == LAUNCH_CHECKS || views.has_failed(model));
            if !stays || views.built(model).is_none() {
                self.manifest.discard(&model.id);
            }
        }
        self.manifest.discard(MODEL_RUNS);
        let uneven = std::mem::take(&mut self.manifest.uneven);
        if remote.is_some() {
            self.send().await?;
        }
        let round = Round {
            arrived: self.manifest.attempts(),
            earlier: Vec::new(),
            is_replay: true,
            recounts: !self.manifest.definitions.contains_key(LAUNCH_CHECKS),
            compares,
            checked: what.checked.clone(),
            since: 0,
            ..Round::of(self, &[], Vec::new())
        };
        let advanced = self.advance(round, remote).await?;
        // The scores that stay were checked while launches had several times.
        self.manifest.settings_replayed &= self.manifest.uneven.is_subset(&uneven);
        Ok(advanced)
    }
}

/// Whether nothing but uploads and decisions about cases lies between two manifests.
fn only_grew(a: &Manifest, b: &Manifest) -> bool {
    let aliases = Log::CaseAliases.name();
    (&a.settings, &a.models, a.parts(aliases)) == (&b.settings, &b.models, b.parts(aliases))
        && (a.compaction_epoch, a.compacting_since, a.lost_at)
            == (b.compaction_epoch, b.compacting_since, b.lost_at)
}
