//! The cases of a suite and the truth about each.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::symptom::Symptom;
use crate::{Config, names};

/// The longest regression, in launches of one environment.
const LONGEST_REGRESSION: f64 = 40.0;

/// What a case really is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Fails only in outages and on broken side branches, as any case may.
    Stable,
    /// Fails at random, to the end.
    Flaky,
    /// Flaky until a fix that lands between 20% and 90% of the way through the history.
    FixedFlake,
    /// Broken by one of the last 40 commits.
    Regressed,
    /// Broken for 1 to 40 commits and fixed; one in five is broken twice.
    Fixed,
    /// Always fails in the last environment.
    Unportable,
}

impl Kind {
    /// The name in the truth table.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stable => "stable",
            Self::Flaky => "flaky",
            Self::FixedFlake => "fixed_flake",
            Self::Regressed => "regressed",
            Self::Fixed => "fixed",
            Self::Unportable => "unportable",
        }
    }
}

/// A simulated test.
#[derive(Debug, Clone)]
pub struct Case {
    /// Its suite.
    pub suite: String,
    /// Its name, unique in the suite.
    pub name: String,
    /// Its source file.
    pub file: String,
    /// What it really is.
    pub kind: Kind,
    /// The chance that an attempt fails while the fault is present; for a flake that changed, since then.
    pub failure_rate: f64,
    /// The round in which a flake changed, and its rate until then: 0 if it only started there.
    pub(crate) change: Option<(usize, f64)>,
    /// The rounds whose new commits on the main branch carry the fault.
    pub(crate) faulty: Vec<Range<usize>>,
    pub(crate) symptom: Symptom,
    /// An earlier flake with which it shares state: their first attempts fail together.
    pub(crate) partner: Option<usize>,
    pub(crate) typical_ms: f32,
    /// The round from which it is slower, and by what factor.
    pub(crate) slowdown: Option<(usize, f32)>,
}

impl Case {
    /// The usual time of a pass on a commit of this round.
    pub(crate) fn typical_ms_in(&self, round: usize) -> f32 {
        self.typical_ms * self.slowdown.filter(|&(at, _)| round >= at).map_or(1.0, |(_, factor)| factor)
    }

    /// The chance that an attempt fails on a faulty commit of this round.
    pub(crate) fn rate_in(&self, round: usize) -> f64 {
        self.change.filter(|&(at, _)| round < at).map_or(self.failure_rate, |(_, before)| before)
    }
}

/// The truth as a table: `suite`, `name`, `kind` and `failure_rate`.
pub fn truth(cases: &[Case]) -> RecordBatch {
    let text = |field: fn(&Case) -> &str| {
        Arc::new(StringArray::from_iter_values(cases.iter().map(field))) as ArrayRef
    };
    RecordBatch::try_from_iter([
        ("suite", text(|case| &case.suite)),
        ("name", text(|case| &case.name)),
        ("kind", text(|case| case.kind.as_str())),
        (
            "failure_rate",
            Arc::new(Float64Array::from_iter_values(cases.iter().map(|case| case.failure_rate))),
        ),
    ])
    .expect("every column has one value a case")
}

pub(crate) fn generate(config: &Config, rng: &mut impl Rng) -> Vec<Case> {
    let rounds = config.rounds();
    let mut cases: Vec<Case> = Vec::with_capacity(config.cases);
    let mut lone_flake: Option<usize> = None;
    for (index, kind) in kinds(config, rng).into_iter().enumerate() {
        let (suite, name, file) = names::identity(index);
        let (failure_rate, symptom) = match kind {
            Kind::Stable => (0.0, Symptom::Regression),
            Kind::Flaky | Kind::FixedFlake => {
                (flake_rate(rng), Symptom::OF_FLAKES[rng.random_range(0..Symptom::OF_FLAKES.len())])
            }
            Kind::Regressed | Kind::Fixed => (1.0, Symptom::Regression),
            Kind::Unportable => (1.0, Symptom::Unportable),
        };
        let faulty = faulty_rounds(kind, rounds, rng);
        // A product of two gives the long tail of real suites: most take milliseconds, a few take seconds.
        let typical_ms = (log_uniform(1.0, 60.0, rng) * log_uniform(1.0, 100.0, rng)) as f32;
        let changes = kind == Kind::Flaky && config.changing > 0.0 && rng.random_bool(config.changing);
        let change = changes
            .then(|| (turning_round(rounds, rng), if rng.random_bool(0.5) { 0.0 } else { flake_rate(rng) }));
        let mut case = Case {
            suite,
            name,
            file,
            kind,
            failure_rate,
            change,
            faulty,
            symptom,
            partner: None,
            typical_ms,
            slowdown: None,
        };
        if kind == Kind::Flaky && symptom == Symptom::Race {
            case.partner = lone_flake.take();
            match case.partner {
                Some(partner) => {
                    (case.failure_rate, case.change) = (cases[partner].failure_rate, cases[partner].change)
                }
                None => lone_flake = Some(index),
            }
        }
        cases.push(case);
    }
    cases
}

pub(crate) fn slow_down(cases: &mut [Case], config: &Config, rng: &mut impl Rng) {
    let mut long: Vec<_> = cases.iter_mut().filter(|case| case.typical_ms >= 100.0).collect();
    long.shuffle(rng);
    for case in long.into_iter().take((config.slowed * config.cases as f64).round() as usize) {
        case.slowdown = Some((turning_round(config.rounds(), rng), rng.random_range(2.0..4.0)));
    }
}

/// Exactly the configured shares, in random places.
fn kinds(config: &Config, rng: &mut impl Rng) -> Vec<Kind> {
    let shares = [
        (Kind::Flaky, config.flaky),
        (Kind::FixedFlake, config.fixed_flakes),
        (Kind::Regressed, config.regressed),
        (Kind::Fixed, config.fixed),
        (Kind::Unportable, config.unportable),
    ];
    let mut kinds: Vec<Kind> = shares
        .into_iter()
        .flat_map(|(kind, share)| std::iter::repeat_n(kind, (share * config.cases as f64).round() as usize))
        .collect();
    kinds.resize(config.cases, Kind::Stable);
    kinds.shuffle(rng);
    kinds
}

fn faulty_rounds(kind: Kind, rounds: usize, rng: &mut impl Rng) -> Vec<Range<usize>> {
    let periods = match kind {
        Kind::Stable => 0,
        Kind::Fixed if rng.random_bool(0.2) => 2,
        _ => 1,
    };
    let period = |_| {
        let length = log_uniform(1.0, LONGEST_REGRESSION + 1.0, rng) as usize;
        let latest_start = rounds.saturating_sub(length);
        match kind {
            Kind::FixedFlake => 0..turning_round(rounds, rng),
            Kind::Regressed => latest_start..usize::MAX,
            Kind::Fixed => {
                let start = rng.random_range(0..latest_start.max(1));
                start..start + length
            }
            _ => 0..usize::MAX,
        }
    };
    (0..periods).map(period).collect()
}

/// When a flake starts, changes or stops, or a case slows down.
fn turning_round(rounds: usize, rng: &mut impl Rng) -> usize {
    (rounds as f64 * rng.random_range(0.2..0.9)) as usize
}

fn flake_rate(rng: &mut impl Rng) -> f64 {
    log_uniform(0.03, 0.5, rng)
}

/// Every doubling is equally likely, so rare flakes and short regressions, the hard ones, are common.
fn log_uniform(low: f64, high: f64, rng: &mut impl Rng) -> f64 {
    rng.random_range(low.ln()..high.ln()).exp()
}
