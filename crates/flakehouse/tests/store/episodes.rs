//! A defect is one episode of flakiness, whatever is uploaded late, expired or tried out.

use flakehouse::Decision;

use crate::support::{decide, pairs, rows, time_of, upload, with_settings};

const DEFECTS: &str =
    "SELECT defect_id, status, opened_launch_id, close_reason FROM defects ORDER BY defect_id";

#[tokio::test]
async fn failures_of_long_ago_that_arrive_late_open_no_defect() {
    let project = with_settings("window=4 min_executions=4").await;
    upload(&project, 10, &[("a", &"P".repeat(60))]).await;
    project.refresh().await.unwrap();
    upload(&project, 1, &[("a", "FFPF")]).await;
    assert!(project.refresh().await.unwrap().opened.iter().all(|defect| defect.status != "open"));
    assert_eq!(
        rows(&project, "SELECT flagged, failures, last_launch_id FROM case_scores").await,
        ["false 0 69"]
    );
}

#[tokio::test]
async fn another_suites_history_adds_to_a_launchs_flaky_cases() {
    let project = with_settings("window=4 min_executions=4").await;
    for case in ["a", "b"] {
        upload(&project, 1, &[(case, "PFPFPF")]).await;
        project.refresh().await.unwrap();
    }
    assert_eq!(
        rows(&project, "SELECT flaky_cases FROM launches ORDER BY launch_time").await,
        ["0", "0", "0", "2", "2", "2"]
    );
}

#[tokio::test]
async fn expiring_part_of_a_window_closes_no_defect() {
    let project = with_settings("window=8 min_executions=6").await;
    upload(&project, 1, &[("a", "PFPFPFPF")]).await;
    project.compact(Some(time_of(7))).await.unwrap();
    let before = rows(&project, DEFECTS).await;
    upload(&project, 9, &[("a", "P")]).await;
    assert!(project.refresh().await.unwrap().closed.is_empty());
    project.recompute().await.unwrap();
    assert_eq!(rows(&project, DEFECTS).await, before);
    assert_eq!(rows(&project, "SELECT executions, flagged FROM case_scores").await, ["8 true"]);
}

#[tokio::test]
async fn trying_a_threshold_and_restoring_it_leaves_the_defects_as_they_were() {
    let project = with_settings("window=4 min_executions=4").await;
    upload(&project, 1, &[("a", "PPPFPPPPPFPPPPPFPF"), ("b", "PFPPPPPFPPPPPPPPPP")]).await;
    project.refresh().await.unwrap();
    let defect_id = rows(&project, "SELECT defect_id FROM defects WHERE status = 'open'").await.remove(0);
    decide(&project, Decision::CloseDefect { defect_id, false_positive: false }).await.unwrap();
    let before = rows(&project, DEFECTS).await;

    for (threshold, more) in [("threshold=20", true), ("threshold=30", false)] {
        decide(&project, Decision::Settings(pairs(threshold))).await.unwrap();
        project.recompute().await.unwrap();
        assert_eq!(rows(&project, DEFECTS).await.len() > before.len(), more, "{threshold}");
    }
    assert_eq!(rows(&project, DEFECTS).await, before);
}

#[tokio::test]
async fn two_episodes_that_a_replay_makes_one_keep_the_later_id() {
    let project = with_settings("window=4 min_executions=4").await;
    upload(&project, 1, &[("a", "PPPFPFPPPPPPPFPFPPPPPPPPPPPPPPPP")]).await;
    project.refresh().await.unwrap();
    let ids = rows(&project, "SELECT defect_id FROM defects ORDER BY opened_at").await;
    assert_eq!(ids.len(), 2);
    decide(&project, Decision::Settings(pairs("window=12 threshold=5"))).await.unwrap();
    project.recompute().await.unwrap();
    let kept = rows(&project, "SELECT defect_id FROM defects WHERE close_reason <> 'recomputed'").await;
    assert_eq!(kept, ids[1..]);
}

#[tokio::test]
async fn an_incident_causes_no_check_at_the_launch_before_it() {
    let project = with_settings("detector=evidence").await;
    let names: Vec<_> = (0..12).map(|number| number.to_string()).collect();
    let all = |letters| names.iter().map(|name| (name.as_str(), letters)).collect::<Vec<_>>();
    upload(&project, 1, &[all("PPPPPPPPPPPPPPP"), vec![("flake", "PPPPPPPPPPRPPPP")]].concat()).await;
    let defect_id = project.refresh().await.unwrap().opened.remove(0).defect_id;
    decide(&project, Decision::CloseDefect { defect_id, false_positive: true }).await.unwrap();
    upload(&project, 16, &[all("F"), vec![("flake", "F")]].concat()).await;
    assert_eq!(project.refresh().await.unwrap().opened, []);
    assert_eq!(rows(&project, "SELECT launch_id FROM incidents").await, ["16"]);
}
