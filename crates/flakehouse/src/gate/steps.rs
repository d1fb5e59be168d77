//! The gate's SQL, planned while the history is being read, and run on some whole cases at a time.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{HashMap, HashSet};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::ident;
use tokio::sync::OnceCell;

use super::history::{Picked, rows_of};
use super::{GateRules, gated};
use crate::catalog::{NOTABLE_ATTEMPTS, OUTCOMES, Views};
use crate::engine::{Inputs, Step, analyzed, input};
use crate::schema::{self, ATTEMPTS};
use crate::{Project, Result, batch};

const SIGNATURES: [&str; 10] = [
    "case_id",
    "launch_id",
    "environment",
    "run_attempt",
    "attempt",
    "message",
    "summary",
    "shape",
    "site",
    "signature",
];

const PAST: &str = "case_id launch_id launch_time environment branch run_attempt attempt status message";

pub(super) struct Steps {
    history: Step,
    signatures: Step,
    failures: Step,
}

impl Steps {
    /// A process plans them once for each distinct settings. `views` have no files under them.
    pub(super) async fn of(views: Views) -> Result<Arc<Self>> {
        type Planned = HashMap<String, Arc<OnceCell<Arc<Steps>>>>;
        static PLANNED: LazyLock<Mutex<Planned>> = LazyLock::new(Mutex::default);
        let steps = {
            let mut planned = PLANNED.lock().unwrap_or_else(PoisonError::into_inner);
            if planned.len() > 100 {
                planned.clear();
            }
            planned.entry(format!("{:?}", views.models.settings)).or_default().clone()
        };
        steps.get_or_try_init(|| async { Self::plan(views).await.map(Arc::new) }).await.cloned()
    }

    async fn plan(views: Views) -> Result<Self> {
        let given = |name, plan: &LogicalPlan| input(name, schema::stored(plan.schema().as_arrow()));
        let attempts = |name| input(name, schema::stored(&ATTEMPTS));
        let reported_runs =
            analyzed(views.bind("aliased_attempts", attempts("reported_attempts")).plan("case_runs")?)?;
        let views = views
            .bind("gated", given("gated", &gated(&views, "", &GateRules::default())?))
            .bind("case_runs", given(OUTCOMES, &reported_runs))
            .bind(NOTABLE_ATTEMPTS, attempts(NOTABLE_ATTEMPTS))
            .bind("reported_attempts", attempts("reported_attempts"));
        let tracks = given("track_runs", &analyzed(views.plan("track_runs")?)?);
        let history = analyzed(views.bind("track_runs", tracks).plan("gate_history")?)?;
        let later = views.bind("gate_history", given("gate_history", &history));
        let history = SpawnedTask::spawn(prepared(history));

        let signatures =
            analyzed(views.scan("message_signatures")?.project(SIGNATURES.map(ident))?.build()?)?;
        let failures = later
            .bind("past_signatures", given("past_signatures", &signatures))
            .bind("reported_signatures", given("reported_signatures", &signatures))
            .bind("case_notes", input("case_notes", super::notes::schema()))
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

    /// The gate's rows for the cases of these `pieces`.
    pub(super) async fn run(
        project: &Project,
        views: &Views,
        (gated, notes): (RecordBatch, RecordBatch),
        pieces: &[Picked],
    ) -> Result<RecordBatch> {
        let stack = |table: fn(&Picked) -> &RecordBatch| {
            let longest =
                pieces.iter().map(table).max_by_key(|rows| rows.num_rows()).expect("there is a piece");
            batch::stack(longest.schema_ref(), pieces.iter().map(table))
        };
        let (reported, tracks, recent) =
            (stack(|piece| &piece.reported)?, stack(|piece| &piece.tracks)?, stack(|piece| &piece.recent)?);
        let cases = pieces.iter().flat_map(|piece| &piece.judged).map(String::as_str);
        let past = project.rows(rows_of(views, NOTABLE_ATTEMPTS, PAST, cases)?).await?;
        let (steps, runtime) = (Self::of(views.detached()).await?, project.store.runtime());

        let (of_past, is_recent): (_, HashSet<_>) =
            (runs(&past), (0..recent.num_rows()).map(runs(&recent)).collect());
        let inputs = Inputs::default()
            .with("gated", gated)
            .with("reported_attempts", reported.clone())
            .with("track_runs", tracks)
            .with(OUTCOMES, recent.clone())
            .with(NOTABLE_ATTEMPTS, batch::retain(&past, |row| is_recent.contains(&of_past(row)))?);
        let history = batch::by_case(&steps.history.run(&inputs, runtime).await?)?;
        // Masking is slow, so it runs once, and only on the messages that may vouch for a failure.
        let (vouches, of_history) = (&history["vouches_for"], runs(&history));
        let vouching: HashSet<_> =
            (0..history.num_rows()).filter(|&row| vouches.is_valid(row)).map(of_history).collect();
        let messages = batch::retain(&past, |row| vouching.contains(&of_past(row)))?;
        let messages = batch::stack(&past.schema(), [&reported, &messages])?;
        let signatures = steps
            .signatures
            .run(&inputs.clone().with(NOTABLE_ATTEMPTS, batch::by_case(&messages)?), runtime)
            .await?;
        let signatures = batch::by_case(&signatures)?;
        let of_signatures = runs(&signatures);
        let own = batch::retain(&signatures, |row| !vouching.contains(&of_signatures(row)))?;
        let inputs = inputs
            .with("gate_history", history.clone())
            .with("past_signatures", signatures.clone())
            .with("case_notes", notes)
            .with("reported_signatures", own);
        steps.failures.run(&inputs, runtime).await
    }
}

/// Gives each row's case and launch.
fn runs<'a>(rows: &'a RecordBatch) -> impl Fn(usize) -> [&'a str; 3] {
    let columns = ["case_id", "launch_id", "environment"].map(|name| batch::text(rows, name));
    move |row| columns.map(|column| column.value(row))
}

async fn prepared(plan: LogicalPlan) -> Result<Step> {
    let step = Step::new(plan, None)?;
    step.prepare().await?;
    Ok(step)
}
