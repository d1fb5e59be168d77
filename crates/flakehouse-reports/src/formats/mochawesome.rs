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
    duration: Option<f64>,
    err: Option<Thrown>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |document: Document| {
        cases.saw_text(document.stats.as_ref().map_or("", |stats| &stats.start));
        document.results.iter().flat_map(|root| &root.0).try_for_each(|suite| read_suite(suite, "", cases))
    })
}

fn read_suite(suite: &Suite, outer_file: &str, cases: &mut Cases) -> Result<(), Cause> {
    let file = suite.file.or(outer_file);
    let hooks = suite.before_hooks.iter().chain(&suite.after_hooks);
    for test in suite.tests.iter().chain(hooks.filter(|hook| &*hook.state == "failed")) {
        let status = match &*test.state {
            "" | "pending" => Status::Skipped,
            "failed" if test.timed_out == Some(true) => Status::Timeout,
            state => state.parse()?,
        };
        let message = test.err.as_ref().map(Thrown::text).unwrap_or_default();
        let execution = Execution::new(status, test.duration, &message);
        cases.push(Case::new(&identity::of_file(file), &test.full_title, file, vec![execution]))?;
    }
    suite.suites.iter().try_for_each(|inner| read_suite(inner, file, cases))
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
