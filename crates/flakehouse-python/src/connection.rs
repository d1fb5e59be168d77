//! What `flakehouse.Connection` calls. Batch work answers in JSON, as the command does.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::compute::kernels::cast_utils::string_to_datetime;
use bytesize::ByteSize;
use chrono::Utc;
use datafusion::common::ScalarValue;
use flakehouse::reports::table::Options;
use flakehouse::{Changes, ParameterType, Project, Queries, UploadError, Uploaded};
use flakehouse_ci::Reports;
use flakehouse_cli::TableFlags;
use pyo3::prelude::*;
use serde_json::{Value, json, to_value};
use tokio::task::spawn_blocking;

use crate::error::{InputError, raised};
use crate::rows::{Question, Rows};
use crate::source::Source;
use crate::table::Table;
use crate::threads::wait;
use crate::{flags, spool};

#[pyclass(frozen, module = "flakehouse._native")]
pub(crate) struct Connection(Arc<Source>);

#[pymethods]
impl Connection {
    #[new]
    fn new(
        py: Python<'_>,
        store: String,
        project: Option<String>,
        queries: Option<PathBuf>,
        memory_limit: Option<String>,
    ) -> PyResult<Self> {
        let memory_limit = memory_limit.as_deref().map(bytes).transpose()?;
        flakehouse_cli::log_warnings();
        // Parsing recurses, so it needs our threads' stacks.
        wait(py, async move {
            let queries = queries.iter().try_fold(Queries::built_in(), |all, folder| all.with_folder(folder));
            let queries = queries.map_err(flakehouse::Error::from)?;
            Ok(Self(Arc::new(Source::open(store, project, memory_limit, queries)?)))
        })
    }

    /// Each parameter is its name, the name of its type, and its text.
    fn sql(
        &self,
        py: Python<'_>,
        text: String,
        parameters: Vec<(String, String, Option<String>)>,
        settings: Vec<(String, String)>,
    ) -> PyResult<Rows> {
        let values = parameters.into_iter().map(|(name, kind, text)| {
            let value = match text {
                None => Ok(ScalarValue::Null),
                Some(text) => kind.parse::<ParameterType>().and_then(|kind| kind.value(Some(&text))),
            };
            let wrong = |expected| InputError::new_err(format!("the parameter {name} must be {expected}"));
            Ok((name.clone(), value.map_err(wrong)?))
        });
        let values = values.collect::<PyResult<_>>()?;
        Rows::start(py, self.0.clone(), Question::Sql { text, values, settings })
    }

    fn query(
        &self,
        py: Python<'_>,
        name: String,
        arguments: Vec<(String, Option<String>)>,
    ) -> PyResult<Rows> {
        let query = self.0.queries.get(&name).map_err(|error| raised(flakehouse::Error::from(error)))?;
        let is_known = |key: &str| query.parameters.iter().any(|parameter| parameter.name == key);
        // `None` leaves a parameter its default, and must not hide a misspelt name.
        let given = arguments.into_iter().filter(|(key, value)| value.is_some() || !is_known(key));
        let arguments = given.map(|(key, value)| (key, value.unwrap_or_default())).collect();
        Rows::start(py, self.0.clone(), Question::Named { query: Box::new(query.clone()), arguments })
    }

    fn ingest(&self, py: Python<'_>, flags: Vec<OsString>, refresh: bool) -> PyResult<String> {
        let reports: Reports = flags::parse(flags)?;
        self.run(py, move |project| async move {
            let reader = project.store().report_reader();
            let (launch, report) = spawn_blocking(move || reports.read(reader)).await??;
            let mut stored = flakehouse_cli::upload(&project, &launch, &report, refresh).await?;
            stored["notes"] = json!(report.notes);
            Ok(stored)
        })
    }

    fn import_path(
        &self,
        py: Python<'_>,
        path: PathBuf,
        flags: Vec<OsString>,
        refresh: bool,
    ) -> PyResult<String> {
        let options = Options::from(flags::parse::<TableFlags>(flags)?);
        self.run(py, move |project| async move {
            let uploads = project.import_with(&[path], &options).await;
            imported(&project, uploads.map(|mut uploads| uploads.remove(0)), refresh).await
        })
    }

    fn import_arrow(
        &self,
        table: &Bound<'_, PyAny>,
        flags: Vec<OsString>,
        refresh: bool,
    ) -> PyResult<String> {
        let options = Options::from(flags::parse::<TableFlags>(flags)?);
        let Some(file) = spool::to_parquet(table, &options)? else {
            return Ok(nothing_imported().map_err(raised)?.to_string());
        };
        self.run(table.py(), move |project| async move {
            imported(&project, project.import_file(spool::NAME, file, &options).await, refresh).await
        })
    }

    fn refresh(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |project| async move { Ok(to_value(project.refresh().await?)?) })
    }

    fn recompute(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |project| async move { Ok(to_value(project.recompute().await?)?) })
    }

    fn compact(&self, py: Python<'_>, drop_before: Option<&str>, drop_all: bool) -> PyResult<String> {
        let time = |text| {
            string_to_datetime(&Utc, text).map_err(|_| {
                InputError::new_err(format!(
                    "drop_before must be a date or time such as 2026-01-31, not {text:?}"
                ))
            })
        };
        let drop_before = drop_before.map(time).transpose()?;
        self.run(py, move |project| async move {
            if let Some(date) = drop_before.filter(|_| !drop_all) {
                let is_all = project.would_drop_everything(date).await?;
                anyhow::ensure!(
                    !is_all,
                    "every attempt is from before drop_before; to remove them all, pass drop_all=True"
                );
            }
            Ok(to_value(project.compact(drop_before).await?)?)
        })
    }

    fn emptiness(&self, py: Python<'_>, for_sql: bool) -> PyResult<Option<String>> {
        let source = self.0.clone();
        wait(py, async move { Ok(source.emptiness(for_sql).await?) })
    }

    fn tables(&self, py: Python<'_>) -> PyResult<Vec<Table>> {
        let source = self.0.clone();
        wait(py, async move { Ok(Table::all(&source).await?) })
    }
}

impl Connection {
    fn run<F>(&self, py: Python<'_>, work: impl FnOnce(Project) -> F) -> PyResult<String>
    where
        F: Future<Output = anyhow::Result<Value>> + Send + 'static,
    {
        Ok(wait(py, work(self.0.project().map_err(raised)?))?.to_string())
    }
}

fn bytes(size: &str) -> PyResult<usize> {
    let bytes = size.parse().ok().and_then(|ByteSize(bytes)| usize::try_from(bytes).ok());
    bytes
        .ok_or_else(|| InputError::new_err(format!("memory_limit must be a size such as 2GiB, not {size:?}")))
}

async fn imported(
    project: &Project,
    upload: flakehouse::Result<Uploaded>,
    refresh: bool,
) -> anyhow::Result<Value> {
    let upload = match upload {
        Err(flakehouse::Error::Upload(UploadError::Empty(_))) => return nothing_imported(),
        upload => upload?,
    };
    let changes = if refresh { project.refresh().await? } else { Changes::default() };
    let mut stored = flakehouse_cli::stored(&upload, &changes)?;
    stored["left_out"] = json!(upload.left_out);
    Ok(stored)
}

/// A night with no results is no error.
fn nothing_imported() -> anyhow::Result<Value> {
    let mut stored = to_value(Changes::default())?;
    (stored["attempts"], stored["created"], stored["left_out"]) = (json!(0), json!(false), json!([]));
    Ok(stored)
}
