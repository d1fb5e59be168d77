//! Visual Studio's TRX. Results come first, and the definitions that name their classes later.

use std::collections::HashMap;

use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    number,
    output::Printed,
    syntax::xml::{Element, Xml},
    time,
};

struct Row {
    test_id: String,
    name: String,
    /// Results are listed in no fixed order, and namesakes need one.
    order: (Option<u32>, String),
    execution: Execution,
}

/// A result that has rows is counted too, by some versions.
#[derive(Default)]
struct Results {
    rows: Vec<Row>,
    all: usize,
    failed: u64,
}

/// What `<ResultSummary>` says.
#[derive(Default)]
struct Summary {
    outcome: String,
    total: u64,
    failed: u64,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(run) = xml.root(&["TestRun"], Format::Trx)? {
        let (before, mut results, mut summary) = (cases.shown(), Results::default(), Summary::default());
        let mut definitions = HashMap::new();
        while let Some(child) = xml.child(&run)? {
            match child.name.as_str() {
                "Times" => cases.saw_text(child.first(&["start", "creation"])),
                "Results" => read_results(&mut xml, &child, &mut results, cases)?,
                "TestDefinitions" => read_definitions(&mut xml, &child, &mut definitions, cases)?,
                "ResultSummary" => summary = read_summary(&mut xml, &child, cases)?,
                _ => {}
            }
        }
        results.rows.sort_by(|a, b| a.order.cmp(&b.order));
        for row in results.rows {
            let (class, carried) = definitions.get(&row.test_id).cloned().unwrap_or_default();
            let case = Case::new(&class, identity::within(&class, &row.name), "", vec![row.execution]);
            cases.push(case.labelled(carried))?;
        }
        cases.counts_tests(results.all, summary.total);
        cases.shows_failures(results.failed, summary.failed);
        match summary.outcome.as_str() {
            "Failed" | "Error" => cases.says_failed(before, "that the run failed"),
            outcome @ ("Aborted"
            | "Timeout"
            | "Disconnected"
            | "InProgress"
            | "PassedButRunAborted"
            | "NotRunnable") => {
                cases.run_error(&format!("the run's outcome is {outcome}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_summary(xml: &mut Xml<'_>, element: &Element, cases: &mut Cases) -> Result<Summary, Fault> {
    let mut summary = Summary { outcome: element.get("outcome").to_owned(), ..Summary::default() };
    while let Some(part) = xml.descendant(element)? {
        match (part.name.as_str(), part.get("outcome")) {
            ("Counters", _) => {
                summary.total = part.count(&["total"]);
                summary.failed = part.count(&["failed", "error", "timeout", "aborted"]);
            }
            ("RunInfo", "Error" | "Failed" | "Aborted" | "Timeout") => {
                let text = xml.text(&part)?;
                // xUnit repeats each failure here, and the testing platform its exit status for them.
                if !text.trim_end().ends_with("[FAIL]") && !text.contains("indicates failure: '2'") {
                    cases.run_error(&text);
                }
            }
            _ => {}
        }
    }
    Ok(summary)
}

fn read_results(
    xml: &mut Xml<'_>,
    list: &Element,
    results: &mut Results,
    cases: &mut Cases,
) -> Result<(), Fault> {
    while let Some(result) = xml.child(list)? {
        let status = status(result.get("outcome")).map_err(|cause| cause.at(result.line))?;
        if matches!(result.get("outcome"), "PassedButRunAborted" | "InProgress") {
            cases.run_error("the run was aborted");
        }
        results.all += 1;
        results.failed += u64::from(status.is_failure());
        let first_inner = results.rows.len();
        let (mut message, mut output) = (String::new(), Printed::default());
        while let Some(child) = xml.child(&result)? {
            if child.name == "InnerResults" {
                read_results(xml, &child, results, cases)?;
            }
            while let Some(part) = xml.child(&child)? {
                match part.name.as_str() {
                    "ErrorInfo" => message = xml.text(&part)?,
                    "StdOut" | "StdErr" => xml.output(&part, &mut output)?,
                    _ => {}
                }
            }
        }
        // Data rows stand in for their parent, unless it alone failed.
        let inner = &results.rows[first_inner..];
        if inner.is_empty()
            || (status.is_failure() && !inner.iter().any(|row| row.execution.status.is_failure()))
        {
            let row = Row {
                test_id: result.get("testId").to_owned(),
                name: result.get("testName").to_owned(),
                order: (result.get("dataRowInfo").parse().ok(), result.get("startTime").to_owned()),
                execution: Execution::new(status, number::clock(result.get("duration")), &message)
                    .ran(time::of_report(result.get("startTime")), "")
                    .printed(&output.text(), cases),
            };
            let texts = row.test_id.len() + row.name.len() + row.order.1.len();
            cases.hold(texts + 2 * row.execution.bytes()).map_err(|cause| cause.at(result.line))?;
            results.rows.push(row);
        }
    }
    Ok(())
}

/// Finds the class and the labels of each test's id.
fn read_definitions(
    xml: &mut Xml<'_>,
    list: &Element,
    definitions: &mut HashMap<String, (String, Carried)>,
    cases: &mut Cases,
) -> Result<(), Fault> {
    while let Some(definition) = xml.child(list)? {
        let (mut class, mut carried, mut key) = (String::new(), Carried::default(), String::new());
        while let Some(part) = xml.descendant(&definition)? {
            match (part.name.as_str(), part.find("className")) {
                (_, Some(name)) => {
                    // MSTest 1 adds the assembly and its version.
                    let end = name.find(", ").filter(|_| name.contains("Version=")).unwrap_or(name.len());
                    name[..end].clone_into(&mut class);
                    cases.module = cases.module.take().or_else(|| part.find("codeBase").map(String::from));
                }
                ("TestCategoryItem", _) => carried.tag(part.get("TestCategory")),
                ("Owner", _) => carried.property("owner", part.get("name")),
                ("Key", _) => key = xml.text(&part)?,
                ("Value", _) => carried.property(&key, &xml.text(&part)?),
                _ => {}
            }
        }
        let id = definition.get("id").to_owned();
        cases.hold(id.len() + class.len() + carried.labels.bytes() + 4 * size_of::<String>())?;
        definitions.insert(id, (class, carried));
    }
    Ok(())
}

fn status(outcome: &str) -> Result<Status, Cause> {
    match outcome {
        "Completed" | "Warning" | "PassedButRunAborted" => Ok(Status::Passed),
        // The attribute is left out when it has its default, which is Error.
        "" | "Disconnected" => Ok(Status::Error),
        "InProgress" => Ok(Status::Aborted),
        "NotRunnable" => Ok(Status::Skipped),
        other => other.parse(),
    }
}
