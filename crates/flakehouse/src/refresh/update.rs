//! A refresh: which files it reads, and what becomes of its findings.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::Utf8View;
use datafusion::prelude::{ident, lit};
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;

use super::by_launch::{Updates, launch_keys};
use super::defects::{Defect, Defects};
use super::intake::{Contents, Intake};
use super::layers::Rows;
use super::pass::{Findings, Known, Pass};
use super::{Rebuild, Scope};
use crate::catalog::{CARRIED_RUNS, LAUNCH_CHECKS, LAUNCH_TOTALS, Models, Views};
use crate::scan::{Files, spool};
use crate::schema::{ATTEMPTS, Log, columns, time};
use crate::store::manifest::{LaunchKey, ResultFile};
use crate::store::order::{Launches, retain_launches};
use crate::store::{Draft, KeySet, Keys, Part, Predicate, Selection, Snapshot};
use crate::{Project, Result, batch};

/// What a refresh, a recompute or a decision changed.
#[derive(Debug, Clone, Default, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Changes {
    /// The uploads that were taken in.
    pub uploads: usize,
    /// The uploads that were passed over, because they had been taken before.
    pub repeats: usize,
    /// The defects that opened, as they stand now.
    pub opened: Vec<Defect>,
    /// The defects that closed.
    pub closed: Vec<Defect>,
    /// Files that were set aside, models that failed, and uploads that contradict each other.
    pub warnings: Vec<String>,
}

impl Changes {
    /// What there is to say of uploads that are left for a later refresh: only their warnings.
    pub fn awaiting<'a>(uploads: impl IntoIterator<Item = &'a crate::Uploaded>) -> Self {
        let warnings = uploads.into_iter().flat_map(|upload| upload.warnings.clone()).collect();
        Self { warnings, ..Self::default() }
    }

    /// These, and what changed after them.
    pub(crate) fn and(mut self, later: Self) -> Self {
        self.opened.extend(later.opened);
        self.closed.extend(later.closed);
        self.warnings.extend(later.warnings);
        Self { uploads: self.uploads + later.uploads, repeats: self.repeats + later.repeats, ..self }
    }
}

impl Project {
    /// Takes every upload that has arrived, checks its cases, and opens and closes defects. It first
    /// sets aside any damaged file that it meets, and builds the tables whose SQL has changed.
    /// Any number of processes may refresh at once.
    pub async fn refresh(&self) -> Result<Changes> {
        // After a lost race, only what had arrived by the first try is still this call's to take.
        let (first_seen, rebuilt) = (OnceLock::new(), Mutex::new(Changes::default()));
        let refresh = self.mending(|| async {
            let mut draft = self.verified_draft().await?;
            let mut arrivals = draft.arrivals().await?;
            if draft.has_unbuilt_tables() && (draft.has_history() || !arrivals.is_empty()) {
                let changes = self.run_job(draft, &Rebuild::UNBUILT, None).await?;
                let earlier = std::mem::take(&mut *rebuilt.lock().unwrap_or_else(PoisonError::into_inner));
                *rebuilt.lock().unwrap_or_else(PoisonError::into_inner) = earlier.and(changes);
                draft = self.draft().await?;
                arrivals = draft.arrivals().await?;
                first_seen.get_or_init(|| {
                    arrivals.iter().map(|arrival| arrival.object().location.clone()).collect()
                });
                if draft.has_unbuilt_tables() && !arrivals.is_empty() {
                    return Err(crate::StoreError::Conflict.into());
                }
            }
            let paths = || arrivals.iter().map(|arrival| arrival.object().location.clone());
            let first_seen: &HashSet<_> = first_seen.get_or_init(|| paths().collect());
            if !paths().any(|path| first_seen.contains(&path)) {
                return Ok(Changes::default());
            }
            let planning = draft.plan_ahead();
            let intake = Intake::take(&mut draft, arrivals, true).await?;
            let snapshot = draft.0.clone();
            let (changes, bundles) = futures::try_join!(draft.apply(&intake), snapshot.bundled())?;
            drop(planning);
            draft.manifest.bundles = bundles;
            draft.commit().await.map(|()| changes)
        });
        let changes = refresh.await?;
        Ok(rebuilt.into_inner().unwrap_or_else(PoisonError::into_inner).and(changes))
    }
}

impl Snapshot {
    pub(crate) fn has_unbuilt_tables(&self) -> bool {
        let views = Views::of(self);
        views.models.materialized().any(|model| views.built(model).is_none())
    }

    /// Whether there is anything to build tables from, or to take out of them.
    pub(super) fn has_history(&self) -> bool {
        !self.manifest.results.is_empty() || !self.manifest.definitions.is_empty()
    }

    /// Starts on the plans, while the files are being read.
    pub(super) fn plan_ahead(&self) -> datafusion::common::runtime::SpawnedTask<()> {
        let (store, models) = (self.project.store.clone(), Models::of(&self.manifest));
        // A failure shows again when the plans are needed.
        datafusion::common::runtime::SpawnedTask::spawn(async move {
            drop(super::program::Program::of(&store, &models).await)
        })
    }

    /// The id, environment and time of the launches in `launch_totals`, if that is built.
    pub(crate) async fn launches(&self) -> Result<RecordBatch> {
        let (model, schema) = (
            Models::built_in(LAUNCH_TOTALS),
            columns(&[("launch_id environment", Utf8View), ("launch_time", time())]),
        );
        match Views::of(self).built(model) {
            Some(_) => self.files(model).read_all(&self.reader, &schema, Keys::default()).await,
            None => Ok(RecordBatch::new_empty(schema)),
        }
    }

    /// Files with all that `files` hold of the `wanted` launches, and nothing else. `known` are the
    /// launches that they have.
    async fn attempts_of(
        &self,
        files: &[ResultFile],
        known: &RecordBatch,
        wanted: impl Fn(&LaunchKey) -> bool,
    ) -> Result<Vec<Part>> {
        let known = retain_launches(known, wanted)?;
        let Some(&since) = batch::times(&known).iter().min() else { return Ok(Vec::new()) };
        let launches: HashSet<LaunchKey> = Launches::of(&known).owned().collect();
        let (mut own, mut mixed) = (Vec::new(), Vec::new());
        for file in files {
            match &file.span.launch {
                Some(launch) if launches.contains(launch) => own.push(file.part.clone()),
                None if file.span.last.timestamp_micros() >= since => mixed.push(file.part.clone()),
                _ => {}
            }
        }
        if !mixed.is_empty() {
            let ids: BTreeSet<_> = launches.iter().map(|launch| launch.launch_id.as_str()).collect();
            let predicate = Some(Predicate::new(
                ident("launch_id").in_list(ids.into_iter().map(lit).collect(), false),
                &ATTEMPTS,
            )?);
            let rows = Files::attempts(mixed)
                .open(&self.reader, &ATTEMPTS)
                .await?
                .read(Selection { predicate, ..Selection::all(&ATTEMPTS) });
            let rows = rows.map(move |rows| retain_launches(&rows?, |launch| launches.contains(launch)));
            own.insert(0, spool(ATTEMPTS.clone(), rows.boxed()).await?);
        }
        Ok(own)
    }

    /// The present ids of the cases that these files have in the `wanted` launches.
    async fn cases_in(&self, files: &[Part], wanted: &HashSet<LaunchKey>) -> Result<BTreeSet<String>> {
        let columns = columns(&[("case_id launch_id environment", Utf8View)]);
        let mut batches = self
            .attempts(files.to_vec(), true)
            .open(&self.reader, &columns)
            .await?
            .read(Selection::all(&columns));
        let mut found = Contents::default();
        while let Some(rows) = batches.try_next().await? {
            found.note(&retain_launches(&rows, |launch| wanted.contains(launch))?);
        }
        Ok(found.cases)
    }

    /// The present ids of these cases.
    async fn renamed(&self, mut cases: BTreeSet<String>) -> Result<BTreeSet<String>> {
        let aliases = self.read(Log::CaseAliases).await?;
        for (old, new) in batch::text(&aliases, "old_case_id")
            .iter()
            .flatten()
            .zip(batch::text(&aliases, "case_id").iter().flatten())
        {
            if cases.remove(old) {
                cases.insert(new.into());
            }
        }
        Ok(cases)
    }
}

/// What came of bringing the tables up to date.
#[derive(Default)]
pub(crate) struct Advanced {
    /// The cases that were met.
    pub(super) cases: KeySet,
    /// Their defects that were open, and those that have opened.
    pub(super) spans: Vec<Defect>,
    pub(super) warnings: Vec<String>,
}

impl Draft {
    /// Makes the tables follow what `intake` took, and the decisions that this draft has appended.
    async fn apply(&mut self, intake: &Intake) -> Result<Changes> {
        let mut changes = intake.changes();
        let since = self.manifest.sequence;
        let (mut defects, pass) =
            futures::try_join!(Defects::live(self), Pass::new(self, Scope::All, since))?;
        let advanced = self.advance(pass, &defects.open(), &intake.files, &intake.contents, since).await?;
        defects.enter(advanced.spans, &Scope::None, None, None);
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

    /// Applies the triage record that this draft has appended.
    pub(crate) async fn apply_decision(&mut self) -> Result<Changes> {
        self.apply(&Intake::default()).await
    }

    /// Brings the tables up to date with the files `arrived`, and with the decisions after commit `since`.
    pub(super) async fn advance(
        &mut self,
        pass: Pass,
        open: &[Defect],
        arrived: &[ResultFile],
        contents: &Contents,
        since: u64,
    ) -> Result<Advanced> {
        let mut cases = self.renamed(contents.cases.clone()).await?;
        cases.extend(pass.decided(since));
        if cases.is_empty() {
            return Ok(Advanced::default());
        }
        let new: HashSet<_> = arrived.iter().map(ResultFile::identity).collect();
        let earlier: Vec<_> =
            self.manifest.results.iter().filter(|file| !new.contains(file.identity())).cloned().collect();
        let parts = |files: &[ResultFile]| files.iter().map(|file| file.part.clone()).collect::<Vec<_>>();
        // A launch that has grown is folded again, so that a re-run meets its first run.
        let known = self.launches().await?;
        let mut pass = Pass {
            cases: Keys::only(cases.clone()),
            environments: (!self.has_unbuilt_tables()).then(|| environments(&contents.launches)),
            known: Known::Carried(self.manifest.parts(CARRIED_RUNS).to_vec()),
            refolded: self.attempts_of(&earlier, &known, |launch| contents.launches.contains(launch)).await?,
            arrived: parts(arrived),
            compares: true,
            open_defects: batch::from_structs(Log::Defects.schema(), open)?,
            ..pass
        };
        let (touched, keys) =
            ([pass.refolded.clone(), parts(arrived)].concat(), launch_keys(contents.launches.iter()));
        let wanted = |model: &crate::catalog::Model| !arrived.is_empty() && !pass.failed.contains(&model.id);
        let per_launch = self.run_per_launch(&touched, Some(keys), wanted, None);
        let (updates, mut found) =
            futures::try_join!(per_launch, pass.run_from_history_if_late(parts(&earlier)))?;
        let mut warnings = self.update_tables(updates).await?;

        if !arrived.is_empty() {
            let shares = [self.manifest.parts(LAUNCH_CHECKS), &found.tables[LAUNCH_CHECKS]].concat();
            self.set_launch_checks(&pass.program, &shares).await?;
            // An incident shows only once its launch is summed up, and verdicts must ignore it.
            let (incidents, changed) = self.find_incidents(&pass.program, &pass.incidents).await?;
            if !changed.is_empty() {
                let wanted =
                    |launch: &LaunchKey| contents.launches.contains(launch) || changed.contains(launch);
                pass.refolded = self.attempts_of(&earlier, &known, wanted).await?;
                cases.extend(self.cases_in(&pass.refolded, &changed).await?);
                pass.environments = pass.environments.map(|_| environments(&(&contents.launches | &changed)));
                (pass.incidents, pass.cases) = (incidents, Keys::only(cases.clone()));
                found = pass.run_from_history_if_late(parts(&earlier)).await?;
            }
        }
        let cases = Arc::new(cases);
        warnings.extend(self.update_tables(pass.updates(&mut found, Some(&cases))).await?);
        warnings.extend(found.warning());
        Ok(Advanced { cases, spans: found.spans, warnings })
    }
}

fn environments(launches: &HashSet<LaunchKey>) -> KeySet {
    Arc::new(launches.iter().map(|launch| launch.environment.clone()).collect())
}

impl Pass {
    /// Runs the pass, and again from `history` for the cases whose carried runs do not reach back far enough.
    async fn run_from_history_if_late(&self, history: Vec<Part>) -> Result<Findings> {
        let mut found = self.run().await?;
        if !found.too_late.is_empty() {
            let cases = Keys::only(std::mem::take(&mut found.too_late));
            found = found.absorb(
                Self { cases, known: Known::History(history), compares: false, ..self.clone() }.run().await?,
            );
        }
        Ok(found)
    }

    /// The new rows of the per-case tables, which replace those of the cases `keys`, or all.
    pub(super) fn updates(&self, found: &mut Findings, keys: Option<&KeySet>) -> Updates {
        let schemas: HashMap<_, _> = self.program.tables().collect();
        let models = self.program.per_case.iter().map(|model| (&model.model, model.step.as_ref().err()));
        let models = models
            .chain([(Models::built_in(CARRIED_RUNS), None)])
            .filter(|(model, _)| !self.failed.contains(&model.id));
        let updates = models.map(|(model, unplanned)| {
            let rows = match found.failures.get(&model.id).or(unplanned) {
                Some(cause) => Err(cause.clone()),
                None => {
                    let files = found.tables.remove(&model.id).unwrap_or_default();
                    Ok(Rows { schema: schemas[model.id.as_str()].clone(), files, keys: keys.cloned() })
                }
            };
            (model.clone(), rows)
        });
        updates.collect()
    }
}
