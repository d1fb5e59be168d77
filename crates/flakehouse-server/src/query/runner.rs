//! The limits of time, memory and concurrency, which every query passes through.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use flakehouse::Store;
use flakehouse::limits::Guard;
use tokio::sync::{Mutex, Semaphore, oneshot};
use tokio::time::timeout;

use crate::Limits;
use crate::app::App;
use crate::problem::Problem;

/// How long a query waits for a place. It lets a dashboard's burst of short queries through.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Runner {
    /// The store with a memory pool of its own, so that no query can starve a refresh.
    pub(crate) store: Store,
    pub(crate) places: Arc<Semaphore>,
    /// A replay plans for all the memory, and the pool does not count it. So they take turns.
    pub(crate) replaying: Arc<Mutex<()>>,
}

impl Runner {
    pub(crate) fn new(store: &Store, limits: Limits) -> flakehouse::Result<Self> {
        let store = store.clone().with_memory_limit(limits.memory)?;
        Ok(Self { store, places: Semaphore::new(limits.queries).into(), replaying: Arc::default() })
    }
}

struct StopOnDrop(Guard);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl App {
    /// Runs `work` as one of the concurrent queries. It is stopped at the time limit, or when the
    /// caller goes away, and keeps its place until it really has stopped. It must run its SQL under the guard.
    pub(crate) async fn limited<T, F>(&self, work: impl FnOnce(Guard) -> F) -> Result<T, Problem>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        let Limits { time, queries, .. } = self.config.limits;
        let Ok(Ok(place)) = timeout(PATIENCE, self.runner.places.clone().acquire_owned()).await else {
            return Err(Problem::busy(format!(
                "the server is at its limit of {queries} queries at once; try again"
            )));
        };
        self.metrics.queries.inc();
        let guard = Guard::new(self.runner.store.runtime().memory_pool.clone());
        let (_stop, work) = (StopOnDrop(guard.clone()), work(guard.clone()));
        let (working, ended) = oneshot::channel::<()>();
        let work = async move {
            let _working = working;
            work.await
        };
        // The engine's own tasks can outlive `work`.
        tokio::spawn(async move {
            ended.await.ok();
            guard.idle().await;
            drop(place);
        });
        match timeout(time, self.workers.attempt(work)).await {
            Ok(Ok(result)) => result,
            Ok(Err(cause)) => {
                tracing::warn!(%cause, "the engine gave up on a query");
                Err(Problem::invalid_sql("the engine cannot run this SQL"))
            }
            Err(_) => {
                let detail = format!("the query was stopped at the server's time limit of {time:?}");
                Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "time_limit", detail))
            }
        }
    }
}
