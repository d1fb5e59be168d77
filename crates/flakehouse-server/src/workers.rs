//! Threads for heavy work, apart from those that answer requests: a busy engine stalls no socket.

use datafusion::common::runtime::SpawnedTask;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinError;

use crate::problem::Problem;

/// Plans are walked recursively, and the deepest SQL that is let in must fit.
const STACK_BYTES: usize = 64 << 20;

pub(crate) struct Workers {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Workers {
    /// Planning never yields, so there is a thread for each of the `queries` and some to spare.
    pub(crate) fn new(queries: usize) -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores + queries.min(64))
            .thread_name("flakehouse-work")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Starts `work`, which runs to its end even if the caller hangs up.
    pub(crate) fn finish<T, F>(&self, work: F) -> impl Future<Output = Result<T, Problem>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Problem>> + Send + 'static,
    {
        let task = self.handle.spawn(work);
        async { task.await? }
    }

    /// Runs `work` for as long as the caller waits for it.
    pub(crate) async fn attempt<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, JoinError> {
        let task = {
            let _inside = self.handle.enter();
            SpawnedTask::spawn(work)
        };
        task.await
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A drop blocks, which a task may not. `shutdown_background` detaches threads as they exit,
        // which crashes glibc when their stacks are this large.
        if let Some(runtime) = self.runtime.take() {
            std::thread::spawn(move || drop(runtime));
        }
    }
}
