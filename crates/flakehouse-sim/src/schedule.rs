//! What each round of CI tests, and what else goes wrong in it. A round is one launch an environment.

use rand::Rng;
use rand::seq::SliceRandom;

use crate::Config;
use crate::names::CASES_PER_SUITE;

/// Side branches under review at one time.
const OPEN_BRANCHES: usize = 3;

#[derive(Debug, Clone, Default)]
pub(crate) struct Commit {
    pub(crate) sha: String,
    pub(crate) branch: String,
    /// The round that made the main-branch commit on which this one is built.
    pub(crate) base: usize,
    /// Cases that the side branch's own changes break.
    pub(crate) breaks: Vec<usize>,
    /// For each suite, whether the change is too far from it to run it. Empty if all run.
    pub(crate) skips: Vec<bool>,
}

#[derive(Debug, Clone, Default)]
struct SideBranch {
    name: String,
    commits_left: u32,
    suspects: Vec<usize>,
    skips: Vec<bool>,
}

#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub(crate) commit: Commit,
    head: usize,
    branches: [SideBranch; OPEN_BRANCHES],
    outage_rounds_left: u32,
    suites_down: Vec<bool>,
}

impl Schedule {
    pub(crate) fn advance(&mut self, round: usize, config: &Config, rng: &mut impl Rng) {
        self.outage_rounds_left = self.outage_rounds_left.saturating_sub(1);
        if self.outage_rounds_left == 0 && rng.random_bool(config.outages) {
            self.outage_rounds_left = rng.random_range(1..=3);
            let share = rng.random_range(0.2..0.9);
            self.suites_down =
                (0..config.cases.div_ceil(CASES_PER_SUITE)).map(|_| rng.random_bool(share)).collect();
        }
        if round > 0 && rng.random_bool(config.repeats) {
            return;
        }
        let sha = format!("{:032x}{:08x}", rng.random::<u128>(), rng.random::<u32>());
        self.commit = if round > 0 && rng.random_bool(config.side_branches) {
            let branch = &mut self.branches[rng.random_range(0..OPEN_BRANCHES)];
            if branch.commits_left == 0 {
                *branch = SideBranch::open(round, config, rng);
            }
            branch.commits_left -= 1;
            // Work in progress breaks and fixes its cases from commit to commit, which looks like flakiness.
            let breaks = branch.suspects.iter().copied().filter(|_| rng.random_bool(0.7)).collect();
            Commit { sha, branch: branch.name.clone(), base: self.head, breaks, skips: branch.skips.clone() }
        } else {
            self.head = round;
            Commit { sha, branch: "main".into(), base: round, ..Commit::default() }
        };
    }

    pub(crate) fn skips(&self, case: usize) -> bool {
        self.commit.skips.get(case / CASES_PER_SUITE) == Some(&true)
    }

    pub(crate) fn is_down(&self, case: usize) -> bool {
        self.outage_rounds_left > 0 && self.suites_down[case / CASES_PER_SUITE]
    }
}

impl SideBranch {
    fn open(round: usize, config: &Config, rng: &mut impl Rng) -> Self {
        let broken = if rng.random_bool(config.broken_branches) { rng.random_range(1..=8) } else { 0 };
        Self {
            name: format!("feature/change-{round}"),
            commits_left: rng.random_range(1..=6),
            suspects: (0..broken.min(config.cases)).map(|_| rng.random_range(0..config.cases)).collect(),
            skips: skipped_suites(config, rng),
        }
    }
}

fn skipped_suites(config: &Config, rng: &mut impl Rng) -> Vec<bool> {
    if config.side_suites >= 1.0 {
        return Vec::new();
    }
    let suites = config.cases.div_ceil(CASES_PER_SUITE);
    let running = ((config.side_suites * suites as f64).round() as usize).max(1);
    let mut skips: Vec<_> = (0..suites).map(|suite| suite >= running).collect();
    skips.shuffle(rng);
    skips
}
