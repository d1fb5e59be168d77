//! The size and mix of a history.

use chrono::{DateTime, Utc};
use clap::Parser;

/// The size and mix of a history. Shares lie between 0 and 1; cases that no share claims are stable.
#[derive(Debug, Clone, Parser)]
#[command(about = None, long_about = None)]
pub struct Config {
    /// Take a busy repository's defaults: three platforms, many pull requests that run a quarter of the
    /// suites, four shards, retries, noisy durations, and a fifth of the cases failing at some time.
    /// 20,000 cases and 1,800 launches then make about 20 million attempts
    #[arg(long)]
    pub busy: bool,
    /// The same seed and mix give the same history
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Cases in the repository; a launch on the main branch runs them all
    #[arg(long, default_value_t = 1000)]
    pub cases: usize,
    /// Launches in the history, over all environments
    #[arg(long, default_value_t = 300)]
    pub launches: usize,
    /// Times the runner retries a failed case
    #[arg(long, default_value_t = 0)]
    #[arg(default_value_if("busy", "true", "2"))]
    pub retries: u8,
    /// Share of cases that the runner retries
    #[arg(long, default_value_t = 1.0, value_parser = share)]
    pub retried: f64,
    /// Environments in which each commit is tested
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=4))]
    #[arg(default_value_if("busy", "true", "3"))]
    pub environments: u8,
    /// Share of cases that are flaky to the end, failing 3% to 50% of attempts
    #[arg(long, default_value_t = 0.04, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.06"))]
    pub flaky: f64,
    /// Share of those flakes that start late or change their rate, half of them each
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    pub changing: f64,
    /// Share of cases that were flaky until a fix
    #[arg(long, default_value_t = 0.015, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.04"))]
    pub fixed_flakes: f64,
    /// Share of cases that a recent commit broke
    #[arg(long, default_value_t = 0.005, value_parser = share)]
    pub regressed: f64,
    /// Share of cases that were broken once or twice, and fixed
    #[arg(long, default_value_t = 0.04, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.09"))]
    pub fixed: f64,
    /// Share of cases that always fail in the last environment and nowhere else
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.002"))]
    pub unportable: f64,
    /// Share of new commits that are on a side branch
    #[arg(long, default_value_t = 0.2, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.6"))]
    pub side_branches: f64,
    /// Share of side branches that break a few cases
    #[arg(long, default_value_t = 0.3, value_parser = share)]
    pub broken_branches: f64,
    /// Share of the suites that a side branch runs
    #[arg(long, default_value_t = 1.0, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.25"))]
    pub side_suites: f64,
    /// Jobs that share a launch's suites. If there are several, each starts up to 15 minutes late
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    #[arg(default_value_if("busy", "true", "4"))]
    pub shards: u8,
    /// Share of attempts that take up to ten times as long as usual
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0.3"))]
    pub slowdowns: f64,
    /// Share of cases that one commit makes two to four times slower, for good. Only those of 100 ms or more are chosen
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    pub slowed: f64,
    /// Chance that a red job on a side branch is run again, twice at most
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    pub reruns: f64,
    /// Share of launches that test the previous commit again
    #[arg(long, default_value_t = 0.05, value_parser = share)]
    pub repeats: f64,
    /// Chance that a launch starts an outage, which fails many suites for up to three launches
    #[arg(long, default_value_t = 0.004, value_parser = share)]
    #[arg(default_value_if("busy", "true", "0"))]
    pub outages: f64,
    /// Time of the first launch
    #[arg(long, default_value = "2025-01-01T00:00:00Z")]
    pub start: DateTime<Utc>,
    /// Minutes from one launch to the next
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_if("busy", "true", "30"))]
    pub interval_minutes: u16,
}

impl Default for Config {
    fn default() -> Self {
        Self::parse_from(["flakehouse-sim"])
    }
}

impl Config {
    /// The defaults of `--busy`. Setting the field alone changes none.
    pub fn busy() -> Self {
        Self::parse_from(["flakehouse-sim", "--busy"])
    }

    pub(crate) fn rounds(&self) -> usize {
        self.launches.div_ceil(self.environments.max(1).into())
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1")
}
