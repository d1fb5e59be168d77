//! `backfill`: an archive of old reports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use clap::Args;
use flakehouse::Launch;
use flakehouse_ci::Root;
use flakehouse_reports::{Error, Format, Reader, Report, report_stem};
use serde_json::json;

use crate::app::App;
use crate::output::count;

#[derive(Args)]
pub(crate) struct Backfill {
    /// A folder in which each file or folder is one launch, and gives it its id
    #[arg(value_name = "DIR")]
    archive: PathBuf,
    /// The branch that all these launches tested
    #[arg(long)]
    branch: Option<String>,
    /// The environment of all these launches
    #[arg(long)]
    environment: Option<String>,
    /// Take only the reports of this format
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    root: Root,
}

impl Backfill {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let mut reader = app.store.report_reader();
        (reader.format, reader.checkout) = (self.format, self.root.checkout());
        let launches = self.survey(app, &reader)?;
        app.bar.set_length(launches.len() as u64);
        app.bar.set_message("storing");
        let (mut attempts, mut repeats, mut seen) = (0, 0, Seen::new());
        for (path, launch) in &launches {
            let report = read(&reader, path, &mut seen)?;
            let uploaded = app.project.upload(launch, &report).await?;
            attempts += uploaded.attempts;
            repeats += usize::from(!uploaded.created);
            app.bar.inc(1);
        }
        let changes = app.project.refresh().await?;
        repeats += changes.repeats;
        let mut words =
            format!("Stored {} in {}.", count(attempts, "attempt"), count(launches.len(), "launch"));
        if repeats > 0 {
            words += &format!(" {} had been stored before, and counted once.", count(repeats, "launch"));
        }
        app.summary(&words, json!({"attempts": attempts, "launches": launches.len()}), &changes)
    }

    /// Reads everything once without keeping it, so that a bad report stops the command before
    /// anything is stored.
    fn survey(&self, app: &App, reader: &Reader) -> Result<Vec<(PathBuf, Launch)>> {
        let entries =
            self.archive.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.with_context(|| self.archive.display().to_string())?;
        entries.sort();
        let (mut launches, mut undated) = (Vec::<(PathBuf, Launch)>::new(), 0);
        let (mut noted, mut seen) = (HashSet::new(), Seen::new());
        for path in entries {
            let report = match read(reader, &path, &mut seen) {
                Err(Error::NoReports { .. }) => {
                    app.note("note", &format!("{}: passed over, it holds no test report", path.display()));
                    continue;
                }
                report => report?,
            };
            report
                .notes
                .iter()
                .filter(|&note| noted.insert(note.clone()))
                .for_each(|note| app.note("note", note));
            if report.attempts.is_empty() {
                app.note("note", &format!("{}: passed over, it holds no test results", path.display()));
                continue;
            }
            let mut launch = Launch::new(launch_id(&path));
            launch.time = match report.started_at {
                Some(time) => Some(time),
                None => {
                    undated += 1;
                    Some(DateTime::<Utc>::from(path.metadata()?.modified()?))
                }
            };
            launch.environment = self.environment.clone().unwrap_or_default();
            (launch.branch, launch.backfill) = (self.branch.clone(), true);
            launches.push((path, launch));
        }
        ensure!(!launches.is_empty(), "{} holds no test reports", self.archive.display());
        if undated > 0 {
            app.note(
                "note",
                &format!("{} without a timestamp took the time of the file", count(undated, "launch")),
            );
        }
        Ok(launches)
    }
}

/// The first case and the time of each report so far.
type Seen = HashSet<(String, DateTime<Utc>)>;

/// Reads one launch. A report that an earlier one had is a build cache's replay.
fn read(reader: &Reader, path: &Path, seen: &mut Seen) -> Result<Report, Error> {
    let mut report = reader.read_entry(path)?;
    report.find_replays(|first, time| !seen.insert((flakehouse::case_id(&first.suite, &first.name), time)));
    Ok(report)
}

/// A folder's name, or a file's without a report's endings: `build-7.xml.gz` is `build-7`.
fn launch_id(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    report_stem(&name).filter(|stem| !stem.is_empty() && !path.is_dir()).unwrap_or(&name).into()
}
