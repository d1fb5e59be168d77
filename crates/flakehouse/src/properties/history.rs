//! Random histories, as CI sends them.

use chrono::TimeDelta;
use flakehouse_reports::{Labels, Report};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::support::{launch, letters, report, time_of};
use crate::Launch;

const CASES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Each launch comes as two shards with times of their own, and perhaps a re-run. Some are sent twice.
pub(super) fn uploads(random: &mut StdRng, launches: usize) -> Vec<(Launch, Report)> {
    let history = CASES.map(|_| letters(random, launches));
    let mut uploads = Vec::new();
    for number in 1..=launches {
        let results =
            CASES.iter().zip(&history).map(|(name, all)| (*name, all.as_bytes()[number - 1] as char));
        let results: Vec<_> = results.collect();
        let mut launch = launch(number);
        launch.environment = ["linux", "linux", "mac"].choose(random).unwrap().to_string();
        launch.branch = Some(["main", "main", "main", "topic"].choose(random).unwrap().to_string());
        launch.commit_sha = Some(format!("c{}", if number % 7 == 0 { number / 4 } else { number / 2 }));
        let rerun = [(*CASES.choose(random).unwrap(), *['P', 'F', '.', '.'].choose(random).unwrap())];
        for (run_attempt, part) in [(1, &results[..2]), (1, &results[2..]), (2, &rerun[..])] {
            let (mut launch, mut report) = (launch.clone(), report(part));
            launch.run_attempt = run_attempt;
            let hours = random.random_range(0..=if run_attempt == 1 { 2 } else { 30 });
            launch.time = Some(time_of(number) + TimeDelta::hours(hours));
            let labels = [None, Some("runner=spot"), Some("runner=own")];
            launch.labels = Labels::parse(*labels.choose(random).unwrap()).unwrap();
            for attempt in &mut report.attempts {
                attempt.duration_ms = Some(random.random_range(0..9)).filter(|ms| *ms > 0);
            }
            let times =
                if report.attempts.is_empty() { 0 } else { 1 + usize::from(random.random_ratio(1, 8)) };
            uploads.extend(std::iter::repeat_n((launch, report), times));
        }
    }
    // Most arrive about in order, and some very late.
    uploads.chunks_mut(5).for_each(|near| near.shuffle(random));
    for _ in 0..3 {
        let late = uploads.remove(random.random_range(0..uploads.len()));
        uploads.push(late);
    }
    if random.random_ratio(1, 3) {
        uploads.shuffle(random);
    }
    uploads
}
