//! JUnit XML, in its many dialects.

mod repeats;
mod testcase;

use std::sync::LazyLock;

use regex::Regex;
use repeats::{Dialect, Entry, Groups};
use testcase::Content;

use crate::{
    Format, Status,
    cases::{Case, Cases},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message, number,
    runner::Runner,
    syntax::xml::{Element, Xml},
    time,
};

/// A timestamp or shard number in a suite's name.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)-[0-9]{14}$|[ _-]*[(\[]?shard[ _#-]*[0-9]+(?:(?:/|[ _-]of[ _-])[0-9]+)?[)\]]?")
        .expect("a valid pattern")
});

/// What a suite has from those around it, and passes on.
#[derive(Clone)]
struct Scope {
    /// The suites' titles.
    titles: String,
    /// The outermost title, which may be a path.
    outermost: String,
    dialect: Dialect,
    carried: Carried,
    /// Whether the runner lists tests as they are written, in whatever order they ran.
    is_as_written: bool,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut xml = Xml::new(input);
    while let Some(root) = xml.root(&["testsuites", "testsuite"], Format::Junit)? {
        let scope = Scope {
            titles: String::new(),
            outermost: String::new(),
            dialect: Dialect::Plain,
            carried: Carried::default(),
            is_as_written: root.get("name") == "vitest tests",
        };
        let (attempts, first) = (cases.attempts(), cases.cases.len());
        read_suite(&mut xml, &root, scope, cases)?;
        // These write each repeat of a test in a suite of its own.
        if matches!(cases.runner, Some(Runner::Playwright | Runner::Nextest)) {
            cases.join_repeats(first)?;
        }
        // Some runners count assertions or subtests in `tests`, so only a report without any is suspect.
        if cases.attempts() == attempts {
            cases
                .counts_tests(0, root.count(&["tests"]).saturating_sub(root.count(&["skipped", "disabled"])));
        }
    }
    Ok(())
}

/// Returns how many elements within the suite tell of a failure.
fn read_suite(xml: &mut Xml<'_>, suite: &Element, mut scope: Scope, cases: &mut Cases) -> Result<u64, Fault> {
    let title = if suite.name == "testsuite" { suite.get("name") } else { "" };
    if scope.outermost.is_empty() {
        scope.outermost = crate::message::first_line(title);
    }
    scope.dialect = scope.dialect.within(suite);
    scope.titles =
        identity::stable(&identity::join([&*scope.titles, &VOLATILE.replace_all(title, "")], " > "));
    cases.runner = cases.runner.or(runner(suite, scope.dialect));
    scope.is_as_written |= scope.dialect == Dialect::Playwright;
    let began = time::of_report(suite.get("timestamp"));
    cases.saw(began);

    let (mut groups, mut position, mut failures) = (Groups::new(), 0, 0);
    while let Some(child) = xml.child(suite)? {
        match child.name.as_str() {
            "testsuite" | "testsuites" => failures += read_suite(xml, &child, scope.clone(), cases)?,
            "properties" => {
                let mut own = testcase::read_properties(xml, &child)?;
                own.inherit(&scope.carried);
                scope.carried = own;
            }
            // What pytest leaves of the test in which it was stopped.
            "testcase" if scope.dialect == Dialect::Pytest && child.find("name").is_none() => {
                cases.run_error("pytest was stopped in the middle of a test");
            }
            "testcase" => {
                let content = testcase::read(xml, &child, suite, cases)?;
                if suite.get("timestamp").is_empty() {
                    cases.saw_text(child.get("timestamp"));
                }
                (position, failures) = (position + 1, failures + content.failures);
                if scope.dialect == Dialect::Playwright && was_left_out(&child, &content) {
                    cases.never_ran(child.get("name"));
                }
                let mut entry = entry(&child, suite, &scope, content, position);
                if child.get("timestamp").is_empty() {
                    entry.case = entry.case.listed(Some(cases.next_place(began)));
                }
                cases
                    .hold(2 * entry.case.bytes() + entry.place.len())
                    .map_err(|cause| cause.at(child.line))?;
                groups.entry(entry.case.key()).or_insert_with(|| Vec::with_capacity(1)).push(entry);
            }
            "error" | "failure" => {
                let text = message::join(child.get("message"), &xml.text(&child)?);
                // Some runners write the element in every suite, empty.
                if !text.trim().is_empty() || child.find("type").is_some() {
                    failures += 1;
                    cases.push(
                        Case::outside(&scope.titles, suite.get("file"), &text).titled_by([&*scope.outermost]),
                    )?;
                }
            }
            _ => {}
        }
    }
    if scope.is_as_written || !is_in_order(&groups, suite) {
        let executions = groups.values_mut().flatten().flat_map(|entry| &mut entry.case.executions);
        executions.for_each(|execution| execution.listed = None);
    }
    repeats::push(groups, suite, scope.dialect, cases).map_err(|cause| cause.at(suite.line))?;
    cases.shows_failures(failures, suite.count(&["failures", "errors"]));
    Ok(failures)
}

/// Tests that ran side by side are listed as they ended, and gotestsum puts the failed ones first.
fn is_in_order(groups: &Groups, suite: &Element) -> bool {
    let executions = groups.values().flatten().flat_map(|entry| entry.case.executions.last());
    // Each time is rounded.
    let summed: i64 = executions.filter_map(|execution| Some(execution.duration_ms? - 1)).sum();
    let is_parallel =
        number::seconds(suite.get("time")).is_some_and(|ms| ms > 0.0 && summed as f64 > 1.1 * ms);
    !is_parallel && (suite.find("id").is_some() || repeats::go_meaning(groups, suite).is_none())
}

fn runner(suite: &Element, dialect: Dialect) -> Option<Runner> {
    Some(match (dialect, suite.get("name")) {
        (Dialect::Pytest, _) => Runner::Pytest,
        (Dialect::Playwright, _) => Runner::Playwright,
        (_, "nextest-run") => Runner::Nextest,
        (_, "jest tests" | "vitest tests") => Runner::Jest,
        (_, "Mocha Tests") => Runner::Mocha,
        (_, "rspec") => Runner::Rspec,
        (_, "AllTests") => Runner::GoogleTest,
        (_, "Cucumber" | "cucumber-js") => Runner::Cucumber,
        _ if suite.get("noNamespaceSchemaLocation").contains("maven-surefire") => Runner::Maven,
        _ => return None,
    })
}

/// Playwright notes why a test is skipped, unless the run never came to it.
fn was_left_out(test: &Element, content: &Content) -> bool {
    let is_meant = ["skip", "fixme"].iter().any(|key| content.carried.labels.get(key).is_some());
    let is_skipped = content.executions.iter().all(|execution| execution.status == Status::Skipped);
    is_skipped && !is_meant && content.carried.dropped.is_none() && test.find("time").is_none()
}

fn entry(test: &Element, suite: &Element, scope: &Scope, content: Content, position: usize) -> Entry {
    let Content { executions, mut carried, .. } = content;
    carried.inherit(&scope.carried);
    let class = test.first(&["classname", "class"]);
    let is_script =
        || class.rsplit_once('.').is_some_and(|(_, end)| ["js", "ts"].iter().any(|e| end.contains(e)));
    let is_playwright = scope.dialect == Dialect::Playwright && class == suite.get("name") && is_script();
    // Node's runner gives every case the class "test".
    let is_node = class == "test" && suite.find("package").is_none();
    let (owner, title) = if is_playwright {
        (identity::join([suite.get("hostname"), &identity::of_file(class)], " › "), class)
    } else if class.is_empty() || is_node {
        (scope.titles.clone(), &*scope.outermost)
    } else {
        (class.to_owned(), class)
    };
    let file = match test.first(&["file", "filepath"]) {
        "" if is_playwright => class,
        "" => suite.first(&["file", "filepath"]),
        file => file,
    };
    let whole = is_playwright || is_node || scope.dialect == Dialect::OneEach || executions.len() > 1;
    let case = Case::new(&owner, test.get("name"), file, executions).titled_by([title]);
    Entry {
        case: case.by_file(identity::is_script(file)).labelled(carried),
        place: ["line", "value_param", "type_param"].map(|name| test.get(name)).concat(),
        whole,
        position,
    }
}
