//! `model`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;

use super::triage::Signed;
use crate::app::App;

#[derive(Subcommand)]
pub(crate) enum Model {
    /// Add SQL files as tables of their names, or replace those. Each is filled from history, then kept up
    Add {
        /// Such as longest.sql
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        signed: Signed,
    },
    /// List the project's models, with the error of any that has failed
    List,
    /// Remove a model and its table
    Remove {
        name: String,
        #[command(flatten)]
        signed: Signed,
    },
}

impl Model {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        match self {
            Self::List => super::sql::run_query(app, "models", &[]).await,
            Self::Add { files, signed } => {
                let read = |path: &PathBuf| {
                    let sql = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
                    Ok((path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), sql))
                };
                let models: Vec<_> = files.iter().map(read).collect::<Result<_>>()?;
                let changes = app.project.add_models(&models, &signed.signature()).await?;
                let names: Vec<_> = models.iter().map(|(name, _)| name.as_str()).collect();
                app.summary(&format!("Added {}.", names.join(", ")), json!({"models": names}), &changes)
            }
            Self::Remove { name, signed } => {
                let changes = app.project.remove_model(&name, &signed.signature()).await?;
                app.summary(&format!("Removed {name}."), json!({"models": [name]}), &changes)
            }
        }
    }
}
