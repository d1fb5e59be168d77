//! Work runs on threads of our own, while the caller waits without the GIL and listens for Ctrl-C.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::error::{Error, raised};

/// How long a signal may go unnoticed.
pub(crate) const PAUSE: Duration = Duration::from_millis(50);
/// How long stopped work may take to end its present step. A longer one ends in the background.
const GRACE: Duration = Duration::from_secs(1);

/// A value that each process makes for itself, since threads and connections do not survive a fork.
pub(crate) struct PerProcess<T>(Mutex<Option<(u32, T)>>);

impl<T: Clone> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let (mut held, process) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        if let Some((_, value)) = held.as_ref().filter(|(maker, _)| *maker == process) {
            return Ok(value.clone());
        }
        let value = make()?;
        // Dropping the parent's value could wait for a thread that is not here.
        std::mem::forget(held.replace((process, value.clone())));
        Ok(value)
    }
}

pub(crate) fn runtime() -> std::io::Result<Handle> {
    static RUNTIME: PerProcess<Handle> = PerProcess::new();
    RUNTIME.get(|| Ok(Box::leak(Box::new(flakehouse_cli::runtime(None)?)).handle().clone()))
}

/// Runs `work` to its end, or until a signal's handler raises.
pub(crate) fn wait<T: Send + 'static>(
    py: Python<'_>,
    work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> PyResult<T> {
    let runtime = runtime()?;
    let mut task = runtime.spawn(work);
    loop {
        match py.detach(|| within(&runtime, PAUSE, &mut task)) {
            Some(Ok(outcome)) => return outcome.map_err(raised),
            Some(Err(panic)) => return Err(Error::new_err(format!("internal error: {panic}"))),
            None => {}
        }
        if let Err(signal) = py.check_signals() {
            task.abort();
            py.detach(|| within(&runtime, GRACE, task));
            return Err(signal);
        }
    }
}

pub(crate) fn within<F: Future>(runtime: &Handle, limit: Duration, work: F) -> Option<F::Output> {
    runtime.block_on(async { timeout(limit, work).await.ok() })
}
