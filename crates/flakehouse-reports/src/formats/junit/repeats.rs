//! What it means when a `<testcase>` comes again in its suite, which depends on who wrote the report.

use indexmap::IndexMap;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    naming::Key,
    syntax::xml::Element,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// A repeat after a failure is a retry, as with Gradle.
    Plain,
    /// The runner writes one element a test, so a repeat is a namesake.
    OneEach,
    /// As `OneEach`, and `hostname` holds the project.
    Playwright,
    /// Names are unique, so a repeat is a rerun, and the reruns that failed are empty.
    Pytest,
}

impl Dialect {
    pub(super) fn within(self, suite: &Element) -> Self {
        const PLAYWRIGHT: [&str; 7] = ["id", "name", "tests", "failures", "skipped", "errors", "time"];
        match suite.get("name") {
            "pytest" | "pytest tests" => Self::Pytest,
            "jest tests" | "vitest tests" | "Mocha Tests" | "nextest-run" | "rspec" | "AllTests"
            | "Cucumber" | "cucumber-js" | "JUnit Jupiter" | "JUnit Vintage" => Self::OneEach,
            _ if suite.get("noNamespaceSchemaLocation").contains("maven-surefire") => Self::OneEach,
            // Catch2
            _ if suite.get("hostname") == "tbd" => Self::OneEach,
            _ if suite.name == "testsuites" && PLAYWRIGHT.iter().all(|a| suite.find(a).is_some()) => {
                Self::Playwright
            }
            _ => self,
        }
    }
}

/// One `<testcase>`.
pub(super) struct Entry {
    pub(super) case: Case,
    /// Its line and parameters, which tell namesakes apart.
    pub(super) place: String,
    /// Its runner never repeats an element for a retry.
    pub(super) whole: bool,
    /// Its position in the suite.
    pub(super) position: usize,
}

/// The elements of one suite, by name.
pub(super) type Groups = IndexMap<Key, Vec<Entry>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Retries,
    /// One test that ran several times, whatever its results.
    Repeats,
    Namesakes,
}

pub(super) fn push(
    groups: Groups,
    suite: &Element,
    dialect: Dialect,
    cases: &mut Cases,
) -> Result<(), Cause> {
    let elements = groups.values().map(Vec::len).sum::<usize>() as u64;
    // pytest's header leaves out reruns, but for those after a failed teardown.
    let counted = suite.get("tests").parse().unwrap_or(0_u64);
    let all_repeat = counted == elements && groups.values().all(|group| group.len() == groups[0].len());
    let go = go_meaning(&groups, suite);
    for group in groups.into_values() {
        let pairs = || group.windows(2).map(|pair| (&pair[0], &pair[1]));
        let alike = |(a, b): (&Entry, &Entry)| {
            a.place == b.place && a.case.file == b.case.file && !a.whole && !b.whole
        };
        let is_retried = if dialect == Dialect::Pytest {
            let is_adjacent = pairs().all(|(earlier, later)| earlier.position + 1 == later.position);
            counted < elements
                || (is_adjacent && !all_repeat)
                || pairs().any(|(_, later)| later.case.executions.iter().any(in_teardown))
        } else {
            pairs().all(|(earlier, later)| {
                earlier.case.failed() && earlier.case.carried.labels == later.case.carried.labels
            })
        };
        let meaning = match go {
            Some(meaning) => meaning,
            None if is_retried && pairs().all(alike) => Meaning::Retries,
            None => Meaning::Namesakes,
        };
        let mut members = group.into_iter().map(|entry| entry.case);
        if meaning != Meaning::Namesakes
            && let Some(mut case) = members.next()
        {
            for later in members.by_ref() {
                case.carried.inherit(&later.carried);
                for execution in later.executions {
                    add(&mut case, execution, meaning, dialect);
                }
            }
            cases.push(case)?;
        }
        members.try_for_each(|case| cases.push(case))?;
    }
    Ok(())
}

fn add(case: &mut Case, later: Execution, meaning: Meaning, dialect: Dialect) {
    match case.executions.last_mut() {
        _ if meaning == Meaning::Repeats => {
            return case.executions.push(Execution { is_repeat: true, ..later });
        }
        // pytest gives a second element to a failed test whose teardown fails too.
        Some(earlier) if earlier.status.is_failure() && !in_teardown(earlier) && in_teardown(&later) => {
            return earlier.failed_too(later.message.as_deref());
        }
        Some(earlier) if earlier.status == Status::Passed && dialect == Dialect::Pytest => {
            earlier.status = Status::Failed
        }
        _ => {}
    }
    case.ran_again(later);
}

fn in_teardown(execution: &Execution) -> bool {
    execution.message.as_ref().is_some_and(|message| message.starts_with("failed on teardown"))
}

/// Go's names are unique. gotestsum runs failed tests again, while `-count` repeats all of them, and
/// go-junit-report, which numbers its suites, has no retries.
pub(super) fn go_meaning(groups: &Groups, suite: &Element) -> Option<Meaning> {
    let cases = || groups.values().flatten().map(|entry| &entry.case);
    let is_named =
        |case: &Case| ["Test", "Example", "Fuzz", "Benchmark"].iter().any(|kind| case.name.starts_with(kind));
    let is_marked = |case: &Case| {
        case.carried.labels.get("go.version").is_some()
            || case.executions[0]
                .message
                .as_ref()
                .is_some_and(|message| message.lines().next() == Some("Failed"))
    };
    let is_counted = |group: &Vec<Entry>| {
        group.len() > 1 && !group[0].case.name.contains('/') && !group.iter().any(|e| e.case.failed())
    };
    let repeats = suite.find("id").is_some() || groups.values().any(is_counted);
    (cases().all(is_named) && cases().any(is_marked)).then_some(if repeats {
        Meaning::Repeats
    } else {
        Meaning::Retries
    })
}
