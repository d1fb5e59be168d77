//! `suspects` and `flake_clusters`, on simulated suites whose culprits are known.

use std::fmt::Write;

use flakehouse::{Case, Decision, Experiment, Project, Queries};
use rand::rngs::StdRng as Luck;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::support::{cells, decide, import, memory, pairs, rows, time_of};

const HEADER: &str = "launch_id,launch_time,environment,branch,commit_sha,job_id,suite,name,position,started_at,duration_ms,worker,status,message\n";

/// A history in the making. Test `n` is named `tN`, in the suite `sM` for each five.
struct History(String, Luck);

impl History {
    fn new() -> Self {
        Self(HEADER.into(), Luck::seed_from_u64(7))
    }

    fn shuffled(&mut self, tests: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..tests).collect();
        order.shuffle(&mut self.1);
        order
    }

    /// One job. `fails` gets a test and those before it.
    fn job(
        &mut self,
        (launch, environment, branch): (usize, &str, &str),
        order: &[usize],
        fails: impl Fn(usize, &[usize], &mut Luck) -> bool,
    ) {
        for (place, &test) in order.iter().enumerate() {
            let status =
                if fails(test, &order[..place], &mut self.1) { "failed,timed out" } else { "passed," };
            let (time, job, suite) = (time_of(launch), order[0], test / 5);
            writeln!(self.0, "{launch},{time:?},{environment},{branch},c{},{launch}-{job},s{suite},t{test},{place},,9,,{status}", launch / 2).unwrap();
        }
    }

    async fn stored(self) -> Project {
        let project = memory().project("default").unwrap();
        import(&project, self.0.as_bytes()).await.unwrap();
        project.refresh().await.unwrap();
        project
    }
}

const ACCUSED: &str =
    "SELECT name, role, other_suite, other_name FROM suspects WHERE rank = 1 ORDER BY name, other_name";

#[tokio::test(flavor = "multi_thread")]
async fn polluters_and_setters_are_named_among_a_matrix_shards_pull_requests_and_a_fixed_past() {
    let (mut history, mut counted) = (History::new(), [0; 4]);
    for launch in 1..=60 {
        for (environment, branch) in [("linux", "main"), ("mac", "main"), ("linux", "pr")] {
            let order = history.shuffled(20);
            let place = (launch + if branch == "pr" { 100 } else { 0 }, environment, branch);
            for shard in order.chunks(if environment == "mac" { 10 } else { 20 }) {
                history.job(place, shard, |test, before, luck| match test {
                    // A pull request's failures may be its own.
                    _ if branch == "pr" => test == 19 && before.contains(&3),
                    0 => environment == "linux" && before.contains(&7),
                    1 => environment == "mac" && before.contains(&7),
                    5 => !before.contains(&6),
                    10 => before.iter().rev().take(2).any(|&test| test == 16),
                    15 => launch < 25 && before.contains(&2),
                    17 => luck.random_bool(0.3),
                    _ => false,
                });
            }
            let is_after = order.iter().find(|test| [0, 7].contains(test)) == Some(&7);
            counted[usize::from(is_after)] += usize::from((environment, branch) == ("linux", "main"));
        }
    }
    let project = history.stored().await;
    assert_eq!(
        rows(&project, ACCUSED).await,
        ["t0 polluter s1 t7", "t1 polluter s1 t7", "t10 polluter s3 t16", "t5 setter s1 t6"]
    );

    let ([otherwise, after, ..], victim) = (counted, flakehouse::case_id("s0", "t0"));
    let cause = format!("SELECT evidence FROM likely_causes WHERE case_id = '{victim}' AND cause = 'order'");
    assert_eq!(
        rows(&project, &cause).await,
        [format!("Failed {after} of {after} times after \"t7\", and 0 of {otherwise} otherwise.")]
    );
    let cluster = "SELECT name, cases, evidence FROM flake_clusters ORDER BY name";
    assert_eq!(
        rows(&project, cluster).await,
        ["t0", "t1"].map(|name| format!("{name} 2 Their outcome depends on \"t7\"."))
    );

    // A proof takes the place of a suspicion, until the case is called fixed.
    let experiment = Experiment {
        finding: "Proved.".into(),
        role: "polluter",
        culprits: vec![Case::new("s1", "t8")],
        command: None,
    };
    decide(&project, Decision::Isolated { case: victim.clone(), experiment }).await.unwrap();
    assert_eq!(rows(&project, &cause).await, ["Proved."]);
    decide(&project, Decision::Fixed { case: victim, commit: None }).await.unwrap();
    assert_eq!(rows(&project, "SELECT other_name, stands FROM case_experiments").await, ["t8 false"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_victims_of_a_module_name_together_what_few_can_alone_and_leave_out_its_other_flakes() {
    // Each environment has 30 tests of its own. Of the first 20, the odd ones fail just after any of
    // three polluters, and the even ones by luck.
    let stored = async |suite_name: fn(usize) -> String| {
        let mut history = History::new();
        for (launch, first) in itertools::iproduct!(1..=40, (0..180).step_by(30)) {
            let order: Vec<_> = history.shuffled(30).iter().map(|test| first + test).collect();
            history.job((launch, &format!("e{first}"), "main"), &order, |test, before, luck| {
                match test % 30 {
                    20.. => false,
                    _ if test % 2 == 0 => luck.random_bool(0.3),
                    _ => before.iter().rev().take(2).any(|other| other % 30 >= 27),
                }
            });
        }
        for suite in 0..36 {
            history.0 = history.0.replace(&format!(",s{suite},"), &format!(",{},", suite_name(suite)));
        }
        history.stored().await
    };
    let named = async |project: &Project, flakes: &str| {
        let firsts = "SELECT CAST(substr(name, 2) AS INT) AS flake, CAST(substr(other_name, 2) AS INT) AS other \
            FROM suspects WHERE rank = 1";
        rows(project, &format!("SELECT DISTINCT flake FROM ({firsts}) WHERE {flakes}")).await.len()
    };
    let together = stored(|suite| format!("test_{}.Class{suite}", suite / 6)).await;
    let apart = stored(|suite| format!("test_{suite}.Class")).await;
    let (victims, innocent) = ("flake % 2 = 1 AND other % 30 >= 27", "flake % 2 = 0");
    let counts =
        [named(&together, victims).await, named(&apart, victims).await, named(&together, innocent).await];
    // Each is of 60.
    assert!(counts[0] >= counts[1] + 10 && counts[2] <= 2, "{counts:?}");

    // One case's query reads less, and must find the same.
    let (session, queries) = (together.session().await.unwrap(), Queries::built_in());
    let helped = "SELECT min(case_id) FROM suspects WHERE evidence LIKE '%Other flakes of its module%'";
    let victim = rows(&together, helped).await.remove(0);
    let own = session.query(queries.get("suspects").unwrap(), &pairs(&format!("case_id={victim}"))).await;
    let own = own.unwrap().select_columns(&["evidence"]).unwrap().collect().await.unwrap();
    let all = format!(
        "SELECT evidence FROM suspects WHERE case_id = '{victim}' ORDER BY rank, other_suite, other_name"
    );
    assert_eq!(cells(&own).concat(), rows(&together, &all).await);

    // So must each of those that one session asks for in turn, in whichever modules they are.
    let causes = "SELECT case_id, evidence FROM likely_causes WHERE cause = 'order'";
    let all = rows(&together, &format!("{causes} ORDER BY module, 1, 2")).await;
    let [first, last] = [all.first(), all.last()].map(|row| row.unwrap().split_once(' ').unwrap().0);
    for cases in [&[first][..], &[last], &[first, last]] {
        let sql = format!("{causes} AND case_id IN ('{}') ORDER BY module, 1, 2", cases.join("', '"));
        let found = cells(&session.sql(&sql).await.unwrap().collect().await.unwrap());
        let expected = all.iter().filter(|row| cases.iter().any(|case| row.starts_with(case)));
        itertools::assert_equal(found.iter().map(|row| row.join(" ")), expected.cloned());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_runs_count_once_each_though_the_polluter_is_retried() {
    let (mut history, mut polluted_in) = (History::new(), Vec::new());
    history.0 = "launch_id,launch_time,suite,name,attempt,position,status\n".into();
    for launch in 1..=200 {
        let order = history.shuffled(8);
        let twice = |&test: &usize| (1..=1 + usize::from(test == 7)).map(move |attempt| (test, attempt));
        let attempts: Vec<_> = order.iter().flat_map(twice).collect();
        for (place, &(test, attempt)) in attempts.iter().enumerate() {
            let polluted = test == 0 && attempts[..place].iter().rev().take(2).any(|&(other, _)| other == 7);
            polluted_in.extend(polluted.then_some(launch));
            let status = if polluted || (test, attempt) == (7, 1) { "failed" } else { "passed" };
            writeln!(history.0, "{launch},{:?},s,t{test},{attempt},{place},{status}", time_of(launch))
                .unwrap();
        }
    }
    let counts = "SELECT other_name, reach, runs_with, failures_with, runs_without, failures_without \
        FROM suspects WHERE name = 't0' AND rank = 1";
    let macros = include_str!("../../sql/macros/order.sql");
    let last = macros.split("order_launches() AS ").nth(1).and_then(|rest| rest.split(';').next());
    let last: usize = last.unwrap().parse().unwrap();
    // Beyond that the bits of two runs collide, which a count shows only by luck.
    assert!(last <= 125, "two `age_bit` words have no room for {last} launches");
    let after = polluted_in.iter().filter(|&&launch| launch + last > 200).count();
    assert_eq!(
        rows(&history.stored().await, counts).await,
        [format!("t7 2 {after} {after} {} 0", last - after)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn flakes_that_share_an_outage_are_one_witness() {
    let mut history = History::new();
    for launch in 1..=40 {
        let (blocks, outages) = (history.shuffled(20), [(); 6].map(|()| history.1.random_bool(0.3)));
        let order: Vec<_> = blocks.iter().flat_map(|suite| 5 * suite..5 * suite + 5).collect();
        history.job((launch, "", "main"), &order, |test, _, _| outages.get(test / 5) == Some(&true));
    }
    assert_eq!(rows(&history.stored().await, ACCUSED).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_order_that_is_not_dealt_anew_accuses_nobody() {
    let mut history = History::new();
    let orders = [history.shuffled(12), history.shuffled(12)];
    for launch in 1..=60 {
        // Each environment has its own fixed order, and one fails.
        for (environment, order) in [("linux", &orders[0]), ("mac", &orders[1])] {
            history.job((launch, environment, "main"), order, |test, _, luck| {
                test == 4 && environment == "mac" && luck.random_bool(0.7)
            });
        }
        // The order changes once, as a case begins to flake.
        history.job((launch, "once", "main"), &orders[launch / 31], |test, _, luck| {
            test == 5 && launch > 30 && luck.random_bool(0.8)
        });
        // A run that stops at its first failure has none of the later tests.
        let mut order = history.shuffled(12);
        let stops = history.1.random_bool(0.5);
        order.truncate(order.iter().position(|&test| stops && test == 6).map_or(12, |place| place + 1));
        history.job((launch, "stops", "main"), &order, |test, _, _| stops && test == 6);
    }
    assert_eq!(rows(&history.stored().await, ACCUSED).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_suite_that_runs_in_a_block_no_case_is_picked() {
    let mut history = History::new();
    for launch in 1..=40 {
        let blocks = history.shuffled(6);
        let order: Vec<_> = blocks.iter().flat_map(|suite| 5 * suite..5 * suite + 5).collect();
        history.job((launch, "", "main"), &order, |test, before, _| test == 2 && before.contains(&13));
    }
    let project = history.stored().await;
    assert_eq!(rows(&project, ACCUSED).await, ["t2 polluter s2 NULL"]);
    assert!(
        rows(&project, "SELECT evidence FROM suspects").await[0]
            .ends_with("History cannot tell apart 5 cases that ran together.")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_overlap_is_named_and_a_hang_that_overlaps_others_is_not() {
    let mut history = History::new();
    for launch in 1..=60 {
        let starts: Vec<i64> = (0..8).map(|_| history.1.random_range(0..400)).collect();
        let hangs = history.1.random_bool(0.4);
        for (test, start) in starts.iter().enumerate() {
            let fails = test == 0 && (start - starts[3]).abs() < 100 || test == 6 && hangs;
            let (time, ms) = (time_of(launch), if test == 6 && hangs { 9_000 } else { 100 });
            let (began, status) =
                (time + chrono::TimeDelta::milliseconds(*start), if fails { "failed" } else { "passed" });
            writeln!(
                history.0,
                "{launch},{time:?},,main,c,{launch},s{test},t{test},,{began:?},{ms},w{test},{status},"
            )
            .unwrap();
        }
    }
    assert_eq!(rows(&history.stored().await, ACCUSED).await, ["t0 overlap s3 t3"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_list_to_fix_has_each_cluster_once_with_its_summed_cost() {
    let mut history = History::new();
    for launch in 1..=80 {
        let together = history.1.random_bool(0.25);
        for test in 0..9 {
            let (fails, message) = match test {
                0 | 1 => (together, "timed out"),
                2..=4 => (history.1.random_bool(0.15), "pool orders-db is exhausted after 30 tries"),
                5 | 6 => {
                    (history.1.random_bool(0.15), "Timed out after 5000 ms waiting for the promise to settle")
                }
                _ => (history.1.random_bool(0.15), "AssertionError: expected true to be false"),
            };
            let (time, status) = (time_of(launch), if fails { "failed" } else { "passed" });
            writeln!(
                history.0,
                "{launch},{time:?},,main,c,,s{test},t{test},,,9,,{status},{}",
                if fails { message } else { "" }
            )
            .unwrap();
        }
    }
    let project = history.stored().await;
    let clusters = "SELECT string_agg(name, ' ' ORDER BY name), min(evidence) FROM flake_clusters GROUP BY cluster_id ORDER BY 1";
    assert_eq!(
        rows(&project, clusters).await,
        [
            "t0 t1 They fail in the same launches.",
            "t2 t3 t4 They fail with: pool orders-db is exhausted after # tries"
        ]
    );

    let list = async |by: &str| {
        let (session, queries) = (project.session().await.unwrap(), Queries::built_in());
        let frame =
            session.query(queries.get("fix_first").unwrap(), &pairs(&format!("by={by}"))).await.unwrap();
        let rows = cells(&frame.select_columns(&["cases", "red_share"]).unwrap().collect().await.unwrap());
        let cases: Vec<_> = rows.iter().map(|row| row[0].clone()).collect();
        (cases, rows.iter().map(|row| row[1].parse::<f64>().unwrap()).sum::<f64>().round())
    };
    let ((cases, cost), (mut clustered, summed)) = (list("case").await, list("cluster").await);
    clustered.sort();
    assert_eq!((cases.len(), clustered.join(" "), summed), (9, "1 1 1 1 2 3".into(), cost));
}
