//! The blocking reader behind an Arrow C stream. It is called on any thread, with or without the GIL.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::ThreadId;
use std::time::Instant;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use tokio::runtime::Handle;

use crate::error::raised;
use crate::rows::Answer;
use crate::threads::{PAUSE, runtime, within};

/// The exception that ended a stream.
pub(crate) type Failure = Arc<Mutex<Option<PyErr>>>;

pub(crate) struct Reader {
    schema: SchemaRef,
    /// After a failure, its text: asking again must not look like the end of the rows.
    batches: Result<BoxStream<'static, flakehouse::Result<RecordBatch>>, String>,
    failure: Failure,
    runtime: Handle,
    process: u32,
    /// Only this thread takes the GIL. Any other may be one that the GIL's holder waits for.
    caller: ThreadId,
    listened_at: Instant,
}

impl Reader {
    pub(crate) fn new(answer: Arc<Answer>, failure: Failure) -> PyResult<Self> {
        let schema = answer.schema.clone();
        let started = stream::once(async { SpawnedTask::spawn(answer.rows()).join().await? });
        let batches = started.map_ok(|rows| rows.map_err(flakehouse::Error::from)).try_flatten().fuse();
        Ok(Self {
            schema,
            batches: Ok(batches.boxed()),
            failure,
            runtime: runtime()?,
            process: std::process::id(),
            caller: std::thread::current().id(),
            listened_at: Instant::now(),
        })
    }

    fn read(&mut self) -> Result<Option<RecordBatch>, String> {
        if self.process != std::process::id() {
            return Err("a stream cannot be read after a fork; read the result again".into());
        }
        let batches = self.batches.as_mut().map_err(|cause| cause.clone())?;
        let mut poll = || within(&self.runtime, PAUSE, batches.try_next());
        let fail = |text, error| {
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
            text
        };
        loop {
            // Taking the GIL from a busy thread takes milliseconds, too long to do for each batch.
            let listens = std::thread::current().id() == self.caller && self.listened_at.elapsed() >= PAUSE;
            let listen = |py: Python<'_>| {
                self.listened_at = Instant::now();
                py.check_signals().map_err(|signal| fail(signal.to_string(), repeated(py, signal)))?;
                Ok::<_, String>(py.detach(&mut poll))
            };
            let polled = listens.then(|| Python::try_attach(listen)).flatten();
            if let Some(batch) = polled.unwrap_or_else(|| Ok(poll()))? {
                return batch.map_err(|error| fail(error.to_string(), raised(error)));
            }
        }
    }
}

/// The reader turns any failure into an error of its own, so Ctrl-C is signalled again for Python to see.
fn repeated(py: Python<'_>, signal: PyErr) -> PyErr {
    if signal.is_instance_of::<PyKeyboardInterrupt>(py) {
        drop(py.import("_thread").and_then(|threads| threads.call_method0("interrupt_main")));
    }
    signal
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.read().inspect_err(|cause| self.batches = Err(cause.clone()));
        // The text becomes a C string.
        batch.map_err(|cause| ArrowError::ExternalError(cause.replace('\0', r"\0").into())).transpose()
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
