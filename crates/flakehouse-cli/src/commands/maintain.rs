//! `refresh`, `recompute` and `compact`.

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;
use serde_json::json;

use crate::app::App;
use crate::output::{confirm, count};

pub(crate) async fn refresh(app: &App) -> Result<()> {
    let changes = app.project.refresh().await?;
    app.summary(&format!("Took {}.", count(changes.uploads, "upload")), json!({}), &changes)
}

#[derive(Args)]
pub(crate) struct Recompute {
    /// Change nothing, and show which flags and open defects would change
    #[arg(long)]
    dry_run: bool,
    /// Settings to try, such as window=50 threshold=20
    #[arg(requires = "dry_run", value_name = "KEY=VALUE", value_parser = crate::options::pair)]
    settings: Vec<(String, String)>,
}

impl Recompute {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        if !self.dry_run {
            return app.summary("Recomputed scores and defects.", json!({}), &app.project.recompute().await?);
        }
        let changes = app.project.preview(&self.settings).await?;
        if changes.num_rows() == 0 && app.is_plain() {
            return app.print("No case would be flagged or cleared, and no defect would open or close.");
        }
        app.print_rows(&changes)
    }
}

#[derive(Args)]
pub(crate) struct Compact {
    /// Also remove the attempts from before this date, for good. Scores and defects stay
    #[arg(long, value_name = "DATE", value_parser = crate::options::time)]
    drop_before: Option<DateTime<Utc>>,
    /// Do not ask, even if that removes every attempt
    #[arg(long, requires = "drop_before")]
    yes: bool,
}

impl Compact {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        if let Some(date) = self.drop_before.filter(|_| !self.yes)
            && app.project.would_drop_everything(date).await?
        {
            confirm(&format!(
                "Every attempt of the project {:?} is from before that date. Remove them all, for good?",
                app.project.name()
            ))?;
        }
        let done = app.project.compact(self.drop_before).await?;
        let mut words = format!(
            "Merged {} into {} and removed {}.",
            count(done.files_merged, "file"),
            done.files_written,
            count(done.objects_removed, "superseded object"),
        );
        if self.drop_before.is_some() {
            words += &format!(" Expired {}.", count(done.attempts_dropped, "attempt"));
        }
        app.summary(&words, serde_json::to_value(&done)?, &done.changes)
    }
}
