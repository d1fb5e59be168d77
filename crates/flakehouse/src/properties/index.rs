//! The outcome index gives each run its last outcome, in whichever form its rows are stored.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray,
};
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::support::seeds;
use crate::scan::{CaseRuns, LaunchIndex, LaunchSet, Outcomes};

/// Enough for several of the blocks in which a case's runs are listed.
const LAUNCHES: u32 = 3_000;

fn launches() -> LaunchIndex {
    let ids = Arc::new(StringViewArray::from_iter_values((0..LAUNCHES).map(|launch| launch.to_string())));
    let times = Arc::new(TimestampMicrosecondArray::from_iter_values(0..i64::from(LAUNCHES)));
    let columns = [("launch_id", ids.clone() as ArrayRef), ("environment", ids), ("launch_time", times)];
    let runs = RecordBatch::try_from_iter(columns).unwrap();
    LaunchIndex::of_runs(&runs, &runs.slice(0, 0)).unwrap()
}

/// Each row has a case, a count of retries for its outcome, and its launches.
fn stored(rows: &[(usize, i64, Vec<u32>)]) -> Outcomes {
    let runs = RecordBatch::try_from_iter([
        (
            "case_id",
            Arc::new(StringViewArray::from_iter_values(rows.iter().map(|row| row.0.to_string()))) as _,
        ),
        ("retries", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1))) as _),
        ("kept", Arc::new(BooleanArray::from(vec![false; rows.len()])) as _),
    ]);
    Outcomes::of(&runs.unwrap(), &rows.iter().map(|row| LaunchSet::of(&row.2)).collect_vec()).unwrap()
}

#[test]
fn a_run_has_the_outcome_of_the_last_row_with_its_launch() {
    let launches = launches();
    for (seed, mut random) in seeds(10) {
        let (mut rows, mut expected) = (Vec::new(), vec![vec![None; LAUNCHES as usize]; 8]);
        for (case, outcomes) in expected.iter_mut().enumerate() {
            for _ in 0..random.random_range(1..6) {
                let (first, retries) = (random.random_range(0..LAUNCHES), random.random_range(0..3));
                let share = *[0.0, 0.003, 0.03, 0.9].choose(&mut random).unwrap();
                let own =
                    (first..LAUNCHES).filter(|&at| at == first || random.random_bool(share)).collect_vec();
                own.iter().for_each(|&launch| outcomes[launch as usize] = Some(retries));
                rows.push((case, retries, own));
            }
        }
        let outcomes = stored(&rows);
        for (row, (.., own)) in rows.iter().enumerate() {
            let set = outcomes.launches(row);
            assert_eq!(&set.iter().collect_vec(), own, "seed {seed}");
            assert_eq!(
                &(0..LAUNCHES).filter(|&launch| set.contains(launch)).collect_vec(),
                own,
                "seed {seed}"
            );
        }
        let mut asked = (0..LAUNCHES).rev().collect_vec();
        for outcomes in [&outcomes, &Outcomes::new(outcomes.merged().unwrap())] {
            let retries = outcomes.rows["retries"].as_primitive::<Int64Type>();
            let mut runs = CaseRuns::new(outcomes, &launches);
            for (rows, expected) in outcomes.cases().into_iter().zip_eq(&expected) {
                runs.turn_to(rows);
                for &launch in &asked {
                    let found = runs.at(launch).map(|run| retries.value(run.row as usize));
                    assert_eq!(found, expected[launch as usize], "seed {seed}, launch {launch}");
                }
            }
            asked.shuffle(&mut random);
        }
    }
}

#[test]
fn neither_rare_failures_nor_steady_passes_take_more_than_they_must() {
    let outcomes = stored(&[(0, 0, (0..LAUNCHES).collect()), (0, 1, vec![3, LAUNCHES - 1])]);
    let bytes = outcomes.merged().unwrap()["launches"].as_binary_view().lengths().collect_vec();
    assert_eq!(bytes, [LAUNCHES / 8, 8]);
}
