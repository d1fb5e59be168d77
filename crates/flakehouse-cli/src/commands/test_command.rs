//! Runs the test command once, and reads the report that this very run wrote.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use clap::Args;
use flakehouse_reports::{Format, Report, read, read_paths};
use tokio::process::Command;
use tokio::sync::watch;

/// How much of the output is kept to explain a run that wrote no report.
const TAIL_BYTES: u64 = 1000;
/// Ctrl-C reaches the command too, which may exit a moment before this process hears of it.
const SIGNAL_LAG: Duration = Duration::from_millis(20);
/// How long the command may take to clean up after Ctrl-C, before it is killed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub(super) struct TestCommand {
    /// The report that the command writes: a file, folder or glob, or - for its standard output. May be given more than once
    #[arg(long = "report", required = true, value_name = "PATH")]
    reports: Vec<PathBuf>,
    /// The report's format, if its content does not tell
    #[arg(long)]
    format: Option<Format>,
    /// Pass the command's output on to standard error
    #[arg(long)]
    show_output: bool,
    /// The test command. It finds the run's number in FLAKEHOUSE_RUN
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub(super) words: Vec<OsString>,
}

pub(super) struct Run {
    pub(super) status: ExitStatus,
    pub(super) report: Result<Report>,
    pub(super) output_tail: String,
}

pub(super) struct Runner {
    command: TestCommand,
    /// When each report file was last written, so that an old one is never counted again.
    written: HashMap<String, Option<SystemTime>>,
    interrupted: watch::Receiver<bool>,
}

impl Runner {
    pub(super) fn new(command: TestCommand) -> Result<Self> {
        if command.reports.len() > 1 && command.reports.iter().any(|path| path.as_os_str() == "-") {
            bail!("--report - stands for all that the command prints, and takes no other --report");
        }
        let (interrupt, interrupted) = watch::channel(false);
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                // The first Ctrl-C ends the runs, and a second gives up on the summary too.
                if interrupt.send_replace(true) {
                    std::process::exit(130);
                }
            }
            // Without a handler there is no interruption to report, and dropping the sender would be one.
            std::future::pending::<()>().await;
        });
        let mut runner = Self { command, written: HashMap::new(), interrupted };
        // Whatever is there already is not this batch's.
        if !runner.reads_output() {
            drop(runner.new_report());
        }
        Ok(runner)
    }

    /// Gives nothing after Ctrl-C: the run that it cut short says nothing about the tests.
    pub(super) async fn run(&mut self, number: u32, words: &[impl AsRef<OsStr>]) -> Result<Option<Run>> {
        if *self.interrupted.borrow() {
            return Ok(None);
        }
        let (mut log, mut printed) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let output = || match self.command.show_output {
            true => Ok(Stdio::from(std::io::stderr())),
            false => log.try_clone().map(Stdio::from),
        };
        let program = words[0].as_ref();
        let mut child = Command::new(program)
            .args(&words[1..])
            .env("FLAKEHOUSE_RUN", number.to_string())
            .stdin(Stdio::null())
            .stdout(if self.reads_output() { printed.try_clone()?.into() } else { output()? })
            .stderr(output()?)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let finished = async {
            let status = child.wait().await;
            if !status.as_ref().is_ok_and(ExitStatus::success) {
                tokio::time::sleep(SIGNAL_LAG).await;
            }
            status
        };
        let status = tokio::select! {
            biased;
            _ = self.interrupted.wait_for(|&interrupted| interrupted) => None,
            status = finished => Some(status?),
        };
        let Some(status) = status else {
            drop(tokio::time::timeout(GRACE, child.wait()).await);
            return Ok(None);
        };
        let mut tail = Vec::new();
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        log.take(TAIL_BYTES).read_to_end(&mut tail)?;
        printed.rewind()?;
        let report = match self.reads_output() {
            true => read("the command's output", printed, self.command.format).map_err(Into::into),
            false => self.new_report(),
        };
        let report = report.and_then(|report| {
            Some(report).filter(|report| !report.attempts.is_empty()).context("the report holds no tests")
        });
        Ok(Some(Run { status, report, output_tail: String::from_utf8_lossy(&tail).into() }))
    }

    fn reads_output(&self) -> bool {
        self.command.reports[0].as_os_str() == "-"
    }

    fn new_report(&mut self) -> Result<Report> {
        let mut report = read_paths(&self.command.reports, self.command.format)?;
        let mut fresh = Vec::new();
        for file in &report.files {
            let modified = std::fs::metadata(&file.name).and_then(|file| file.modified()).ok();
            if self.written.insert(file.name.clone(), modified) != Some(modified) {
                fresh.push(PathBuf::from(&file.name));
            }
        }
        if fresh.is_empty() {
            bail!("the report was not written anew");
        }
        if fresh.len() < report.files.len() {
            report = read_paths(&fresh, self.command.format)?;
        }
        Ok(report)
    }
}
