//! The per-case SQL of one project, planned once: the built-in files, and the team's models.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use arrow::datatypes::DataType::{Boolean, UInt32};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, exec_datafusion_err};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::ident;
use tokio::sync::OnceCell;

use crate::catalog::{
    CARRIED_RUNS, CASE_SCORES, INCIDENTS, Kept, LAUNCH_CHECKS, MARKS, Model, Models, Views,
};
use crate::engine::{Step, analyzed, input};
use crate::limits::Guard;
use crate::schema::{self, ATTEMPTS, Log, columns};
use crate::{Result, Store, batch};

/// The memory of a team's model, unless the store's limit is lower.
const MODEL_BYTES: usize = 1 << 30;
/// The time that it gets for one chunk of cases, or for one upload's launches.
const MODEL_TIME: Duration = Duration::from_secs(30);
/// A run over more attempts gets a second for each further so many.
const ROWS_PER_SECOND: u64 = 100_000;

/// What a team's model may use, as it is SQL from outside.
#[derive(Clone)]
pub(crate) struct Limits {
    pub(crate) runtime: Arc<RuntimeEnv>,
    pub(crate) guard: Guard,
}

impl Limits {
    pub(crate) fn new(store: &Store) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_limit(MODEL_BYTES.min(store.memory_budget()), 1.0)
            .build_arc()?;
        Ok(Self { guard: Guard::new(runtime.memory_pool.clone()), runtime })
    }

    /// Runs `work` over so many `rows` in a task of its own, so that neither a panic nor an endless
    /// loop takes the refresh with it.
    pub(super) async fn hold<T: Send + 'static>(
        &self,
        rows: u64,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let limit = MODEL_TIME + Duration::from_secs(rows / ROWS_PER_SECOND);
        let (guard, (done, waiting)) = (self.guard.clone(), std::sync::mpsc::channel::<()>());
        // A thread keeps time, since the work may never yield.
        let timer = std::thread::spawn(move || {
            let is_late = waiting.recv_timeout(limit) == Err(std::sync::mpsc::RecvTimeoutError::Timeout);
            is_late.then(|| guard.stop()).is_some()
        });
        let result = SpawnedTask::spawn(work).join().await;
        drop(done);
        if timer.join().unwrap_or(false) {
            Program::forget();
            return Err(exec_datafusion_err!("it was stopped at the time limit of {limit:?}").into());
        }
        result?
    }
}

pub(super) struct PerCase {
    pub(super) model: Arc<Model>,
    /// The error is a team model's that no longer plans.
    pub(super) step: Result<Arc<Step>, String>,
    pub(super) limits: Option<Limits>,
}

pub(super) struct Program {
    /// The columns of attempts that `fold` reads.
    pub(super) attempts: SchemaRef,
    /// The columns of `case_runs` that any step reads, then `settled` and `expired`.
    pub(super) carried: SchemaRef,
    pub(super) fold: Step,
    pub(super) checks: Step,
    pub(super) launch_checks: Step,
    /// Gives the `row` of each run to carry, and whether it is `settled`.
    pub(super) carry: Step,
    pub(super) case_steps: Step,
    pub(super) case_states: Step,
    pub(super) unchecked_scores: Step,
    pub(super) defects: Step,
    pub(super) incidents: Step,
    /// Each comes after those that it reads.
    pub(super) per_case: Vec<PerCase>,
}

type Programs = HashMap<String, Arc<OnceCell<Arc<Program>>>>;
static PROGRAMS: LazyLock<Mutex<Programs>> = LazyLock::new(Mutex::default);

impl Program {
    /// A process plans once for each distinct settings and models.
    pub(super) async fn of(store: &Store, models: &Models) -> Result<Arc<Self>> {
        let team: Vec<_> = models.team().map(|model| (&model.name, &model.sql)).collect();
        let key = format!("{:?} {team:?} {}", models.settings, store.memory_budget());
        let program = {
            let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
            if programs.len() > 100 {
                programs.clear();
            }
            programs.entry(key).or_default().clone()
        };
        let (store, models) = (store.clone(), models.clone());
        let plan = || async {
            Ok(Arc::new(tokio::task::spawn_blocking(move || Self::plan(&store, models)).await??))
        };
        program.get_or_try_init(plan).await.cloned()
    }

    /// A guard that has stopped a model stays stopped.
    fn forget() {
        PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Makes the physical plans that a pass needs last, while it is busy with the first.
    pub(super) fn prepare_ahead(self: &Arc<Self>) -> SpawnedTask<()> {
        let program = self.clone();
        SpawnedTask::spawn(async move {
            let models = program.per_case.iter().rev().filter_map(|model| model.step.as_deref().ok());
            let steps: Vec<_> =
                models.chain([&program.defects, &program.case_states, &program.case_steps]).collect();
            for step in steps {
                // A failure shows again when the step is run.
                step.prepare().await.ok();
            }
        })
    }

    fn plan(store: &Store, models: Models) -> Result<Self> {
        let views = Views::new(models);
        let fold = analyzed(views.plan("case_runs")?)?;
        let runs = schema::stored(fold.schema().as_arrow());
        let given =
            |extra: SchemaRef| views.bind("case_runs", input("case_runs", batch::joined(&runs, &extra)));
        let (plain, marked) = (given(columns(&[])), given(columns(&[(&MARKS.join(" "), Boolean)])));
        let step = |plan: Result<LogicalPlan, DataFusionError>| Step::new(analyzed(plan?)?, None);

        std::thread::scope(|threads| {
            let is_other = |model: &&Arc<Model>| ![CASE_SCORES, CARRIED_RUNS].contains(&model.id.as_str());
            let others = views
                .models
                .materialized()
                .filter(|model| matches!(model.kept, Kept::PerCase { .. }))
                .filter(is_other);
            let others: Vec<_> = others.collect();
            let per_case = threads.spawn(|| {
                others
                    .into_iter()
                    .map(|model| PerCase::plan(store, &plain, model))
                    .collect::<Result<Vec<_>>>()
            });

            let checks = step(marked.plan("checks"))?;
            let decisions = schema::stored(views.plan("decisions")?.schema().as_arrow());
            let settling = marked
                .bind("checks", input("checks", checks.schema().clone()))
                .bind("decisions", input("decisions", decisions))
                .bind("open_defects", input("open_defects", Log::Defects.schema()));
            let launch_checks = step(settling.plan(LAUNCH_CHECKS))?;
            let case_steps = step(settling.plan("case_steps"))?;
            let settling = settling.bind("case_steps", input("case_steps", case_steps.schema().clone()));
            let case_states = step(settling.plan("case_states"))?;
            let settling = settling.bind("case_states", input("case_states", case_states.schema().clone()));
            let scores = PerCase::plan(store, &settling, Models::built_in(CASE_SCORES))?;
            let columns_of_scores = scores.step.as_ref().expect("a built-in model plans").schema();
            let settling = ["previous_scores", CASE_SCORES]
                .iter()
                .fold(settling, |views, name| views.bind(name, input(name, columns_of_scores.clone())));
            let (unchecked_scores, defects) =
                (step(settling.plan("unchecked_scores"))?, step(settling.plan("defects"))?);

            let numbered = given(columns(&[("row", UInt32)])).plan(CARRIED_RUNS)?;
            let carry =
                step(LogicalPlanBuilder::from(numbered).project([ident("row"), ident("settled")])?.build())?;
            let recent =
                step(views.bind(CARRIED_RUNS, input("case_runs", runs.clone())).plan("recent_runs"))?;
            let incidents = step(views.plan(INCIDENTS))?;

            let mut per_case = per_case.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            per_case.insert(0, scores);
            let reads =
                |model: &PerCase| model.step.iter().flat_map(|step| step.reads().into_keys()).collect();
            let per_case = in_order(per_case, |model| &model.model.id, reads);

            let readers = per_case.iter().filter_map(|model| model.step.as_deref().ok()).chain([
                &checks,
                &launch_checks,
                &carry,
                &recent,
            ]);
            let needed: BTreeSet<_> =
                readers.flat_map(|step| step.reads().remove("case_runs")).flatten().collect();
            let runs = batch::only(&runs, |name| needed.contains(name));
            let fold = LogicalPlanBuilder::from(fold)
                .project(runs.fields().iter().map(|field| ident(field.name())))?;
            let fold = Step::new(fold.build()?, None)?;
            let folded = fold.reads().remove("aliased_attempts").unwrap_or_default();
            Ok(Self {
                attempts: batch::only(&ATTEMPTS, |name| folded.contains(name)),
                carried: batch::joined(&runs, &columns(&[("settled expired", Boolean)])),
                fold,
                checks,
                launch_checks,
                carry,
                case_steps,
                case_states,
                unchecked_scores,
                defects,
                incidents,
                per_case,
            })
        })
    }

    /// The id and columns of each table that a pass writes.
    pub(super) fn tables(&self) -> impl Iterator<Item = (&str, &SchemaRef)> {
        let models = self
            .per_case
            .iter()
            .filter_map(|model| Some((model.model.id.as_str(), model.step.as_ref().ok()?.schema())));
        std::iter::once((CARRIED_RUNS, &self.carried)).chain(models)
    }
}

impl PerCase {
    fn plan(store: &Store, views: &Views, model: &Arc<Model>) -> Result<Self> {
        let limits = model.is_team.then(|| Limits::new(store)).transpose()?;
        let plan = || {
            let sorted =
                LogicalPlanBuilder::from(views.definition(model)?).sort_by([ident("case_id")])?.build()?;
            Step::new(analyzed(sorted)?, limits.as_ref().map(|limits| limits.guard.clone()))
        };
        let step = match plan() {
            Err(error) if model.is_team => Err(error.message()),
            step => Ok(Arc::new(step?)),
        };
        Ok(Self { model: model.clone(), step, limits })
    }
}

/// Puts each item after those whose ids it `reads`.
pub(super) fn in_order<T>(
    items: Vec<T>,
    id: impl Fn(&T) -> &String,
    reads: impl Fn(&T) -> BTreeSet<String>,
) -> Vec<T> {
    let mut waiting: Vec<_> = items.into_iter().map(|item| (reads(&item), item)).collect();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready =
            |(reads, _): &(BTreeSet<String>, T)| !waiting.iter().any(|(_, other)| reads.contains(id(other)));
        // Planning refuses a circle, so one is always ready.
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)).1);
    }
    ordered
}
