//! SQL over several projects works as it does over one.

use datafusion::common::ScalarValue;
use datafusion::physical_plan::displayable;
use datafusion::prelude::{ident, lit};
use flakehouse::{CodeOwners, Decision, Projects, Store};

use crate::support::{cells, decide, memory, rows, upload};

async fn two_projects() -> Store {
    let store = memory();
    for name in ["shop", "search"] {
        let project = store.project(name).unwrap();
        upload(&project, 1, &[("a", "PFPFRFPFPFPF"), ("b", "PPPPPPPPPPFF"), ("c", "PP")]).await;
        decide(&project, Decision::Alias { old: "c".into(), new: "b".into() }).await.unwrap();
        decide(&project, Decision::Fixed { case: "a".into(), commit: None }).await.unwrap();
        decide(&project, Decision::Owners(CodeOwners::read("CODEOWNERS", &b"* @pay"[..]).unwrap()))
            .await
            .unwrap();
    }
    store
}

#[tokio::test(flavor = "multi_thread")]
async fn each_column_of_each_table_takes_a_filter() {
    let store = two_projects().await;
    let (shop, mut filled) = (store.project("shop").unwrap(), 0);
    for table in
        rows(&shop, "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'").await
    {
        let all = format!("SELECT * FROM {table}");
        let alone = shop.session().await.unwrap().sql(&all).await.unwrap();
        let schema = alone.schema().inner().clone();
        let sample = alone.collect().await.unwrap().into_iter().find(|rows| rows.num_rows() > 0);
        // A session that has read no project yet plans its tables in another way.
        let mut found = store.session(Projects::All).await.unwrap().sql(&all).await.unwrap();
        for (place, field) in schema.fields().iter().enumerate().skip(1) {
            let (column, kind) = (ident(field.name()), field.data_type());
            let value =
                sample.as_ref().map(|rows| ScalarValue::try_from_array(rows.column(place), 0).unwrap());
            let filter = match value {
                None if kind.is_string() => column.eq(lit("any")),
                None => column.is_not_null(),
                Some(value) if value.is_null() => column.is_null(),
                Some(value) if kind.is_string() => column.eq(lit(value.to_string())),
                Some(_) if kind.is_floating() => column.gt(lit(-1.0)),
                Some(value) => column.eq(lit(value)),
            };
            found = found.filter(filter).unwrap();
        }
        let found = cells(&found.collect().await.unwrap_or_else(|error| panic!("{table}: {error}")));
        assert_eq!(found.iter().any(|row| row[0] == "shop"), sample.is_some(), "{table}");
        filled += usize::from(sample.is_some());
    }
    assert!(filled > 25, "only {filled} tables have rows");
}

#[tokio::test]
async fn groups_by_project_and_case_need_no_shuffle_and_any_aggregate_slides() {
    let store = two_projects().await;
    let frame = async |sql: &str| store.session(Projects::All).await.unwrap().sql(sql).await.unwrap();
    let grouped =
        frame("SELECT project, case_id, count(*) FROM case_runs WHERE retries = 0 GROUP BY project, case_id")
            .await;
    let plan =
        displayable(grouped.clone().create_physical_plan().await.unwrap().as_ref()).indent(false).to_string();
    assert!(!plan.contains("Hash([") && !plan.contains("AggregateExec"), "{plan}");
    assert_eq!(grouped.count().await.unwrap(), 4);

    let sliding = "SELECT count(*) FROM (SELECT bool_or(status = 'failed') OVER (PARTITION BY # ORDER BY launch_time, attempt, project \
        ROWS 1 PRECEDING) AS near FROM attempts WHERE name = 'b') WHERE near";
    for keys in ["case_id", "project, case_id"] {
        assert_eq!(
            cells(&frame(&sliding.replace('#', keys)).await.collect().await.unwrap()),
            [["4"]],
            "{keys}"
        );
    }
}
