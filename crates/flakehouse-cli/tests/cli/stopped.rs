//! `gate`: a flake does not excuse the tests that it kept from running.

use std::ops::Range;

use crate::support::{Done, Sandbox, junit, says};

/// The case that flakes, among forty.
const FLAKE: usize = 4;

fn report(cases: impl IntoIterator<Item = usize>, fails: bool) -> String {
    let names: Vec<_> =
        cases.into_iter().map(|case| (format!("t{case:02}"), case == FLAKE && fails)).collect();
    junit(
        &names
            .iter()
            .map(|(name, fails)| (name.as_str(), if *fails { "late" } else { "" }))
            .collect::<Vec<_>>(),
    )
}

fn ingest(sandbox: &Sandbox, launch: usize, branch: &str, report: String) {
    let flags =
        format!("--launch {launch} --commit c{launch} --branch {branch} --time 2020-01-{:02}", launch + 1);
    sandbox.pipe(&format!("ingest - --no-refresh {flags}"), report).ok();
}

/// Twelve launches on main, with the cases of each of their jobs. The flake fails in every fourth.
fn history(jobs: impl Fn(usize, bool) -> Vec<Vec<usize>>) -> Sandbox {
    let sandbox = Sandbox::new();
    for launch in 0..12 {
        let fails = launch % 4 == 2;
        jobs(launch, fails)
            .into_iter()
            .for_each(|cases| ingest(&sandbox, launch, "main", report(cases, fails)));
    }
    sandbox.run("refresh").ok();
    sandbox
}

fn gate(sandbox: &Sandbox, cases: Range<usize>, flags: &str) -> Done {
    sandbox.pipe(&format!("gate - --launch 20 --commit c20 --branch pr {flags}"), report(cases, true))
}

#[test]
fn a_run_that_stopped_at_a_flake_blocks_though_earlier_ones_stopped_too() {
    let sandbox = history(|_, fails| vec![(0..if fails { FLAKE + 1 } else { 40 }).collect()]);
    for upkeep in ["refresh", "compact"] {
        sandbox.run(upkeep).ok();
        let done = gate(&sandbox, 0..FLAKE + 1, "");
        assert_eq!(done.code, Some(1));
        says(
            &done.stdout,
            &["Gate failed: 35 cases did not run", "shop › t05", "and 15 more", "--no-fail-fast"],
        );
    }
    assert_eq!([0..39, 0..40, 0..41].map(|cases| gate(&sandbox, cases, "").code), [1, 0, 0].map(Some));
    sandbox.pipe("gate - --branch pr", report(0..9, false)).ok();
}

#[test]
fn a_job_that_another_failure_cut_short_is_no_measure() {
    let sandbox = history(|_, _| vec![(0..40).collect()]);
    ingest(&sandbox, 12, "main", junit(&[("t04", ""), ("t05", "lost")]));
    assert_eq!(gate(&sandbox, 0..FLAKE + 2, "").code, Some(1));
}

#[test]
fn a_shard_is_held_to_its_own_cases() {
    let sandbox = history(|_, _| vec![(0..20).collect(), (20..40).collect()]);
    assert_eq!([0..20, 0..19].map(|cases| gate(&sandbox, cases, "").code), [0, 1].map(Some));
}

#[test]
fn shards_that_are_dealt_anew_pass() {
    // Some cases meet the flake in each of its last five jobs by chance.
    let dealt = |launch: usize, _| {
        let (own, others) = (0..40)
            .partition(|&case| case == FLAKE || case >= 38 || (case >> (launch % 5)).is_multiple_of(2));
        vec![own, others]
    };
    gate(&history(dealt), 1..20, "").ok();
}

#[test]
fn pull_requests_may_choose_their_cases_but_not_stop_short_of_a_fixed_choice() {
    for (step, code) in [(5, 0), (0, 1)] {
        let sandbox = history(|_, _| vec![(0..40).collect()]);
        for pull in 0..4 {
            let cases = (0..8).chain(10 + step * pull..20 + step * pull);
            ingest(&sandbox, 12 + pull, &format!("pr-{pull}"), report(cases, false));
        }
        assert_eq!(gate(&sandbox, 2..7, "").code, Some(code));
    }
}

#[test]
fn a_rerun_of_the_failed_cases_passes_if_the_first_run_was_whole() {
    for (first, code) in [(40, 0), (FLAKE + 1, 1)] {
        let sandbox = history(|_, _| vec![(0..40).collect()]);
        ingest(&sandbox, 20, "pr", report(0..first, true));
        assert_eq!(gate(&sandbox, FLAKE..FLAKE + 1, "--run-attempt 2").code, Some(code));
        let again = sandbox.pipe("gate - --launch 21 --commit c20 --branch pr", report([FLAKE], true));
        assert_eq!(again.code, Some(code), "{again:?}");
    }
}

#[test]
fn the_cases_are_named_also_where_the_runner_says_that_it_stopped() {
    let sandbox = history(|_, _| vec![(0..40).collect()]);
    sandbox.write("log", "!!!!!!!!!! stopping after 1 failures !!!!!!!!!!\n");
    says(
        &gate(&sandbox, 0..5, "--runner-output log").stdout,
        &["stopping after", "35 cases did not run", "t05"],
    );
}
