//! Taking back the decision that closed a defect.

use arrow::array::AsArray;

use super::TriageError;
use crate::case::find_row;
use crate::schema::Log;
use crate::store::Snapshot;
use crate::{Defect, Result, batch};

/// The defect, if it is its case's latest, and the decision that closed it still stands.
pub(super) async fn reopenable(snapshot: &Snapshot, defect_id: &str) -> Result<Defect> {
    let (all, records, scores) =
        futures::try_join!(snapshot.read(Log::Defects), snapshot.read(Log::Triage), snapshot.scores())?;
    let all: Vec<Defect> = batch::to_structs(&all)?;
    let defect = all.iter().find(|defect| defect.defect_id == defect_id);
    let defect = defect.ok_or_else(|| TriageError::NoSuchDefect(defect_id.into()))?;
    let mut others =
        all.iter().filter(|other| other.case_id == defect.case_id && other.defect_id != defect_id);
    let stands = match scores["archived"].as_boolean().value(find_row(&scores, &defect.case_id)?) {
        false => defect.closed_for("manual") || defect.closed_for("false_positive"),
        true => {
            let [actions, cases, defects] =
                ["action", "case_id", "defect_id"].map(|column| batch::text(&records, column));
            let last = (0..records.num_rows())
                .rfind(|&row| actions.value(row) == "archive" && cases.value(row) == defect.case_id);
            last.is_some_and(|row| defects.value(row) == defect_id)
        }
    };
    if !stands || others.any(|other| other.is_open() || other.opened_at > defect.opened_at) {
        return Err(TriageError::NotReopened(defect_id.into()).into());
    }
    Ok(defect.clone())
}
