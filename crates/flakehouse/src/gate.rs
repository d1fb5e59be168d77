//! Whether earlier history excuses a launch's failures. `sql/gate/` says whose each one is.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use datafusion::object_store::memory::InMemory;
use datafusion::prelude::{DataFrame, col, lit, when};
use datafusion::scalar::ScalarValue;
use flakehouse_reports::DetailedReport;
use serde_json::{Value, json};

use crate::render::{Format, RowWriter};
use crate::{Launch, Project, Result, Store, case_id, restarting, view_sql};

/// A blame that the gate can let pass. The third, `this_change`, never passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Excuse {
    /// The case has flaked in this way before, and often enough.
    Flake,
    /// The case fails in this way on a main branch.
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

/// What passes the gate. By default, flakes do, and a new case that passed only on a retry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GateRules {
    /// The failures that pass.
    pub excuse: Vec<Excuse>,
    /// Whether a new case that passed only on a retry blocks.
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
    /// The rows of `sql/gate/failures.sql`, with `excused` under the rules.
    pub failures: RecordBatch,
}

impl Judgement {
    /// Its fields, and the names of the rows' `columns` in their order.
    pub fn to_json(&self) -> Result<Value> {
        let Self { passed, earlier_launches, run_errors, failures } = self;
        let columns: Vec<_> = failures.schema_ref().fields().iter().map(|field| field.name()).collect();
        let mut rows = RowWriter::new(Format::Json, failures.schema(), Vec::new())?;
        rows.write(failures)?;
        let rows: Value = serde_json::from_slice(&rows.finish()?).map_err(std::io::Error::from)?;
        Ok(json!({
            "passed": passed, "earlier_launches": earlier_launches, "run_errors": run_errors,
            "columns": columns, "failures": rows,
        }))
    }
}

impl Project {
    /// Judges a report by the history before its launch, whether or not it has been uploaded. Stores nothing.
    pub async fn gate(
        &self,
        launch: &Launch,
        report: &DetailedReport,
        rules: &GateRules,
    ) -> Result<Judgement> {
        // In a scratch store the report is folded and masked by the same views as the history.
        let scratch = Store::new(Arc::new(InMemory::new())).project("reported")?;
        if !report.attempts.is_empty() || !report.has_run_error {
            scratch.upload(launch, report).await?;
        }
        let (failures, earlier_launches) = restarting(|| self.judge(&scratch, launch, report, rules)).await?;
        let passed =
            !report.has_run_error && failures["excused"].as_boolean().true_count() == failures.num_rows();
        Ok(Judgement { passed, earlier_launches, run_errors: report.run_errors().to_vec(), failures })
    }

    async fn judge(
        &self,
        scratch: &Project,
        launch: &Launch,
        report: &DetailedReport,
        rules: &GateRules,
    ) -> Result<(RecordBatch, usize)> {
        let (reported, stored) = (scratch.session().await?, self.session().await?);
        let context = stored.context();
        for (name, view) in [("reported_runs", "case_runs"), ("reported_signatures", "message_signatures")] {
            context.register_batch(name, gather(reported.context().table(view).await?).await?)?;
        }

        // As literals, the ids reach the scan, which then reads these cases alone.
        let failed = report.attempts.iter().filter(|attempt| attempt.status.is_failure());
        let ids: Vec<_> = failed.map(|attempt| lit(case_id(&attempt.suite, &attempt.name))).collect();
        let of_failed_cases = if ids.is_empty() { lit(false) } else { col("case_id").in_list(ids, false) };
        for (name, view) in [("past_verdicts", "verdict_history"), ("past_signatures", "message_signatures")]
        {
            context.register_table(
                name,
                context.table(view).await?.filter(of_failed_cases.clone())?.into_view(),
            )?;
        }

        let failures = stored.sql(view_sql("gate/failures").expect("the gate's SQL is compiled in")).await?;
        let failures = failures
            .with_param_values(vec![("launch_id", ScalarValue::from(launch.id.as_str()))])?
            .with_column("blame", when(col("excused"), lit("flake")).otherwise(lit("this_change"))?)?
            .with_column("message", col("signature"))?
            .with_column("new_flake", lit(false))?;
        let others = context.table("launches").await?.filter(col("launch_id").not_eq(lit(&launch.id)))?;
        Ok((gather(ruled(failures, rules)?).await?, others.count().await?))
    }
}

/// Sets `excused`, and puts what blocks first.
fn ruled(failures: DataFrame, rules: &GateRules) -> Result<DataFrame> {
    let is_excuse =
        rules.excuse.iter().fold(lit(false), |any, excuse| any.or(col("blame").eq(lit(excuse.as_str()))));
    let excused = when(col("new_flake"), lit(!rules.fail_on_new_flake)).otherwise(is_excuse)?;
    Ok(failures.with_column("excused", excused)?.sort_by(["excused", "suite", "name"].map(col).into())?)
}

async fn gather(frame: DataFrame) -> Result<RecordBatch> {
    let planned = frame.schema().inner().clone();
    let batches = frame.collect().await?;
    Ok(concat_batches(&batches.first().map_or(planned, RecordBatch::schema), &batches)?)
}
