//! What the gate is asked and what it answers, and how that is shown.

use clap::Args;
use flakehouse_reports::printable;
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::launch::beneath;
use crate::output::{case_name, count, last_lines, lines, text};

/// The failures that a job summary lists, and the letters of a cell. GitHub refuses a summary over 1 MiB.
const MARKDOWN_ROWS: usize = 200;
const MARKDOWN_LETTERS: usize = 500;
/// The lines that are shown of a message, and of the end of the output.
const MESSAGE_LINES: usize = 5;

/// What passes the gate.
#[derive(Args, Debug)]
#[non_exhaustive]
pub struct Rules {
    /// Whose failures pass: flake, already_broken (main fails the same way, and this is a side branch), or both
    #[arg(long, value_name = "BLAME,…", value_delimiter = ',', default_value = "flake",
        value_parser = ["flake", "already_broken"], hide_possible_values = true)]
    pub excuse: Vec<String>,
    /// Block a case that passes only on a retry and is no known flake, which otherwise gets a warning
    #[arg(long)]
    pub fail_on_new_flake: bool,
}

impl Rules {
    pub(crate) fn parameters(&self) -> [(&str, String); 2] {
        [("excuse", self.excuse.join(",")), ("fail_on_new_flake", self.fail_on_new_flake.to_string())]
    }
}

/// The answer of the server's gate route.
#[derive(Debug, Default, Deserialize)]
pub struct Judgement {
    pub(crate) passed: bool,
    pub(crate) earlier_launches: u64,
    pub(crate) run_errors: Vec<String>,
    #[serde(default)]
    pub(crate) unrun_cases: Vec<Value>,
    pub(crate) columns: Vec<String>,
    pub(crate) failures: Vec<Value>,
}

/// A judgement, for a person.
pub(crate) struct Page<'a> {
    pub(crate) judgement: &'a Judgement,
    pub(crate) no_history: Option<String>,
    /// The address under which the dashboard has its cases.
    pub(crate) cases: Option<Url>,
}

impl Page<'_> {
    pub(crate) fn headline(&self) -> String {
        let Judgement { passed, run_errors, unrun_cases, failures, .. } = self.judgement;
        let (new_flakes, failures): (Vec<_>, Vec<_>) =
            failures.iter().partition(|row| row["new_flake"] == true);
        let blocking = failures.iter().filter(|row| row["excused"] != true).count();
        let broken = failures.iter().filter(|row| row["blame"] == "already_broken").count();
        let muted = failures.iter().filter(|row| row["muted_until"].is_string()).count();
        let failed = count(failures.len(), "failure");
        let mut parts = Vec::new();
        parts.extend(match unrun_cases.len() {
            0 => (!run_errors.is_empty()).then(|| "the run has an error outside its tests".to_owned()),
            cases => Some(format!("{} did not run", count(cases, "case"))),
        });
        parts.extend(match (failures.len(), blocking, broken) {
            (0, ..) => (*passed && new_flakes.is_empty()).then(|| "nothing failed".to_owned()),
            (all, 0, _) if muted == all => Some(format!("{failed}, muted")),
            (_, 0, _) if muted > 0 => Some(format!("{failed}, {muted} muted and the rest not this change's")),
            (_, 0, 0) => Some(format!("{failed}, all known flakes")),
            (_, 0, _) => Some(format!("{failed}, none of them this change's")),
            _ => Some(format!("{blocking} of {failed} not excused")),
        });
        parts.extend(
            (!new_flakes.is_empty())
                .then(|| format!("{} passed only on retry", count(new_flakes.len(), "new flake"))),
        );
        let ruling = match passed {
            true if new_flakes.is_empty() => "passed",
            true => "passed, with a warning",
            false => "failed",
        };
        format!("Gate {ruling}: {}.", parts.join("; "))
    }

    pub(crate) fn link(&self, row: &Value) -> Option<Url> {
        Some(beneath(self.cases.as_ref()?, [row["case_id"].as_str()?]))
    }

    pub(crate) fn plain(&self) -> String {
        let mut page = String::new();
        for error in &self.judgement.run_errors {
            page += &format!("blocks   {}\n\n", printable(error));
        }
        for row in &self.judgement.failures {
            let why = format!("{}, was {}. {}", blame(row), text(row, "verdict"), text(row, "reason"));
            let message = lines(row, "message").take(MESSAGE_LINES).map(|line| format!("| {line}"));
            let output = last_lines(row, MESSAGE_LINES).into_iter().map(|line| format!("> {line}"));
            let details: Vec<_> = [why]
                .into_iter()
                .chain(message)
                .chain(output)
                .chain(self.link(row).map(String::from))
                .collect();
            page += &format!(
                "{:7}  {}\n         {}\n\n",
                ruling(row),
                case_name(row),
                details.join("\n         ")
            );
        }
        page + &self.headline()
    }

    pub(crate) fn markdown(&self) -> String {
        let Judgement { run_errors, failures, .. } = self.judgement;
        let mut page: String =
            self.no_history.iter().map(|text| format!("> **{}**\n\n", escaped(text))).collect();
        page += &format!("### {}\n\n", self.headline());
        for error in run_errors.iter().take(MARKDOWN_ROWS) {
            page += &format!("- {}\n\n", escaped(error));
        }
        let has_output = failures.iter().any(|row| row["output"].is_string());
        if !failures.is_empty() {
            let (title, rule) = if has_output { (" end of output |", "---|") } else { ("", "") };
            page += &format!(
                "| gate | case | earlier verdict | blame | why | message |{title}\n|---|---|---|---|---|---|{rule}\n"
            );
        }
        for row in failures.iter().take(MARKDOWN_ROWS) {
            let name = escaped(&case_name(row));
            let name = self.link(row).map_or(name.clone(), |url| format!("[{name}](<{url}>)"));
            let message = lines(row, "message").take(MESSAGE_LINES).collect::<Vec<_>>().join(" ");
            let output = has_output.then(|| last_lines(row, MESSAGE_LINES).join(" "));
            let cells =
                [text(row, "verdict"), blame(row), text(row, "reason"), message].into_iter().chain(output);
            let cells: Vec<_> = cells.map(|cell| escaped(&cell)).collect();
            page += &format!("| {} | {name} | {} |\n", ruling(row), cells.join(" | "));
        }
        if failures.len() > MARKDOWN_ROWS {
            page += &format!("\nAnd {} more.\n", failures.len() - MARKDOWN_ROWS);
        }
        page + "\n"
    }
}

pub(crate) fn ruling(row: &Value) -> &'static str {
    match (row["excused"] == true, row["new_flake"] == true) {
        (true, true) => "warning",
        (true, false) if row["muted_until"].is_string() => "muted",
        (true, false) => "excused",
        (false, _) => "blocks",
    }
}

fn blame(row: &Value) -> String {
    text(row, "blame").replace('_', " ")
}

/// Test names and messages are text, never markup.
fn escaped(text: &str) -> String {
    let escape = |letter: char| (letter.is_ascii_punctuation() && letter != ',').then_some('\\');
    printable(text)
        .chars()
        .take(MARKDOWN_LETTERS)
        .flat_map(|letter| escape(letter).into_iter().chain([letter]))
        .collect()
}
