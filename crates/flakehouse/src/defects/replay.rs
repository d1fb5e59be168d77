//! Holds the defects that a replay found against the stored ones, for one range of cases at a time.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;

use super::inherit::{Past, inherit};
use super::{Defect, Defects, Scope, by_case};
use crate::schema::Log;
use crate::sizes::{DEFECTS_AT_ONCE, WIDE_CHUNK_ROWS};
use crate::store::{Keys, Part, Selection, Snapshot};
use crate::{Result, batch};

impl Defects {
    /// Every defect, under the present name of its case. For the `checked` cases the `replayed` spans are
    /// all that there ever were, and `later` ones go on from those that were open. `seen` is the time
    /// of the newest launch before this commit, in microseconds.
    pub(crate) async fn replayed(
        snapshot: &Snapshot,
        [replayed, later]: [&[Part]; 2],
        checked: &Scope,
        seen: Option<i64>,
    ) -> Result<Self> {
        let [shown, withdrawn] =
            [Log::Defects, Log::WithdrawnDefects].map(|log| snapshot.manifest.parts(log.name()));
        let (aliases, horizon) = (snapshot.read(Log::CaseAliases).await?, snapshot.manifest.expired_before);
        let renamed: HashMap<_, _> = batch::text(&aliases, "old_case_id").iter().flatten().zip(0..).collect();
        let expired =
            |time: Option<DateTime<Utc>>| time.zip(horizon).is_some_and(|(time, horizon)| time < horizon);
        let ranges =
            shown.iter().chain(replayed).map(|part| part.rows as usize).sum::<usize>() / DEFECTS_AT_ONCE + 1;

        let mut all = Self::default();
        for cases in (0..ranges).map(|range| Keys::default().part(range, ranges)) {
            let is_own = |case: &str, _: &str| {
                cases.contains(
                    renamed.get(case).map_or(case, |&row| batch::text(&aliases, "case_id").value(row)),
                )
            };
            let (mut stored, mut hidden, mut spans, later) = futures::try_join!(
                snapshot.defects_in(shown, is_own),
                snapshot.defects_in(withdrawn, is_own),
                snapshot.defects_in(replayed, is_own),
                snapshot.defects_in(later, is_own)
            )?;
            for defect in stored.iter_mut().chain(&mut hidden) {
                if let Some(&row) = renamed.get(defect.case_id.as_str()) {
                    [defect.case_id, defect.suite, defect.name] = ["case_id", "suite", "name"]
                        .map(|column| batch::text(&aliases, column).value(row).into());
                }
            }
            let met: HashSet<_> = later.iter().map(|span| span.case_id.as_str()).collect();
            spans.retain(|span| !(span.is_open() && met.contains(span.case_id.as_str())));
            let past = snapshot.past_of(stored.iter().chain(&hidden)).await?;

            let (Self { cases: mut stored, withdrawn, .. }, mut spans) =
                (Self::new(stored, hidden), by_case(spans.into_iter().chain(later)));
            all.withdrawn.extend(withdrawn);
            for (case_id, stored) in stored.iter_mut().filter(|(case_id, _)| checked.contains(case_id)) {
                let spans = spans.get_mut(case_id).map_or(&mut [][..], Vec::as_mut_slice);
                let inherited = inherit(spans, stored, &past, seen, |defect| expired(Some(defect.opened_at)));
                let orphans = stored.iter_mut().filter(|defect| !inherited.contains(&defect.defect_id));
                orphans
                    .filter(|defect| !expired(defect.last_launch_at))
                    .for_each(|defect| all.retire(defect, &past));
            }
            all.cases.append(&mut stored);
            all.enter(spans.into_values().flatten().collect());
            all.shelve()?;
        }
        Ok(all)
    }

    /// Closes a defect that the replay did not find. A person's reason for closing it stands. One that
    /// nobody ever saw open can be in no ticket, and leaves the table.
    fn retire(&mut self, defect: &mut Defect, past: &HashMap<String, Past>) {
        let was_open = defect.is_open();
        if was_open || defect.closed_for("cleared") {
            (defect.status, defect.close_reason) = ("closed".into(), Some("recomputed".into()));
            let is_hindsight = !was_open && past.get(&defect.defect_id).is_some_and(|past| past.is_hindsight);
            self.withdrawn.extend(is_hindsight.then(|| defect.defect_id.clone()));
        }
        if was_open {
            defect.closed_at = Some(Utc::now());
            self.closed.push(defect.clone());
        }
    }
}

impl Snapshot {
    /// What the event log says of these `defects`, by id.
    async fn past_of(&self, defects: impl Iterator<Item = &Defect>) -> Result<HashMap<String, Past>> {
        let ids: HashSet<_> = defects.map(|defect| defect.defect_id.as_str()).collect();
        let (mut past, events) = (HashMap::new(), Selection::all(&Log::DefectEvents.schema()));
        for part in self.manifest.parts(Log::DefectEvents.name()) {
            let mut batches = self.reader.open(part).await?.scan(&events, WIDE_CHUNK_ROWS);
            while let Some(rows) = batches.try_next().await? {
                let defects = batch::text(&rows, "defect_id");
                Past::note(&mut past, &batch::retain(&rows, |row| ids.contains(defects.value(row)))?);
            }
        }
        Ok(past)
    }
}
