//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write, stdin, stdout};

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use flakehouse::render::{Format, RowWriter};
use flakehouse::{Changes, restarting};
use flakehouse_ci::Stdout;
pub(crate) use flakehouse_ci::output::{case_name, count, last_lines, text};
use futures::TryStreamExt;
use serde_json::Value;

use crate::app::App;

impl App {
    /// Whether the output is for a person.
    pub(crate) fn is_plain(&self) -> bool {
        self.options.output == Format::Table
    }

    pub(crate) fn print(&self, text: impl Display) -> Result<()> {
        self.bar.finish_and_clear();
        flakehouse_ci::output::print(text)
    }

    pub(crate) fn note(&self, kind: &str, text: &str) {
        self.bar.suspend(|| flakehouse_ci::output::note(kind, text));
    }

    /// Says what a command did and which defects opened or closed: in words, or as `json`.
    pub(crate) fn summary(&self, words: &str, mut json: Value, changes: &Changes) -> Result<()> {
        if let (Some(fields), Value::Object(changes)) = (json.as_object_mut(), serde_json::to_value(changes)?)
        {
            fields.extend(changes);
        }
        self.bar.finish_and_clear();
        flakehouse_ci::output::summary(words, &json, self.options.output == Format::Json)
    }

    /// Streams the rows that `plan` gives. Until the first is written, losing a file starts it again.
    pub(crate) async fn stream<F>(&self, plan: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = flakehouse::Result<DataFrame>>,
    {
        let start = restarting(|| async {
            let mut batches = plan().await?.execute_stream().await?;
            Ok((batches.try_next().await?, batches))
        });
        let (mut next, mut batches) = start.await?;
        let mut writer = self.writer(batches.schema())?;
        while let Some(rows) = next {
            writer.write(&rows)?;
            if Stdout::is_closed() {
                break;
            }
            next = batches.try_next().await.map_err(flakehouse::Error::from)?;
        }
        Ok(writer.finish().map(drop)?)
    }

    pub(crate) fn print_rows(&self, rows: &RecordBatch) -> Result<()> {
        let mut writer = self.writer(rows.schema())?;
        writer.write(rows)?;
        Ok(writer.finish().map(drop)?)
    }

    fn writer(&self, schema: arrow::datatypes::SchemaRef) -> Result<RowWriter<impl Write + Send + use<>>> {
        let format = self.options.output;
        let is_binary = matches!(format, Format::Parquet | Format::Arrow);
        ensure!(!is_binary || !stdout().is_terminal(), "this output is binary: redirect it to a file");
        self.bar.finish_and_clear();
        Ok(RowWriter::new(format, schema, BufWriter::new(Stdout))?)
    }
}

/// A time to the minute.
pub(crate) fn minute(row: &Value, field: &str) -> String {
    text(row, field).chars().take(16).collect::<String>().replace('T', " ")
}

pub(crate) fn percent(row: &Value, field: &str) -> String {
    row[field].as_f64().map_or("-".into(), |ratio| format!("{:.0}%", ratio * 100.0))
}

/// Asks before something is deleted for good, and fails unless the answer is yes.
pub(crate) fn confirm(question: &str) -> Result<()> {
    ensure!(stdin().is_terminal(), "{question} There is no terminal to ask on; add --yes");
    eprint!("{} [y/N] ", flakehouse_reports::printable(question));
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was deleted");
    Ok(())
}
