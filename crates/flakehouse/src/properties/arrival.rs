//! However uploads arrive, each table holds what its SQL gives over all the attempts.

use datafusion::prelude::{DataFrame, SessionContext};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::history::uploads;
use super::support::{add_model, assert_same, cells, dump, rows, seeds, with_settings};
use crate::Project;
use crate::catalog::Views;

const ORDER: &str = "PARTITION BY case_id ORDER BY launch_time, launch_id, environment";
const OPEN: &str = "(SELECT case_id FROM defects WHERE status = 'open')";

struct TeamModel {
    name: String,
    last: Option<u32>,
    select: String,
}

impl TeamModel {
    fn random(random: &mut StdRng, number: usize) -> Self {
        let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
        let filter = pick(&["true", "outcome = 'fail'", "duration_ms > 3", "labels['runner'] = 'spot'"]);
        let total = pick(&["count(*)", "sum(retries)", "max(duration_ms)", "count(DISTINCT status)"]);
        let by = pick(&["branch", "outcome", "labels['runner']", "flaky_run"]);
        let window = pick(&["lag(outcome)", "row_number()", "sum(duration_ms)"]);
        let grouped = |keys| {
            format!(
                "SELECT {keys}, {by} AS part, {total} AS total FROM case_runs WHERE {filter} GROUP BY {keys}, {by}"
            )
        };
        let (last, select) = match number % 3 {
            0 => (Some(random.random_range(1..20)), grouped("case_id")),
            1 => (None, grouped("launch_id, environment")),
            _ => (
                Some(random.random_range(1..20)),
                format!(
                    "SELECT case_id, launch_id, {window} OVER ({ORDER}) AS value FROM case_runs WHERE {filter}"
                ),
            ),
        };
        Self { name: format!("model_{number}"), last, select }
    }

    fn file(&self) -> String {
        let kept = self.last.map_or("per_launch".into(), |last| format!("per_case\n-- @last {last}"));
        format!("-- @materialize {kept}\n{}", self.select)
    }

    /// The same rows with no model in between.
    fn plain(&self) -> String {
        let age = "row_number() OVER (PARTITION BY case_id ORDER BY launch_time DESC, launch_id DESC, environment DESC)";
        let last = self.last.unwrap_or(u32::MAX);
        format!("WITH case_runs AS (SELECT * FROM public.case_runs QUALIFY {age} <= {last}) {}", self.select)
    }
}

async fn sorted(frame: DataFrame) -> Vec<String> {
    let mut lines: Vec<_> = cells(&frame.collect().await.unwrap()).iter().map(|row| row.join(" ")).collect();
    lines.sort();
    lines
}

/// Holds every materialized table against plain DataFusion's run of its SQL.
async fn assert_tables_follow_their_sql(project: &Project, team: &[TeamModel], context: &str) {
    let (plain, views) = (SessionContext::new(), Views::of(&project.snapshot().await.unwrap()));
    crate::register(&plain, project.store()).unwrap();
    for model in views.models.materialized().filter(|model| !model.is_team) {
        assert!(views.built(model).is_some(), "{context}: {} is not built", model.name);
        let stored = DataFrame::new(plain.state(), views.scan(&model.name).unwrap().build().unwrap());
        let computed = DataFrame::new(plain.state(), views.computed(model).unwrap());
        assert_same(&sorted(stored).await, &sorted(computed).await, &format!("{context}: {}", model.name));
    }
    for model in team {
        let stored = plain.sql(&format!("SELECT * EXCLUDE (project) FROM {}", model.name)).await.unwrap();
        let computed = plain.sql(&model.plain()).await.unwrap();
        assert_same(&sorted(stored).await, &sorted(computed).await, &format!("{context}: {}", model.file()));
    }
}

/// A session without the engine gets the same rows from every view.
async fn assert_views_need_no_engine(project: &Project, context: &str) {
    let (plain, ours) = (SessionContext::new(), project.session().await.unwrap());
    crate::register(&plain, project.store()).unwrap();
    for view in rows(project, "SELECT name FROM models WHERE kept = 'view'").await {
        let sql = format!("SELECT * FROM {view}");
        let (theirs, ours) = (plain.sql(&sql).await.unwrap(), ours.sql(&sql).await.unwrap());
        assert_same(&sorted(theirs).await, &sorted(ours).await, &format!("{context}: {view}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_order_of_uploads_gives_the_tables_of_a_replay() {
    let mut open = 0;
    for (seed, mut random) in seeds(3) {
        let settings = ["", "branches=main", "detector=evidence"][seed as usize % 3];
        let project = with_settings(&format!("window=4 min_executions=3 {settings}")).await;
        let (uploads, context) = (uploads(&mut random, 24), format!("seed {seed}"));
        let team: Vec<_> = (0..3).map(|number| TeamModel::random(&mut random, number)).collect();
        for (number, (launch, report)) in uploads.iter().enumerate() {
            if let Some(model) = team.get(number / 15).filter(|_| number % 15 == 0) {
                add_model(&project, &model.name, &model.file()).await.unwrap();
            }
            project.upload(launch, report).await.unwrap();
            match random.random_range(0..20) {
                0 => drop(project.compact(None).await.unwrap()),
                1..6 => drop(project.refresh().await.unwrap()),
                _ => {}
            }
        }
        project.refresh().await.unwrap();
        assert_tables_follow_their_sql(&project, &team, &context).await;
        if seed % 3 == 0 {
            assert_views_need_no_engine(&project, &context).await;
        }

        let kept = rows(&project, "SELECT name FROM models WHERE kept <> 'view'").await;
        let tables: Vec<_> = kept.iter().map(String::as_str).chain([OPEN]).collect();
        let incremental = dump(&project, &tables).await;
        project.recompute().await.unwrap();
        assert_same(&incremental, &dump(&project, &tables).await, &format!("{context}, recomputed"));
        open += incremental.iter().filter(|row| row.starts_with(OPEN)).count();
    }
    assert!(open > 0, "the histories are too calm to show much");
}
