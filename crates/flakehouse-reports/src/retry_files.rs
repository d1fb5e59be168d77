//! Joins the attempts of runners that write a report for each: Microsoft's testing platform and Bazel.

use std::{collections::BTreeMap, sync::LazyLock};

use indexmap::{IndexMap, map::Entry};
use regex::Regex;

use crate::{cases::Case, naming::Key};

/// The path of an earlier attempt's report. The last attempt's is in `folder`.
static EARLIER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?<folder>(?:.*[/\\])?)(?:Retries[/\\](?<run>[^/\\]+)[/\\]|test_attempts[/\\]attempt_)(?<number>[0-9]+)(?:[/\\]|\.xml)";
    Regex::new(pattern).expect("a valid pattern")
});

type Chain = IndexMap<Key, Case>;

/// The cases of `files`, with each retried one's attempts together. A case may still come twice.
pub(crate) fn join(files: Vec<(String, Vec<Case>)>) -> Vec<Case> {
    let mut earlier: BTreeMap<_, BTreeMap<_, Vec<Case>>> = BTreeMap::new();
    let mut others = Vec::new();
    for (name, mut cases) in files {
        match EARLIER.captures(&name) {
            Some(path) => {
                let run = (path["folder"].to_owned(), path.name("run").map(|run| run.as_str().to_owned()));
                let number = path["number"].parse().unwrap_or(u32::MAX);
                earlier.entry(run).or_default().entry(number).or_default().append(&mut cases);
            }
            None => others.push((name, cases)),
        }
    }
    let mut joined = Vec::new();
    for ((folder, _), attempts) in earlier {
        let mut chain = Chain::new();
        for case in attempts.into_values().flatten() {
            match chain.entry(case.key()) {
                Entry::Vacant(entry) => drop(entry.insert(case)),
                Entry::Occupied(mut entry) => {
                    case.executions.into_iter().for_each(|again| entry.get_mut().ran_again(again))
                }
            }
        }
        let mut continued = Vec::new();
        let beside =
            others.iter_mut().filter(|(name, cases)| name.starts_with(&folder) && !sums_up(cases, &chain));
        for last in beside.flat_map(|(_, cases)| cases) {
            if let Some(before) =
                chain.get(&last.key()).filter(|before| before.failed() && last.was_decided())
            {
                last.executions.splice(..0, before.executions.iter().cloned());
                continued.push(last.key());
            }
        }
        for key in &continued {
            chain.swap_remove(key);
        }
        joined.extend(chain.into_values());
    }
    joined.extend(others.into_iter().flat_map(|(_, cases)| cases));
    joined
}

/// Whether a report only restates the results of all attempts, as newer versions of the platform write one.
fn sums_up(cases: &[Case], chain: &Chain) -> bool {
    cases.len() == chain.len()
        && cases.iter().any(|case| !case.failed())
        && cases
            .iter()
            .all(|case| chain.get(&case.key()).is_some_and(|known| known.failed() == case.failed()))
}
