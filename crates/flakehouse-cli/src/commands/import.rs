//! `import`: tables of many launches.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use flakehouse::Changes;
use flakehouse_reports::Status;
use flakehouse_reports::table::{Column, DateOrder, Decimal, DurationUnit, Mapping, Options};
use serde_json::json;

use crate::app::App;
use crate::output::count;

#[derive(Args)]
pub(crate) struct Import {
    /// Tables with at least the columns launch_id, name and status; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
    /// Only store the tables; a later refresh takes them
    #[arg(long)]
    no_refresh: bool,
}

/// How a table's columns and values are read.
#[derive(Args)]
pub struct TableFlags {
    /// Read one of our columns from one of yours, such as launch_id=build; retry is attempt, counted from 0
    #[arg(long = "column", value_name = "OURS=THEIRS", value_parser = column)]
    columns: Vec<Mapped>,
    /// Read one of your statuses as one of ours, such as 1=failed
    #[arg(long = "status", value_name = "THEIRS=OURS", value_parser = status)]
    statuses: Vec<(String, Status)>,
    /// How to read a date such as 01/02/2026
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// The unit of durations that name none [default: ms]
    #[arg(long, value_name = "s|ms|us|ns")]
    duration_unit: Option<DurationUnit>,
    /// The decimal mark, for a duration such as 1,234
    #[arg(long, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// Keep this column of yours as a label of the same name
    #[arg(long = "label", value_name = "COLUMN")]
    labels: Vec<String>,
}

#[derive(Clone)]
struct Mapped {
    ours: Column,
    theirs: String,
    is_retry: bool,
}

fn column(text: &str) -> Result<Mapped> {
    let (ours, theirs) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected OURS=THEIRS"))?;
    let is_retry = ours.trim() == "retry";
    Ok(Mapped {
        ours: if is_retry { Column::Attempt } else { ours.parse()? },
        theirs: theirs.into(),
        is_retry,
    })
}

fn status(text: &str) -> Result<(String, Status)> {
    let (theirs, ours) = text.rsplit_once('=').ok_or_else(|| anyhow::anyhow!("expected THEIRS=OURS"))?;
    Ok((theirs.into(), ours.parse()?))
}

impl From<TableFlags> for Options {
    fn from(flags: TableFlags) -> Self {
        let TableFlags { columns, statuses, date_order, duration_unit, decimal, labels } = flags;
        let attempts_from_zero = columns
            .iter()
            .rfind(|column| column.ours == Column::Attempt)
            .is_some_and(|column| column.is_retry);
        let mapping = Mapping {
            columns: columns.into_iter().map(|column| (column.ours, column.theirs)).collect(),
            statuses,
            date_order,
            duration_unit: duration_unit.unwrap_or_default(),
            decimal,
        };
        let mut options = Self::from(mapping);
        (options.labels, options.attempts_from_zero) = (labels, attempts_from_zero);
        options
    }
}

impl Import {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let Self { files, table, no_refresh } = self;
        let uploads = app.project.import_with(&files, &table.into()).await?;
        for (file, upload) in files.iter().zip(&uploads).filter(|(_, upload)| !upload.left_out.is_empty()) {
            let (file, columns) = (file.display(), upload.left_out.join(", "));
            app.note("note", &format!("{file}: left out the columns {columns}; --label COLUMN keeps one"));
        }
        let changes = if no_refresh { Changes::default() } else { app.project.refresh().await? };
        let attempts: u64 = uploads.iter().map(|upload| upload.attempts).sum();
        let repeats = uploads.iter().filter(|upload| !upload.created).count() + changes.repeats;
        let mut words =
            format!("Stored {} from {}.", count(attempts, "attempt"), count(files.len(), "table"));
        if repeats > 0 {
            words += &format!(" {} had been stored before, and counted once.", count(repeats, "table"));
        }
        app.summary(&words, json!({"attempts": attempts}), &changes)
    }
}
