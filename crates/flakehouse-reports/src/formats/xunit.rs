//! xUnit.net's XML.

use crate::{
    Cause, Format,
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
    cases.module = cases.module.take().or_else(|| assembly.find("name").map(String::from));
    match assembly.find("start-rtf") {
        Some(start) => cases.saw_text(start),
        None => cases.saw_text(&format!("{} {}", assembly.get("run-date"), assembly.get("run-time"))),
    }
    let before = cases.shown();
    while let Some(element) = xml.descendant(assembly)? {
        let case = match element.name.as_str() {
            "test" => read_test(xml, &element, cases)?,
            // The clean-up of a class, collection or assembly failed.
            "error" => Case::outside(element.get("name"), "", &xml.text(&element)?),
            _ => continue,
        };
        cases.push(case).map_err(|cause| cause.at(element.line))?;
    }
    cases.counts_failures(before, assembly.count(&["failed", "errors"]));
    Ok(())
}

fn read_test(xml: &mut Xml<'_>, test: &Element, cases: &Cases) -> Result<Case, Fault> {
    let status = test.get("result").parse().map_err(|cause: Cause| cause.at(test.line))?;
    let (mut message, mut carried, mut output) = (String::new(), Carried::default(), Printed::default());
    while let Some(part) = xml.descendant(test)? {
        match part.name.as_str() {
            "failure" => message = xml.text(&part)?,
            "output" => xml.output(&part, &mut output)?,
            "trait" if part.is("name", "Category") => carried.tag(part.get("value")),
            "trait" => carried.property(part.get("name"), part.get("value")),
            _ => {}
        }
    }
    let (class, method) = (test.get("type"), test.get("method"));
    let name = identity::within(class, test.get("name"));
    let is_row = name.ends_with(')') && !method.is_empty();
    let execution = Execution::new(status, number::seconds(test.get("time")), &message)
        .ran(time::of_report(test.get("start-rtf")), "")
        .printed(&output.text(), cases);
    let mut case =
        Case::new(class, if is_row { method } else { name }, test.get("source-file"), vec![execution]);
    case.row = is_row.then(|| identity::stable(name).into());
    Ok(case.labelled(carried))
}
