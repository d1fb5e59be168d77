//! What one `<testcase>` holds.

use crate::{
    Cause, Status,
    cases::{Cases, Execution},
    error::Fault,
    labels::Carried,
    limits, message, number,
    syntax::xml::{Element, Xml},
};

pub(super) struct Content {
    /// Its attempts, in the order they ran.
    pub(super) executions: Vec<Execution>,
    pub(super) carried: Carried,
    /// How many elements tell of a failure or an error.
    pub(super) failures: u64,
}

pub(super) fn read(xml: &mut Xml<'_>, test: &Element, cases: &mut Cases) -> Result<Content, Fault> {
    let (mut carried, mut count) = (Carried::default(), 0);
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
            "skipped" => {
                status = if child.is("type", "todo") { Status::Pending } else { Status::Skipped };
                continue;
            }
            _ => continue,
        };
        count += 1;
        if list.len() > limits::ATTEMPT as usize {
            return Err(Cause::TooManyRetries.at(child.line));
        }
        // nextest can be told to fail a test that passed on a retry; the pass is still the fact.
        if child.name == "failure" && child.is("type", "flaky failure") {
            cases.run_error(&format!("{} passed only on a retry, which fails this run", test.get("name")));
            continue;
        }
        if child.name == "error" && matches!(child.get("message"), "collection failure" | "internal error") {
            cases.run_error(&format!("{} in {}", child.get("message"), test.get("name")));
        }
        let text = message::join(child.get("message"), &xml.text(&child)?);
        let execution = Execution::new(failed, number::seconds(child.get("time")), &text);
        cases.hold(execution.bytes()).map_err(|cause| cause.at(child.line))?;
        list.push(execution);
    }
    // Flank lists the failures of a test that passed in the end.
    if test.is("flaky", "true") && before.is_empty() && after.is_empty() {
        before.append(&mut failures);
    }
    // Several failures are soft assertions of one attempt. Node writes one beside a `todo`.
    let own = match failures.into_iter().min_by_key(|failure| failure.message.is_none()) {
        Some(failure) if status != Status::Pending => {
            Execution { duration_ms: ms.and_then(number::whole_ms), ..failure }
        }
        _ => Execution::new(status, ms, ""),
    };
    // With no failure of its own, the element describes the last attempt and not the first.
    if !own.status.is_failure() {
        before.append(&mut after);
    }
    let failures = count.max(u64::from(own.status.is_failure()));
    Ok(Content { executions: before.into_iter().chain([own]).chain(after).collect(), carried, failures })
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
