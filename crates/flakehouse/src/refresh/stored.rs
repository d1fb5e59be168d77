//! Stores the rows of the views that other engines read.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::program::{BY_LAUNCH, CASE_PRESENCE, Program};
use super::tables::Update;
use crate::catalog::{CASE_VERDICTS, DECIDING_TRACKS, Models};
use crate::engine::Inputs;
use crate::scan::in_ranges;
use crate::store::writer::ParquetWriter;
use crate::store::{KeySet, Keys, Part, Snapshot, join_files};
use crate::{Result, batch};

impl Snapshot {
    pub(super) async fn store_by_launch(&self, program: &Program) -> Result<Vec<Update>> {
        let mut updates = Vec::new();
        for table in BY_LAUNCH {
            let rows =
                self.run_stored(program.step(table).await?, Inputs::default(), Keys::default()).await?;
            updates.push(Update::whole(table, &rows)?);
        }
        Ok(updates)
    }

    /// If the round had only a `few` cases, and no other has come or gone, it writes only their rows.
    pub(super) async fn store_verdicts(&self, program: &Arc<Program>, few: Option<KeySet>) -> Result<Update> {
        let presence =
            self.run_stored(program.step(CASE_PRESENCE).await?, Inputs::default(), Keys::default()).await?;
        let (presence, schema) =
            (batch::by_case(&presence)?, program.step(CASE_VERDICTS).await?.schema().clone());
        let write = |cases| self.clone().verdicts(program.clone(), presence.clone(), cases);
        if let Some(few) = few {
            let stored = self.files(Models::built_in(CASE_VERDICTS));
            let before =
                stored.read_all(&self.reader, presence.schema_ref(), Keys::default().without(&few)).await?;
            if before == batch::retain_cases(&presence, |case| !few.contains(case))? {
                let new = [write(Keys::only(few.clone())).await?];
                let files = self.renewed(CASE_VERDICTS, &schema, &new, &few).await?;
                return Ok(Update { table: CASE_VERDICTS.into(), schema, files: Ok(files) });
            }
        }
        let files = in_ranges(&self.project.store, self.manifest.parts(DECIDING_TRACKS), write).await?;
        Ok(Update { table: CASE_VERDICTS.into(), schema, files: Ok(join_files(files)?) })
    }

    async fn verdicts(self, program: Arc<Program>, presence: RecordBatch, cases: Keys) -> Result<Part> {
        let inputs = Inputs::default()
            .with(CASE_PRESENCE, batch::retain_cases(&presence, |case| cases.contains(case))?);
        let rows = self.run_stored(program.step(CASE_VERDICTS).await?, inputs, cases).await?;
        ParquetWriter::encode(rows.schema(), &batch::by_case(&rows)?)
    }
}
