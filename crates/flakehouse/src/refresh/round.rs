//! One round of the steps: what it has to do, and what they hand on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Defect;
use crate::catalog::CASE_SCORES;
use crate::defects::Scope;
use crate::scan::LaunchIndex;
use crate::store::manifest::{LaunchKey, ResultFile};
use crate::store::{Part, Snapshot};

/// What one round has to do.
#[derive(Clone)]
pub(super) struct Round {
    /// The files of attempts that the tables lack, and those that they have.
    pub(super) arrived: Vec<Part>,
    pub(super) earlier: Vec<ResultFile>,
    /// Whether the tables start from the expired runs alone.
    pub(super) is_replay: bool,
    /// Whether `launch_checks` is to follow.
    pub(super) recounts: bool,
    /// Whether to warn of uploads that contradict each other.
    pub(super) compares: bool,
    /// The cases that may be checked. The others keep their `scores`, which are in these files.
    pub(super) checked: Scope,
    pub(super) scores: Vec<Part>,
    /// The decisions after this commit are yet to be applied.
    pub(super) since: u64,
    /// The defects that are open.
    pub(super) open: Vec<Defect>,
}

impl Round {
    /// A round for those of the snapshot's files that have `arrived`.
    pub(super) fn of(snapshot: &Snapshot, arrived: &[ResultFile], open: Vec<Defect>) -> Self {
        let (manifest, new) =
            (&snapshot.manifest, arrived.iter().map(ResultFile::identity).collect::<HashSet<_>>());
        Self {
            arrived: arrived.iter().map(|file| file.part.clone()).collect(),
            earlier: manifest.results.iter().filter(|file| !new.contains(file.identity())).cloned().collect(),
            is_replay: false,
            recounts: true,
            compares: true,
            checked: Scope::All,
            scores: manifest.parts(CASE_SCORES).to_vec(),
            since: manifest.sequence,
            open,
        }
    }
}

/// The launches of a round, by their numbers in `index`.
pub(super) struct Listed {
    pub(super) index: Arc<LaunchIndex>,
    /// How many were there before.
    pub(super) known: usize,
    /// Those that attempts have arrived for.
    pub(super) arrived: Vec<u32>,
    /// The known ones that now have another time, commit or branch, or count in another way.
    pub(super) moved: Vec<u32>,
    /// The known launches that are made anew, so that a re-run meets its first run.
    pub(super) stale: HashSet<LaunchKey>,
    /// Files with just their earlier attempts.
    pub(super) earlier: Vec<Part>,
    /// Those, and the files that have arrived.
    pub(super) attempts: Vec<Part>,
}

/// What the attempts of a round came to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Indexed {
    /// The new rows of each table.
    #[serde(skip)]
    pub(super) tables: BTreeMap<String, Vec<Part>>,
    /// The columns in which the attempts of some launch differ.
    pub(super) uneven: BTreeSet<String>,
    /// How many attempts were reported twice with different statuses, and one of their launches.
    pub(super) disagreements: (usize, Option<String>),
}

impl Indexed {
    pub(super) fn parts(&self, table: &str) -> Vec<Part> {
        self.tables.get(table).cloned().unwrap_or_default()
    }

    pub(super) fn absorb(mut self, later: Self) -> Self {
        later
            .tables
            .into_iter()
            .for_each(|(table, parts)| self.tables.entry(table).or_default().extend(parts));
        self.uneven.extend(later.uneven);
        let (count, launch) = later.disagreements;
        self.disagreements = (self.disagreements.0 + count, self.disagreements.1.or(launch));
        self
    }

    pub(super) fn warning(&self) -> Option<String> {
        let (count, Some(launch_id)) = &self.disagreements else { return None };
        Some(format!(
            "two uploads disagree on {count} of the same attempts, as in launch {launch_id:?}, and the failures \
             stand; if they are different jobs give each its own --environment, and a re-run its --run-attempt"
        ))
    }
}

/// What came of a round.
#[derive(Default)]
pub(crate) struct Advanced {
    /// Files with the defects of the cases that it met: those that were open, and those that have opened.
    pub(crate) spans: Vec<Part>,
    pub(crate) warnings: Vec<String>,
}
