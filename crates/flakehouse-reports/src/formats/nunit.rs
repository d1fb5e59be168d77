//! NUnit's XML, versions 2 and 3.

use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    input::Input,
    labels::Carried,
    number,
    output::Printed,
    syntax::xml::{Element, Xml},
    time,
};

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(root) = xml.root(&["test-run", "test-results", "test-suite"], Format::Nunit)? {
        cases.saw_text(root.get("start-time"));
        cases.saw_text(&format!("{} {}", root.get("date"), root.get("time")));
        let before = cases.shown();
        let is_filtered = read_suite(&mut xml, &root, &Carried::default(), cases)?;
        cases.counts_failures(before, root.count(&["failed", "failures", "errors"]));
        if root.count(&["invalid"]) > 0 {
            cases.run_error("the report counts tests that cannot be run");
        }
        // With --stoponerror, the tests after a failure are left out as a filter's are.
        if root.name == "test-run"
            && root.find("total").is_some()
            && !is_filtered
            && cases.failed_since(before)
        {
            cases.counts_tests(root.count(&["total"]) as usize, root.count(&["testcasecount"]));
        }
    }
    Ok(())
}

/// Tells whether the element has a filter.
fn read_suite(xml: &mut Xml<'_>, suite: &Element, outer: &Carried, cases: &mut Cases) -> Result<bool, Fault> {
    let (before, mut shared, mut why, mut is_filtered) = (cases.shown(), outer.clone(), String::new(), false);
    let (name, result) = (suite.first(&["fullname", "name"]), suite.get("result"));
    if suite.name == "test-suite" && suite.is("site", "TearDown") && result == "Failed" {
        // A failed set-up shows in the fixture's tests, but a failed teardown does not.
        cases.push(Case::outside(suite.get("fullname"), "", "OneTimeTearDown failed"))?;
    }
    while let Some(child) = xml.child(suite)? {
        match child.name.as_str() {
            "test-case" => {
                let mut case = read_case(xml, &child, cases)?;
                case.carried.inherit(&shared);
                if child.is("label", "Cancelled") || child.is("result", "Cancelled") {
                    cases.run_error("the run was cancelled");
                }
                cases.push(case).map_err(|cause| cause.at(child.line))?;
            }
            "properties" | "categories" => read_properties(xml, &child, &mut shared)?,
            "failure" | "reason" => why = xml.text(&child)?,
            "filter" => is_filtered = true,
            _ => is_filtered |= read_suite(xml, &child, &shared, cases)?,
        }
    }
    let failed = result.starts_with("Fail")
        || matches!(result, "Error" | "NotRunnable")
        || (result.is_empty() && suite.is("success", "false") && !suite.is("executed", "false"));
    if suite.is("label", "Cancelled") || result == "Cancelled" {
        cases.run_error("the run was cancelled");
    } else if failed && !cases.failed_since(before) {
        cases.run_error(&format!(
            "{} failed outside its tests. {why}",
            if name.is_empty() { "the run" } else { name }
        ));
    }
    Ok(is_filtered)
}

fn read_properties(xml: &mut Xml<'_>, list: &Element, carried: &mut Carried) -> Result<(), Fault> {
    while let Some(property) = xml.child(list)? {
        match property.get("name") {
            name if property.name == "category" => carried.tag(name),
            "Category" => carried.tag(property.get("value")),
            // NUnit's own, such as _PID
            name if name.starts_with('_') => {}
            name => carried.property(name, property.get("value")),
        }
    }
    Ok(())
}

fn read_case(xml: &mut Xml<'_>, test: &Element, cases: &Cases) -> Result<Case, Fault> {
    let status = status(test).map_err(|cause| cause.at(test.line))?;
    let (mut message, mut carried, mut output) = (String::new(), Carried::default(), Printed::default());
    while let Some(child) = xml.child(test)? {
        match child.name.as_str() {
            "failure" | "reason" if message.is_empty() => message = xml.text(&child)?,
            "properties" | "categories" => read_properties(xml, &child, &mut carried)?,
            "output" => xml.output(&child, &mut output)?,
            _ => {}
        }
    }
    let execution = Execution::new(status, number::seconds(test.first(&["duration", "time"])), &message)
        .ran(time::of_report(test.get("start-time")), "")
        .printed(&output.text(), cases);
    let name = test.get("name");
    // The full name has the fixture's arguments, which the class name lacks.
    let (suite, name) = match test.find("fullname") {
        Some(full) => {
            (full.strip_suffix(name).and_then(|s| s.strip_suffix('.')).unwrap_or(test.get("classname")), name)
        }
        None => split(name),
    };
    Ok(Case::new(suite, name, "", vec![execution]).labelled(carried))
}

/// Splits version 2's `Shop.Cart(1.5).Adds("a.b")` at the last dot outside brackets and before any space.
fn split(full: &str) -> (&str, &str) {
    let (mut depth, mut dot) = (0_usize, None);
    for (index, byte) in full.bytes().enumerate() {
        match byte {
            b'(' | b'<' | b'[' => depth += 1,
            b')' | b'>' | b']' => depth = depth.saturating_sub(1),
            b'.' if depth == 0 => dot = Some(index),
            b' ' if depth == 0 => break,
            _ => {}
        }
    }
    dot.map_or(("", full), |dot| (&full[..dot], &full[dot + 1..]))
}

fn status(test: &Element) -> Result<Status, Cause> {
    match (test.get("result"), test.get("label")) {
        _ if test.is("executed", "false") => Ok(Status::Skipped),
        ("", _) if test.is("success", "true") => Ok(Status::Passed),
        ("", _) if test.is("success", "false") => Ok(Status::Failed),
        ("Failed", "Error" | "Invalid") => Ok(Status::Error),
        ("Failed", "Cancelled") => Ok(Status::Aborted),
        ("Warning", _) => Ok(Status::Passed),
        ("NotRunnable", _) => Ok(Status::Skipped),
        (result, _) => result.parse(),
    }
}
