//! TestNG's `testng-results.xml`.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    output::Printed,
    syntax::xml::{Element, Xml},
    time,
};

/// One `<test-method>`.
struct Call {
    started: String,
    retried: bool,
    carried: Carried,
    execution: Execution,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(root) = xml.root(&["testng-results"], Format::Testng)? {
        let (before, mut groups) = (cases.shown(), Groups::new());
        while let Some(element) = xml.descendant(&root)? {
            match element.name.as_str() {
                "suite" => cases.saw_text(element.get("started-at")),
                "group" => read_group(&mut xml, &element, &mut groups, cases)?,
                "class" => read_class(&mut xml, &element, &groups, cases)?,
                _ => {}
            }
        }
        cases.counts_failures(before, root.count(&["failed"]));
    }
    Ok(())
}

/// The groups of each class and method.
type Groups = HashMap<(String, String), Carried>;

fn read_group(xml: &mut Xml<'_>, group: &Element, groups: &mut Groups, cases: &Cases) -> Result<(), Fault> {
    while let Some(method) = xml.child(group)? {
        let key = (method.get("class").to_owned(), method.get("name").to_owned());
        cases.hold(key.0.len() + key.1.len() + group.get("name").len() + 4 * size_of::<Call>())?;
        groups.entry(key).or_default().tag(group.get("name"));
    }
    Ok(())
}

fn read_class(xml: &mut Xml<'_>, class: &Element, groups: &Groups, cases: &mut Cases) -> Result<(), Fault> {
    // The signature tells a factory's instances apart, but by an address, so it is not in the name.
    let mut methods: IndexMap<(String, String), Vec<Call>> = IndexMap::new();
    while let Some(method) = xml.child(class)? {
        if method.name != "test-method" {
            continue;
        }
        if method.is("is-config", "true") {
            // The tests that it was to set up are only marked as skipped.
            if method.is("status", "FAIL") {
                cases.run_error(&format!("{}.{} failed", class.get("name"), method.get("name")));
            }
            continue;
        }
        let (name, mut call) = read_method(xml, &method, cases)?;
        let key = (class.get("name").to_owned(), method.get("name").to_owned());
        call.carried = groups.get(&key).cloned().unwrap_or_default();
        let texts = name.len() + method.get("signature").len() + call.started.len();
        cases.hold(texts + 2 * call.execution.bytes()).map_err(|cause| cause.at(method.line))?;
        // A data provider makes its objects anew for a retry, at other addresses.
        methods.entry((identity::stable(&name), method.get("signature").to_owned())).or_default().push(call);
    }
    for ((name, _), mut calls) in methods {
        // Times are in whole seconds; within one, the retried call came first.
        calls.sort_by(|a, b| (&a.started, !a.retried).cmp(&(&b.started, !b.retried)));
        let first = cases.cases.len();
        for run in calls.chunk_by(|earlier, _| earlier.retried) {
            let executions = run.iter().map(|call| call.execution.clone()).collect();
            cases
                .push(Case::new(class.get("name"), &name, "", executions).labelled(run[0].carried.clone()))?;
        }
        // With no parameters to differ in, they are the runs of an `invocationCount`.
        if !name.ends_with(')') {
            cases.join_repeats(first)?;
        }
    }
    Ok(())
}

fn read_method(xml: &mut Xml<'_>, method: &Element, cases: &mut Cases) -> Result<(String, Call), Fault> {
    let retried = method.is("retried", "true");
    let mut status = match method.get("status") {
        _ if retried => Status::Failed,
        // Its `successPercentage` allows this one.
        "SUCCESS_PERCENTAGE_FAILURE" => Status::Pending,
        status => status.parse().map_err(|cause: Cause| cause.at(method.line))?,
    };
    let (mut parameters, mut summary, mut trace) = (Vec::new(), String::new(), String::new());
    let mut output = Printed::default();
    while let Some(part) = xml.descendant(method)? {
        match part.name.as_str() {
            "param" => {
                let value = xml.text(&part)?.trim().to_owned();
                cases.hold(value.len() + 2 * size_of::<String>()).map_err(|cause| cause.at(part.line))?;
                parameters.push(value);
            }
            "exception"
                if status == Status::Failed && part.get("class").ends_with("ThreadTimeoutException") =>
            {
                status = Status::Timeout;
            }
            "line" => xml.output(&part, &mut output)?,
            "message" => summary = xml.text(&part)?,
            "full-stacktrace" | "short-stacktrace" => trace = xml.text(&part)?,
            _ => {}
        }
    }
    // TestNG also skips a test whose data provider threw, or that depends on one that failed.
    let lacks_data = method.find("data-provider").is_some() && parameters.is_empty() && !trace.is_empty();
    let is_meant = trace.contains("SkipException");
    if status == Status::Skipped
        && !is_meant
        && (lacks_data || summary.contains("depends on not successfully finished"))
    {
        cases.never_ran(method.get("name"));
    }
    let mut name = method.get("name").to_owned();
    if let Some(instance) = method.find("test-instance-name").filter(|instance| *instance != name) {
        name = format!("{name} [{instance}]");
    }
    if !parameters.is_empty() {
        name = format!("{name}({})", parameters.join(", "));
    }
    let execution =
        Execution::new(status, method.get("duration-ms").parse().ok(), &message::join(&summary, &trace))
            .ran(time::of_report(method.get("started-at")), "")
            .printed(&output.text(), cases);
    Ok((
        name,
        Call {
            started: method.get("started-at").to_owned(),
            retried,
            carried: Carried::default(),
            execution,
        },
    ))
}
