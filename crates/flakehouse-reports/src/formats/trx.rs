//! Visual Studio's TRX. Results come first, and the definitions that name their classes later.

use std::collections::HashMap;

use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    number,
    syntax::xml::{Element, Xml},
};

struct Row {
    test_id: String,
    name: String,
    /// Results are listed in no fixed order, and namesakes need one.
    order: (Option<u32>, String),
    execution: Execution,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(run) = xml.root(&["TestRun"], Format::Trx)? {
        let mut rows = Vec::new();
        let mut classes = HashMap::new();
        while let Some(child) = xml.child(&run)? {
            match child.name.as_str() {
                "Times" => cases.saw_text(child.first(&["start", "creation"])),
                "Results" => read_results(&mut xml, &child, &mut rows, cases)?,
                "TestDefinitions" => read_classes(&mut xml, &child, &mut classes, cases)?,
                _ => {}
            }
        }
        rows.sort_by(|a, b| a.order.cmp(&b.order));
        for row in rows {
            let class = classes.get(&row.test_id).map_or("", String::as_str);
            cases.push(Case::new(class, identity::within(class, &row.name), "", vec![row.execution]))?;
        }
    }
    Ok(())
}

fn read_results(xml: &mut Xml<'_>, list: &Element, rows: &mut Vec<Row>, cases: &Cases) -> Result<(), Fault> {
    while let Some(result) = xml.child(list)? {
        let status = status(result.get("outcome")).map_err(|cause| cause.at(result.line))?;
        let first_inner = rows.len();
        let mut message = String::new();
        while let Some(child) = xml.child(&result)? {
            if child.name == "InnerResults" {
                read_results(xml, &child, rows, cases)?;
            }
            while let Some(part) = xml.child(&child)? {
                if part.name == "ErrorInfo" {
                    message = xml.text(&part)?;
                }
            }
        }
        // Data rows stand in for their parent, unless it alone failed.
        let inner = &rows[first_inner..];
        if inner.is_empty()
            || (status.is_failure() && !inner.iter().any(|row| row.execution.status.is_failure()))
        {
            let row = Row {
                test_id: result.get("testId").to_owned(),
                name: result.get("testName").to_owned(),
                order: (result.get("dataRowInfo").parse().ok(), result.get("startTime").to_owned()),
                execution: Execution::new(status, number::clock(result.get("duration")), &message),
            };
            let texts = row.test_id.len() + row.name.len() + row.order.1.len();
            cases.hold(texts + 2 * row.execution.bytes()).map_err(|cause| cause.at(result.line))?;
            rows.push(row);
        }
    }
    Ok(())
}

fn read_classes(
    xml: &mut Xml<'_>,
    list: &Element,
    classes: &mut HashMap<String, String>,
    cases: &Cases,
) -> Result<(), Fault> {
    while let Some(definition) = xml.child(list)? {
        while let Some(method) = xml.child(&definition)? {
            if let Some(class) = method.find("className") {
                // MSTest 1 adds the assembly and its version.
                let end = class.find(", ").filter(|_| class.contains("Version=")).unwrap_or(class.len());
                cases.hold(definition.get("id").len() + end + 4 * size_of::<String>())?;
                classes.insert(definition.get("id").to_owned(), class[..end].to_owned());
            }
        }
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
