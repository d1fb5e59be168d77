//! What the gate must know of the program that ran the tests: how it keeps going, how it exits, and
//! what it prints when a run fails in a way that its report leaves out.

use std::{
    io::{self, Read},
    sync::LazyLock,
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{Format, input::Input, message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Runner {
    Pytest,
    Maven,
    Gradle,
    Nextest,
    /// Vitest too.
    Jest,
    Mocha,
    Playwright,
    Go,
    Rspec,
    Cucumber,
    GoogleTest,
}

impl Runner {
    /// Who writes this format, or a report at this path.
    pub(crate) fn of(format: Format, path: &str) -> Option<Self> {
        Some(match format {
            Format::PytestJson | Format::PytestReportlog => Self::Pytest,
            Format::Jest => Self::Jest,
            Format::Mocha | Format::Mochawesome => Self::Mocha,
            Format::Playwright => Self::Playwright,
            Format::GoTest => Self::Go,
            Format::Rspec => Self::Rspec,
            Format::Cucumber | Format::CucumberMessages => Self::Cucumber,
            _ if path.contains("surefire-reports") || path.contains("failsafe-reports") => Self::Maven,
            Format::Junit if path.replace('\\', "/").contains("build/test-results") => Self::Gradle,
            _ => return None,
        })
    }

    /// How to have it run the tests after a failure.
    pub(crate) fn keep_going(runner: Option<Self>) -> &'static str {
        match runner {
            Some(Self::Pytest) => "give pytest --maxfail=0, in place of -x",
            // With --fail-at-end it still skips the modules that need the failed one.
            Some(Self::Maven) => {
                "give Maven -Dmaven.test.failure.ignore=true; --fail-at-end (-fae) is not always enough"
            }
            Some(Self::Gradle) => "give Gradle --continue, and no --fail-fast",
            Some(Self::Nextest) => "give nextest --no-fail-fast",
            Some(Self::Jest) => "give the runner --bail=0",
            Some(Self::Mocha) => "give Mocha --no-bail",
            Some(Self::Playwright) => "leave out Playwright's -x and --max-failures",
            Some(Self::Go) => "leave out Go's -failfast",
            Some(Self::Rspec) => "give RSpec --no-fail-fast",
            Some(Self::Cucumber) => "leave out Cucumber's --fail-fast",
            Some(Self::GoogleTest) => "leave out --gtest_fail_fast",
            None => {
                "leave out any -x, --bail or --fail-fast, or give nextest --no-fail-fast, Gradle --continue or Maven -Dmaven.test.failure.ignore=true"
            }
        }
    }
}

/// A line that fails a run, whatever its tests did. A task runner may put the package's name before it.
static FAILS_RUN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^ (?: \S+: \s )? \s* (?:
        # Coverage: pytest-cov, Jest, Vitest and nyc, SimpleCov, coverlet.
          FAIL\ Required\ test\ coverage | ERROR:\ Coverage\ failure:
        | Jest:\ .* (?: threshold | Coverage\ data\ for )
        | ERROR:\ (?: Coverage\ for | Uncovered )\ .* threshold
        | \w+\ coverage\ \(.*\)\ is\ below\ the\ expected\ minimum
        | .* error\ ?:\ The\ \w+\ \w+\ coverage\ is\ below\ the\ specified
        # Errors outside any test.
        | Vitest\ caught\ \d+\ unhandled\ error
        | \[ERROR\]\ Failed\ to\ execute\ goal | Execution\ failed\ for\ task
        # Tests that never ran.
        | !+\ stopping\ after\ \d+\ failures | warning:\ \d+/\d+\ tests?\ (?:was|were)\ not\ run
        | \[INFO\]\ .*\ \.*\ ?SKIPPED$
    )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// How Maven, on that line, and Gradle, on the next, say that it was only tests that failed.
const ONLY_TESTS: [&str; 2] = ["There are test failures", "There were failing tests"];

/// The first few lines of a runner's `output` that fail the run.
pub(crate) fn run_errors(output: impl Read) -> io::Result<Vec<String>> {
    const MOST: usize = 10;
    let (mut lines, mut bytes) = (Input::new(output), Vec::new());
    let (mut errors, mut follows_error) = (Vec::new(), false);
    while lines.next_line(&mut bytes, message::RAW_BYTES)?.is_some() && errors.len() <= MOST {
        let line = message::plain(&String::from_utf8_lossy(&bytes)).trim().to_owned();
        let is_of_tests = ONLY_TESTS.iter().any(|words| line.contains(words));
        if is_of_tests && follows_error && line.starts_with('>') {
            errors.pop();
        }
        follows_error = !is_of_tests && FAILS_RUN.is_match(&line);
        errors.extend(follows_error.then(|| message::first_line(&line)));
    }
    Ok(errors)
}
