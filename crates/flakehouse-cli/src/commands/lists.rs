//! `flaky` and `defects`: named queries, laid out for a terminal.

use anyhow::Result;
use clap::Args;
use flakehouse::render::table;

use super::sql::run_query;
use crate::app::{App, owned};
use crate::output::{case_name, count, minute, percent, text};

pub(super) const LEGEND: &str = ". passed   r passed on retry   X failed   - skipped; newest last";

pub(crate) async fn flaky(app: &App) -> Result<()> {
    let arguments = [("missed", "true")];
    if !app.is_plain() {
        return run_query(app, "flagged", &owned(&arguments)).await;
    }
    let rows = app.rows("flagged", &arguments).await?;
    if rows.is_empty() {
        return nothing(app, "No case is flagged, and none is flaky by its verdict.").await;
    }
    let columns = [
        ("verdict", false),
        ("flagged", false),
        ("score", true),
        ("passed", true),
        ("failed", true),
        ("last results", false),
        ("case", false),
    ];
    let mut listing = table(columns.into_iter().chain([("id", false)]));
    for row in &rows {
        let (passes, failures, id) = (text(row, "passes"), text(row, "failures"), text(row, "case_id"));
        listing.add_row([
            text(row, "verdict"),
            if row["flagged"] == true { "yes" } else { "no" }.into(),
            percent(row, "flaky_score"),
            passes,
            failures,
            strip(&text(row, "last_results")),
            case_name(row),
            id,
        ]);
    }
    let flagged = rows.iter().filter(|row| row["flagged"] == true).count();
    let missed = match rows.len() - flagged {
        0 => String::new(),
        more => format!(", and {more} more flaky by the verdict"),
    };
    app.print(format!("{}\n\n{} flagged{missed}.   {LEGEND}", listing.trim_fmt(), count(flagged, "case")))
}

/// Failures stand out from passes by shape, with no need for colour.
fn strip(results: &str) -> String {
    results.replace('P', ".").replace('R', "r").replace('F', "X")
}

#[derive(Args)]
pub(crate) struct Defects {
    /// Which defects to list
    #[arg(long, default_value = "open", value_parser = ["open", "closed", "false_positive", "all"])]
    pub(super) status: String,
}

impl Defects {
    pub(crate) async fn run(self, app: &App) -> Result<()> {
        let arguments =
            if self.status == "all" { Vec::new() } else { vec![("status", self.status.as_str())] };
        if !app.is_plain() {
            return run_query(app, "defects", &owned(&arguments)).await;
        }
        let rows = app.rows("defects", &arguments).await?;
        let kind = if self.status == "all" {
            "defect".into()
        } else {
            format!("{} defect", self.status.replace('_', " "))
        };
        if rows.is_empty() {
            let hint = if self.status == "open" {
                " `flakehouse defects --status all` lists past ones."
            } else {
                ""
            };
            return nothing(app, &format!("No {kind}s.{hint}")).await;
        }
        let has_issues = rows.iter().any(|row| row["issue_url"].is_string());
        let mut listing = table(
            ["defect", "status", "verdict", "opened", "closed", "title"]
                .into_iter()
                .chain(has_issues.then_some("issue"))
                .map(|name| (name, false)),
        );
        for row in &rows {
            let (opened, closed) = (minute(row, "opened_at"), minute(row, "closed_at"));
            listing.add_row(
                [
                    text(row, "defect_id"),
                    text(row, "status"),
                    text(row, "verdict"),
                    opened,
                    closed,
                    text(row, "title"),
                ]
                .into_iter()
                .chain(has_issues.then(|| text(row, "issue_url"))),
            );
        }
        app.print(format!("{}\n\n{}.", listing.trim_fmt(), count(rows.len(), &kind)))
    }
}

/// An empty list must not pass for good news when the store or the project is mistyped.
async fn nothing(app: &App, otherwise: &str) -> Result<()> {
    if app.project.version(0).await? > 0 {
        return app.print(otherwise);
    }
    let (project, store) = (app.project.name(), &app.location);
    app.print(format!(
        "The project {project:?} in {store:?} has no results yet: see `flakehouse ingest --help`."
    ))
}
