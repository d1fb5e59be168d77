//! Builds tables from all the attempts.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::prelude::{SessionContext, ident, lit};

use super::pass::{EXPIRED_RUNS, Pass};
use super::update::Advanced;
use super::{Scope, remote};
use crate::Result;
use crate::catalog::{CARRIED_RUNS, Kept, LAUNCH_CHECKS, Model, Models, Views};
use crate::schema::ATTEMPTS;
use crate::store::{Draft, Part, Predicate, Snapshot};

/// What to build again, beside the tables that are not built.
#[derive(Debug, Clone)]
pub(crate) struct Rebuild {
    /// The cases whose checks and decisions are replayed. The others keep their scores and defects.
    pub(crate) checked: Scope,
    /// Whether to build every other table too.
    pub(crate) tables: bool,
}

impl Rebuild {
    pub(crate) const UNBUILT: Self = Self { checked: Scope::None, tables: false };
    pub(crate) const EVERYTHING: Self = Self { checked: Scope::All, tables: true };
}

impl Snapshot {
    /// A pass over all the attempts.
    pub(super) async fn replaying(&self, checked: Scope) -> Result<Pass> {
        Ok(Pass { arrived: self.manifest.attempts(), ..Pass::new(self, checked, 0).await? })
    }

    /// What each case's windows will need of its runs from before `date`, once those have expired.
    pub(crate) async fn runs_to_keep(&self, date: DateTime<Utc>) -> Result<Vec<Part>> {
        // A team's model could carry messages and labels, and those must go.
        let mut built_in = self.clone();
        built_in.manifest.models.clear();
        let date = lit(ScalarValue::TimestampMicrosecond(Some(date.timestamp_micros()), Some("UTC".into())));
        let predicate = Some(Predicate::new(ident("launch_time").lt(date), &ATTEMPTS)?);
        let pass = Pass { predicate, scores: Default::default(), ..built_in.replaying(Scope::None).await? };
        let files = pass.run().await?.tables.remove(CARRIED_RUNS).unwrap_or_default();
        Ok(files.into_iter().filter(|part| part.rows > 0).collect())
    }
}

impl Draft {
    pub(crate) fn expire(&mut self, date: DateTime<Utc>, kept_runs: Vec<Part>) {
        self.manifest.expired_before = self.manifest.expired_before.max(Some(date));
        self.manifest.tables.insert(EXPIRED_RUNS.into(), kept_runs);
    }

    /// Builds the tables. The spans that it returns are all those of the checked cases. With
    /// `compares`, it warns of uploads that contradict each other.
    pub(crate) async fn replay(
        &mut self,
        what: &Rebuild,
        compares: bool,
        remote: Option<&SessionContext>,
    ) -> Result<Advanced> {
        let views = Views::of(self);
        let is_wanted = |model: &Model| what.tables || views.built(model).is_none();
        if what.tables {
            // A model that has failed gets another try.
            self.manifest.definitions.retain(|_, definition| definition.error.is_none());
        }
        let recounts = is_wanted(Models::built_in(LAUNCH_CHECKS));
        let by_case = |model: &&Arc<Model>| matches!(model.kept, Kept::PerCase { .. } | Kept::Summed);
        let needs_pass = !matches!(what.checked, Scope::None)
            || views.models.materialized().filter(by_case).any(|model| is_wanted(model));

        let mut sent = self.clone();
        if remote.is_some() {
            sent.send().await?;
        }
        let attempts = sent.manifest.attempts();
        let (updates, mut pass) = futures::try_join!(
            sent.run_per_launch(&attempts, None, is_wanted, remote),
            sent.replaying(what.checked.clone())
        )?;
        let mut warnings = self.update_tables(updates).await?;
        pass.compares = compares;
        let run = async |pass: &Pass| match remote {
            Some(context) => remote::run(context, pass).await,
            None => pass.run().await,
        };
        let mut found = if needs_pass { Some(run(&pass).await?) } else { None };
        let shares = match found.as_ref().filter(|_| recounts) {
            Some(found) => found.tables[LAUNCH_CHECKS].clone(),
            None => self.manifest.parts(LAUNCH_CHECKS).to_vec(),
        };
        self.set_launch_checks(&pass.program, &shares).await?;
        // An incident shows only once its launch is summed up, and verdicts must ignore it.
        let (incidents, changed) = self.find_incidents(&pass.program, &pass.incidents).await?;
        if !changed.is_empty() {
            pass.incidents = incidents;
            found = Some(run(&pass).await?);
        }
        let Some(mut found) = found else { return Ok(Advanced { warnings, ..Advanced::default() }) };
        warnings.extend(self.update_tables(pass.updates(&mut found, None)).await?);
        warnings.extend(found.warning());
        Ok(Advanced { spans: found.spans, warnings, ..Advanced::default() })
    }
}
