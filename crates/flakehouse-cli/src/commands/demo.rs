//! `demo`: the sample in `data/`, loaded and shown.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Args;
use flakehouse::render::{Format, RowWriter};
use flakehouse::{CodeOwners, Decision, Project, Signature, Store};
use flakehouse_reports::table::Mapping;
use flakehouse_server::{Config, Mount};
use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::lists::{Defects, flaky};
use crate::app::App;
use crate::output::text;

static DATA: Dir = include_dir!("$CARGO_MANIFEST_DIR/data");

#[derive(Args)]
pub(crate) struct Demo {
    /// Then serve the sample's dashboard
    #[arg(long)]
    serve: bool,
    /// Where to serve it
    #[arg(long, requires = "serve", value_name = "HOST:PORT", default_value_t = Config::default().listen)]
    listen: String,
}

impl Demo {
    /// The sample has a store of its own, so that it never mixes with real results.
    pub(crate) const STORE: &str = "flakehouse-demo";

    pub(crate) async fn run(self, app: &App) -> Result<()> {
        ensure!(
            holds_only_the_sample(&app.store).await?,
            "{} holds results other than the sample, and the two must not mix; give --store an empty folder",
            app.location
        );
        for project in import(&app.store).await? {
            project.refresh().await?;
        }
        triage(&app.store.project("default")?).await?;
        if self.serve {
            let config = Config { listen: self.listen, queries: app.queries()?, ..Config::default() };
            return super::serve::serve(app, config, Mount::default()).await;
        }
        if !app.is_plain() {
            return flaky(app).await;
        }
        app.print("Flaky cases in the sample:\n")?;
        flaky(app).await?;
        app.print("\nTheir defects:\n")?;
        Defects { status: "open".into() }.run(app).await?;
        app.print(
            "\nThe verdict also finds rare and retried flakes, and tells a broken case from a flaky one:\n",
        )?;
        app.print(super::verdict::listing(app).await?)?;
        let store = &app.location;
        app.print(format!(
            "\nThe sample is in {store}. Next, try:\n\n  flakehouse --store {store} serve\n  \
             flakehouse --store {store} query fix_first     # also broken_cases, owners, fix_checks, slower\n  \
             flakehouse --store {store} query likely_causes\n  flakehouse --store {store} \
             sql \"SELECT date, flake_rate FROM daily_metrics WHERE project = 'default' ORDER BY date\""
        ))
    }
}

/// Each project of the sample, as its name and table.
fn tables() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    DATA.files().filter_map(|file| Some((file.path().to_str()?.strip_suffix(".csv.gz")?, file.contents())))
}

async fn import(store: &Store) -> Result<Vec<Project>> {
    let mut projects = Vec::new();
    for (name, content) in tables() {
        let mut table = tempfile::NamedTempFile::new()?;
        table.write_all(content)?;
        let project = store.project(name)?;
        project.import(&[table.path().into()], &Mapping::default()).await?;
        projects.push(project);
    }
    Ok(projects)
}

/// Gives the shop its owners and its claims of a fix. A second `demo` repeats none.
async fn triage(project: &Project) -> Result<()> {
    let file = |name| DATA.get_file(name).map(|file| file.contents()).context("the sample lacks a file");
    let owners = Decision::Owners(CodeOwners::read("CODEOWNERS", file("CODEOWNERS")?)?);
    project.decide_once(&owners, &Signature { author: "demo".into(), note: None }, "demo").await?;
    for fix in serde_json::from_slice::<Vec<Value>>(file("fixes.json")?)? {
        let [case, commit, author, note] =
            ["case", "commit", "author", "note"].map(|field| text(&fix, field));
        let claim = Decision::Fixed { case, commit: Some(commit) };
        project.decide_once(&claim, &Signature { author, note: Some(note) }, "demo").await?;
    }
    Ok(())
}

/// Whether the store is empty, or was filled by an earlier `demo` and by nothing else.
async fn holds_only_the_sample(store: &Store) -> Result<bool> {
    let names = store.projects().await?;
    if names.is_empty() {
        return Ok(true);
    }
    if !names.iter().all(|name| tables().any(|(own, _)| own == name)) {
        return Ok(false);
    }
    let folder = tempfile::tempdir()?;
    for sample in import(&Store::open(&folder.path().to_string_lossy())?).await? {
        if names.iter().any(|name| name == sample.name()) {
            let found = launches(&store.project(sample.name())?).await?;
            // A project with settings and no launch yet is somebody's own.
            if found.is_empty() || !found.is_subset(&launches(&sample).await?) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// A line for each launch that tells it from any other.
async fn launches(project: &Project) -> Result<HashSet<String>> {
    let sql =
        "SELECT launch_id, environment, launch_time, run_attempt, count(*) FROM attempts GROUP BY 1, 2, 3, 4";
    let frame = project.session().await?.sql(sql).await?;
    let mut table = RowWriter::new(Format::Csv, frame.schema().inner().clone(), Vec::new())?;
    frame.collect().await.map_err(flakehouse::Error::from)?.iter().try_for_each(|rows| table.write(rows))?;
    Ok(String::from_utf8(table.finish()?)?.lines().skip(1).map(Into::into).collect())
}
