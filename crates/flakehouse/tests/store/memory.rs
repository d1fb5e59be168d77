//! Work that is larger than the memory limit spills to disk, and gives the same rows.

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::support::{cells, memory, upload};

#[tokio::test]
async fn a_sort_after_a_window_keeps_to_the_memory_limit() {
    let store = memory();
    let project = store.project("shop").unwrap();
    upload(&project, 1, &[("a", "P")]).await;
    project.refresh().await.unwrap();
    // The limit is shared among partitions, so their number must not be the machine's.
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(100 << 20)));
    let state = SessionStateBuilder::new_with_default_features()
        .with_config(SessionConfig::new().with_target_partitions(2))
        .with_runtime_env(runtime.build_arc().unwrap());
    let context = SessionContext::from(flakehouse::with_engine(state).build());
    flakehouse::register(&context, &store).unwrap();

    let sql = "
        WITH copies AS (
            SELECT concat(name, ' in a list too long to inline, ', value) AS name, value
            FROM attempts, generate_series(1, 200000)
        ),
        sized AS (SELECT *, count(*) OVER (PARTITION BY value % 1000) AS alike FROM copies),
        placed AS (SELECT *, row_number() OVER (PARTITION BY alike ORDER BY name) AS place FROM sized)
        SELECT max(place), min(alike), max(name) FROM placed";
    let rows = context.sql(sql).await.unwrap().collect().await.unwrap();
    assert_eq!(cells(&rows), [["200000", "200", "a in a list too long to inline, 99999"]]);
}
