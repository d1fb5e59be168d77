//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{BufWriter, IsTerminal, Write, stdout};

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use flakehouse::render::{Format, RowWriter, printable};
use flakehouse::{Changes, restarting};
use futures::TryStreamExt;
use serde_json::Value;

use crate::app::App;
use crate::stdout::Stdout;

/// How many opened or closed defects are named one by one.
const LISTED: usize = 10;

impl App {
    /// Whether the output is for a person.
    pub(crate) fn is_plain(&self) -> bool {
        self.options.output == Format::Table
    }

    pub(crate) fn print(&self, text: impl Display) -> Result<()> {
        self.bar.finish_and_clear();
        Ok(writeln!(Stdout, "{text}")?)
    }

    pub(crate) fn note(&self, kind: &str, text: &str) {
        self.bar.suspend(|| eprintln!("{kind}: {}", printable(text)));
    }

    /// Says what a command did and which defects opened or closed: in words, or as `json`.
    pub(crate) fn summary(&self, words: &str, mut json: Value, changes: &Changes) -> Result<()> {
        changes.warnings.iter().for_each(|warning| self.note("warning", warning));
        if self.options.output == Format::Json {
            if let (Some(fields), Value::Object(changes)) =
                (json.as_object_mut(), serde_json::to_value(changes)?)
            {
                fields.extend(changes);
            }
            return self.print(json);
        }
        self.print(printable(words))?;
        for (verb, defects) in [("Opened", &changes.opened), ("Closed", &changes.closed)] {
            if defects.len() > LISTED {
                self.print(format!(
                    "{verb} {}: see `flakehouse defects --status all`.",
                    count(defects.len(), "defect")
                ))?;
                continue;
            }
            for defect in defects {
                self.print(format!("{verb} {}  {}", defect.defect_id, printable(&defect.title)))?;
            }
        }
        Ok(())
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

/// A field of a row, safe to print. Null is empty.
pub(crate) fn text(row: &Value, field: &str) -> String {
    match &row[field] {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into_owned(),
        other => other.to_string(),
    }
}

/// A time to the minute.
pub(crate) fn minute(row: &Value, field: &str) -> String {
    text(row, field).chars().take(16).collect::<String>().replace('T', " ")
}

pub(crate) fn percent(row: &Value, field: &str) -> String {
    row[field].as_f64().map_or("-".into(), |ratio| format!("{:.0}%", ratio * 100.0))
}

/// The suite and name of a row's case.
pub(crate) fn case_name(row: &Value) -> String {
    let parts = [text(row, "suite"), text(row, "name")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" › ")
}

/// A number and its noun: "1 case", "1,200 cases".
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(number))
}
