//! One pass over cases: its inputs, its findings, and how the cases are split among threads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use datafusion::prelude::{DataFrame, ident};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Defect;
use super::chunk::{Chunk, Worker};
use super::program::Program;
use crate::catalog::{CASE_SCORES, INCIDENTS, Models, Views, own_context};
use crate::scan::{Files, Merge};
use crate::schema::{self, Log};
use crate::sizes::{CHUNK_ROWS, FAN_IN, ROWS_PER_WORKER, most_workers};
use crate::store::{Batches, Key, KeySet, Keys, Part, Predicate, Selection, Snapshot};
use crate::{Result, batch};

/// The table of the runs from before `expired_before` that windows still reach.
pub(super) const EXPIRED_RUNS: &str = "expired_runs";

/// Some cases.
#[derive(Debug, Clone)]
pub(crate) enum Scope {
    None,
    Only(KeySet),
    All,
}

impl Scope {
    pub(super) fn contains(&self, case_id: &str) -> bool {
        match self {
            Self::None => false,
            Self::Only(cases) => cases.contains(case_id),
            Self::All => true,
        }
    }
}

/// Where a pass gets the runs that were known before.
#[derive(Clone)]
pub(super) enum Known {
    /// The files of `carried_runs`.
    Carried(Vec<Part>),
    /// These files of attempts, and the runs that have expired.
    History(Vec<Part>),
    /// Only the runs that have expired: the pass is a replay.
    Nothing,
}

#[derive(Clone)]
pub(super) struct Pass {
    pub(super) snapshot: Snapshot,
    pub(super) program: Arc<Program>,
    pub(super) cases: Keys,
    /// The only environments in which anything has changed, if that is known.
    pub(super) environments: Option<KeySet>,
    pub(super) known: Known,
    /// Attempts that were known, of launches whose runs are folded again.
    pub(super) refolded: Vec<Part>,
    /// Attempts that cause checks.
    pub(super) arrived: Vec<Part>,
    /// A filter on those.
    pub(super) predicate: Option<Predicate>,
    /// Whether to look for uploads that contradict each other.
    pub(super) compares: bool,
    /// The cases that may be checked. The others keep their scores.
    pub(super) checked: Scope,
    /// The files of `case_scores` for the checked cases, and for the others.
    pub(super) scores: [Vec<Part>; 2],
    /// In order of case, as is the next.
    pub(super) decisions: RecordBatch,
    pub(super) open_defects: RecordBatch,
    pub(super) incidents: RecordBatch,
    /// The team's models that have failed, and are left alone.
    pub(super) failed: BTreeSet<String>,
}

/// What a pass found.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// The rows of the cases that it met, by table, and what they add to `launch_checks`.
    #[serde(skip)]
    pub(super) tables: BTreeMap<String, Vec<Part>>,
    /// The defects that were open, and those that open now, which have no id yet.
    pub(super) spans: Vec<Defect>,
    /// The error of each model that failed.
    pub(super) failures: BTreeMap<String, String>,
    /// The cases that were passed over, because a run fell among those that are not carried.
    pub(super) too_late: BTreeSet<String>,
    /// How many attempts were reported twice with different statuses, and one of their launches.
    pub(super) disagreements: (usize, Option<String>),
}

impl Findings {
    pub(super) fn absorb(mut self, later: Self) -> Self {
        later
            .tables
            .into_iter()
            .for_each(|(table, parts)| self.tables.entry(table).or_default().extend(parts));
        self.spans.extend(later.spans);
        self.failures.extend(later.failures);
        self.too_late.extend(later.too_late);
        let (count, launch) = later.disagreements;
        self.disagreements = (self.disagreements.0 + count, self.disagreements.1.or(launch));
        self
    }

    pub(super) fn warning(&self) -> Option<String> {
        let (count, Some(launch_id)) = &self.disagreements else { return None };
        Some(format!(
            "two uploads disagree on {count} of the same attempts, as in launch {launch_id:?}, and the failures \
             stand; if they are different jobs give each its own --environment, and a re-run its --run-attempt"
        ))
    }
}

impl Pass {
    /// A replay of all cases over no attempts. The decisions after commit `since` are yet to be applied
    /// to the cases that are `checked`.
    pub(super) async fn new(snapshot: &Snapshot, checked: Scope, since: u64) -> Result<Self> {
        let views = Views::of(snapshot);
        let built = |id| views.built(Models::built_in(id)).map_or(&[][..], |_| snapshot.manifest.parts(id));
        let program = Program::of(&snapshot.project.store, &views.models);
        let opening = snapshot.reader.open_all(built(INCIDENTS));
        let (program, decisions, _) =
            futures::try_join!(program, decisions(snapshot, &checked, since), opening)?;
        let has_failed = |model: &&Arc<_>| views.built(model).is_some_and(|built| built.error.is_some());
        Ok(Self {
            snapshot: snapshot.clone(),
            cases: Keys::default(),
            environments: None,
            known: Known::Nothing,
            refolded: Vec::new(),
            arrived: Vec::new(),
            predicate: None,
            compares: false,
            checked,
            scores: [built(CASE_SCORES).to_vec(), built(CASE_SCORES).to_vec()],
            decisions,
            open_defects: RecordBatch::new_empty(Log::Defects.schema()),
            incidents: snapshot.reader.read_all(built(INCIDENTS), program.incidents.schema()).await?,
            failed: views.models.team().filter(has_failed).map(|model| model.id.clone()).collect(),
            program,
        })
    }

    /// The cases with a decision that is yet to be applied.
    pub(super) fn decided(&self, since: u64) -> impl Iterator<Item = String> {
        let sequences = self.decisions["sequence"].as_primitive::<Int64Type>().values();
        let cases = batch::text(&self.decisions, "case_id").iter().zip(sequences);
        cases
            .filter(move |(_, sequence)| **sequence as u64 > since)
            .filter_map(|(case, _)| case.map(String::from))
    }

    /// The models that run on the changed environments alone.
    pub(super) fn by_environment(&self) -> impl Iterator<Item = (&str, &SchemaRef)> {
        let is_partial = |id: &str| {
            self.environments.is_some()
                && self
                    .program
                    .per_case
                    .iter()
                    .any(|each| each.model.id == id && each.model.is_by_environment())
        };
        self.program.tables().filter(move |(id, _)| is_partial(id))
    }

    /// Splits the cases among threads, as far as memory allows.
    pub(super) async fn run(&self) -> Result<Findings> {
        let _preparing = self.program.prepare_ahead();
        let known = match &self.known {
            Known::Carried(files) | Known::History(files) => files.as_slice(),
            Known::Nothing => &[],
        };
        let files = || known.iter().chain(&self.refolded).chain(&self.arrived);
        let most = self.cases.only.as_ref().map_or(u64::MAX, |only| only.len() as u64 * 1_000);
        let rows = files().map(|part| part.rows).sum::<u64>().min(most);
        let worker_bytes = (112 << 20) + files().count().min(FAN_IN) * (4 << 20);
        let workers = most_workers()
            .min(self.snapshot.project.store.memory_budget() / worker_bytes)
            .min((rows / ROWS_PER_WORKER) as usize)
            .max(1);
        let (pass, done) = (Arc::new(self.clone()), Arc::new(AtomicU64::new(0)));
        let parts = (0..workers).map(|part| {
            let (pass, done) = (pass.clone(), done.clone());
            let report = move |store: &crate::Store, more| {
                store.report("checking", done.fetch_add(more, Ordering::Relaxed) + more, Some(rows))
            };
            async move {
                SpawnedTask::spawn(async move { pass.run_part(part, workers, report).await })
                    .join_unwind()
                    .await?
            }
        });
        Ok(try_join_all(parts).await?.into_iter().fold(Findings::default(), Findings::absorb))
    }

    /// Goes through range `part` of `parts`, and tells `report` of the rows that it has read.
    pub(super) async fn run_part(
        &self,
        part: usize,
        parts: usize,
        report: impl Fn(&crate::Store, u64),
    ) -> Result<Findings> {
        let (snapshot, program, cases) = (&self.snapshot, &self.program, self.cases.part(part, parts));
        let read = |files: Files, selection: Selection| async move {
            let opened = files.open(&snapshot.reader, &selection.columns).await?;
            Result::<Batches>::Ok(opened.read(selection))
        };
        let select = |columns: &SchemaRef| Selection { keys: cases.clone(), ..Selection::all(columns) };
        let attempts = |files: &[Part]| snapshot.attempts(files.to_vec(), !files.is_empty());
        let layers = |files: &[Part]| Files::Layers { key: Key::Case, files: files.to_vec() };
        let expired = snapshot.manifest.parts(EXPIRED_RUNS);
        let (carried, expired, history): (&[Part], &[Part], &[Part]) = match &self.known {
            Known::Carried(files) => (files, &[], &[]),
            Known::History(files) => (&[], expired, files),
            Known::Nothing => (&[], expired, &[]),
        };
        let (checked, others) = match &self.checked {
            Scope::None => (Keys::only(BTreeSet::new()), cases.clone()),
            Scope::Only(only) => (cases.among(only), cases.clone().without(only)),
            Scope::All => (cases.clone(), Keys::only(BTreeSet::new())),
        };
        let scores = program.tables().find(|(id, _)| *id == CASE_SCORES).expect("a pass writes the scores").1;
        let scores = |files: &[Part], keys: Keys| {
            let files = if keys.only.as_ref().is_some_and(|only| only.is_empty()) { &[] } else { files };
            read(layers(files), Selection { keys, ..Selection::all(scores) })
        };
        let mut sources = try_join_all([
            read(layers(carried), select(&program.carried)),
            read(attempts(expired), Selection { lenient: true, ..select(&program.carried) }),
            read(attempts(history), select(&program.attempts)),
            read(attempts(&self.refolded), select(&program.attempts)),
            read(
                attempts(&self.arrived),
                Selection { predicate: self.predicate.clone(), ..select(&program.attempts) },
            ),
            scores(&self.scores[0], checked),
            scores(&self.scores[1], others),
        ])
        .await?;
        for rows in [&self.decisions, &self.open_defects] {
            let rows = arrow::compute::filter_record_batch(rows, &cases.mask(rows, "case_id"))?;
            sources.push(stream::iter([Ok(rows)]).boxed());
        }
        let mut opening = Vec::new();
        for (id, columns) in self.by_environment() {
            opening.push(read(layers(snapshot.manifest.parts(id)), select(columns)));
        }
        let stored = opening.len();
        sources.extend(try_join_all(opening).await?);

        let (mut chunks, mut worker) =
            (Merge::new(Key::Case, sources.into_iter().map(|rows| (rows, CHUNK_ROWS))), Worker::new(self)?);
        while let Some(mut pieces) = chunks.next().await? {
            report(&snapshot.project.store, pieces.iter().flatten().map(|rows| rows.num_rows() as u64).sum());
            let stored = pieces.split_off(pieces.len() - stored);
            let [carried, expired, history, refolded, arrived, checked, others, decisions, open_defects] =
                pieces.try_into().expect("one piece for each source");
            let scores = [checked, others].concat();
            worker
                .check(Chunk {
                    carried,
                    expired,
                    history,
                    refolded,
                    arrived,
                    scores,
                    decisions,
                    open_defects,
                    stored,
                })
                .await?;
        }
        worker.finish().await
    }
}

async fn decisions(snapshot: &Snapshot, checked: &Scope, since: u64) -> Result<RecordBatch> {
    let plan = Views::of(snapshot).plan("decisions")?;
    let schema = schema::stored(plan.schema().as_arrow());
    if snapshot.manifest.parts(Log::Triage.name()).is_empty() {
        return Ok(RecordBatch::new_empty(schema));
    }
    let sorted =
        DataFrame::new(own_context(&snapshot.project.store).state(), plan).sort_by(vec![ident("case_id")])?;
    let rows = batch::stack(&schema, &sorted.collect().await?)?;
    let (cases, sequences) = (batch::text(&rows, "case_id"), rows["sequence"].as_primitive::<Int64Type>());
    let settled = batch::mask(rows.num_rows(), |row| {
        sequences.value(row) as u64 <= since || !checked.contains(cases.value(row))
    });
    batch::with(&rows, "settled", settled)
}
