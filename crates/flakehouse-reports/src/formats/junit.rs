//! JUnit XML, in its many dialects.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use crate::{
    Cause, Format, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    limits, message, number,
    syntax::xml::{Element, Xml},
};

/// A timestamp or shard number in a suite's name.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)-[0-9]{14}$|[ _-]*[(\[]?shard[ _#-]*[0-9]+(?:(?:/|[ _-]of[ _-])[0-9]+)?[)\]]?")
        .expect("a valid pattern")
});

/// What a repeated `<testcase>` can mean, given who wrote the report.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// A repeat after a failure is a retry, as with Gradle and gotestsum.
    Plain,
    /// The runner writes one element a test, so a repeat is a namesake.
    OneEach,
    /// As `OneEach`, and `hostname` holds the project.
    Playwright,
    /// Names are unique, so a repeat is a rerun, and the reruns that failed are empty.
    Pytest,
}

impl Dialect {
    fn within(self, suite: &Element) -> Self {
        const PLAYWRIGHT: [&str; 7] = ["id", "name", "tests", "failures", "skipped", "errors", "time"];
        match suite.get("name") {
            "pytest" | "pytest tests" => Self::Pytest,
            "jest tests" | "vitest tests" | "Mocha Tests" | "nextest-run" => Self::OneEach,
            _ if suite.get("noNamespaceSchemaLocation").contains("maven-surefire") => Self::OneEach,
            _ if suite.name == "testsuites" && PLAYWRIGHT.iter().all(|a| suite.find(a).is_some()) => {
                Self::Playwright
            }
            _ => self,
        }
    }
}

/// One `<testcase>`.
struct Entry {
    case: Case,
    /// Its `line` attribute, which tells apart namesakes in one file.
    line: String,
    /// Its runner never repeats an element for a retry.
    whole: bool,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(root) = xml.root(&["testsuites", "testsuite"], Format::Junit)? {
        read_suite(&mut xml, &root, "", Dialect::Plain, Carried::default(), cases)?;
    }
    Ok(())
}

fn read_suite(
    xml: &mut Xml<'_>,
    suite: &Element,
    outer: &str,
    dialect: Dialect,
    mut shared: Carried,
    cases: &mut Cases,
) -> Result<(), Fault> {
    let dialect = dialect.within(suite);
    let title = if suite.name == "testsuite" { suite.get("name") } else { "" };
    let path = identity::stable(&identity::join([outer, &VOLATILE.replace_all(title, "")], " > "));
    cases.saw_text(suite.get("timestamp"));

    let mut groups: IndexMap<(String, String), Vec<Entry>> = IndexMap::new();
    let mut elements = 0;
    while let Some(child) = xml.child(suite)? {
        match child.name.as_str() {
            "testsuite" | "testsuites" => read_suite(xml, &child, &path, dialect, shared.clone(), cases)?,
            "properties" => {
                let mut own = read_properties(xml, &child)?;
                own.inherit(&shared);
                shared = own;
            }
            "testcase" => {
                let (executions, mut carried) = read_executions(xml, &child, cases)?;
                carried.inherit(&shared);
                elements += 1;
                if suite.get("timestamp").is_empty() {
                    cases.saw_text(child.get("timestamp"));
                }
                let mut entry = entry(&child, suite, &path, dialect, executions);
                entry.case = entry.case.labelled(carried);
                cases
                    .hold(2 * entry.case.bytes() + entry.line.len())
                    .map_err(|cause| cause.at(child.line))?;
                let key = (entry.case.suite.clone(), entry.case.name.clone());
                groups.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(entry);
            }
            "error" | "failure" => {
                let text = message::join(child.get("message"), &xml.text(&child)?);
                // Some runners write the element in every suite, empty.
                if !text.trim().is_empty() || child.find("type").is_some() {
                    cases.push(Case::outside(&path, suite.get("file"), &text))?;
                }
            }
            _ => {}
        }
    }
    // pytest's header leaves reruns out; if it counts every element, the repeats are not reruns.
    let reruns = dialect == Dialect::Pytest && suite.get("tests").parse() != Ok(elements);
    for group in groups.into_values() {
        push_group(group, reruns, cases).map_err(|cause| cause.at(suite.line))?;
    }
    Ok(())
}

fn entry(test: &Element, suite: &Element, path: &str, dialect: Dialect, executions: Vec<Execution>) -> Entry {
    let class = test.first(&["classname", "class"]);
    let is_script =
        || class.rsplit_once('.').is_some_and(|(_, end)| ["js", "ts"].iter().any(|e| end.contains(e)));
    let is_playwright = dialect == Dialect::Playwright && class == suite.get("name") && is_script();
    // Node's runner gives every case the class "test".
    let is_node = class == "test" && suite.find("package").is_none();
    let owner = if is_playwright {
        identity::join([suite.get("hostname"), &identity::of_file(class)], " › ")
    } else if class.is_empty() || is_node {
        path.to_owned()
    } else {
        class.to_owned()
    };
    let file = match test.first(&["file", "filepath"]) {
        "" if is_playwright => class,
        "" => suite.first(&["file", "filepath"]),
        file => file,
    };
    Entry {
        whole: is_playwright || is_node || dialect == Dialect::OneEach || executions.len() > 1,
        line: test.get("line").to_owned(),
        case: Case::new(&owner, test.get("name"), file, executions),
    }
}

/// Pushes the elements of one suite that share a name: as one case if they are its attempts.
fn push_group(group: Vec<Entry>, reruns: bool, cases: &mut Cases) -> Result<(), Cause> {
    let retried = group.windows(2).all(|pair| {
        let (earlier, later) = (&pair[0], &pair[1]);
        let failed = earlier.case.executions.iter().all(|e| e.status.is_failure());
        let same_place = earlier.line == later.line && earlier.case.file == later.case.file;
        same_place && !earlier.whole && !later.whole && (failed || reruns)
    });
    let mut members = group.into_iter().map(|entry| entry.case);
    if retried && let Some(mut case) = members.next() {
        for later in members.by_ref().flat_map(|later| later.executions) {
            let in_teardown = later.message.as_ref().is_some_and(|m| m.starts_with("failed on teardown"));
            match case.executions.last_mut() {
                // pytest gives a second element to a failed test whose teardown fails too.
                Some(earlier) if earlier.status == Status::Failed && in_teardown => continue,
                Some(earlier) if earlier.status == Status::Passed => earlier.status = Status::Failed,
                _ => {}
            }
            case.executions.push(later);
        }
        cases.push(case)?;
    }
    members.try_for_each(|case| cases.push(case))
}

/// The attempts within one `<testcase>`, in the order they ran.
fn read_executions(
    xml: &mut Xml<'_>,
    test: &Element,
    cases: &Cases,
) -> Result<(Vec<Execution>, Carried), Fault> {
    let mut carried = Carried::default();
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
        if list.len() > limits::ATTEMPT as usize {
            return Err(Cause::TooManyRetries.at(child.line));
        }
        // nextest can be told to fail a test that passed on a retry; the pass is still the fact.
        if child.name == "failure" && child.is("type", "flaky failure") {
            continue;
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
    Ok((before.into_iter().chain([own]).chain(after).collect(), carried))
}

/// Surefire and Ant list the JVM's system properties, which label nothing and may be secret.
fn read_properties(xml: &mut Xml<'_>, list: &Element) -> Result<Carried, Fault> {
    let mut carried = Carried::default();
    while let Some(property) = xml.child(list)? {
        match (property.get("name"), property.find("value")) {
            (name, _) if name.starts_with("java.") || name.starts_with("sun.") => {
                return Ok(Carried::default());
            }
            (name, Some("")) => carried.tag(name),
            (name, Some(value)) => carried.property(name, value),
            (name, None) => carried.property(name, &xml.text(&property)?),
        }
    }
    Ok(carried)
}
