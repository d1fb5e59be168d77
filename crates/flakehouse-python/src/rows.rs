//! The answer to a query, which any number of readers can ask for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use arrow::ffi::FFI_ArrowSchema;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use datafusion::common::{ScalarValue, exec_datafusion_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::DataFrame;
use flakehouse::{Query, Result, restarting};
use futures::{StreamExt, TryStreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::raised;
use crate::execution::Execution;
use crate::reader::{Failure, Reader};
use crate::source::Source;
use crate::threads::wait;

pub(crate) enum Question {
    Sql { text: String, values: HashMap<String, ScalarValue>, settings: Vec<(String, String)> },
    Named { query: Box<Query>, arguments: Vec<(String, String)> },
}

impl Question {
    async fn plan(&self, source: &Source) -> Result<DataFrame> {
        match self {
            Self::Sql { text, values, settings } => {
                let frame = source.session(settings).await?.sql(text.trim_start_matches('\u{feff}')).await?;
                Ok(if values.is_empty() { frame } else { frame.with_param_values(values.clone())? })
            }
            Self::Named { query, arguments } => {
                source.project()?.session().await?.query(query, arguments).await
            }
        }
    }

    /// Runs up to the first rows. Until then, losing a file to a compaction starts it again.
    async fn run(
        &self,
        source: &Source,
        planned: Option<DataFrame>,
    ) -> Result<(DataFrame, SendableRecordBatchStream)> {
        let planned = Mutex::new(planned);
        restarting(|| async {
            let frame = match take(&planned) {
                Some(frame) => frame,
                None => self.plan(source).await?,
            };
            let execution = Execution::plan(&frame).await?;
            let mut batches = execution.start(0..execution.partitions())?.fuse();
            let batches = stream::iter(batches.try_next().await?.map(Ok)).chain(batches);
            Ok((frame, Box::pin(RecordBatchStreamAdapter::new(execution.schema, batches)) as _))
        })
        .await
    }
}

fn take<T>(place: &Mutex<Option<T>>) -> Option<T> {
    place.lock().unwrap_or_else(PoisonError::into_inner).take()
}

pub(crate) struct Answer {
    pub(crate) schema: SchemaRef,
    source: Arc<Source>,
    question: Question,
    /// The process that `frame` and `first_run` belong to.
    process: u32,
    frame: DataFrame,
    first_run: Mutex<Option<SendableRecordBatchStream>>,
}

impl Answer {
    /// The run that is under way for the first reader, and a new one over the same files for each other.
    pub(crate) async fn rows(self: Arc<Self>) -> Result<SendableRecordBatchStream> {
        let is_ours = self.process == std::process::id();
        if let Some(rows) = is_ours.then(|| take(&self.first_run)).flatten() {
            return Ok(rows);
        }
        let (_, rows) = self.question.run(&self.source, is_ours.then(|| self.frame.clone())).await?;
        if rows.schema() != self.schema {
            return Err(exec_datafusion_err!("the result's columns have changed; run the query again").into());
        }
        Ok(rows)
    }
}

#[pyclass(frozen, module = "flakehouse._native")]
pub(crate) struct Rows {
    answer: Arc<Answer>,
    failure: Failure,
}

impl Rows {
    pub(crate) fn start(py: Python<'_>, source: Arc<Source>, question: Question) -> PyResult<Self> {
        wait(py, async move {
            let (frame, rows) = question.run(&source, None).await?;
            let (schema, first_run, process) = (rows.schema(), Mutex::new(Some(rows)), std::process::id());
            let answer = Arc::new(Answer { schema, source, question, process, frame, first_run });
            Ok(Self { answer, failure: Failure::default() })
        })
    }
}

#[pymethods]
impl Rows {
    fn columns(&self) -> Vec<String> {
        self.answer.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let schema = FFI_ArrowSchema::try_from(self.answer.schema.as_ref());
        PyCapsule::new_with_value(
            py,
            schema.map_err(|error| raised(flakehouse::Error::from(error)))?,
            c"arrow_schema",
        )
    }

    /// It costs nothing until it is read: DuckDB asks for several streams, and reads one.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = Reader::new(self.answer.clone(), self.failure.clone())?;
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }

    /// Raises what ended a stream, of which its reader got only the text.
    fn raise_failure(&self, py: Python<'_>) -> PyResult<()> {
        let failure = take(&self.failure);
        // A Ctrl-C that ended it is pending once more, and must not be raised twice.
        py.check_signals()?;
        failure.map_or(Ok(()), Err)
    }
}
