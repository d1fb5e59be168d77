//! Runs the rest of the SQL on the touched cases, and writes their rows among those of the others.

use std::collections::HashSet;

use arrow::array::{AsArray, RecordBatch};

use super::examine::Shown;
use super::{Chunk, Findings, Judge};
use crate::catalog::{
    CASE_PATHS, CASE_SCORES, DECIDING_TRACKS, INCIDENTS, LATEST_TRACKS, LAUNCH_INDEX, MODEL_RUNS,
};
use crate::engine::Inputs;
use crate::refresh::program::Program;
use crate::refresh::team::last_runs;
use crate::schema::OF_LAUNCH;
use crate::{Result, batch};

impl Judge {
    pub(super) async fn record<'a>(
        &'a self,
        chunk: &'a Chunk<'_>,
        shown: Shown<'a>,
        findings: &mut Findings,
    ) -> Result<()> {
        let Shown { mut touched, uncounted, rows: [checks, tracks, paths] } = shown;
        // A replay starts from nothing: a case whose attempts are all gone goes too.
        let is_gone =
            |case: &str| uncounted.contains(case) || self.round.is_replay && !touched.contains(case);
        let scores = batch::retain_cases(&chunk[CASE_SCORES], |case| {
            !(is_gone(case) && self.round.checked.contains(case))
        })?;
        let stored_tracks = &chunk[LATEST_TRACKS];
        let (ids, environments) =
            (batch::text(stored_tracks, "case_id"), batch::text(stored_tracks, "environment"));
        let keys: HashSet<_> =
            self.touched.iter().map(|(environment, on_main)| (environment.as_str(), *on_main)).collect();
        let on_main = stored_tracks["on_main"].as_boolean();
        let is_judged = |row| {
            keys.contains(&(environments.value(row), on_main.value(row))) && touched.contains(ids.value(row))
        };
        let other_tracks = batch::retain(stored_tracks, |row| !is_judged(row))?;
        touched.extend(self.decisions.pending());
        let own = |rows: &RecordBatch| batch::retain_cases(rows, |case| touched.contains(case));
        let others = |rows: &RecordBatch| batch::retain_cases(rows, |case| !touched.contains(case));
        // Gives the table's rows of the touched cases.
        let write = |findings: &mut Findings, table: &str, kept: RecordBatch, new: &[RecordBatch]| {
            let rows = batch::by_case(&batch::stack(&self.tables[table], [&kept].into_iter().chain(new))?)?;
            findings
                .tables
                .get_mut(table)
                .into_iter()
                .flatten()
                .try_for_each(|writer| writer.write(&rows))?;
            own(&rows)
        };

        let tracks = write(findings, LATEST_TRACKS, other_tracks, &tracks)?;
        let mut inputs = Inputs::default().with("track_wording", tracks.clone()).with(LATEST_TRACKS, tracks);
        let deciding = self.step(DECIDING_TRACKS, &inputs).await?;
        write(findings, DECIDING_TRACKS, others(&chunk[DECIDING_TRACKS])?, &[deciding])?;
        let renewed: HashSet<_> = paths.iter().flat_map(|rows| batch::text(rows, "case_id")).collect();
        let other_paths = batch::retain_cases(&chunk[CASE_PATHS], |case| !renewed.contains(&Some(case)))?;
        inputs = inputs
            .with(CASE_PATHS, write(findings, CASE_PATHS, other_paths, &paths)?)
            .with("checks", batch::stack(&self.program.columns("checks").await?, &checks)?)
            .with("decisions", own(&chunk["decisions"])?)
            .with("open_defects", own(&chunk["open_defects"])?);
        for name in ["case_steps", "case_states"] {
            inputs = inputs.clone().with(name, self.step(name, &inputs).await?);
        }
        let mut new = vec![self.step(CASE_SCORES, &inputs).await?];
        let checked: HashSet<_> = batch::text(&new[0], "case_id").iter().flatten().collect();
        let unchecked =
            batch::retain_cases(&scores, |case| touched.contains(case) && !checked.contains(case))?;
        if unchecked.num_rows() > 0 {
            new.push(
                self.step("unchecked_scores", &inputs.clone().with("previous_scores", unchecked)).await?,
            );
        }
        inputs = inputs.with(CASE_SCORES, write(findings, CASE_SCORES, others(&scores)?, &new)?);
        findings.spans.write(&self.step("defects", &inputs).await?)?;

        let Some(runs) = chunk.get(MODEL_RUNS) else { return Ok(()) };
        let runs =
            write(findings, MODEL_RUNS, last_runs(runs, &self.launches, self.program.last_runs())?, &[])?;
        inputs = inputs
            .with("case_runs", self.launches.fill(&runs, OF_LAUNCH)?)
            .with(LAUNCH_INDEX, self.launches.rows.clone())
            .with(INCIDENTS, self.incidents.rows.clone());
        for model in &self.program.team(&self.snapshot.project.store).await?.models {
            let id = model.model.id.as_str();
            if findings.tables.get(id).is_some_and(Result::is_ok) {
                // A guard that has stopped a model stays stopped.
                let rows = model.run(&inputs).await.inspect_err(|_| Program::forget());
                match rows.and_then(|rows| write(findings, id, others(&chunk[id])?, &[rows])) {
                    Ok(rows) => inputs = inputs.with(id, rows),
                    Err(error) if error.is_storage() => return Err(error),
                    Err(error) => drop(findings.tables.insert(id.into(), Err(error.message()))),
                }
            }
        }
        Ok(())
    }
}
