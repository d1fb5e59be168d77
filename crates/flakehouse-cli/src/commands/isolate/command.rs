//! The command: it runs the search, says what that found, and keeps the finding with the case.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use flakehouse::render::{printable, shell_word};
use flakehouse::{Case, Decision, Experiment};
use flakehouse_ci::Host;
use itertools::Itertools;
use serde_json::json;

use super::history;
use super::lab::Lab;
use super::runners::{Choice, Selector, Test};
use super::search::{Finding, alone, search};
use crate::app::App;
use crate::commands::test_command::{Runner, TestCommand};
use crate::commands::triage::Signed;
use crate::output::count;

#[derive(Args)]
pub(crate) struct Isolate {
    /// The case's id, or a unique part of its name
    case: String,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    signed: Signed,
    #[command(flatten)]
    command: TestCommand,
}

impl Isolate {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let selector = Selector::new(self.choice, &self.command.words)?;
        let Case { case_id, suite, name, .. } = app.project.find_case(&self.case).await?;
        let paths = app.rows("case_summary", &[("case_id", &case_id)]).await?;
        let case =
            Test { suite, name, file: paths.first().and_then(|row| row["path"].as_str()).map(Into::into) };
        let mut lab = Lab::new(app, Runner::new(self.command)?, &selector, &case);

        let (mut found, mut is_exact) = (Finding::Luck, false);
        let fails_alone = alone(&mut lab).await?;
        if let Some(fails_alone) = fails_alone {
            let leads = history::leads(app, &selector, (&case_id, &case), fails_alone).await?;
            (found, is_exact) = (search(&mut lab, fails_alone, &leads.lists).await?, leads.are_exact);
        }
        let (same, other) =
            if fails_alone == Some(true) { ("failed", "passed") } else { ("passed", "failed") };
        let cleared = |finding: String| Experiment { finding, role: "", culprits: Vec::new(), command: None };
        let experiment = match found {
            Finding::Culprits { culprits, shuffle } => {
                let names = culprits.iter().map(|test| format!("\"{}\"", test.name)).join(" and ");
                let failing =
                    lab.command(if fails_alone == Some(true) { &[] } else { &culprits }, shuffle)?;
                Experiment {
                    finding: format!(
                        "Proved: it {other} each time after {names}, and {same} each time alone."
                    ),
                    role: if fails_alone == Some(true) { "setter" } else { "polluter" },
                    culprits: culprits.iter().map(|test| Case::new(&test.suite, &test.name)).collect(),
                    command: Some(failing.iter().map(|word| shell_word(word)).join(" ")),
                }
            }
            Finding::Luck if fails_alone.is_none() => {
                cleared("Order is not the cause: it both passed and failed alone.".into())
            }
            Finding::Luck if lab.has_strayed || !selector.takes_order() => {
                return undecided(
                    app,
                    "it both passed and failed with the same tests, whose order the runner chose",
                );
            }
            Finding::Luck => cleared(
                "Order is not the cause, or not the whole of it: it both passed and failed in one order."
                    .into(),
            ),
            Finding::Unmoved if is_exact && !lab.has_strayed => cleared(format!(
                "Order is not the cause: it {same} alone, and each time in the orders in which it last {other}."
            )),
            Finding::Unmoved => {
                let why = format!(
                    "it {same} in all {}, but no order in which it {other} could be run as it was",
                    count(lab.runs, "run")
                );
                return undecided(app, &why);
            }
            Finding::Diffuse => {
                return undecided(app, &format!("it {other} after many tests, and after no few of them"));
            }
        };

        show(app, &experiment)?;
        let command = experiment.command.as_deref().and_then(flakehouse_reports::stored_output);
        let decision = Decision::Isolated { case: case_id, experiment: Experiment { command, ..experiment } };
        // The runs were the work, so a store that may only be read does not undo it.
        if let Err(cause) = app.project.decide(&decision, &self.signed.signature()).await {
            app.note("warning", &format!("the finding was not stored: {cause}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn undecided(app: &App, why: &str) -> Result<ExitCode> {
    show(
        app,
        &Experiment { finding: format!("Undecided: {why}."), role: "", culprits: Vec::new(), command: None },
    )?;
    Ok(ExitCode::FAILURE)
}

fn show(app: &App, Experiment { finding, role, culprits, command }: &Experiment) -> Result<()> {
    if !app.is_plain() {
        app.note("finding", finding);
        let row = |other: &Case| json!({"role": role, "other_case_id": other.case_id, "other_suite": other.suite, "other_name": other.name, "command": command});
        let columns = ["role", "other_case_id", "other_suite", "other_name", "command"];
        return Host::print_rows(app, &columns, &culprits.iter().map(row).collect_vec());
    }
    app.print(printable(finding))?;
    culprits.iter().try_for_each(|other| app.print(printable(&format!("The {role}: {other}"))))?;
    command.iter().try_for_each(|command| app.print(format!("\nTo see it fail:\n\n  {}", printable(command))))
}
