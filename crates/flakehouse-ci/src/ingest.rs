//! `ingest`: the reports of one launch.

use std::collections::HashSet;

use anyhow::Result;
use clap::Args;
use flakehouse_reports::Report;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::launch::Reports;
use crate::output::{count, note, summary};
use crate::{Host, Launch, Output, server};

/// Stores the test reports of one launch.
#[derive(Args)]
pub struct Ingest {
    #[command(flatten)]
    reports: Reports,
    /// Only store the upload; a later refresh takes it
    #[arg(long)]
    no_refresh: bool,
    /// Show how the reports are read, and store nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct Stored {
    created: bool,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

impl Ingest {
    /// Reads the reports, and stores them or sends them to the server.
    pub async fn run(self, host: &impl Host) -> Result<()> {
        if !self.no_refresh && !self.dry_run && self.reports.server.is_none() {
            host.expect_refresh();
        }
        let (launch, report) = self.reports.read(host.reader())?;
        report.notes.iter().for_each(|text| note("note", text));
        if self.dry_run {
            return show(host, &launch, &report);
        }
        let refresh = !self.no_refresh;
        let Stored { created, rest } = match &self.reports.server {
            Some(url) => {
                server::post(url, [host.project(), "launches"], (&launch, &report), &[("refresh", refresh)])
                    .await?
            }
            None => serde_json::from_value(host.upload(&launch, &report, refresh).await?)?,
        };
        let verb = if created { "Stored" } else { "Already stored, and counted once:" };
        summary(
            &format!("{verb} {}.", describe(&launch, &report)),
            &rest.into(),
            host.output() == Output::Json,
        )
    }
}

fn show(host: &impl Host, launch: &Launch, report: &Report) -> Result<()> {
    for file in &report.files {
        note(file.format.as_str(), &format!("{}, {}", file.name, count(file.attempts, "attempt")));
    }
    note("would store", &describe(launch, report));
    let rows = report.attempts.iter().zip(report.labels()).map(|(attempt, labels)| {
        let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        json!({
            "suite": attempt.suite, "name": attempt.name, "attempt": attempt.attempt, "status": attempt.status,
            "duration_ms": attempt.duration_ms, "file": attempt.file,
            "message": attempt.message.as_deref().and_then(|message| message.lines().next()),
            "labels": labels.join(" "),
        })
    });
    let mut columns = vec!["suite", "name", "attempt", "status", "duration_ms", "file", "message"];
    columns.extend(report.labels().iter().any(|labels| !labels.is_empty()).then_some("labels"));
    host.print_rows(&columns, &rows.collect::<Vec<_>>())
}

fn describe(launch: &Launch, report: &Report) -> String {
    let cases: HashSet<_> = report.attempts.iter().map(|attempt| (&attempt.suite, &attempt.name)).collect();
    let details = [
        Some(&launch.environment).filter(|name| !name.is_empty()).map(|name| format!(", environment {name}")),
        (launch.run_attempt > 1).then(|| format!(", run {}", launch.run_attempt)),
        launch.branch.as_ref().map(|branch| format!(", branch {branch}")),
        launch.commit.as_ref().map(|commit| format!(", commit {}", short(commit))),
    ];
    format!(
        "{} of {} from {} in launch {}{}",
        count(report.attempts.len(), "attempt"),
        count(cases.len(), "case"),
        count(report.files.len(), "file"),
        launch.id,
        details.into_iter().flatten().collect::<String>(),
    )
}

/// Only a hash is shortened: the start of a name such as v4.4.0-7558-gabc tells no commit.
fn short(commit: &str) -> &str {
    if commit.bytes().all(|byte| byte.is_ascii_hexdigit()) { &commit[..commit.len().min(10)] } else { commit }
}
