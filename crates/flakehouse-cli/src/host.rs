//! Lets `ingest` and `gate` work on a store.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::ReaderBuilder;
use flakehouse::render::Format;
use flakehouse::{Changes, GateRules, Launch, Project, Uploaded};
use flakehouse_ci::{Host, Judgement, Output, Rules};
use flakehouse_reports::{Reader, Report};
use serde_json::{Value, json};

use crate::app::App;

impl Host for App {
    fn project(&self) -> &str {
        self.project.name()
    }

    fn store(&self) -> &str {
        &self.location
    }

    fn output(&self) -> Output {
        match self.options.output {
            Format::Table => Output::Table,
            Format::Json => Output::Json,
            _ => Output::Rows,
        }
    }

    fn reader(&self) -> Reader {
        self.store.report_reader()
    }

    fn expect_refresh(&self) {
        tokio::spawn(self.project.clone().plan_refresh());
    }

    fn expect_gate(&self) {
        tokio::spawn(self.project.clone().plan_gate());
    }

    async fn upload(&self, launch: &flakehouse_ci::Launch, report: &Report, refresh: bool) -> Result<Value> {
        let stored = upload(&self.project, launch, report, refresh).await?;
        self.bar.finish_and_clear();
        Ok(stored)
    }

    async fn gate(
        &self,
        launch: &flakehouse_ci::Launch,
        report: &Report,
        rules: &Rules,
    ) -> Result<Judgement> {
        let mut gate = GateRules::default();
        gate.excuse = rules.excuse.iter().map(|blame| blame.parse()).collect::<Result<_, _>>()?;
        gate.fail_on_new_flake = rules.fail_on_new_flake;
        let judgement = self.project.gate(&resolve(&self.project, launch).await?, report, &gate).await?;
        self.bar.finish_and_clear();
        Ok(serde_json::from_value(judgement.to_json()?)?)
    }

    fn print_rows(&self, columns: &[&str], rows: &[Value]) -> Result<()> {
        let field = |&name: &&str| {
            let kind = match rows.iter().map(|row| &row[name]).find(|value| !value.is_null()) {
                Some(Value::Bool(_)) => DataType::Boolean,
                Some(Value::Number(_)) if rows.iter().any(|row| row[name].is_f64()) => DataType::Float64,
                Some(Value::Number(_)) => DataType::Int64,
                _ => DataType::Utf8,
            };
            Field::new(name, kind, true)
        };
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let mut decoder = ReaderBuilder::new(schema.clone()).build_decoder()?;
        decoder.serialize(rows)?;
        App::print_rows(self, &decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
    }
}

/// Stores a launch's reports, and answers as the server's upload route does.
pub async fn upload(
    project: &Project,
    launch: &flakehouse_ci::Launch,
    report: &Report,
    refresh: bool,
) -> Result<Value> {
    let uploaded = project.upload(&resolve(project, launch).await?, report).await?;
    let changes = if refresh { project.refresh().await? } else { Changes::default() };
    let mut stored = stored(&uploaded, &changes)?;
    stored["launch_id"] = json!(launch.id);
    Ok(stored)
}

/// An upload and what the refresh after it changed, as one JSON object.
pub fn stored(uploaded: &Uploaded, changes: &Changes) -> Result<Value> {
    let mut stored = serde_json::to_value(changes)?;
    stored["created"] = json!(uploaded.created && !(changes.repeats > 0 && changes.uploads == 0));
    (stored["attempts"], stored["path"]) = (json!(uploaded.attempts), json!(uploaded.path));
    Ok(stored)
}

async fn resolve(project: &Project, stated: &flakehouse_ci::Launch) -> Result<Launch> {
    let flakehouse_ci::Launch {
        id,
        environment,
        time,
        commit,
        branch,
        pull_request,
        run_attempt,
        job,
        job_run,
        url,
        labels,
        ..
    } = stated.clone();
    let mut launch = Launch::new(id);
    (launch.environment, launch.time, launch.run_attempt) = (environment, time, run_attempt);
    (launch.commit_sha, launch.branch, launch.url) = (commit, branch, url);
    (launch.job, launch.job_run, launch.labels) = (job, job_run, labels);
    if let Some(pull_request) = pull_request {
        project.keep_off_main(&mut launch, &pull_request).await?;
    }
    Ok(launch)
}
