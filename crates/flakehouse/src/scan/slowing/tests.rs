use arrow::array::{ArrayRef, BooleanArray, Int64Array, TimestampMicrosecondArray};
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;

#[test]
fn a_rise_is_found_just_where_some_split_has_it() {
    let (rise, mut random) = (Rise { window: 50, context: 3, percent: 30, ms: 50 }, StdRng::seed_from_u64(1));
    let sorted = |times: &[u32]| times.iter().copied().sorted().collect_vec();
    let answers = (0..3_000).map(|_| {
        let least = 100 * random.random_range(0..4);
        let times =
            (0..random.random_range(0..20)).map(|_| least + 10 * random.random_range(0..14)).collect_vec();
        // Of two middle times, the lower before and the higher after leave room for their mean.
        let expected = (3..=times.len().saturating_sub(3)).any(|at| {
            let (before, after) =
                (sorted(&times[..at])[(at - 1) / 2], sorted(&times[at..])[(times.len() - at) / 2]);
            10 * after >= 13 * before && after >= before + 50
        });
        assert_eq!(rise.may_be_in(&times), expected, "{times:?}");
        expected
    });
    assert!(answers.counts().values().all(|count| (300..2_700).contains(count)));
}

/// Each word is a launch, which is on mac if it begins with `m`. Its attempts are parted by `,`, or by `=` if they have
/// one number: a time of a pass, `P` for a pass with none, or `F`. Gives the places of the launches that are picked.
fn picked(launches: &str) -> Vec<usize> {
    let mut attempts = Vec::new();
    for (launch, word) in (0..).zip(launches.split(' ')) {
        let (environment, word) = word.strip_prefix('m').map_or(("linux", word), |rest| ("mac", rest));
        for (attempt, same) in (1..).zip(word.split(',')) {
            attempts.extend(same.split('=').map(|result| (launch, environment, attempt, result)));
        }
    }
    let text = |value: fn(&(i64, &str, i64, &str)) -> String| {
        Arc::new(StringArray::from_iter_values(attempts.iter().map(value))) as ArrayRef
    };
    let yes = Arc::new(BooleanArray::from(vec![true; attempts.len()]));
    let rows = RecordBatch::try_from_iter([
        ("case_id", text(|_| "a".into())),
        ("launch_id", text(|row| row.0.to_string())),
        ("environment", text(|row| row.1.into())),
        ("run_attempt", text(|_| "1".into())),
        ("attempt", text(|row| row.2.to_string())),
        ("status", text(|row| if row.3 == "F" { "failed" } else { "passed" }.into())),
        ("duration_ms", Arc::new(attempts.iter().map(|row| row.3.parse().ok()).collect::<Int64Array>())),
        (
            "launch_time",
            Arc::new(TimestampMicrosecondArray::from_iter_values(attempts.iter().map(|row| row.0))),
        ),
        ("counted", yes.clone()),
        ("on_main", yes),
    ]);
    let (rows, ids) = (rows.unwrap(), columns(&[("launch_id environment", Utf8View)]));
    let runs = batch::conform(&rows, &batch::joined(&ids, rows.schema_ref())).unwrap();
    let index = LaunchIndex::of_runs(&runs, &runs.slice(0, 0)).unwrap();
    let mut screen = Screen::new(index.into(), Rise { window: 4, context: 2, percent: 30, ms: 50 });
    let found = screen.pick(vec![vec![batch::conform(&rows, &read(&ids)).unwrap()]]).unwrap();
    let found = batch::stack(&ids, &found).unwrap();
    batch::text(&found, "launch_id").iter().flatten().map(|id| id.parse().unwrap()).dedup().collect()
}

#[test]
fn only_a_case_that_may_have_slowed_keeps_its_attempts() {
    for (launches, expected) in [
        ("10 10 10 10 10 10", 0..0),
        ("10 10 99 99 99 99", 0..0),
        // The window, and the pass before it.
        ("10 10 10 10 99 99", 1..6),
        ("10 10 10 F P 10 99 99", 1..8),
        // Another track gives its newest pass.
        ("m10 m10 10 10 99 99", 1..6),
        // A run's last attempt has its time.
        ("10 10 F,99 10,99", 0..4),
        ("10 10 99,10 99,10", 0..0),
        ("10 10=10 10 10", 0..0),
        // These need the fold.
        ("10 10=11 10 10", 0..4),
        ("10 10,F 10 10", 0..4),
    ] {
        assert_eq!(picked(launches), expected.collect_vec(), "{launches}");
    }
}
