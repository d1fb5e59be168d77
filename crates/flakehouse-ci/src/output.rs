//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use flakehouse_reports::printable;
use serde_json::Value;

use crate::Stdout;

/// The exit codes, for `--help`.
pub const EXIT_CODES: &str = "Exit codes:
  0  done
  1  the gate blocks, `check` found damage, or `isolate` is undecided
  2  the command line is wrong
  3  a file, a name, a value or SQL is wrong; nothing was stored
  4  the store or the server failed; the command can be run again";

/// How many opened or closed defects are named one by one.
const LISTED: usize = 10;

/// Prints a line of the result.
pub fn print(text: impl Display) -> Result<()> {
    Ok(writeln!(Stdout, "{text}")?)
}

/// Prints a line that is no part of the result.
pub fn note(kind: &str, text: &str) {
    eprintln!("{kind}: {}", printable(text));
}

/// Prints an error, and gives its exit code.
pub fn fail(error: &anyhow::Error, may_pass: bool) -> ExitCode {
    eprintln!("error: {}", message(error));
    ExitCode::from(if may_pass { 4 } else { 3 })
}

/// An error and its causes, safe to print.
pub fn message(error: &anyhow::Error) -> String {
    // Library errors quote their causes, so a cause is added only if it says something new.
    let mut message = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    let lines: Vec<_> = message.lines().map(printable).collect();
    lines.join("\n")
}

/// Says what a command did: as the JSON object `done`, or in `words` and the defects that `done` has
/// as `opened` and `closed`.
pub fn summary(words: &str, done: &Value, as_json: bool) -> Result<()> {
    let list = |field: &str| done[field].as_array().map_or(&[][..], Vec::as_slice);
    list("warnings").iter().filter_map(Value::as_str).for_each(|warning| note("warning", warning));
    if as_json {
        return print(done);
    }
    print(printable(words))?;
    for (verb, defects) in [("Opened", list("opened")), ("Closed", list("closed"))] {
        if defects.len() > LISTED {
            print(format!(
                "{verb} {}: see `flakehouse defects --status all`.",
                count(defects.len(), "defect")
            ))?;
            continue;
        }
        for defect in defects {
            print(format!("{verb} {}  {}", text(defect, "defect_id"), text(defect, "title")))?;
        }
    }
    Ok(())
}

/// A field of a row, safe to print. Null is empty.
pub fn text(row: &Value, field: &str) -> String {
    match &row[field] {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into_owned(),
        other => other.to_string(),
    }
}

/// The last `most` lines of a row's `output` that are not blank, safe to print.
pub fn last_lines(row: &Value, most: usize) -> Vec<String> {
    let lines = lines(row, "output").collect::<Vec<_>>();
    lines[lines.len().saturating_sub(most)..].to_vec()
}

/// The lines of a row's field that are not blank, safe to print.
pub(crate) fn lines(row: &Value, field: &str) -> impl Iterator<Item = String> {
    let lines = row[field].as_str().unwrap_or_default().lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| printable(&line.replace('\t', "    ")).into_owned())
}

/// The suite and name of a row's case.
pub fn case_name(row: &Value) -> String {
    let parts = [text(row, "suite"), text(row, "name")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" › ")
}

/// A number and its noun: "1 case", "1,200 cases".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(number))
}
