//! Whether earlier history excuses a launch's failures. `sql/gate/` says whose each one is.

mod history;
mod notes;
mod steps;
mod stored;
mod unrun;

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::{SortColumn, lexsort_to_indices, take_record_batch};
use arrow::datatypes::DataType::{Boolean, Utf8View};
use arrow::datatypes::Int64Type;
use datafusion::common::runtime::SpawnedTask;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::ident;
use flakehouse_reports::Report;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use self::history::Earlier;
use self::steps::Steps;
use crate::catalog::{CASE_SCORES, INCIDENTS, LAUNCH_INDEX, Views, present_views};
use crate::renames::successors;
use crate::render::{Format, RowWriter};
use crate::scan::{LaunchIndex, Outcomes};
use crate::schema::{self, ATTEMPTS, Log, columns};
use crate::sizes::{CHUNK_ROWS, most_workers};
use crate::store::Snapshot;
use crate::triage::Alias;
use crate::{Case, Launch, Project, Result, UploadError, batch, case_id, restarting};

/// A blame that the gate can let pass. The third, `this_change`, never passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Excuse {
    /// The case has flaked in this way before, and often enough.
    Flake,
    /// The case fails in this way on a main branch, and the launch is on a side branch.
    AlreadyBroken,
}

/// A word that is no [`Excuse`].
#[derive(Debug, thiserror::Error)]
#[error("an excuse is flake or already_broken, not {0:?}")]
pub struct UnknownExcuse(String);

impl Excuse {
    /// Its word in the `blame` column.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Flake => "flake",
            Self::AlreadyBroken => "already_broken",
        }
    }
}

impl FromStr for Excuse {
    type Err = UnknownExcuse;

    fn from_str(text: &str) -> Result<Self, UnknownExcuse> {
        let found = [Self::Flake, Self::AlreadyBroken].into_iter().find(|excuse| excuse.as_str() == text);
        found.ok_or_else(|| UnknownExcuse(text.into()))
    }
}

/// What passes the gate. By default, flakes do, and a new flake that passed on a retry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GateRules {
    /// The failures that pass.
    pub excuse: Vec<Excuse>,
    /// Whether a case that passed only on a retry, and is no known flake, blocks.
    pub fail_on_new_flake: bool,
}

impl Default for GateRules {
    fn default() -> Self {
        Self { excuse: vec![Excuse::Flake], fail_on_new_flake: false }
    }
}

/// What the gate found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// Whether every row is excused, and the run has no error.
    pub passed: bool,
    /// The project's launches, but for this one. With none, the project or the store may be the wrong one.
    pub earlier_launches: usize,
    /// How the run failed, where no test accounts for it. Nothing excuses that.
    pub run_errors: Vec<String>,
    /// The cases that the job runs as a rule, and that an excused failure may have kept from running.
    pub unrun_cases: Vec<Case>,
    /// The rows of `sql/gate/failures.sql`, with those that block first.
    pub failures: RecordBatch,
}

impl Judgement {
    /// Its fields, and the names of the rows' `columns` in their order.
    pub fn to_json(&self) -> Result<Value> {
        let Self { passed, earlier_launches, run_errors, unrun_cases, failures } = self;
        let columns: Vec<_> = failures.schema_ref().fields().iter().map(|field| field.name()).collect();
        let mut rows = RowWriter::new(Format::Json, failures.schema(), Vec::new())?;
        rows.write(failures)?;
        let rows: Value = serde_json::from_slice(&rows.finish()?).map_err(std::io::Error::from)?;
        Ok(json!({
            "passed": passed, "earlier_launches": earlier_launches, "run_errors": run_errors,
            "unrun_cases": unrun_cases, "columns": columns, "failures": rows,
        }))
    }
}

impl Project {
    /// Judges a report by the history before its launch, whether or not it has been uploaded. Stores nothing.
    pub async fn gate(&self, launch: &Launch, report: &Report, rules: &GateRules) -> Result<Judgement> {
        launch.check_id()?;
        if report.attempts.is_empty() && !report.has_run_error() {
            return Err(UploadError::Empty("the report".into()).into());
        }
        restarting(|| async {
            let views = present_views(self).await?;
            let (launch, _) = self.among_reruns(&views, launch).await?;
            let ids = OnceCell::new();
            let ids = || ids.get_or_try_init(|| self.stored_ids(&views, report));
            let reported = async { reported(&launch, report, ids().await?) };
            let (mut failures, gated) = self.judge(&views, &launch.id, Some(rules), reported).await?;
            let earlier_launches = gated["earlier_launches"].as_primitive::<Int64Type>().value(0) as usize;
            let views = views.bind_rows("gated", gated)?;
            failures.remove_column(failures.schema().index_of("environment")?);
            let is_excused = failures["excused"].as_boolean().false_count() == 0;
            let unrun_cases = match is_excused {
                true => self.unrun_cases(&views, &launch, (report, ids().await?), &failures).await?,
                false => Vec::new(),
            };
            let run_errors =
                report.run_errors().iter().cloned().chain(unrun::error(&unrun_cases, report)).collect();
            let passed = is_excused && !report.has_run_error() && unrun_cases.is_empty();
            Ok(Judgement { passed, earlier_launches, run_errors, unrun_cases, failures })
        })
        .await
    }

    /// Like [`Self::plan_refresh`], for the gate.
    pub async fn plan_gate(self) {
        if let Ok(manifest) = self.manifest().await {
            Steps::of(Views::of(&Snapshot::of(&self, manifest)).detached()).await.ok();
        }
    }

    /// The gate's rows for the `reported` attempts, which are in order of case, and the row of `gated_launch`.
    /// Without `rules` only their blame is wanted, and no case has owners or is muted.
    async fn judge(
        &self,
        views: &Views,
        launch_id: &str,
        rules: Option<&GateRules>,
        reported: impl Future<Output = Result<RecordBatch>>,
    ) -> Result<(RecordBatch, RecordBatch)> {
        let planning = SpawnedTask::spawn(Steps::of(views.detached()));
        let gated = gated(views, launch_id, rules.unwrap_or(&GateRules::default()))?;

        let history = async {
            let reported = reported.await?;
            let share = reported.num_rows().div_ceil(most_workers());
            let notes = async {
                match rules.filter(|_| reported.num_rows() > 0) {
                    Some(_) => self.case_notes(views, &reported).await,
                    None => Ok(RecordBatch::new_empty(notes::schema())),
                }
            };
            let ((index, mut chunks), notes) =
                futures::try_join!(self.history(views, reported.clone()), notes)?;
            Ok((index, stream::iter(chunks.next().await).chain(chunks), share, notes))
        };
        let keys =
            |table: LogicalPlanBuilder| table.project(["launch_id", "environment"].map(ident))?.build();
        let incidents = keys(views.scan(INCIDENTS)?)?;
        let ((index, chunks, share, notes), gated, incidents) =
            futures::try_join!(history, self.rows(gated), self.rows(incidents))?;
        let outdated = match index {
            Some(_) => incidents.slice(0, 0),
            None => self.rows(keys(views.scan(LAUNCH_INDEX)?.filter(ident("outdated"))?)?).await?,
        };

        let earlier = index.map(|launches| Earlier::new(launches, &gated, &incidents));
        let picked = chunks.map(|chunk| {
            let ([reported, outcomes], settings) =
                (chunk?.try_into().expect("there are two tables"), &views.models.settings);
            match &earlier {
                Some(earlier) => earlier.picks(settings, &reported, &Outcomes::new(outcomes)),
                None => {
                    let earlier =
                        Earlier::new(LaunchIndex::of_runs(&outcomes, &outdated)?.into(), &gated, &incidents);
                    earlier.picks(settings, &reported, &earlier.indexed(&outcomes)?)
                }
            }
        });
        // Each run of the steps has a cost of its own, so there are as few as keep the threads busy.
        let shares = stream::try_unfold(picked.boxed().fuse(), |mut picked| async move {
            let (mut pieces, mut attempts, mut runs) = (Vec::new(), 0, 0);
            while attempts < share
                && runs < CHUNK_ROWS
                && let Some(piece) = picked.try_next().await?
            {
                (attempts, runs) = (attempts + piece.reported.num_rows(), runs + piece.tracks.num_rows());
                pieces.push(piece);
            }
            Result::<_>::Ok((!pieces.is_empty()).then_some((pieces, picked)))
        });
        let judging = shares.map_ok(|pieces| {
            let (project, views, given) = (self.clone(), views.clone(), (gated.clone(), notes.clone()));
            let task = SpawnedTask::spawn(async move {
                batch::detach(&Steps::run(&project, &views, given, &pieces).await?)
            });
            async { task.join_unwind().await? }
        });
        let found: Vec<_> = judging.try_buffered(most_workers()).boxed().try_collect().await?;
        let steps = planning.join_unwind().await??;
        Ok((sorted(&batch::stack(steps.schema(), &found)?, &["excused", "suite", "name"])?, gated))
    }

    /// The reported cases whose history is stored under another id, each with that id.
    async fn stored_ids(&self, views: &Views, report: &Report) -> Result<HashMap<String, String>> {
        let aliases = self.rows(views.scan(Log::CaseAliases.name())?.build()?).await?;
        let aliases: Vec<Alias> = batch::to_structs(&aliases)?;
        let mut ids = HashMap::new();
        if !report.renames().is_empty() {
            let known = self.rows(views.scan(CASE_SCORES)?.project([ident("case_id")])?.build()?).await?;
            let known = batch::text(&known, "case_id").iter().flatten().collect();
            ids.extend(
                successors(report, &known, &aliases).into_iter().map(|(old, new)| (new.case_id, old.case_id)),
            );
        }
        ids.extend(aliases.into_iter().map(|alias| (alias.old_case_id, alias.case_id)));
        Ok(ids)
    }
}

/// `sql/gate/gated_launch.sql`, with what is `stated`.
pub(crate) fn gated(views: &Views, launch_id: &str, rules: &GateRules) -> Result<LogicalPlan> {
    let row = json!({
        "launch_id": launch_id,
        "excuses_flake": rules.excuse.contains(&Excuse::Flake),
        "excuses_already_broken": rules.excuse.contains(&Excuse::AlreadyBroken),
        "excuses_new_flake": !rules.fail_on_new_flake,
    });
    let schema = columns(&[
        ("launch_id", Utf8View),
        ("excuses_flake excuses_already_broken excuses_new_flake", Boolean),
    ]);
    Ok(views.bind_rows("stated", batch::from_structs(schema, &[row])?)?.plan("gated_launch")?)
}

/// The attempts of the cases that failed one, by case. Only their outcomes, messages and output count.
fn reported(launch: &Launch, report: &Report, ids: &HashMap<String, String>) -> Result<RecordBatch> {
    let failed = report.attempts.iter().filter(|attempt| attempt.status.is_failure());
    let failed: HashSet<_> = failed.map(|attempt| (&attempt.suite, &attempt.name)).collect();
    let attempts = report.attempts.iter().filter(|attempt| failed.contains(&(&attempt.suite, &attempt.name)));
    let filled = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let rows = attempts.map(|attempt| {
        let id = case_id(&attempt.suite, &attempt.name);
        json!({
            "case_id": ids.get(&id).unwrap_or(&id), "suite": attempt.suite, "name": attempt.name,
            "launch_id": launch.id, "environment": launch.environment,
            "branch": filled(&launch.branch), "commit_sha": filled(&launch.commit_sha),
            "run_attempt": launch.run_attempt, "attempt": attempt.attempt, "status": attempt.status,
            "message": attempt.message, "output": attempt.trace.output,
        })
    });
    sorted(&batch::from_structs(schema::stored(&ATTEMPTS), &rows.collect::<Vec<_>>())?, &["case_id"])
}

fn sorted(rows: &RecordBatch, keys: &[&str]) -> Result<RecordBatch> {
    let keys: Vec<_> =
        keys.iter().map(|&key| SortColumn { values: rows[key].clone(), options: None }).collect();
    Ok(take_record_batch(rows, &lexsort_to_indices(&keys, None)?)?)
}
