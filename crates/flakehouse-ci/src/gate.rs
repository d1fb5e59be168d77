//! `gate`: whether earlier history excuses a launch's failures.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use flakehouse_reports::Attempt;
use reqwest::Url;

use crate::judgement::Page;
use crate::launch::{Reports, address, beneath};
use crate::output::{message, note, print};
use crate::{Host, Judgement, Launch, Output, Rules, comment, server};

/// Exits with 0 if history excuses all of a launch's failures, and else with 1.
#[derive(Args)]
pub struct Gate {
    #[command(flatten)]
    reports: Reports,
    /// The test runner's exit status. One that no failed test explains blocks
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i64>,
    /// A file with what the runner printed. A failure that only it shows, such as of coverage, blocks
    #[arg(long, value_name = "FILE")]
    runner_output: Option<PathBuf>,
    #[command(flatten)]
    rules: Rules,
    /// Also append the judgement to this file as Markdown, such as "$GITHUB_STEP_SUMMARY"
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Keep one comment on the pull request up to date, with the token in GITHUB_TOKEN or GITLAB_TOKEN
    #[arg(long)]
    comment: bool,
    /// The dashboard's address, for links to the cases [default: the server's]
    #[arg(long, env = "FLAKEHOUSE_PUBLIC_URL", value_name = "URL", value_parser = address)]
    dashboard: Option<Url>,
}

impl Gate {
    /// Reads the reports, has them judged, and prints the judgement.
    pub async fn run(self, host: &impl Host) -> Result<ExitCode> {
        let outcome = self.judge(host).await;
        // Where the server is down, the action lets a green runner pass. Any other error fails the job,
        // which the comment must not hide.
        let fails = |error: &anyhow::Error| !(error.is::<reqwest::Error>() && self.exit_code == Some(0));
        if outcome.as_ref().is_err_and(fails)
            && let Ok(launch) = self.reports.launch(String::new())
        {
            let run_errors = vec!["The gate could not judge this job. Its log says why.".into()];
            let judgement = &Judgement { run_errors, ..Judgement::default() };
            self.post(host, &launch, &[], &Page { judgement, no_history: None, cases: None }).await;
        }
        outcome
    }

    async fn post(&self, host: &impl Host, launch: &Launch, ran: &[Attempt], page: &Page<'_>) {
        if self.comment
            && let Err(cause) = comment::post(host.project(), launch, ran, page).await
        {
            note("warning", &format!("the pull request's comment is not up to date: {}", message(&cause)));
        }
    }

    async fn judge(&self, host: &impl Host) -> Result<ExitCode> {
        if self.reports.server.is_none() {
            host.expect_gate();
        }
        let mut reader = host.reader();
        reader.keep_going = true;
        let (launch, mut report) = self.reports.read(reader)?;
        report.exited_with(self.exit_code.unwrap_or(0));
        if let Some(path) = &self.runner_output {
            File::open(path)
                .and_then(|output| report.printed(output))
                .with_context(|| path.display().to_string())?;
        }
        let server = self.reports.server.as_ref();
        let judged: Result<Judgement> = match server {
            Some(url) => {
                server::post(url, [host.project(), "gate"], (&launch, &report), &self.rules.parameters())
                    .await
            }
            None => host.gate(&launch, &report, &self.rules).await,
        };
        let no_history = judged.as_ref().is_ok_and(|judgement| judgement.earlier_launches == 0).then(|| {
            let place = server.map_or(host.store().to_owned(), |url| url.origin().ascii_serialization());
            format!(
                "NO HISTORY. The project {:?} at {place} has no other launch, so nothing can be excused. \
                 Are the project and the {} right, and does the main branch ingest its reports?",
                host.project(),
                if server.is_some() { "server" } else { "store" },
            )
        });
        no_history.iter().for_each(|text| note("WARNING", text));
        report.notes.iter().for_each(|text| note("note", text));
        let judgement = judged?;

        let mut cases = self
            .dashboard
            .as_ref()
            .or(server)
            .map(|base| beneath(base, ["projects", host.project(), "cases"]));
        // A link is printed, and a password in the server's address must not be.
        cases.take_if(|url| url.set_username("").and(url.set_password(None)).is_err());
        let page = Page { judgement: &judgement, no_history, cases };
        if let Some(path) = &self.markdown {
            append(path, &page.markdown())?;
        }
        if host.output() == Output::Table {
            print(page.plain())?;
        } else {
            judgement.run_errors.iter().for_each(|error| note("blocks", error));
            host.print_rows(
                &judgement.columns.iter().map(String::as_str).collect::<Vec<_>>(),
                &judgement.failures,
            )?;
        }
        self.post(host, &launch, &report.attempts, &page).await;
        Ok(if judgement.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn append(path: &Path, page: &str) -> Result<()> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(page.as_bytes())).with_context(|| path.display().to_string())
}
