//! Stores each run as a launch, as soon as it ends.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use chrono::Utc;
use clap::{Args, value_parser};
use flakehouse::Launch;
use flakehouse_reports::{Report, Status, ci};

use super::summary::{self, Batch};
use crate::app::App;
use crate::commands::test_command::{Run, Runner, TestCommand};

/// When this many runs in a row, from the first, write no report, the path is wrong.
const PATIENCE: u32 = 5;

#[derive(Args)]
pub(crate) struct Repeat {
    /// How many times to run the command
    #[arg(short = 'n', long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Run a red run again, up to this many times, within its launch
    #[arg(long, default_value_t = 0, value_name = "K", value_parser = value_parser!(u32).range(..1000))]
    retries: u32,
    /// A label for this batch, by which `query compare_environments` tells it from another
    #[arg(long, default_value = "", hide_default_value = true)]
    environment: String,
    #[command(flatten)]
    command: TestCommand,
}

impl Repeat {
    /// A hundred runs would push every CI result out of the cases' windows.
    pub(crate) const PROJECT: &str = "repeat";

    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let words = self.command.words.clone();
        let mut runner = Runner::new(self.command)?;
        // The branch is left out: on a side branch, failures would be no evidence of a cause.
        let commit = ci::detect().commit_sha;
        let mut batch = Batch::new(format!("repeat-{}-", Utc::now().format("%Y%m%d-%H%M%S%.3f")));
        let digits = self.runs.to_string().len();
        let mut stored = 0;
        app.bar.set_length(self.runs.into());
        app.bar.set_message("repeat");

        'runs: for number in 1..=self.runs {
            let mut launch = Launch::new(format!("{}{number:0digits$}", batch.prefix));
            (launch.environment, launch.time) = (self.environment.clone(), Some(Utc::now()));
            launch.commit_sha.clone_from(&commit);
            app.bar.set_position((number - 1).into());
            for run_attempt in 1..=self.retries + 1 {
                let Some(Run { status, report, output_tail }) = runner.run(number, &words).await? else {
                    batch.interrupted = true;
                    break 'runs;
                };
                let title = format!("run {number} of {}", self.runs);
                let report = match report {
                    Ok(report) => report,
                    Err(error) => {
                        app.note(&title, &format!("no report ({status}): {error}"));
                        if batch.without_report == 0 {
                            output_tail.lines().for_each(|line| app.note("  output", line));
                        }
                        batch.without_report += 1;
                        continue;
                    }
                };
                launch.run_attempt = run_attempt;
                app.project.upload(&launch, &report).await?;
                stored += 1;
                let red = is_red(&report);
                batch.unexplained_exits += u32::from(!red && !status.success());
                if app.bar.is_hidden() {
                    app.note(&title, if red { "red" } else { "green" });
                }
                if !red {
                    break;
                }
            }
            if stored == 0 && number == PATIENCE {
                break;
            }
        }
        ensure!(stored > 0 || batch.interrupted, "no run wrote a report; check --report against the command");
        app.project.refresh().await?.warnings.iter().for_each(|warning| app.note("warning", warning));
        summary::print(app, &batch).await
    }
}

/// Whether to run again. The exit status would not do: some runners exit 0 whatever fails.
fn is_red(report: &Report) -> bool {
    let decided = report
        .attempts
        .iter()
        .filter(|attempt| attempt.status.is_failure() || attempt.status == Status::Passed);
    let last: HashMap<_, _> =
        decided.map(|attempt| ((&attempt.suite, &attempt.name), attempt.status)).collect();
    last.values().any(|status| status.is_failure())
}
