//! Mochawesome's JSON, from Mocha or Cypress. It has only each test's last attempt.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use super::mocha::{Stats, Thrown};
use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    syntax::json::{self, List, Text},
};

#[derive(Deserialize)]
struct Document {
    stats: Option<Stats>,
    results: List<Root>,
}

/// A run without tests has `false` in place of its root suite.
struct Root(Option<Suite>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    #[serde(default)]
    file: Text,
    /// `file` starts with a slash, but is relative to where Mocha ran.
    #[serde(default)]
    full_file: Text,
    #[serde(default)]
    before_hooks: List<Test>,
    #[serde(default)]
    after_hooks: List<Test>,
    tests: List<Test>,
    #[serde(default)]
    suites: List<Suite>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    full_title: Text,
    #[serde(default)]
    state: Text,
    timed_out: Option<bool>,
    /// It never ran: the run stopped first, or a filter left it out.
    skipped: Option<bool>,
    duration: Option<f64>,
    err: Option<Thrown>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        let (stats, before) = (document.stats.unwrap_or_default(), cases.shown());
        cases.saw_text(&stats.start);
        let suites = || document.results.iter().flat_map(|root| &root.0);
        suites().try_for_each(|suite| read_suite(suite, ("", ""), cases))?;
        cases.counts_failures(before, stats.failures.0.saturating_add(stats.other.0));
        if let Some(test) = suites().find_map(left_out).filter(|_| cases.failed_since(before)) {
            cases.never_ran(&test.full_title);
        }
        Ok(())
    })
}

fn left_out(suite: &Suite) -> Option<&Test> {
    let own = suite.tests.iter().find(|test| test.skipped == Some(true) && &*test.state != "pending");
    own.or_else(|| suite.suites.iter().find_map(left_out))
}

fn read_suite(suite: &Suite, outer: (&str, &str), cases: &mut Cases) -> Result<(), Cause> {
    let (file, full_file) = (suite.file.or(outer.0), suite.full_file.or(outer.1));
    let hooks = suite.before_hooks.iter().chain(&suite.after_hooks).filter(|hook| &*hook.state == "failed");
    hooks.clone().for_each(|hook| cases.run_error(&format!("{} failed", &*hook.full_title)));
    for test in suite.tests.iter().chain(hooks) {
        let status = match &*test.state {
            "" | "pending" => Status::Skipped,
            "failed" if test.timed_out == Some(true) => Status::Timeout,
            state => state.parse()?,
        };
        let message = test.err.as_ref().map(Thrown::text).unwrap_or_default();
        let execution = Execution::new(status, test.duration, &message);
        let mut case = Case::new(&identity::of_file(file), &test.full_title, file, vec![execution]);
        case.path =
            Some(if full_file.is_empty() { file.trim_start_matches(['/', '\\']) } else { full_file }.into());
        cases.push_next(case)?;
    }
    suite.suites.iter().try_for_each(|inner| read_suite(inner, (file, full_file), cases))
}

// Written out because an untagged enum would buffer the screenshots that a suite may embed.
impl<'de> Deserialize<'de> for Root {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Root(None))
    }
}

impl<'de> de::Visitor<'de> for Root {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a suite or false")
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<Self, M::Error> {
        Suite::deserialize(de::value::MapAccessDeserializer::new(map)).map(|suite| Self(Some(suite)))
    }
}
