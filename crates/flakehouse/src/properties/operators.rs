//! Random groups and windows give the same rows through our scan and operators as through plain
//! DataFusion over the same attempts in memory.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::displayable;
use datafusion::prelude::{SessionConfig, SessionContext};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::history::uploads;
use super::support::{assert_same, cells, decide, project, seeds};
use crate::catalog::LAUNCH_INDEX;
use crate::scan::LaunchIndex;
use crate::schema::ATTEMPTS;
use crate::store::writer::AttemptsWriter;
use crate::{Decision, Project, batch, case_id, register, with_engine};

/// It tells any two attempts of a case apart.
const TOTAL_ORDER: &str = "launch_id, environment, run_attempt, attempt";

/// Attempts in a compacted file, in a merged one, in loose files, and in uploads that wait, of which one is
/// not sorted. Returns them as they were written, each with the time of its launch.
async fn fill(project: &Project, random: &mut StdRng) -> RecordBatch {
    let uploads = uploads(random, 14);
    for (number, (launch, report)) in uploads.iter().enumerate() {
        project.upload(launch, report).await.unwrap();
        match number {
            12 => drop(project.compact(None).await.unwrap()),
            20 | 22 => drop(project.refresh().await.unwrap()),
            _ => {}
        }
    }
    let snapshot = project.snapshot().await.unwrap();
    let mut files = snapshot.manifest.results.iter().map(|file| file.part.clone()).collect::<Vec<_>>();
    for arrival in snapshot.arrivals().await.unwrap() {
        if let crate::store::Arrival::Upload { object, .. } = arrival {
            files.push(crate::store::Part::stored(object.location, object.size, 0));
        }
    }
    let rows = snapshot.reader.read_all(&files, &ATTEMPTS).await.unwrap();

    let mut order: Vec<u32> = (0..rows.num_rows() as u32 / 2).collect();
    order.shuffle(random);
    let environment = arrow::array::StringViewArray::from_iter_values(order.iter().map(|_| "unsorted"));
    let unsorted = batch::with(&batch::pick(&rows, &order).unwrap(), "environment", environment).unwrap();
    let (mut file, _) = AttemptsWriter::encode(&unsorted).unwrap().unwrap();
    file.send(project.store(), project.layout.upload(&"0".repeat(32), false)).await.unwrap();
    let launches = LaunchIndex::read(&snapshot.reader, snapshot.manifest.parts(LAUNCH_INDEX)).await.unwrap();
    launches.fill(&batch::stack(&ATTEMPTS, [&rows, &unsorted]).unwrap(), ["launch_time"]).unwrap()
}

fn query(random: &mut StdRng) -> String {
    let is_window = random.random_ratio(2, 3);
    let named = format!("case_id IN ('{}', '{}')", case_id("cart", "a"), case_id("cart", "d"));
    let one = format!("case_id = '{}'", case_id("cart", "b"));
    let mut pick = |choices: &[&str]| choices.choose(random).unwrap().to_string();
    let filter = pick(&[
        "true",
        "true",
        "duration_ms > 2",
        "branch = 'main'",
        "labels['runner'] = 'own'",
        "position IS NULL AND duration_ms IS NOT NULL",
        &named,
        &one,
    ]);
    let mut total = || {
        let value = pick(&["duration_ms", "attempt", "duration_ms / 4.0", "-duration_ms"]);
        let call = pick(&[
            "count(*)",
            "count(#)",
            "sum(#)",
            "avg(#)",
            "min(#)",
            "max(#)",
            "bit_or(CAST(# AS BIGINT))",
            "bool_or(# > 1)",
            "bool_and(# > 1)",
            "max(status)",
            "min(launch_time)",
            "median(#)",
        ]);
        call.replace('#', &value) + &pick(&["", "", " FILTER (WHERE status = 'passed')"])
    };
    let (first, second) = (total(), total());
    if !is_window {
        let keys = pick(&[
            "case_id",
            "case_id, environment",
            "status, case_id, duration_ms",
            "environment",
            "branch, message",
            "case_id, launch_id, environment",
            "case_id, labels['runner']",
        ]);
        let picked = pick(&[
            "first_value(status ORDER BY @)",
            "last_value(duration_ms ORDER BY @)",
            "count(DISTINCT launch_id)",
            "count(DISTINCT message)",
            "last_value(message ORDER BY @) FILTER (WHERE attempt = 1)",
            "array_agg(attempt ORDER BY @)",
        ]);
        let picked = picked.replace('@', &format!("case_id, {TOTAL_ORDER}"));
        return format!(
            "SELECT {keys}, {first} AS a, {second} AS b, {picked} AS c FROM t WHERE {filter} GROUP BY {keys}"
        );
    }
    let keys = pick(&["case_id", "case_id", "environment, case_id", "case_id, message"]);
    let leading = pick(&["launch_time", "launch_time DESC", "duration_ms NULLS FIRST", "status DESC"]);
    let frame = pick(&[
        "ROWS 3 PRECEDING",
        "ROWS UNBOUNDED PRECEDING",
        "ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING",
        "ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
        "ROWS BETWEEN 4 PRECEDING AND 2 PRECEDING",
        "ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
    ]);
    let positional = pick(&[
        "row_number()",
        "lag(status)",
        "lead(duration_ms, 2, -1)",
        "lag(duration_ms) IGNORE NULLS",
        "ntile(3)",
        "first_value(duration_ms) IGNORE NULLS",
        "last_value(message)",
        "nth_value(status, 2)",
        "lag(attempt, -1)",
    ]);
    let ranking = pick(&["rank()", "dense_rank()", "percent_rank()"]);
    let (exact, tied) = (
        format!("PARTITION BY {keys} ORDER BY {leading}, {TOTAL_ORDER} {frame}"),
        format!("PARTITION BY {keys} ORDER BY {leading}"),
    );
    let order = pick(&["duration_ms", "duration_ms DESC", "duration_ms NULLS FIRST"]);
    let range =
        pick(&["2 PRECEDING", "BETWEEN CURRENT ROW AND 3 FOLLOWING", "BETWEEN 1 PRECEDING AND 1 FOLLOWING"]);
    let by_value = format!("PARTITION BY {keys} ORDER BY {order} RANGE {range}");
    let second_window = pick(&[&tied, &format!("PARTITION BY {keys}"), &by_value, &by_value]);
    format!(
        "SELECT case_id, {TOTAL_ORDER}, {first} OVER ({exact}) AS a, {positional} OVER ({exact}) AS b, \
         {second} OVER ({second_window}) AS c, {ranking} OVER ({tied}) AS d FROM t WHERE {filter}"
    )
}

pub(super) async fn answer(
    context: &SessionContext,
    sql: &str,
) -> Result<Vec<String>, datafusion::error::DataFusionError> {
    let mut lines: Vec<_> =
        cells(&context.sql(sql).await?.collect().await?).iter().map(|row| row.join(" ")).collect();
    lines.sort();
    Ok(lines)
}

fn with_partitions(partitions: usize) -> SessionStateBuilder {
    let config = SessionConfig::new().with_target_partitions(partitions);
    SessionStateBuilder::new_with_default_features().with_config(config)
}

#[tokio::test(flavor = "multi_thread")]
async fn groups_and_windows_give_the_rows_of_plain_datafusion() {
    let (mut compared, mut sorted) = (0, 0);
    for (seed, mut random) in seeds(2) {
        let project = project();
        let rows = fill(&project, &mut random).await;
        let plain = SessionContext::from(with_partitions(1).build());
        plain
            .register_table("t", Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]]).unwrap()))
            .unwrap();
        // The scan alone must be right too.
        let ours = [with_engine(with_partitions(1)), with_engine(with_partitions(3)), with_partitions(3)];
        let ours = ours.map(|state| SessionContext::from(state.build()));
        for context in &ours {
            register(context, project.store()).unwrap();
            context.sql("CREATE VIEW t AS SELECT * FROM aliased_attempts").await.unwrap();
        }
        for _ in 0..30 {
            let sql = query(&mut random);
            // DataFusion cannot slide every aggregate.
            let Ok(expected) = answer(&plain, &sql).await else { continue };
            for (number, context) in ours.iter().enumerate() {
                let found = answer(context, &sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
                assert_same(&found, &expected, &format!("seed {seed}, context {number}: {sql}"));
            }
            let plan = ours[1].sql(&sql).await.unwrap().create_physical_plan().await.unwrap();
            sorted +=
                usize::from(displayable(plan.as_ref()).indent(false).to_string().contains("SortedExec"));
            compared += 1;
        }
    }
    assert!(sorted > 30, "our operators ran in only {sorted} of {compared} queries");
}

#[tokio::test]
async fn windows_by_case_need_no_shuffle_and_no_sort_even_after_an_alias() {
    let project = project();
    for (launch, report) in uploads(&mut seeds(1).next().unwrap().1, 12) {
        project.upload(&launch, &report).await.unwrap();
    }
    decide(&project, Decision::Alias { old: "a".into(), new: "b".into() }).await.unwrap();
    let session = project.session().await.unwrap();
    for view in ["case_runs", "score_history", "verdict_history"] {
        let frame = session.sql(&format!("SELECT * FROM {view}")).await.unwrap();
        let plan = frame.create_physical_plan().await.unwrap();
        let plan = displayable(plan.as_ref()).indent(false).to_string();
        assert!(
            plan.contains("SortedExec") && !plan.contains("SortExec") && !plan.contains("Hash(["),
            "{view}: {plan}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_view_that_is_computed_once_keeps_its_rows_and_their_order() {
    let project = project();
    for (launch, report) in uploads(&mut seeds(1).next().unwrap().1, 24) {
        project.upload(&launch, &report).await.unwrap();
    }
    project.refresh().await.unwrap();
    let plain = SessionContext::from(with_engine(with_partitions(3)).build());
    register(&plain, project.store()).unwrap();
    let session = project.session().await.unwrap();
    session.prefetch().await.unwrap();

    let plan = async |sql| {
        let plan = session.sql(sql).await.unwrap().create_physical_plan().await.unwrap();
        displayable(plan.as_ref()).indent(false).to_string()
    };
    let sql = "SELECT case_id, blame, count(*) FROM blamed_failures GROUP BY case_id, blame";
    let (expected, blames) = (answer(&plain, sql).await.unwrap(), plan(sql).await);
    assert!(expected.iter().any(|row| !row.contains("flake")), "{expected:?}");
    assert_same(&answer(session.context(), sql).await.unwrap(), &expected, sql);
    assert!(blames.contains("ComputedExec") && !blames.contains("SortExec: expr=[case_id"), "{blames}");

    let causes = plan("SELECT * FROM symptoms").await;
    assert!(causes.contains("ComputedExec") && !causes.contains("flaky_run"), "{causes}");
}
