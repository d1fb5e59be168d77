//! How long a mute may last. `sql/mutes.sql` says whether it still does.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use datafusion::prelude::{ident, lit};

use super::TriageError;
use crate::Result;
use crate::catalog::Views;
use crate::store::Snapshot;

const USUAL: TimeDelta = TimeDelta::days(14);
pub(super) const LONGEST: TimeDelta = TimeDelta::days(90);

/// The end of a mute that begins now, as its record has it.
pub(super) fn end(until: Option<DateTime<Utc>>) -> Result<String, TriageError> {
    let now = Utc::now();
    match until.unwrap_or(now + USUAL) {
        until if until <= now || until > now + LONGEST => Err(TriageError::MuteEnd(until)),
        until => Ok(until.to_rfc3339_opts(SecondsFormat::Secs, true)),
    }
}

pub(super) async fn is_muted(snapshot: &Snapshot, case_id: &str) -> Result<bool> {
    let mutes =
        Views::of(snapshot).scan("mutes")?.filter(ident("active").and(ident("case_id").eq(lit(case_id))))?;
    Ok(snapshot.project.rows(mutes.build()?).await?.num_rows() > 0)
}
