//! Splits work on whole cases among threads.

use datafusion::common::runtime::SpawnedTask;
use futures::future::try_join_all;

use crate::sizes::{FAN_IN, ROWS_PER_WORKER, WORKER_BYTES, most_workers};
use crate::store::{Keys, Part};
use crate::{Result, Store};

/// Does `work` for each of as many ranges of cases as pay for these `files`, and as memory allows.
pub(crate) async fn in_ranges<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    store: &Store,
    files: &[Part],
    work: impl Fn(Keys) -> F,
) -> Result<Vec<T>> {
    let rows: u64 = files.iter().map(|part| part.rows).sum();
    let worker_bytes = WORKER_BYTES + files.len().min(FAN_IN) * (4 << 20);
    let workers = most_workers()
        .min(store.memory_budget() / worker_bytes)
        .min((rows / ROWS_PER_WORKER) as usize)
        .max(1);
    let tasks: Vec<_> =
        (0..workers).map(|range| SpawnedTask::spawn(work(Keys::default().part(range, workers)))).collect();
    try_join_all(tasks.into_iter().map(|task| async { task.join_unwind().await? })).await
}
