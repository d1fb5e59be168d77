//! The SQL of a round. Each file is planned once, when it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::datatypes::DataType::{Boolean, Int64};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::ident;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use super::team::Team;
use crate::catalog::{
    CASE_PATHS, CASE_SCORES, CASE_VERDICTS, DECIDING_TRACKS, INCIDENTS, LATEST_TRACKS, LAUNCH_CHECKS,
    LAUNCH_INDEX, MARKS, Models, NOTABLE_ATTEMPTS, OUTCOMES, Views,
};
use crate::engine::{Step, analyzed, input};
use crate::scan::LaunchIndex;
use crate::schema::{self, Log, columns};
use crate::store::Snapshot;
use crate::{Result, Store, batch};

pub(super) const LAUNCH_SUMS: &str = "launch_sums";
pub(super) const CASE_PRESENCE: &str = "case_presence";
pub(super) const BY_LAUNCH: [&str; 2] = ["launches", "daily_metrics"];

/// Each file, with the views that a round gives it the rows of.
const FILES: [(&str, &[&str]); 26] = [
    (LAUNCH_INDEX, &["launch_parts"]),
    (NOTABLE_ATTEMPTS, &[]),
    (LAUNCH_SUMS, &["case_runs"]),
    ("pass_sums", &["clean_passes"]),
    (LAUNCH_CHECKS, &["numbered_runs", "counted_runs", "decisions"]),
    (INCIDENTS, &[]),
    ("checks", &["numbered_runs", "track_runs"]),
    (LATEST_TRACKS, &["track_runs"]),
    (DECIDING_TRACKS, &["track_wording"]),
    (CASE_PATHS, &["case_runs"]),
    ("case_steps", &["checks", "decisions", "open_defects"]),
    ("case_states", &["case_steps"]),
    (CASE_SCORES, &["checks", "case_states"]),
    ("unchecked_scores", &["previous_scores", "case_states"]),
    ("defects", &["case_steps"]),
    (CASE_PRESENCE, &[]),
    (CASE_VERDICTS, &[CASE_PRESENCE]),
    (BY_LAUNCH[0], &[]),
    (BY_LAUNCH[1], &[]),
    // These give only their columns.
    ("case_runs", &[]),
    ("launch_parts", &[]),
    ("decisions", &[]),
    (OUTCOMES, &["case_runs"]),
    ("counted_runs", &["case_runs"]),
    ("numbered_runs", &["counted_runs"]),
    ("track_runs", &["counted_runs"]),
];

/// The steps that a round needs late, the slowest to plan first.
const LATE: [&str; 13] = [
    LATEST_TRACKS,
    LAUNCH_CHECKS,
    "checks",
    DECIDING_TRACKS,
    INCIDENTS,
    "case_steps",
    "case_states",
    CASE_SCORES,
    "defects",
    CASE_PRESENCE,
    CASE_VERDICTS,
    BY_LAUNCH[0],
    BY_LAUNCH[1],
];

pub(super) struct Program {
    views: Views,
    plans: [(OnceCell<LogicalPlan>, OnceCell<Step>); FILES.len()],
    fold: OnceCell<Step>,
    team: OnceCell<Team>,
}

static PROGRAMS: LazyLock<Mutex<HashMap<String, Arc<Program>>>> = LazyLock::new(Mutex::default);

impl Program {
    /// A process has one for each distinct settings and models.
    pub(super) fn of(snapshot: &Snapshot) -> Arc<Self> {
        let Snapshot { manifest, project, .. } = snapshot;
        let key = format!("{:?} {:?} {}", manifest.settings, manifest.models, project.store.memory_budget());
        let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
        if programs.len() > 100 {
            programs.clear();
        }
        let new = || {
            let (plans, fold, team) = Default::default();
            Arc::new(Self { views: Views::of(snapshot).detached(), plans, fold, team })
        };
        programs.entry(key).or_insert_with(new).clone()
    }

    pub(super) fn forget() {
        PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Plans the later steps while the first are at work.
    pub(super) fn plan_ahead(self: Arc<Self>) -> SpawnedTask<()> {
        SpawnedTask::spawn(async move {
            for name in LATE {
                // A failure shows again when the step is needed.
                if let Ok(step) = self.step(name).await {
                    step.prepare().await.ok();
                }
            }
        })
    }

    fn place(name: &str) -> usize {
        FILES.iter().position(|(file, _)| *file == name).expect("a round runs that file")
    }

    fn plan<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<&'a LogicalPlan>> {
        let plan = move || async move {
            let mut views = self.views.clone();
            for given in FILES[Self::place(name)].1 {
                views = views.bind(given, input(given, self.columns(given).await?));
            }
            analyzed(views.plan(name)?)
        };
        self.plans[Self::place(name)].0.get_or_try_init(plan).boxed()
    }

    /// The columns that a round has under this name.
    pub(super) async fn columns(&self, name: &str) -> Result<SchemaRef> {
        let file = match name {
            "open_defects" => return Ok(Log::Defects.schema()),
            "clean_passes" => return Ok(columns(&[("launch duration_ms", Int64)])),
            "previous_scores" => CASE_SCORES,
            // The newest run of each track is all that the present verdict needs.
            "track_wording" => LATEST_TRACKS,
            name => name,
        };
        let own = match Views::known_columns(Models::built_in(file)) {
            Some(known) => known,
            None => schema::stored(self.plan(file).await?.schema().as_arrow()),
        };
        Ok(if name == "numbered_runs" {
            batch::joined(&own, &columns(&[(&MARKS.join(" "), Boolean)]))
        } else {
            own
        })
    }

    pub(super) async fn step(&self, name: &str) -> Result<&Step> {
        let step = || async { Step::new(self.plan(name).await?.clone(), None) };
        self.plans[Self::place(name)].1.get_or_try_init(step).await
    }

    /// `case_runs`, with only the columns that anything reads.
    pub(super) async fn fold(&self, store: &Store) -> Result<&Step> {
        let fold = || async {
            let (outcomes, team) = (self.columns(OUTCOMES).await?, self.team(store).await?);
            let kept = team.runs.iter().fold(outcomes, |kept, runs| batch::joined(&kept, runs));
            let mut read = self.step(LAUNCH_SUMS).await?.columns_of("case_runs");
            read.extend(
                kept.fields()
                    .iter()
                    .map(|field| field.name().clone())
                    .filter(|name| !LaunchIndex::gives(name)),
            );
            Step::new(
                LogicalPlanBuilder::from(self.plan("case_runs").await?.clone())
                    .project(read.iter().map(ident))?
                    .build()?,
                None,
            )
        };
        self.fold.get_or_try_init(fold).await
    }

    pub(super) async fn team(&self, store: &Store) -> Result<&Team> {
        self.team
            .get_or_try_init(|| async { Team::plan(store, &self.views, self.columns("case_runs").await?) })
            .await
    }

    /// The most runs of a case that a team's model reads.
    pub(super) fn last_runs(&self) -> usize {
        self.views.models.team().filter_map(|model| model.kept.last()).max().unwrap_or(0) as usize
    }
}
