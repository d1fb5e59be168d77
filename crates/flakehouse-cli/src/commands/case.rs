//! `case`: one case, and the decisions about it.

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::Subcommand;
use flakehouse::render::table;
use flakehouse::{Decision, Launch};
use flakehouse_reports::Status;
use serde_json::Value;

use super::triage::Signed;
use crate::app::App;
use crate::output::{case_name, last_lines, minute, percent, text};

/// How much of a failure's output a terminal shows.
const OUTPUT_LINES: usize = 20;

/// A case is named by its id, or by a part of its name that no other has.
#[derive(Subcommand)]
pub(crate) enum Case {
    /// Show a case's scores, why it is or is not flagged, and its last runs
    Show {
        /// The case's id, or a unique part of its name
        case: String,
        /// How many runs to list
        #[arg(long, default_value_t = 10, value_name = "N")]
        runs: u32,
    },
    /// Unflag a case, close its defect, and stop checking it
    Archive {
        case: String,
        #[command(flatten)]
        signed: Signed,
    },
    /// Check an archived case again, from its next upload
    Restore {
        case: String,
        #[command(flatten)]
        signed: Signed,
    },
    /// Put a case first in the order to fix
    Critical {
        case: String,
        /// Take the mark away
        #[arg(long)]
        off: bool,
        #[command(flatten)]
        signed: Signed,
    },
    /// Say that a case is fixed; `query fix_checks` then shows whether its runs bear that out
    Fixed {
        case: String,
        /// The first commit on a main branch that has the fix [default: every run from now on has it]
        #[arg(long, value_name = "SHA")]
        commit: Option<String>,
        #[command(flatten)]
        signed: Signed,
    },
    /// Have the gate excuse a case for a while. It still runs and counts
    Mute {
        case: String,
        /// When the mute ends, in 90 days at most [default: in 14 days]
        #[arg(long, value_name = "DATE", value_parser = crate::options::time)]
        until: Option<DateTime<Utc>>,
        #[command(flatten)]
        signed: Signed,
    },
    /// End a case's mute
    Unmute {
        case: String,
        #[command(flatten)]
        signed: Signed,
    },
    /// Carry a case's history over a rename
    Alias {
        old: String,
        new: String,
        #[command(flatten)]
        signed: Signed,
    },
    /// Record a result that you obtained by hand
    Record {
        case: String,
        /// passed, failed or skipped
        status: Status,
        /// The launch to add it to [default: a new one]
        #[arg(long, value_name = "ID")]
        launch: Option<String>,
        /// When the test was run [default: now]
        #[arg(long, value_name = "RFC3339", value_parser = crate::options::time)]
        time: Option<DateTime<Utc>>,
        /// The commit that was tested
        #[arg(long, value_name = "SHA")]
        commit: Option<String>,
        /// The branch that was tested
        #[arg(long)]
        branch: Option<String>,
        /// Where it was tested
        #[arg(long)]
        environment: Option<String>,
        #[command(flatten)]
        signed: Signed,
    },
}

impl Case {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let (decision, signed, words) = match self {
            Self::Show { case, runs } => return show(app, &case, runs).await,
            Self::Archive { case, signed } => (Decision::Archive { case }, signed, "Archived"),
            Self::Restore { case, signed } => (Decision::Restore { case }, signed, "Restored"),
            Self::Critical { case, off, signed } => {
                let words = if off { "No longer critical:" } else { "Marked critical:" };
                (Decision::Critical { case, critical: !off }, signed, words)
            }
            Self::Fixed { case, commit, signed } => {
                let id = app.project.find_case(&case).await?.case_id;
                signed.decide(app, Decision::Fixed { case: id.clone(), commit }, "Recorded a fix of").await?;
                let checks = if app.is_plain() {
                    app.rows("fix_checks", &[("case_id", &id)]).await?
                } else {
                    Vec::new()
                };
                return checks.iter().try_for_each(|check| app.print(fix(check)));
            }
            Self::Mute { case, until, signed } => {
                let id = app.project.find_case(&case).await?.case_id;
                signed.decide(app, Decision::Mute { case: id.clone(), until }, "Muted").await?;
                let mutes =
                    if app.is_plain() { app.rows("mutes", &[("case_id", &id)]).await? } else { Vec::new() };
                return mutes.iter().try_for_each(|row| app.print(mute(row)));
            }
            Self::Unmute { case, signed } => (Decision::Unmute { case }, signed, "Unmuted"),
            Self::Alias { old, new, signed } => {
                (Decision::Alias { old, new }, signed, "Carried over the history of")
            }
            Self::Record { case, status, launch, time, commit, branch, environment, signed } => {
                let mut launch = Launch::new(launch.unwrap_or_default());
                (launch.time, launch.commit_sha, launch.branch) = (time, commit, branch);
                launch.environment = environment.unwrap_or_default();
                (
                    Decision::ManualResult { case, status, launch: Some(launch) },
                    signed,
                    "Recorded a result of",
                )
            }
        };
        signed.decide(app, decision, words).await
    }
}

async fn show(app: &App, case: &str, runs: u32) -> Result<()> {
    let id = app.project.find_case(case).await?.case_id;
    let (by_id, listed) = ([("case_id", id.as_str())], runs as usize);
    let (found, identity, fixes, mutes, defects, mut runs) = futures::try_join!(
        app.rows("case", &by_id),
        app.rows("case_summary", &by_id),
        app.rows("fix_checks", &by_id),
        app.rows("mutes", &by_id),
        app.rows("defects", &by_id),
        app.rows("case_history", &by_id)
    )?;
    let mut case = found
        .into_iter()
        .next()
        .context("none of the case's runs counts, so it has no score; see the setting `branches`")?;
    for field in ["path", "owners", "issue_url"] {
        case[field] = identity.first().map_or(Value::Null, |row| row[field].clone());
    }
    case["fix"] = fixes.into_iter().next().into();
    case["mute"] = mutes.into_iter().next().into();
    let printed = runs.iter().find(|run| run["output"].is_string()).cloned();
    let verdict = super::verdict::load(app, &id, runs.iter().any(super::verdict::has_place)).await?;
    runs.truncate(listed);
    case["output"] = printed.as_ref().map_or(Value::Null, |run| run["output"].clone());
    if !app.is_plain() {
        case["verdict"] = verdict;
        (case["defects"], case["runs"]) = (defects.into(), runs.into());
        return app.print(Value::from(vec![case]));
    }

    let marks = ["archived", "critical"].into_iter().filter(|mark| case[mark] == true);
    let marks: String = marks.map(|mark| format!("  ({mark})")).collect();
    app.print(format!("{}\n{id}{marks}\n", case_name(&case)))?;
    let flagged = if case["flagged"] == true { "Flagged." } else { "Not flagged." };
    app.print(format!("{flagged} {}", text(&case, "why")))?;
    app.print(format!(
        "Flaky score {}, flake rate {}, retry burden {}. Last seen {}.",
        percent(&case, "flaky_score"),
        percent(&case, "flake_rate"),
        percent(&case, "retry_burden"),
        minute(&case, "last_seen_at"),
    ))?;
    if let Some(latest) = defects.first() {
        let (id, status, opened) =
            (text(latest, "defect_id"), text(latest, "status"), minute(latest, "opened_at"));
        app.print(format!("Defect {id} is {status}; opened {opened}, {} in all.", defects.len()))?;
    }
    for (words, field) in [("Owners", "owners"), ("Issue", "issue_url")]
        .into_iter()
        .filter(|(_, field)| case[field].is_string())
    {
        app.print(format!("{words}: {}", text(&case, field)))?;
    }
    if case["fix"].is_object() {
        app.print(fix(&case["fix"]))?;
    }
    if case["mute"].is_object() {
        app.print(mute(&case["mute"]))?;
    }
    if !verdict.is_null() {
        app.print(format!("\n{}", super::verdict::describe(&verdict)))?;
    }
    if let Some(run) = &printed {
        let lines = last_lines(run, OUTPUT_LINES).join("\n  ");
        app.print(format!(
            "\nWhen it failed in launch {}, its output ended with:\n  {lines}",
            text(run, "launch_id")
        ))?;
    }
    app.print(format!("\n{}", history(&runs)))
}

fn fix(check: &Value) -> String {
    let [status, reason] = ["status", "reason"].map(|field| text(check, field));
    let [before, after] = ["rate_before", "rate_after"].map(|field| percent(check, field));
    format!("Fix: {status}. {reason} Failure rate before: {before}; since: {after}.")
}

fn mute(row: &Value) -> String {
    let note = if row["note"].is_string() { format!(": {}", text(row, "note")) } else { ".".into() };
    format!("Muted by {} until {} UTC{note}", text(row, "author"), minute(row, "until"))
}

fn history(runs: &[Value]) -> String {
    let columns = [("time", false), ("launch", false), ("result", false), ("retries", true), ("score", true)];
    let mut listing = table(columns.into_iter().chain([("message", false)]));
    for run in runs {
        let result = if run["flaky_run"] == true { "passed on retry".into() } else { text(run, "status") };
        let launch = format!("{} {}", text(run, "launch_id"), text(run, "environment"));
        let message = run["message"].as_str().and_then(|message| message.lines().next()).unwrap_or_default();
        let message = console::truncate_str(&flakehouse::render::printable(message), 60, "…").into_owned();
        listing.add_row([
            minute(run, "launch_time"),
            launch,
            result,
            text(run, "retries"),
            percent(run, "flaky_score"),
            message,
        ]);
    }
    listing.trim_fmt()
}
