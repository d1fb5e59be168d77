//! `check`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use flakehouse::render::{Format, printable};

use crate::app::App;
use crate::output::count;

#[derive(Args)]
pub(crate) struct Check {
    /// Also set damaged files aside, restore the manifest, and build the tables again
    #[arg(long)]
    repair: bool,
}

impl Check {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let name = app.project.name();
        let exists = app.store.projects().await?.iter().any(|project| project == name);
        ensure!(exists, "{} has no project {name:?}, so there is nothing to check", app.location);
        let checked = if self.repair { app.project.repair().await? } else { app.project.check().await? };

        let repaired = checked.repaired.iter().map(|finding| ("repaired", finding));
        let found = checked
            .findings
            .iter()
            .map(|finding| (if finding.is_damage { "damage" } else { "note" }, finding));
        for (kind, finding) in repaired.chain(found).filter(|_| app.options.output != Format::Json) {
            app.print(format!("{kind:8}  {}: {}", printable(&finding.subject), printable(&finding.problem)))?;
        }
        let damage = checked.findings.iter().filter(|finding| finding.is_damage).count();
        let result = match (damage, self.repair) {
            (0, _) if checked.repaired.is_empty() => "no damage.".into(),
            (0, _) => format!("{} repaired, and none left.", count(checked.repaired.len(), "fault")),
            (_, false) => format!("{}. Run `flakehouse check --repair`.", count(damage, "fault")),
            (_, true) => format!("{} left.", count(damage, "fault")),
        };
        let words = format!("Checked {} of project {name}: {result}", count(checked.files, "file"));
        app.summary(&words, serde_json::to_value(&checked)?, &checked.changes)?;
        Ok(if damage == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
