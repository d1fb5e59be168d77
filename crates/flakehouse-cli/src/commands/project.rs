//! `project`: what is done to a project as a whole.

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use flakehouse::render::printable;
use serde_json::json;

use crate::app::App;
use crate::output::{confirm, count};

#[derive(Subcommand)]
pub(crate) enum Project {
    /// Remove a project for good: its attempts, scores, defects, settings and triage
    Delete {
        /// The project [default: that of --project]
        name: Option<String>,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl Project {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let Self::Delete { name, yes } = self;
        let name = name.or_else(|| app.options.project.clone()).context("name the project to delete")?;
        let store = &app.location;
        ensure!(app.store.projects().await?.contains(&name), "{store} has no project {name:?}");
        if !yes {
            confirm(&format!("Delete the project {name:?} in {store}, with all its history, for good?"))?;
        }
        let objects = app.store.project(&name)?.delete().await?;
        app.print(if app.is_plain() {
            format!("Deleted {}, which had {}.", printable(&name), count(objects, "object"))
        } else {
            json!({"project": name, "objects_removed": objects}).to_string()
        })
    }
}
