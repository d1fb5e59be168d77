//! A team's `per_case` models. They may read any column, so a project that has one keeps each case's
//! last runs whole, as `model_runs`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::exec_datafusion_err;

use crate::catalog::{Model, Views};
use crate::engine::{Inputs, Step, analyzed, input};
use crate::limits::Allowance;
use crate::scan::LaunchIndex;
use crate::schema::OF_LAUNCH;
use crate::{Result, Store, batch};

pub(super) struct Team {
    /// Each comes after those that it reads.
    pub(super) models: Vec<PerCase>,
    /// The columns of `model_runs`, if there is any model.
    pub(super) runs: Option<SchemaRef>,
}

pub(super) struct PerCase {
    pub(super) model: Arc<Model>,
    /// The error is that of a model which no longer plans.
    pub(super) step: Result<Arc<Step>, String>,
    allowance: Allowance,
}

impl Team {
    /// `runs` are the columns of `case_runs`.
    pub(super) fn plan(store: &Store, views: &Views, runs: SchemaRef) -> Result<Self> {
        let (views, mut models) = (views.bind("case_runs", input("case_runs", runs.clone())), Vec::new());
        for model in views.models.team().filter(|model| model.kept.is_per_case()) {
            let allowance = Allowance::new(store)?;
            let plan = || Step::new(analyzed(views.definition(model)?)?, Some(allowance.guard.clone()));
            let step = plan().map(Arc::new).map_err(|error| error.message());
            models.push(PerCase { model: model.clone(), step, allowance });
        }
        let reads = |model: &PerCase| model.step.iter().flat_map(|step| step.reads().into_keys()).collect();
        let models = in_order(models, |model| &model.model.id, reads);
        let read: BTreeSet<_> = models
            .iter()
            .flat_map(|model| &model.step)
            .flat_map(|step| step.columns_of("case_runs"))
            .collect();
        let is_key = |name: &str| matches!(name, "case_id" | "launch_id" | "environment");
        let runs =
            batch::only(&runs, |name| is_key(name) || read.contains(name) && !OF_LAUNCH.contains(&name));
        Ok(Self { runs: (!models.is_empty()).then_some(runs), models })
    }
}

impl PerCase {
    pub(super) async fn run(&self, inputs: &Inputs) -> Result<RecordBatch> {
        let step = self.step.clone().map_err(|cause| exec_datafusion_err!("{cause}"))?;
        let (inputs, runtime) = (inputs.clone(), self.allowance.runtime.clone());
        self.allowance.hold(0, async move { step.run(&inputs, &runtime).await }).await
    }
}

/// The `last` runs of each case. Of two rows for one run, the later stands.
pub(super) fn last_runs(rows: &RecordBatch, launches: &LaunchIndex, last: usize) -> Result<RecordBatch> {
    let (numbers, mut kept) = (launches.numbers(rows), Vec::new());
    for case in batch::stretches(batch::text(rows, "case_id")) {
        let mut runs: Vec<_> =
            case.map(|row| Reverse((launches.rank(numbers.value(row)), row as u32))).collect();
        runs.sort();
        runs.dedup_by_key(|Reverse((rank, _))| *rank);
        kept.extend(runs.iter().take(last).rev().map(|Reverse((_, row))| *row));
    }
    Ok(batch::pick(rows, &kept)?)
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
