//! Which stored defect a replayed one is, so that an id keeps meaning the same episode.

use std::collections::{HashMap, HashSet};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::Defect;
use crate::batch;

/// What the event log says of a defect.
pub(super) struct Past {
    /// The time and launch of its opening, when it got its id.
    first_opening: (Option<DateTime<Utc>>, Option<String>),
    /// The commit of the replay that opened it, while that is its only event.
    opening_replay: Option<i64>,
    /// Whether a replay found it when it was over already, and it has not been open since.
    pub(super) is_hindsight: bool,
}

impl Past {
    /// Enters some rows of the log, which come in order.
    pub(super) fn note(pasts: &mut HashMap<String, Self>, events: &RecordBatch) {
        let [ids, kinds, origins, launches] =
            ["defect_id", "event", "origin", "launch_id"].map(|name| batch::text(events, name));
        let times = events["occurred_at"].as_primitive::<TimestampMicrosecondType>().iter();
        let sequences = events["sequence"].as_primitive::<Int64Type>().values();
        for (row, (time, launch)) in times.zip(launches).enumerate() {
            let replay = Some(sequences[row]).filter(|_| origins.value(row) == "recompute");
            if let Some(past) = pasts.get_mut(ids.value(row)) {
                past.is_hindsight = replay.is_some() && past.opening_replay == replay;
                past.opening_replay = None;
            } else if kinds.value(row) == "opened" {
                let first_opening =
                    (time.and_then(DateTime::from_timestamp_micros), launch.map(String::from));
                pasts.insert(
                    ids.value(row).into(),
                    Self { first_opening, opening_replay: replay, is_hindsight: false },
                );
            }
        }
    }
}

impl Defect {
    fn is_decided(&self) -> bool {
        ["manual", "false_positive", "archived"].iter().any(|reason| self.closed_for(reason))
    }

    /// Whether both were open during some launch.
    fn overlaps(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| {
            // The launch that clears a case is the first without its defect.
            a.last_launch_at
                .is_none_or(|end| b.opened_at < end || (b.opened_at == end && !a.closed_for("cleared")))
        };
        reaches(self, other) && reaches(other, self)
    }

    fn opens_with(&self, other: &Self) -> bool {
        (self.opened_at, &self.opened_launch_id) == (other.opened_at, &other.opened_launch_id)
    }
}

/// Gives replayed defects the ids of stored ones, and returns those ids. A defect that a person
/// closed matches only the one that the same decision closes. For the rest the surest matches go
/// first: the same opening and status, then both being open, so that a live ticket stays live.
/// Of several that match alike, the open or else the latest one gives its id.
pub(super) fn inherit(
    spans: &mut [Defect],
    stored: &[Defect],
    past: &HashMap<String, Past>,
    seen: Option<i64>,
    opening_expired: impl Fn(&Defect) -> bool,
) -> HashSet<String> {
    // A replay also takes new uploads. What those clear, a refresh would have closed.
    let newly_cleared =
        |span: &Defect| span.closed_for("cleared") && span.closed_at.map(|at| at.timestamp_micros()) > seen;
    let opened_first_with = |span: &Defect, old: &Defect| {
        past.get(&old.defect_id).is_some_and(|past| {
            past.first_opening == (Some(span.opened_at), Some(span.opened_launch_id.clone()))
        })
    };
    type Test<'a> = &'a dyn Fn(&Defect, &Defect) -> bool;
    let by_decision: Test = &|span, old| {
        old.is_decided() && (&span.close_reason, span.closed_at) == (&old.close_reason, old.closed_at)
    };
    let by_time: [Test; 6] = [
        &|span, old| span.opens_with(old) && span.status == old.status && !old.closed_for("recomputed"),
        &|span, old| span.opens_with(old) && old.is_open() && newly_cleared(span),
        &|span, old| span.is_open() && old.is_open(),
        &opened_first_with,
        &|span, old| span.opens_with(old),
        &|span, old| span.overlaps(old) && !old.closed_for("recomputed"),
    ];
    let newest_first =
        stored.iter().sorted_by_key(|old| (old.is_open(), old.opened_at, &old.defect_id)).rev();
    let mut inherited = HashSet::new();
    for (place, test) in std::iter::once(by_decision).chain(by_time).enumerate() {
        for span in spans.iter_mut().filter(|span| span.defect_id.is_empty()) {
            let mut free = newest_first
                .clone()
                .filter(|old| old.is_decided() == (place == 0) && !inherited.contains(&old.defect_id));
            if let Some(old) = free.find(|old| test(span, old)) {
                span.defect_id.clone_from(&old.defect_id);
                inherited.insert(old.defect_id.clone());
                if opening_expired(old) {
                    (span.opened_at, span.opened_launch_id) = (old.opened_at, old.opened_launch_id.clone());
                }
            }
        }
    }
    inherited
}
