//! Pages never reassure without cause.

use flakehouse::Decision;

use super::visitor::{HOME, Visitor, case_page, shop};
use crate::support::{FLAKY, Running, STABLE, config, junit, launch};

#[tokio::test]
async fn a_launch_is_as_red_as_its_worst_environment() {
    let server = Running::start(config()).await;
    let jobs =
        [("macos", 'P'), ("ubuntu-24.04-arm, python 3.13", 'F'), ("windows", 'P')].map(|(name, result)| {
            let mut job = launch(9);
            job.environment = name.into();
            (job, junit(&[("totals", result)]))
        });
    server.add("shop", jobs).await;
    let mut visitor = Visitor::of(&server);
    let page = visitor.open(&format!("{HOME}/launch?id=9")).await;
    page.says("Launch 9 ✕ Failed").says("Failed in 1 of 3 environments").omits("No failures");
    page.says("ubuntu-24.04-arm, python 3.13 ✕ Failed").says("macos ✓ Passed").says("totals cart In ubuntu");
    let one = visitor.open(&page.links("macos")[0]).await;
    one.says("No failures in this environment").says("python 3.13 ✕ Failed");
}

#[tokio::test]
async fn each_failure_has_the_gate_s_blame_and_an_incident_is_named() {
    let server = Running::start(config()).await;
    server.seed("shop", &[("adds", FLAKY), ("clears", FLAKY), ("totals", STABLE)]).await;
    let mut change = launch(11);
    change.branch = Some("feature".into());
    let new_bug = junit(&[("clears", 'F')]).replace("expected 2 items, found 1", "no method named total");
    let reports = [junit(&[("adds", 'F'), ("totals", 'F')]), new_bug];
    server.add("shop", reports.map(|report| (change.clone(), report))).await;
    let page = Visitor::of(&server).open(&format!("{HOME}/launch?id=11")).await;
    page.omits("Stable").omits("incident");
    for (case, blame) in [("adds", "Known flake"), ("clears", "This change"), ("totals", "This change")] {
        let row = page.html.split("<tr").find(|row| row.contains(&format!(">{case}</a>"))).unwrap();
        assert!(row.contains(blame), "{row}");
    }

    let names: Vec<_> = (0..30).map(|number| format!("case{number}")).collect();
    server.seed("outage", &names.iter().map(|name| (name.as_str(), "PPPFP")).collect::<Vec<_>>()).await;
    let page = Visitor::of(&server).open("/projects/outage/launch?id=4").await;
    page.says("This launch is an incident: 30 of 30 cases failed together");
}

#[tokio::test]
async fn the_branches_setting_holds_for_the_rates_and_an_uncounted_case_has_a_page() {
    let server = shop().await;
    let mut side = launch(13);
    side.branch = Some("feature".into());
    server.add("shop", [(side, junit(&[("draft", 'F'), ("checkout", 'R')]))]).await;
    let mut visitor = Visitor::of(&server);
    visitor.open(HOME).await.says("50 executions");
    let (project, only) =
        (server.store.project("shop").unwrap(), |branches: &str| vec![("branches".into(), branches.into())]);
    server.decide("shop", Decision::Settings(only("main"))).await;
    project.recompute().await.unwrap();
    visitor.open(HOME).await.says("48 executions").omits("matches no launch");
    visitor.open(&case_page("draft")).await.answers(200).says("draft").says("feature");

    server.decide("shop", Decision::Settings(only("mian"))).await;
    project.recompute().await.unwrap();
    for page in ["", "/cases", "/flakes", "/defects"] {
        let page = visitor.open(&format!("{HOME}{page}")).await;
        page.says("mian , matches no launch").omits("No results yet").omits("No flake found");
    }
}

#[tokio::test]
async fn a_mistyped_project_or_choice_is_no_empty_list() {
    let server = shop().await;
    let mut visitor = Visitor::of(&server);
    visitor.open("/projects/shpo").await.answers(404).says("shop");
    let save = server.post("/projects/shpo/settings").form(&[("intent", "save"), ("threshold", "5")]);
    visitor.send(save).await.answers(404);
    assert_eq!(server.store.projects().await.unwrap(), ["shop"]);
    for (page, allowed) in
        [("cases?show=bogus", "flagged"), ("cases?verdict=Flaky", "broken"), ("defects?status=opne", "open")]
    {
        visitor.open(&format!("{HOME}/{page}")).await.answers(400).says(allowed);
    }
}
