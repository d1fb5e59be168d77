//! What an experiment with the order of running has shown of a case.

use serde_json::json;

use super::Record;
use crate::schema::Log;
use crate::store::Draft;
use crate::{Case, Result, batch};

/// The finding of `flakehouse isolate`, as the table `experiments` keeps it.
#[derive(Debug, Clone)]
pub struct Experiment {
    /// The finding in words.
    pub finding: String,
    /// What the `culprits` are to the case: `polluter` or `setter`.
    pub role: &'static str,
    /// The cases that together decide its outcome. There are none if order is not the cause.
    pub culprits: Vec<Case>,
    /// The shortest command that shows the failure, for a POSIX shell.
    pub command: Option<String>,
}

impl Experiment {
    /// Enters a row for each culprit, or else one.
    pub(super) async fn append_to(&self, draft: &mut Draft, case: &Case, record: &Record) -> Result<()> {
        let culprits = self.culprits.iter().map(Some).chain(self.culprits.is_empty().then_some(None));
        let row = |other: Option<&Case>| {
            json!({
                "record_id": record.record_id, "sequence": draft.sequence(), "case_id": case.case_id,
                "role": other.map(|_| self.role), "other_case_id": other.map(|other| &other.case_id),
                "other_suite": other.map(|other| &other.suite), "other_name": other.map(|other| &other.name),
                "finding": self.finding, "command": self.command,
            })
        };
        let rows = batch::from_structs(Log::Experiments.schema(), &culprits.map(row).collect::<Vec<_>>())?;
        draft.append(Log::Experiments, &rows).await
    }
}
