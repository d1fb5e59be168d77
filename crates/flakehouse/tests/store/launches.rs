//! A launch is one thing, whatever its shards, its re-runs and people add to it.

use flakehouse::reports::Status;
use flakehouse::{Decision, GateRules, Launch};
use futures::FutureExt;

use crate::support::{decide, import, launch, pairs, project, report, rows, time_of, upload, with_settings};

#[tokio::test]
async fn a_manual_result_leaves_a_launch_on_its_branch() {
    let project = with_settings("branches=main").await;
    import(&project, b"launch_id,branch,name,status\nm,main,b,passed\npr,feature,a,failed\n").await.unwrap();
    project.refresh().await.unwrap();
    for id in ["pr", "new"] {
        let launch = Some(Launch::new(id));
        decide(&project, Decision::ManualResult { case: "b".into(), status: Status::Passed, launch })
            .await
            .unwrap();
    }
    let branches = rows(&project, "SELECT launch_id, branch FROM launches ORDER BY 1").await;
    assert_eq!(branches, ["m main", "new main", "pr feature"]);
}

#[tokio::test]
async fn a_launch_expires_whole_though_its_re_run_is_dated_later() {
    let project = project();
    upload(&project, 1, &[("a", "PPPPPPPPPPPF")]).await;
    let mut again = launch(12);
    (again.run_attempt, again.time) = (2, Some(time_of(14)));
    project.upload(&again, &report(&[("a", 'P')])).await.unwrap();
    upload(&project, 13, &[("a", "P")]).await;
    project.compact(Some(time_of(13))).await.unwrap();
    assert_eq!(rows(&project, "SELECT launch_id FROM attempts").await, ["13"]);
    assert_eq!(rows(&project, "SELECT verdict FROM case_verdicts").await, ["flaky"]);
    assert_eq!(project.check().await.unwrap().findings, []);
}

#[tokio::test]
async fn a_late_upload_to_an_expired_launch_brings_back_no_other_run() {
    let project = project();
    upload(&project, 1, &[("a", "PPP"), ("b", "FPP")]).await;
    project.compact(Some(time_of(3))).await.unwrap();
    upload(&project, 1, &[("a", "F")]).await;
    for change in [project.refresh().boxed(), project.recompute().boxed()] {
        change.await.unwrap();
        for column in ["outcome", "status"] {
            let runs = format!("SELECT name, launch_id FROM case_runs WHERE {column} <> '' ORDER BY 1, 2");
            assert_eq!(rows(&project, &runs).await, ["a 1", "a 3", "b 3"]);
        }
        assert_eq!(rows(&project, "SELECT executions, failures FROM case_scores").await, ["3 1", "3 1"]);
    }
}

#[tokio::test]
async fn after_an_expiry_the_gate_says_the_same_while_an_upload_waits() {
    let (project, rules) = (project(), GateRules::default());
    upload(&project, 1, &[("a", "PPPPFPPPPFPPPPFPPPPPPPPFPPPP")]).await;
    project.compact(Some(time_of(20))).await.unwrap();
    let (next, failure) = (launch(40), report(&[("a", 'F')]));
    let refreshed = project.gate(&next, &failure, &rules).await.unwrap();
    upload(&project, 28, &[("other", "P")]).await;
    let waiting = project.gate(&next, &failure, &rules).await.unwrap();
    assert!(!refreshed.passed);
    assert_eq!(refreshed.to_json().unwrap(), waiting.to_json().unwrap());
}

#[tokio::test]
async fn a_pass_in_the_gated_run_answers_no_earlier_failure() {
    let project = project();
    upload(&project, 1, &[("a", "PPPRPPPRPPPRPPPRPPPRFFFF")]).await;
    project.refresh().await.unwrap();
    let (mut again, mut results) = (launch(25), report(&[("a", 'R')]));
    again.run_attempt = 2;
    results.attempts.swap(0, 1);
    (results.attempts[0].attempt, results.attempts[1].attempt) = (1, 2);
    let rules = GateRules::default();
    let before = project.gate(&again, &results, &rules).await.unwrap();
    project.upload(&again, &results).await.unwrap();
    project.refresh().await.unwrap();
    let after = project.gate(&again, &results, &rules).await.unwrap();
    assert!(!before.passed);
    assert_eq!(after.to_json().unwrap(), before.to_json().unwrap());
}

#[tokio::test]
async fn other_branches_to_count_are_no_damage_to_the_incidents() {
    let project = project();
    let mut table = "launch_id,launch_time,branch,name,status\n".to_owned();
    for (at, status) in (1..).zip(["passed", "failed", "passed"]) {
        table.extend((0..12).map(|name| format!("{at},{:?},topic,{name},{status}\n", time_of(at))));
    }
    import(&project, table.as_bytes()).await.unwrap();
    project.refresh().await.unwrap();
    assert_eq!(rows(&project, "SELECT launch_id FROM incidents").await, ["2"]);
    decide(&project, Decision::Settings(pairs("branches=main"))).await.unwrap();
    let checked = project.check().await.unwrap();
    assert!(checked.is_sound(), "{checked:?}");
}

#[tokio::test]
async fn a_shard_that_makes_its_launch_an_incident_clears_the_other_shard() {
    let (project, names) = (project(), (0..12).map(|name| name.to_string()).collect::<Vec<_>>());
    for (shard, verdict) in names.chunks(6).zip(["flaky", "stable"]) {
        let cases: Vec<_> = shard.iter().map(|name| (name.as_str(), "PPPPPPPPPPFPPFPP")).collect();
        upload(&project, 1, &cases).await;
        project.refresh().await.unwrap();
        assert_eq!(rows(&project, "SELECT DISTINCT verdict FROM case_verdicts").await, [verdict]);
    }
}

#[tokio::test]
async fn an_earlier_shard_moves_the_runs_of_the_other_shard() {
    let project = project();
    upload(&project, 1, &[("a", "P.PF")]).await;
    project.refresh().await.unwrap();
    let mut earlier = launch(4);
    earlier.time = Some(time_of(2));
    project.upload(&earlier, &report(&[("b", 'P')])).await.unwrap();
    project.refresh().await.unwrap();
    assert_eq!(rows(&project, "SELECT last_launch_id FROM case_scores ORDER BY name").await, ["3", "4"]);
}

#[tokio::test]
async fn durations_and_causes_count_the_launches_that_wait_for_a_refresh() {
    let project = project();
    let elsewhere = |number| {
        let mut launch = launch(number);
        launch.environment = "mac".into();
        launch
    };
    upload(&project, 1, &[("picky", "PRPRPRPR")]).await;
    project.refresh().await.unwrap();
    for number in 1..=20 {
        project.upload(&elsewhere(number), &report(&[("picky", 'P')])).await.unwrap();
    }
    // A further shard of a known launch must not make it two.
    upload(&project, 8, &[("other", "P"), ("picky", ".")]).await;
    upload(&project, 9, &[("picky", "R")]).await;
    for _ in ["waiting", "taken"] {
        let causes = rows(&project, "SELECT evidence FROM likely_causes WHERE cause = 'environment'").await;
        assert_eq!(causes, ["Failed 5 of 9 runs in the unnamed environment, and 0 of 20 elsewhere."]);
        assert_eq!(rows(&project, "SELECT runs FROM case_durations WHERE name = 'picky'").await, ["9"]);
        project.refresh().await.unwrap();
    }
}
