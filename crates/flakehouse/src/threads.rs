//! Keeps long work on all cores.

use tokio::runtime::Handle;

/// Call it before long work. Tokio holds a task that this one has just woken for this very thread, so two
/// ranges of cases that had waited for one plan or join would run in turn. A new task takes that place.
pub(crate) fn release_woken_task() {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(async {});
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_woken_task_runs_while_its_waker_works_on() {
        let waker = tokio::spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            super::release_woken_task();
            receiver.recv_timeout(Duration::from_secs(60))
        });
        assert_eq!(waker.await.unwrap(), Ok(()));
    }
}
