//! What people have decided about cases, as a round needs it.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;

use super::program::Program;
use super::round::Round;
use crate::catalog::Views;
use crate::schema::Log;
use crate::store::Snapshot;
use crate::{Result, batch};

/// The rows of `decisions`, in order of case.
pub(super) struct Decisions {
    pub(super) rows: RecordBatch,
}

impl Decisions {
    /// The cases with a decision that is yet to be applied.
    pub(super) fn pending(&self) -> impl Iterator<Item = &str> {
        let cases = batch::text(&self.rows, "case_id").iter().zip(self.rows["applied"].as_boolean().values());
        cases.filter_map(|(case, is_applied)| case.filter(|_| !is_applied))
    }
}

impl Snapshot {
    pub(super) async fn decisions(&self, program: &Program, round: &Round) -> Result<Decisions> {
        let schema = program.columns("decisions").await?;
        if self.manifest.parts(Log::Triage.name()).is_empty() {
            return Ok(Decisions { rows: RecordBatch::new_empty(schema) });
        }
        let frame = self.project.frame(Views::of(self).plan("decisions")?);
        let rows = batch::by_case(&batch::stack(&schema, &frame.collect().await?)?)?;
        let (cases, sequences) =
            (batch::text(&rows, "case_id"), rows["sequence"].as_primitive::<Int64Type>());
        let is_applied =
            |row| sequences.value(row) as u64 <= round.since || !round.checked.contains(cases.value(row));
        Ok(Decisions { rows: batch::with(&rows, "applied", batch::mask(rows.num_rows(), is_applied))? })
    }
}
