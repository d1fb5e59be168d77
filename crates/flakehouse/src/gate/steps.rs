//! The gate's SQL, planned while the history is being read, and run on some whole cases at a time.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::ident;

use crate::{Result, batch};
use crate::catalog::{NOTABLE_ATTEMPTS, OUTCOMES, Views};
use crate::engine::{Inputs, Step, analyzed, input};
use crate::schema::{self, ATTEMPTS};

const SIGNATURES: [&str; 9] = [
    "case_id",
    "launch_id",
    "environment",
    "run_attempt",
    "attempt",
    "message",
    "summary",
    "shape",
    "signature",
];

pub(super) struct Steps {
    history: Step,
    signatures: Step,
    failures: Step,
}

impl Steps {
    /// `gated` has the columns of `sql/gate/gated_launch.sql`.
    pub(super) async fn plan(views: Views, gated: SchemaRef) -> Result<Self> {
        let given = |name, plan: &LogicalPlan| input(name, schema::stored(plan.schema().as_arrow()));
        let attempts = |name| input(name, schema::stored(&ATTEMPTS));
        let reported_runs = analyzed(views.bind("aliased_attempts", attempts("reported_attempts")).plan("case_runs")?)?;
        let views = views
            .bind("gated", input("gated", gated))
            .bind("case_runs", given(OUTCOMES, &reported_runs))
            .bind(NOTABLE_ATTEMPTS, attempts(NOTABLE_ATTEMPTS))
            .bind("reported_attempts", attempts("reported_attempts"));
        let history = analyzed(views.plan("gate_history")?)?;
        let later = views.bind("gate_history", given("gate_history", &history));
        let history = SpawnedTask::spawn(prepared(history));

        let signatures =
            analyzed(views.scan("message_signatures")?.project(SIGNATURES.map(ident))?.build()?)?;
        let failures = later
            .bind("past_signatures", given("past_signatures", &signatures))
            .bind("reported_signatures", given("reported_signatures", &signatures))
            .bind_plan("reported_runs", reported_runs)
            .plan("failures")?;
        Ok(Self {
            signatures: prepared(signatures).await?,
            failures: prepared(analyzed(failures)?).await?,
            history: history.join_unwind().await??,
        })
    }

    /// The columns of the gate's rows.
    pub(super) fn schema(&self) -> &SchemaRef {
        self.failures.schema()
    }

    /// The gate's rows for some cases, from their attempts in the report and their notable ones in the past.
    pub(super) async fn run(
        &self,
        inputs: Inputs,
        reported: RecordBatch,
        past: RecordBatch,
        runtime: &Arc<RuntimeEnv>,
    ) -> Result<RecordBatch> {
        let given = inputs.with("reported_attempts", reported.clone());
        let over = |attempts: &RecordBatch| given.clone().with(NOTABLE_ATTEMPTS, attempts.clone());
        let mut inputs = over(&past);
        for (name, step, attempts) in [
            ("gate_history", &self.history, &past),
            ("past_signatures", &self.signatures, &past),
            ("reported_signatures", &self.signatures, &reported),
        ] {
            inputs = inputs.with(name, batch::by_case(&step.run(&over(attempts), runtime).await?)?);
        }
        self.failures.run(&inputs, runtime).await
    }
}

async fn prepared(plan: LogicalPlan) -> Result<Step> {
    let step = Step::new(plan, None)?;
    step.prepare().await?;
    Ok(step)
}
