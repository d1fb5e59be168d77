//! What one `<testcase>` holds.

use crate::{
    Cause, Status,
    cases::{Cases, Execution},
    error::Fault,
    labels::Carried,
    limits, message, number,
    output::Printed,
    syntax::xml::{Element, Xml},
    time,
};

pub(super) struct Content {
    /// Its attempts, in the order they ran.
    pub(super) executions: Vec<Execution>,
    pub(super) carried: Carried,
    /// How many elements tell of a failure or an error.
    pub(super) failures: u64,
}

pub(super) fn read(
    xml: &mut Xml<'_>,
    test: &Element,
    suite: &Element,
    cases: &mut Cases,
) -> Result<Content, Fault> {
    let (mut carried, mut count) = (Carried::default(), 0);
    let mut output = Printed::default();
    let ms = number::seconds(test.get("time"));
    let (mut before, mut failures, mut after) = (Vec::new(), Vec::new(), Vec::new());
    let mut status = match (test.get("status").parse(), test.get("result")) {
        (_, "suppressed" | "skipped") => Status::Skipped,
        (status, _) => status.unwrap_or(Status::Passed),
    };
    while let Some(child) = xml.child(test)? {
        let (list, failed) = match child.name.as_str() {
            "failure" => (&mut failures, Status::Failed),
            "error" => (&mut failures, Status::Error),
            "flakyFailure" => (&mut before, Status::Failed),
            "flakyError" => (&mut before, Status::Error),
            "rerunFailure" => (&mut after, Status::Failed),
            "rerunError" => (&mut after, Status::Error),
            "properties" => {
                carried = read_properties(xml, &child)?;
                continue;
            }
            "system-out" | "system-err" => {
                xml.output(&child, &mut output)?;
                continue;
            }
            "skipped" => {
                // Catch2 writes this before a failure that it allows.
                let is_allowed = child.is("type", "todo") || child.get("message").contains("!mayfail");
                status = if is_allowed { Status::Pending } else { Status::Skipped };
                continue;
            }
            _ => continue,
        };
        count += 1;
        if list.len() > limits::ATTEMPT as usize {
            return Err(Cause::TooManyRetries.at(child.line));
        }
        // doctest lists its warnings as failures. Boost lists those that it expects, and does not count them.
        if child.is("type", "WARN") {
            continue;
        }
        if child.is("type", "assertion error") && suite.is("failures", "0") && suite.is("errors", "0") {
            status = Status::Pending;
        }
        // nextest can be told to fail a test that passed on a retry; the pass is still the fact.
        if child.name == "failure" && child.is("type", "flaky failure") {
            cases.run_error(&format!("{} passed only on a retry, which fails this run", test.get("name")));
            continue;
        }
        if child.name == "error" && matches!(child.get("message"), "collection failure" | "internal error") {
            cases.run_error(&format!("{} in {}", child.get("message"), test.get("name")));
        }
        let (detail, printed) = xml.text_and_output(&child)?;
        let text = message::join(child.get("message"), &detail);
        let mut execution = Execution::new(failed, number::seconds(child.get("time")), &text)
            .ran(time::of_report(child.get("timestamp")), "")
            .printed(&printed.text(), cases);
        for further in further_errors(&text) {
            execution.failed_too(Some(further));
        }
        cases.hold(execution.bytes()).map_err(|cause| cause.at(child.line))?;
        list.push(execution);
    }
    // Flank lists the failures of a test that passed in the end.
    if test.is("flaky", "true") && before.is_empty() && after.is_empty() {
        before.append(&mut failures);
    }
    // Several failures are soft assertions of one attempt, or its teardown's. Node writes one beside a `todo`.
    failures.sort_by_key(|failure| failure.message.is_none());
    let own = match failures.first().filter(|_| status != Status::Pending) {
        Some(first) => {
            let messages = failures.iter().filter_map(|failure| failure.message.as_deref());
            Execution::new(first.status, ms, &message::several(messages))
        }
        None => Execution::new(status, ms, ""),
    };
    let own = own.ran(time::of_report(test.get("timestamp")), "").printed(&output.text(), cases);
    // With no failure of its own, the element describes the last attempt and not the first.
    if !own.status.is_failure() {
        before.append(&mut after);
    }
    let failures = count.max(u64::from(own.status.is_failure()));
    Ok(Content { executions: before.into_iter().chain([own]).chain(after).collect(), carried, failures })
}

/// The other errors of an attempt, which Playwright and JUnit 5 write after the first one's stack.
fn further_errors(text: &str) -> impl Iterator<Item = &str> {
    let is_error = |line: &&str| {
        line.split_once(": ").is_some_and(|(kind, _)| kind.ends_with("Error") && !kind.contains(' '))
    };
    let indented = text
        .lines()
        .filter(|_| text.contains("──"))
        .filter_map(|line| line.strip_prefix("    "))
        .filter(is_error);
    let suppressed = text.lines().filter_map(|line| line.strip_prefix("\tSuppressed: "));
    let first = text.lines().next().unwrap_or_default();
    indented.chain(suppressed).filter(move |line| !line.ends_with(first)).take(10)
}

/// Surefire and Ant list the JVM's system properties, which label nothing and may be secret.
pub(super) fn read_properties(xml: &mut Xml<'_>, list: &Element) -> Result<Carried, Fault> {
    let mut carried = Carried::default();
    while let Some(property) = xml.child(list)? {
        match (property.get("name"), property.find("value")) {
            (name, _) if name.starts_with("java.") || name.starts_with("sun.") => {
                return Ok(Carried::default());
            }
            (name, Some(value)) => carried.mark(name, value),
            (name, None) => carried.property(name, &xml.text(&property)?),
        }
    }
    Ok(carried)
}
