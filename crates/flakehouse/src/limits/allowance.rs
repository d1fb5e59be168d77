//! What a team's model may use, as it is SQL from outside.

use std::sync::Arc;
use std::time::Duration;

use datafusion::common::exec_datafusion_err;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

use super::Guard;
use crate::{Result, Store};

/// The memory of a team's model, unless the store's limit is lower.
const MODEL_BYTES: usize = 1 << 30;
/// The time that it gets for one chunk of cases, or for one upload's launches.
const MODEL_TIME: Duration = Duration::from_secs(30);
/// A run over more attempts gets a second for each further so many.
const ROWS_PER_SECOND: u64 = 100_000;

#[derive(Clone)]
pub(crate) struct Allowance {
    pub(crate) runtime: Arc<RuntimeEnv>,
    pub(crate) guard: Guard,
}

impl Allowance {
    pub(crate) fn new(store: &Store) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_limit(MODEL_BYTES.min(store.memory_budget()), 1.0)
            .build_arc()?;
        Ok(Self { guard: Guard::new(runtime.memory_pool.clone()), runtime })
    }

    /// Runs `work` over so many `rows` in a task of its own, so that neither a panic nor an endless
    /// loop takes the refresh with it.
    pub(crate) async fn hold<T: Send + 'static>(
        &self,
        rows: u64,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let limit = MODEL_TIME + Duration::from_secs(rows / ROWS_PER_SECOND);
        let (guard, (done, waiting)) = (self.guard.clone(), std::sync::mpsc::channel::<()>());
        // A thread keeps time, since the work may never yield.
        let timer = std::thread::spawn(move || {
            let is_late = waiting.recv_timeout(limit) == Err(std::sync::mpsc::RecvTimeoutError::Timeout);
            is_late.then(|| guard.stop()).is_some()
        });
        let result = SpawnedTask::spawn(work).join().await;
        drop(done);
        if timer.join().unwrap_or(false) {
            return Err(exec_datafusion_err!("it was stopped at the time limit of {limit:?}").into());
        }
        result?
    }
}
