//! The order in which a launch's attempts ran: by the reports' lists where those keep it, and else by their times.

use chrono::{DateTime, Utc};

use crate::cases::Case;

/// From this many passes on, chance does not put them in order by name.
const SORTED_PASSES: usize = 6;

/// An attempt's place in a list that keeps the order of running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Listed {
    /// When its part of the list began. Parts that ran side by side are listed as they end.
    pub(crate) began: Option<DateTime<Utc>>,
    pub(crate) file: u32,
    pub(crate) place: u32,
}

/// Sets the places of one report's `cases`, which is the launch's `file`th and `began` then.
pub(crate) fn place(cases: &mut [Case], file: u32, began: Option<DateTime<Utc>>) {
    let is_sorted = sets_failures_apart(cases);
    for execution in cases.iter_mut().flat_map(|case| &mut case.executions) {
        let listed = execution.listed.filter(|_| !is_sorted);
        execution.listed = listed.map(|listed| Listed { began: listed.began.or(began), file, ..listed });
    }
}

/// Whether the passes are sorted by name, and the failures stand elsewhere. A case's place would then
/// follow from its outcome, and look like its cause.
fn sets_failures_apart(cases: &[Case]) -> bool {
    let passes = || cases.iter().filter(|case| !case.failed());
    let name: fn(&Case) -> (&str, &str) = |case| (&case.suite, &case.name);
    passes().is_sorted_by_key(name)
        && passes().count() >= SORTED_PASSES
        && !cases.iter().is_sorted_by_key(name)
}

/// Each attempt's position from 1, if it has a place.
pub(crate) fn positions(places: &[Option<Listed>]) -> Vec<Option<u32>> {
    let mut order: Vec<_> = (0..places.len()).filter(|&at| places[at].is_some()).collect();
    order.sort_by_key(|&at| places[at]);
    let mut positions = vec![None; places.len()];
    order.into_iter().zip(1..).for_each(|(at, position)| positions[at] = Some(position));
    positions
}
