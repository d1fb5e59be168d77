//! Runs the suite, launch after launch.

use std::sync::{Arc, LazyLock};

use arrow::array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray, StringBuilder,
    TimestampMicrosecondArray, UInt64Array,
};
use arrow::compute::{filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::names::CASES_PER_SUITE;
use crate::schedule::Schedule;
use crate::symptom::Symptom;
use crate::{Case, Config, Kind, cases};

const ENVIRONMENTS: [&str; 4] = ["linux", "windows", "macos", "linux-arm"];
const MOST_JOB_RUNS: i32 = 3;
const MINUTE_US: i64 = 60_000_000;

/// The columns of every batch: those of `attempts`, less the derived `project` and `case_id`.
pub fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        let text = |name| Field::new(name, DataType::Utf8, false);
        Arc::new(Schema::new(vec![
            text("launch_id"),
            Field::new("launch_time", DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), false),
            text("environment"),
            text("commit_sha"),
            text("branch"),
            text("source"),
            text("url"),
            text("suite"),
            text("name"),
            Field::new("run_attempt", DataType::Int32, false),
            Field::new("attempt", DataType::Int32, false),
            text("status"),
            Field::new("duration_ms", DataType::Int64, false),
            text("message").with_nullable(true),
            text("file"),
        ]))
    });
    Arc::clone(&SCHEMA)
}

/// A history, as an iterator over its launches in time order. Memory does not grow with its length.
#[derive(Debug)]
pub struct Simulator {
    config: Config,
    cases: Vec<Case>,
    /// Suite, name and file of every case, which launches without retries share.
    identities: [ArrayRef; 3],
    schedule: Schedule,
    rng: ChaCha8Rng,
    /// Draws slowed cases and re-runs, so that asking for them changes nothing else in a history.
    aside: ChaCha8Rng,
    launched: usize,
}

/// The columns that differ within a launch.
#[derive(Default)]
struct Attempts {
    case: Vec<u64>,
    run_attempt: Vec<i32>,
    attempt: Vec<i32>,
    status: StringBuilder,
    duration_ms: Vec<i64>,
    message: StringBuilder,
}

impl Simulator {
    /// Draws the cases; launches are drawn as they are asked for.
    ///
    /// # Panics
    /// Drawing a launch panics if a share in `config` is outside 0 to 1.
    pub fn new(config: Config) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(config.seed);
        let mut aside = rng.clone();
        aside.set_stream(1);
        let mut cases = cases::generate(&config, &mut rng);
        cases::slow_down(&mut cases, &config, &mut aside);
        let fields: [fn(&Case) -> &str; 3] = [|case| &case.suite, |case| &case.name, |case| &case.file];
        let identities =
            fields.map(|field| Arc::new(StringArray::from_iter_values(cases.iter().map(field))) as _);
        Self { config, cases, identities, schedule: Schedule::default(), rng, aside, launched: 0 }
    }

    /// The truth about every case.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The next launch, even past the configured end of the history.
    pub fn launch(&mut self) -> RecordBatch {
        self.next_launch(false).0
    }

    /// Like [`Self::launch`], as one batch for each shard.
    pub fn shards(&mut self) -> Vec<RecordBatch> {
        let (launch, shard_of) = self.next_launch(false);
        let part = |shard| {
            let own: BooleanArray = shard_of.iter().map(|&of| Some(of == shard)).collect();
            filter_record_batch(&launch, &own).expect("every row has a shard")
        };
        (0..usize::from(self.config.shards.max(1))).map(part).collect()
    }

    /// The launch, and the shard of each of its rows.
    fn next_launch(&mut self, every_suite: bool) -> (RecordBatch, Vec<usize>) {
        let environments = usize::from(self.config.environments).clamp(1, ENVIRONMENTS.len());
        let (round, environment) = (self.launched / environments, self.launched % environments);
        self.launched += 1;
        if environment == 0 {
            self.schedule.advance(round, &self.config, &mut self.rng);
        }
        if every_suite {
            self.schedule.commit.skips.clear();
        }
        let mut attempts = self.run_job(environment + 1 == environments);

        let rows = attempts.case.len();
        let repeated = |text: &str| Arc::new(StringArray::new_repeated(text, rows)) as ArrayRef;
        let starts = self.shard_starts(round);
        let shard_of: Vec<_> =
            attempts.case.iter().map(|&case| case as usize / CASES_PER_SUITE % starts.len()).collect();
        let time = TimestampMicrosecondArray::from_iter_values(shard_of.iter().map(|&shard| starts[shard]));
        let each_once = attempts.case.iter().copied().eq(0..self.cases.len() as u64);
        let picks = UInt64Array::from(attempts.case);
        let [suite, name, file] = self.identities.each_ref().map(|column| {
            if each_once {
                Arc::clone(column)
            } else {
                take(column, &picks, None).expect("every attempt is of a known case")
            }
        });
        let columns = vec![
            repeated(&format!("build-{}", round + 1)),
            Arc::new(time.with_timezone("UTC")),
            repeated(ENVIRONMENTS[environment]),
            repeated(&self.schedule.commit.sha),
            repeated(&self.schedule.commit.branch),
            repeated("automated"),
            repeated(&format!("https://ci.example.com/builds/{}", round + 1)),
            suite,
            name,
            Arc::new(Int32Array::from(attempts.run_attempt)),
            Arc::new(Int32Array::from(attempts.attempt)),
            Arc::new(attempts.status.finish()),
            Arc::new(Int64Array::from(attempts.duration_ms)),
            Arc::new(attempts.message.finish()),
            file,
        ];
        (RecordBatch::try_new(schema(), columns).expect("the columns follow the schema"), shard_of)
    }

    /// Like [`Self::launch`], but it runs every suite even on a side branch.
    pub fn full_launch(&mut self) -> RecordBatch {
        self.next_launch(true).0
    }

    /// When each shard of a launch starts, in microseconds.
    fn shard_starts(&mut self, round: usize) -> Vec<i64> {
        let elapsed = round as i64 * i64::from(self.config.interval_minutes) * MINUTE_US;
        let due = self.config.start.timestamp_micros() + elapsed;
        match self.config.shards {
            0 | 1 => vec![due],
            shards => (0..shards).map(|_| due + self.rng.random_range(0..15 * 60) * 1_000_000).collect(),
        }
    }

    fn run_job(&mut self, in_last_environment: bool) -> Attempts {
        let mut attempts = Attempts::default();
        for run_attempt in 1..=MOST_JOB_RUNS {
            let is_red = self.run_cases(&mut attempts, run_attempt, in_last_environment);
            if !is_red || self.schedule.commit.branch == "main" || !self.aside.random_bool(self.config.reruns)
            {
                break;
            }
        }
        attempts
    }

    /// Returns whether a case failed in the end.
    fn run_cases(&mut self, attempts: &mut Attempts, run_attempt: i32, in_last_environment: bool) -> bool {
        let rng = if run_attempt == 1 { &mut self.rng } else { &mut self.aside };
        let mut is_red = false;
        let mut failed_first = vec![false; self.cases.len()];
        let commit = &self.schedule.commit;
        let retried_cases = (self.config.retried * self.cases.len() as f64).round() as usize;
        for (index, case) in self.cases.iter().enumerate().filter(|&(index, _)| !self.schedule.skips(index)) {
            let faulty = case.faulty.iter().any(|rounds| rounds.contains(&commit.base))
                && (case.kind != Kind::Unportable || in_last_environment);
            let retries = if index < retried_cases { self.config.retries } else { 0 };
            for attempt in 1..=i32::from(retries) + 1 {
                let symptom = if self.schedule.is_down(index) {
                    Some(Symptom::Outage)
                } else if commit.breaks.contains(&index) {
                    Some(Symptom::BranchBug)
                } else {
                    let fails = match case.partner {
                        Some(partner) if attempt == 1 && !self.schedule.skips(partner) => {
                            failed_first[partner]
                        }
                        _ => faulty && rng.random_bool(case.rate_in(commit.base)),
                    };
                    failed_first[index] |= fails && attempt == 1;
                    fails.then_some(case.symptom)
                };
                let mut pace = 0.9 + 0.25 * rng.random::<f32>();
                if self.config.slowdowns > 0.0 && rng.random_bool(self.config.slowdowns) {
                    pace *= 10_f32.powf(rng.random::<f32>().powi(2));
                }
                let passing_ms = (case.typical_ms_in(commit.base) * pace).ceil() as i64;
                attempts.case.push(index as u64);
                attempts.run_attempt.push(run_attempt);
                attempts.attempt.push(attempt);
                attempts.status.append_value(symptom.map_or("passed", Symptom::status));
                attempts
                    .duration_ms
                    .push(symptom.map_or(passing_ms, |symptom| symptom.duration_ms(passing_ms)));
                attempts.message.append_option(symptom.map(|symptom| symptom.message(&case.file, rng)));
                if symptom.is_none() {
                    break;
                }
                is_red |= attempt > i32::from(retries);
            }
        }
        is_red
    }
}

impl Iterator for Simulator {
    type Item = RecordBatch;

    fn next(&mut self) -> Option<RecordBatch> {
        (self.launched < self.config.launches).then(|| self.launch())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use arrow::array::{Array, AsArray};
    use arrow::datatypes::{Int32Type, Int64Type, TimestampMicrosecondType};

    use super::*;

    fn calm() -> Config {
        Config { cases: 200, launches: 400, outages: 0.0, broken_branches: 0.0, ..Config::default() }
    }

    #[test]
    fn the_seed_decides_the_history() {
        let history = |seed| Simulator::new(Config { seed, launches: 5, ..calm() }).collect::<Vec<_>>();
        assert_eq!(history(7), history(7));
        assert_ne!(history(7), history(8));
    }

    #[test]
    fn cases_have_distinct_names() {
        let history = Simulator::new(Config { cases: 5000, ..calm() });
        let names: HashSet<_> = history.cases().iter().map(|case| (&case.suite, &case.name)).collect();
        assert_eq!(names.len(), 5000);
    }

    #[test]
    fn cases_fail_as_the_truth_says() {
        let mut history = Simulator::new(calm());
        let launches: Vec<_> = history.by_ref().collect();
        for (index, case) in history.cases().iter().enumerate() {
            let failed: Vec<bool> = launches.iter().map(|launch| launch["message"].is_valid(index)).collect();
            let rate = failed.iter().filter(|&&failed| failed).count() as f64 / 400.0;
            match case.kind {
                Kind::Stable => assert_eq!(rate, 0.0),
                Kind::Flaky => assert!((rate - case.failure_rate).abs() < 0.08, "{rate} for {case:?}"),
                Kind::FixedFlake => assert!(!failed[370..].contains(&true), "{case:?}"),
                Kind::Regressed => assert!(failed.is_sorted(), "{case:?}"),
                Kind::Fixed => assert!(failed.chunk_by(|a, b| a == b).count() <= 5, "{case:?}"),
                Kind::Unportable => unreachable!("the default mix has none"),
            }
        }
    }

    #[test]
    fn flakes_start_and_change_when_the_truth_says() {
        let mut history = Simulator::new(Config { flaky: 0.5, changing: 1.0, side_branches: 0.0, ..calm() });
        let launches: Vec<_> = history.by_ref().collect();
        let mut started = 0;
        for (index, case) in history.cases().iter().enumerate().filter(|(_, case)| case.kind == Kind::Flaky) {
            let (at, before) = case.change.unwrap();
            for (part, rate) in [(&launches[..at], before), (&launches[at..], case.failure_rate)] {
                let failures = part.iter().filter(|launch| launch["message"].is_valid(index)).count() as f64;
                let expected = rate * part.len() as f64;
                assert!((failures - expected).abs() <= 4.0 * expected.sqrt(), "{failures} for {case:?}");
            }
            started += usize::from(before == 0.0);
        }
        assert!((30..70).contains(&started), "{started} of 100 started late");
    }

    #[test]
    fn a_busy_history_is_uneven() {
        let launches: Vec<_> =
            Simulator::new(Config { cases: 400, launches: 300, ..Config::busy() }).collect();
        let (mut environments, mut failing, mut retried) = (HashSet::new(), HashSet::new(), false);
        for launch in &launches {
            let [environment, branch, suite, name] =
                ["environment", "branch", "suite", "name"].map(|column| launch[column].as_string::<i32>());
            let suites = suite.iter().collect::<HashSet<_>>().len();
            assert_eq!(suites, if branch.value(0) == "main" { 20 } else { 5 });
            let times = launch["launch_time"].as_primitive::<TimestampMicrosecondType>();
            assert!((2..=4).contains(&times.iter().collect::<HashSet<_>>().len()));
            environments.insert(environment.value(0));
            retried |= launch.num_rows() > suites * CASES_PER_SUITE;
            let failures = (0..launch.num_rows()).filter(|&row| launch["message"].is_valid(row));
            failing.extend(failures.map(|row| (suite.value(row), name.value(row))));
        }
        assert_eq!((environments.len(), retried), (3, true));
        assert!((60..=100).contains(&failing.len()), "{} of 400 cases failed", failing.len());
    }

    #[test]
    fn reruns_follow_red_side_branches_and_change_no_first_run() {
        let config = Config { launches: 60, ..calm() };
        let mut reruns = 0;
        for (plain, launch) in
            Simulator::new(config.clone()).zip(Simulator::new(Config { reruns: 1.0, ..config }))
        {
            assert_eq!(launch.slice(0, 200), plain);
            let is_due =
                plain["message"].null_count() < 200 && plain["branch"].as_string::<i32>().value(0) != "main";
            let last_run = launch["run_attempt"].as_primitive::<Int32Type>().value(launch.num_rows() - 1);
            assert_eq!(last_run > 1, is_due);
            reruns += usize::from(is_due);
        }
        assert!(reruns > 0);
    }

    #[test]
    fn only_a_slowed_case_takes_longer_and_only_from_its_commit() {
        let config = Config {
            launches: 40,
            flaky: 0.0,
            fixed_flakes: 0.0,
            side_branches: 0.0,
            repeats: 0.0,
            ..calm()
        };
        let slowed = Simulator::new(Config { slowed: 0.02, ..config.clone() });
        let starts: Vec<_> = slowed.cases().iter().map(|case| case.slowdown.map(|(at, _)| at)).collect();
        assert_eq!(starts.iter().flatten().count(), 4);
        for (round, (plain, launch)) in Simulator::new(config).zip(slowed).enumerate() {
            let [before, after] =
                [&plain, &launch].map(|rows| rows["duration_ms"].as_primitive::<Int64Type>());
            for (case, start) in starts.iter().enumerate() {
                assert_eq!(after.value(case) > before.value(case), start.is_some_and(|at| round >= at));
            }
        }
    }

    #[test]
    fn a_failure_is_retried_until_the_retries_run_out() {
        let config = Config { cases: 2, unportable: 0.5, environments: 2, retries: 2, launches: 2, ..calm() };
        let statuses = |launch: RecordBatch| {
            let mut all: Vec<_> = launch["status"].as_string::<i32>().iter().flatten().collect();
            all.sort_unstable();
            all.join(" ")
        };
        let launches: Vec<_> = Simulator::new(config).map(statuses).collect();
        assert_eq!(launches, ["passed passed", "failed failed failed passed"]);
    }
}
