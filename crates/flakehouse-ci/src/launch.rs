//! The flags that both commands have: which reports, of which launch, and through which server.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::Args;
use flakehouse_reports::{
    Checkout, Format, Labels, Reader, Report,
    ci::{Tested, UNKNOWN_BRANCH},
    table::Mapping,
};
use reqwest::Url;
use serde::Serialize;

/// The launch that a job tested. Its fields are the parameters of the server's routes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Launch {
    /// Shared by its shards and re-runs.
    #[serde(rename = "launch")]
    pub id: String,
    /// What tells matrix jobs apart. It may be empty.
    pub environment: String,
    /// When it ran.
    pub time: Option<DateTime<Utc>>,
    /// The commit.
    pub commit: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// The pull request, whose launch counts as no main branch's.
    pub pull_request: Option<String>,
    /// Which re-run of the job this is, from 1.
    pub run_attempt: u32,
    /// The job's name, which its re-runs share.
    pub job: Option<String>,
    /// What tells this run of the job from its others, where CI does not count them.
    pub job_run: Option<String>,
    /// A link to the job.
    pub url: Option<String>,
    /// The team's own dimensions. Each is sent as one parameter `label`.
    #[serde(skip)]
    pub labels: Labels,
}

/// The flag that says where the tests ran.
#[derive(Args)]
pub struct Root {
    /// Where the repository was checked out when the tests ran [default: this checkout]
    #[arg(long, env = "FLAKEHOUSE_ROOT", value_name = "DIR")]
    root: Option<String>,
}

impl Root {
    /// The checkout that it names.
    pub fn checkout(&self) -> Checkout {
        let Some(root) = &self.root else { return Checkout::here() };
        // Another system's path, such as C:\shop, is nothing that this one can resolve.
        let local = std::path::absolute(root).ok().filter(|path| path.is_dir());
        Checkout::at(&local.map_or(root.clone(), |path| path.display().to_string()))
    }
}

/// What is not given comes from the CI system's variables, or from git.
#[derive(Args)]
pub struct Reports {
    /// Report files, folders or globs; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The launch's id, shared by its shards and re-runs [default: the CI run's, else a hash of the reports]
    #[arg(long, value_name = "ID")]
    launch: Option<String>,
    /// When the launch ran [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = time)]
    time: Option<DateTime<Utc>>,
    /// The commit that was tested
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// The branch that was tested
    #[arg(long)]
    branch: Option<String>,
    /// What tells matrix jobs of one launch apart, such as linux-py3.13 [default: what the CI system tells]
    #[arg(long, env = "FLAKEHOUSE_ENVIRONMENT")]
    environment: Option<String>,
    /// Which re-run of the CI job this is, from 1
    #[arg(long, value_name = "N")]
    run_attempt: Option<u32>,
    /// A link to the CI job
    #[arg(long)]
    url: Option<String>,
    /// A dimension of your own for every result, such as runner=spot
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<String>,
    /// The reports' format, if their content does not tell
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    root: Root,
    /// Go through this Flakehouse server, with the token in FLAKEHOUSE_TOKEN, and not to the store
    #[arg(long, env = "FLAKEHOUSE_SERVER", value_name = "URL", value_parser = address)]
    pub(crate) server: Option<Url>,
}

impl Reports {
    /// Reads the reports, and works out the launch that they are of.
    pub fn read(&self, mut reader: Reader) -> Result<(Launch, Report)> {
        (reader.format, reader.checkout) = (self.format, self.root.checkout());
        let mut report = reader.read_paths(&self.paths)?;
        let by_content =
            report.digest[..6].iter().fold("report-".into(), |id, byte| format!("{id}{byte:02x}"));
        let launch = self.launch(by_content)?;
        if self.branch.is_none() && launch.branch.as_deref() == Some(UNKNOWN_BRANCH) {
            report.note("the branch cannot be told here, so this launch counts as no main branch's; name it with --branch");
        }
        Ok((launch, report))
    }

    /// The launch, which has the `fallback` as its id outside CI.
    pub(crate) fn launch(&self, fallback: String) -> Result<Launch> {
        let Tested { job, pull_request, role, .. } = Tested::detect();
        Ok(Launch {
            id: self.launch.clone().or(job.launch_id).unwrap_or(fallback),
            environment: self
                .environment
                .clone()
                .filter(|name| !name.is_empty())
                .or(role.environment)
                .unwrap_or_default(),
            time: self.time,
            commit: self.commit.clone().or(job.commit_sha),
            branch: self.branch.clone().or(job.branch),
            pull_request,
            run_attempt: self.run_attempt.or(job.run_attempt).unwrap_or(1),
            job: role.name,
            job_run: role.run.filter(|_| self.run_attempt.is_none()),
            url: self.url.clone().or(job.url),
            labels: Labels::parse(&self.labels)?,
        })
    }
}

fn time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    Mapping::default().time(text).map_err(|_| "expected a date or time such as 2026-01-31T09:00:00Z")
}

pub(crate) fn address(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an http:// or https:// URL")
}

/// `base` with more segments.
pub(crate) fn beneath<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("a web address has a path").pop_if_empty().extend(segments);
    url
}
