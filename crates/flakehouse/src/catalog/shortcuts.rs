//! The views whose rows the outcome index gives sooner than their SQL would.

use std::sync::Arc;

use datafusion::common::Result;

use super::views::{Table, view};
use super::{INCIDENTS, LAUNCH_INDEX, Model, Models, OUTCOMES, Views, constant};
use crate::engine::or_index;
use crate::scan::{Files, Picked, Rise};
use crate::schema::ATTEMPTS;
use crate::store::Snapshot;

impl Views {
    pub(super) fn shortcut(&self, model: &Model) -> Result<Option<Table>> {
        let (Some(snapshot), settings) = (&self.snapshot, &self.models.settings) else { return Ok(None) };
        let (manifest, window) = (&snapshot.manifest, settings.verdict_window as usize);
        let runs = |picked| self.index(Models::built_in(OUTCOMES), picked);
        let over =
            |id, table: Option<Table>| table.map(|table| self.bind(id, table).definition(model)).transpose();
        let attempts = || snapshot.attempts(manifest.attempts(), true);
        let plan = match model.id.as_str() {
            "placed_runs" => return runs(Picked::Failures),
            "case_schedules" => return runs(Picked::Schedules),
            // These two also read the runs that were kept at an expiry.
            "recent_runs" => {
                over(OUTCOMES, runs(Picked::Newest(constant("strip_runs").max(settings.window as usize)))?)?
            }
            "claim_runs" if manifest.expired_before.is_some() => {
                over(OUTCOMES, runs(Picked::Newest(usize::MAX))?)?
            }
            // The others have the uploads that wait for a refresh too, which the index lacks.
            "cause_windows" if self.indexed()?.and(self.built(Models::built_in(INCIDENTS))).is_some() => {
                return runs(Picked::Windows { runs: window, incidents: manifest.parts(INCIDENTS).to_vec() });
            }
            "slower_cases" if self.indexed()?.is_some() => {
                let [percent, ms] = ["slower_percent", "slower_ms"].map(|name| constant(name) as u64);
                let rise = Rise { window, context: constant("context_runs"), percent, ms };
                let files = Files::Slowing {
                    attempts: attempts().into(),
                    launches: manifest.parts(LAUNCH_INDEX).to_vec(),
                    rise,
                };
                over("aliased_attempts", Some(Arc::new(snapshot.table(files, ATTEMPTS.clone()))))?
            }
            "case_runs" if self.indexed()?.is_some() => {
                let mut attempts = snapshot.table(attempts(), ATTEMPTS.clone());
                attempts.index = runs(Picked::Every)?;
                over("aliased_attempts", Some(Arc::new(attempts)))?.map(or_index).transpose()?
            }
            _ => None,
        };
        Ok(plan.map(view))
    }

    /// The stored rows of an index, if it is built and the views are over the attempts that it has.
    pub(super) fn index(&self, model: &Model, picked: Picked) -> Result<Option<Table>> {
        let is_rebound = ["aliased_attempts", "case_runs"].iter().any(|name| self.bound.contains_key(*name));
        let built =
            self.built(model).filter(|_| !is_rebound && self.built(Models::built_in(LAUNCH_INDEX)).is_some());
        let Some((snapshot, definition)) = self.snapshot.as_ref().zip(built) else { return Ok(None) };
        let (mut files, schema) =
            (snapshot.files(model), picked.schema().map_or_else(|| definition.schema(), Ok)?);
        if let Files::Outcomes { picked: wanted, .. } = &mut files {
            *wanted = picked;
        }
        Ok(Some(Arc::new(snapshot.table(files, schema))))
    }

    /// The snapshot, if its outcome index has every run.
    pub(crate) fn indexed(&self) -> Result<Option<&Snapshot>> {
        let index = self.index(Models::built_in(OUTCOMES), Picked::Every)?;
        Ok(self.snapshot.as_deref().filter(|_| index.is_some() && !self.has_pending()))
    }
}
