//! One job's part of the comment.

use flakehouse_reports::markdown::{code, owners, prose};
use flakehouse_reports::{Attempt, stored_output};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::body::{Entry, Job, Push};
use super::thread::variable;
use crate::Launch;
use crate::judgement::{Page, ruling};
use crate::launch::address;
use crate::output::{case_name, lines, text};

/// More rows than this cannot fit.
const ROWS: usize = 500;
const LETTERS: usize = 300;
const MESSAGE_LINES: usize = 3;
const HEADINGS: [&str; 5] =
    ["Broken by this change", "Already broken on main", "Passed only on retry", "Muted", "Known flakes"];

fn hash<'a>(parts: impl IntoIterator<Item = &'a str>) -> u32 {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([31]));
    let hash = hash.finalize();
    u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])
}

/// The pull request's head as the job was told it. What is tested may be a merge, which changes when its base does.
pub(super) fn tested_head() -> Option<String> {
    let event = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    let event: Value = event.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    let head = event["pull_request"]["head"]["sha"].as_str().map(String::from);
    head.or_else(|| variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")).or_else(|| variable("CI_COMMIT_SHA"))
}

pub(super) fn entry(
    project: &str,
    launch: &Launch,
    tested: Option<&str>,
    ran: &[Attempt],
    page: &Page<'_>,
) -> Entry {
    let [workflow, file, matrix] = ["GITHUB_WORKFLOW", "GITHUB_WORKFLOW_REF", "FLAKEHOUSE_MATRIX"]
        .map(|name| variable(name).unwrap_or_default());
    let run = variable("GITHUB_RUN_ID").or_else(|| variable("CI_PIPELINE_ID"));
    let run = run.and_then(|id| id.parse().ok()).unwrap_or(0);
    let commit = tested.or(launch.commit.as_deref()).unwrap_or_default();
    let commit = commit.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let cases = || ran.iter().map(|attempt| hash([&*attempt.suite, &attempt.name]));
    // Older versions of GitLab do not count re-runs, but a later job has a greater id.
    let rerun = launch.job_run.as_ref().and_then(|id| id.parse::<u64>().ok());
    let job = launch.job.as_deref().unwrap_or_default();
    let lines = section(project, launch, page);
    let case = |row: &Value| hash(["suite", "name"].map(|field| row[field].as_str().unwrap_or_default()));
    Entry {
        push: Push { commit, run, is_head: false },
        job: Job {
            name: hash([project, &workflow, &file, job, &launch.environment, &matrix]),
            run: (run, rerun.unwrap_or(launch.run_attempt.into())),
            case: page.judgement.failures.first().map(case).or_else(|| cases().next()),
            text: hash(lines.iter().map(String::as_str)),
            passed: page.judgement.passed,
        },
        lines,
        cases: cases().collect(),
    }
}

fn section(project: &str, launch: &Launch, page: &Page<'_>) -> Vec<String> {
    let (errors, failures) = (&page.judgement.run_errors, &page.judgement.failures);
    if page.judgement.passed && failures.is_empty() {
        return Vec::new();
    }
    let names = [project, launch.job.as_deref().unwrap_or_default(), &launch.environment];
    let names = names.into_iter().filter(|name| !["", "default"].contains(name)).map(|name| code(name, 80));
    let log = launch.url.as_deref().and_then(|url| address(url).ok()).map(|url| format!("[log](<{url}>)"));
    let title: Vec<_> = [page.headline()].into_iter().chain(names).chain(log).collect();
    let mut lines = vec![format!("#### {}", title.join(" · "))];
    lines.extend(
        page.no_history
            .iter()
            .map(|_| "**The project has no other launch, so nothing can be excused.**".into()),
    );
    lines.extend(errors.iter().take(ROWS).map(|error| format!("- **blocks** {}", code(error, 2 * LETTERS))));
    for (place, heading) in HEADINGS.into_iter().enumerate() {
        let mut rows = failures.iter().take(ROWS).filter(|row| group(row) == place).peekable();
        lines.extend(rows.peek().map(|_| format!("**{heading}**")));
        lines.extend(rows.map(|row| item(page, row)));
    }
    lines
}

/// The row's place among the [`HEADINGS`].
fn group(row: &Value) -> usize {
    match row["blame"].as_str() {
        _ if row["new_flake"] == true => 2,
        _ if row["muted_until"].is_string() => 3,
        Some("flake") => 4,
        Some("already_broken") => 1,
        _ => 0,
    }
}

fn item(page: &Page<'_>, row: &Value) -> String {
    let name = code(&case_name(row), LETTERS);
    let link = page.link(row).map_or(String::new(), |url| format!(" · [history](<{url}>)"));
    let owners =
        row["owners"].as_str().map_or(String::new(), |names| format!(" · owned by {}", owners(names)));
    let message = lines(row, "message").take(MESSAGE_LINES).collect::<Vec<_>>().join(" ");
    // The host hides a job's secrets in its log, but not in what it posts.
    let message =
        stored_output(&message).map_or(String::new(), |text| format!("<br>{}", code(&text, LETTERS)));
    format!(
        "- **{}** {name}{owners}{link}<br>{}{message}",
        ruling(row),
        prose(&text(row, "reason"), 2 * LETTERS)
    )
}
