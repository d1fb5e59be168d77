//! xUnit.net's XML.
//!
//! A theory's rows are one case. xUnit names a row after its values, such as `DateTime.Now`, so a
//! row's name need not be the same in the next run.

use indexmap::IndexMap;

use crate::{
    Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    message, number,
    syntax::xml::{Element, Xml},
};

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(root) = xml.root(&["assemblies", "assembly"], Format::Xunit)? {
        if root.name == "assembly" {
            read_assembly(&mut xml, &root, cases)?;
            continue;
        }
        while let Some(element) = xml.descendant(&root)? {
            if element.name == "assembly" {
                read_assembly(&mut xml, &element, cases)?;
            }
        }
    }
    Ok(())
}

fn read_assembly(xml: &mut Xml<'_>, assembly: &Element, cases: &mut Cases) -> Result<(), Fault> {
    saw_start(assembly, cases);
    let mut theories = IndexMap::<_, Case>::new();
    while let Some(element) = xml.descendant(assembly)? {
        let at_line = |cause: crate::Cause| cause.at(element.line);
        match element.name.as_str() {
            "test" if is_row(&element) => {
                let row = read_test(xml, &element)?;
                cases.hold(2 * row.bytes()).map_err(at_line)?;
                theories
                    .entry((row.suite.clone(), row.name.clone()))
                    .and_modify(|theory| add_row(&mut theory.executions[0], &row.executions[0]))
                    .or_insert(row);
            }
            "test" => cases.push(read_test(xml, &element)?).map_err(at_line)?,
            // The clean-up of a class, collection or assembly failed.
            "error" => cases.push(Case::outside(element.get("name"), "", &xml.text(&element)?))?,
            _ => {}
        }
    }
    Ok(theories.into_values().try_for_each(|theory| cases.push(theory))?)
}

fn is_row(test: &Element) -> bool {
    test.get("name").ends_with(')') && !test.get("method").is_empty()
}

/// A theory fails with any row, and has the message of each that fails.
fn add_row(theory: &mut Execution, row: &Execution) {
    let gravity = |status: &Status| (status.is_failure(), *status == Status::Passed);
    theory.status = std::cmp::max_by_key(row.status, theory.status, gravity);
    theory.duration_ms = theory.duration_ms.into_iter().chain(row.duration_ms).reduce(i64::saturating_add);
    let messages: Vec<_> = theory.message.as_deref().into_iter().chain(row.message.as_deref()).collect();
    theory.message = message::clean(&messages.join("\n"));
}

fn saw_start(assembly: &Element, cases: &mut Cases) {
    match assembly.find("start-rtf") {
        Some(start) => cases.saw_text(start),
        None => cases.saw_text(&format!("{} {}", assembly.get("run-date"), assembly.get("run-time"))),
    }
}

fn read_test(xml: &mut Xml<'_>, test: &Element) -> Result<Case, Fault> {
    let status = test.get("result").parse().map_err(|cause: crate::Cause| cause.at(test.line))?;
    let (class, mut message) = (test.get("type"), xml.text_of_child(test, &["failure"])?);
    let mut name = identity::within(class, test.get("name"));
    if is_row(test) {
        (name, message) = (test.get("method"), format!("{name}: {}", message.trim_start()));
    }
    let execution = Execution::new(status, number::seconds(test.get("time")), &message);
    Ok(Case::new(class, name, test.get("source-file"), vec![execution]))
}
