//! Tells a report's format from the start of its content.

use std::{collections::HashSet, fmt, sync::LazyLock};

use regex::bytes::Regex;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::{
    Cause, Format,
    input::{HEAD_BYTES, Input},
    syntax::xml::{Element, Xml},
};

/// A JSON format, and keys that together mark it; one after `!` must be absent. The first match wins.
const MARKS: &[(Format, &[&str])] = &[
    (Format::Ctrf, &["reportFormat", "specVersion"]),
    (Format::Ctrf, &["results.tool", "results.summary"]),
    (Format::Ctrf, &["results.tool", "results.tests"]),
    (Format::Jest, &["numTotalTests"]),
    (Format::Jest, &["testResults.assertionResults"]),
    (Format::Cypress, &["cypressVersion"]),
    (Format::Cypress, &["runs.spec", "runs.tests"]),
    (Format::Cypress, &["status", "failures", "message"]),
    (Format::Playwright, &["config", "suites"]),
    (Format::Playwright, &["config.forbidOnly", "config.rootDir"]),
    (Format::Playwright, &["suites.specs"]),
    (Format::Mochawesome, &["stats.testsRegistered"]),
    (Format::Mochawesome, &["stats.passes", "results"]),
    (Format::Mocha, &["stats.passes"]),
    (Format::Mocha, &["tests.fullTitle"]),
    (Format::PytestJson, &["created", "exitcode"]),
    (Format::PytestJson, &["tests.nodeid"]),
    (Format::PytestReportlog, &["$report_type"]),
    (Format::Qualflare, &["framework", "suites"]),
    (Format::Qualflare, &["suites.cases"]),
    (Format::Rspec, &["examples.full_description"]),
    (Format::Rspec, &["examples", "summary.example_count"]),
    (Format::Cucumber, &["keyword", "elements"]),
    (Format::Cucumber, &["uri", "elements"]),
    (Format::Cucumber, &["keyword", "uri"]),
    (Format::CucumberMessages, &["meta.protocolVersion"]),
    (Format::CucumberMessages, &["source.mediaType"]),
    (Format::CucumberMessages, &["gherkinDocument"]),
    (Format::CucumberMessages, &["pickle.uri"]),
    (Format::Allure, &["name", "historyId"]),
    (Format::Allure, &["name", "status", "uuid"]),
    (Format::Allure, &["name", "uuid", "start", "!children", "!befores", "!afters"]),
    (Format::Allure, &["name", "status", "statusDetails"]),
    (Format::Allure, &["name", "status", "start", "stop"]),
    (Format::Allure, &["name", "fullName", "labels"]),
];

/// These two formats may have other output among their lines, and before them.
static GO_EVENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^\{.*"Action": ?"(?:start|run|output|build-output|pass|fail|skip)""#)
        .expect("a valid pattern")
});
static TAP_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR-u)^(?:TAP version \d+ *$|1\.\.\d+ *(?:#|$)|(?:not )?ok \d+(?: |$))")
        .expect("a valid pattern")
});

/// How the reports open that runners write to standard output, where the tests' own lines come first.
pub(crate) static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let keys = [
        r#""stats":\s*\{\s*"suites""#,
        r#""num(?:Failed|Total)TestSuites""#,
        r#""config":\s*\{\s*"(?:argv|configFile|forbidOnly|rootDir)""#,
        r#""version":\s*"[^"]*",\s*"(?:messages|seed|examples)""#,
    ];
    // After any of the marks that are left out, it would be a part of something else.
    let pattern = format!(r#"(?m-u)(?:^|[^ \t:,\["'`])(\{{\s*(?:{})|<testsuites?[ >])"#, keys.join("|"));
    Regex::new(&pattern).expect("a valid pattern")
});

/// What only a report has, or a file about one.
static TRACE: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "numTotalTests|assertionResults|fullTitle|full_description|nodeid|expectedStatus|historyId";
    let pattern =
        format!(r#"(?-u)<(?:testsuite|testcase|test-case|test-method|UnitTestResult)[ >/]|"(?:{keys})" ?:"#);
    Regex::new(&pattern).expect("a valid pattern")
});

/// The format, and the byte at which the report starts.
pub(crate) fn format(head: &[u8]) -> Result<(Format, usize), Cause> {
    let cause = match of_document(head) {
        Ok(format) => return Ok((format, 0)),
        Err(Cause::BarelyBegun) if head.len() >= HEAD_BYTES => Cause::UnknownFormat,
        Err(cause) => cause,
    };
    let after_console = || {
        let start = OPENING.captures(head).filter(|_| !may_quote(head))?.get(1)?.start();
        Some((of_document(&head[start..]).ok()?, start))
    };
    match cause {
        Cause::UnknownFormat if GO_EVENT.is_match(head) => Ok((Format::GoTest, 0)),
        Cause::UnknownFormat if !may_quote(head) && TAP_LINE.is_match(head) => Ok((Format::Tap, 0)),
        cause => after_console().ok_or(cause),
    }
}

/// Whether a file of no known format was meant to be a report, so that passing over it may hide failures.
pub(crate) fn resembles_report(path: &str, head: &[u8]) -> bool {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase();
    let Some(stem) = crate::report_stem(&name) else { return false };
    let ending = name[stem.len()..].trim_end_matches(".gz");
    let is_structured = matches!(head.trim_ascii_start(), [b'<' | b'{' | b'[', ..]);
    let is_junit = ending == ".xml" && (stem.starts_with("test-") || stem.contains("junit"));
    !is_structured || matches!(ending, ".trx" | ".tap") || is_junit || TRACE.is_match(head)
}

fn of_document(head: &[u8]) -> Result<Format, Cause> {
    match head.trim_ascii_start() {
        [] if head.len() < HEAD_BYTES => Err(Cause::Empty),
        [b'<', ..] => of_xml(head),
        [b'{' | b'[', ..] => of_json(head),
        _ => Err(Cause::UnknownFormat),
    }
}

/// An HTML page or an archive may quote TAP without being it.
fn may_quote(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"<") || head.iter().take(512).any(|&byte| byte == 0)
}

fn of_xml(head: &[u8]) -> Result<Format, Cause> {
    let root = match Xml::new(Input::new(head)).child(&Element::DOCUMENT) {
        Ok(Some(root)) => root,
        Ok(None) => return Err(Cause::BarelyBegun),
        Err(fault) if matches!(fault.cause, Cause::Truncated(_)) => return Err(Cause::BarelyBegun),
        // The reader will say what is wrong with the tag.
        Err(_) if memchr::memmem::find(head, b"<testsuite").is_some() => return Ok(Format::Junit),
        Err(_) => return Err(Cause::UnknownFormat),
    };
    match root.name.as_str() {
        "testsuites" | "testsuite" => Ok(Format::Junit),
        "TestRun" => Ok(Format::Trx),
        "test-run" | "test-results" | "test-suite" => Ok(Format::Nunit),
        "assemblies" => Ok(Format::Xunit),
        // Maven and Windows manifests have this root too.
        "assembly" if root.find("total").is_some() => Ok(Format::Xunit),
        "testng-results" => Ok(Format::Testng),
        _ => Err(Cause::UnknownFormat),
    }
}

fn of_json(head: &[u8]) -> Result<Format, Cause> {
    let mut keys = HashSet::new();
    let scan =
        Keys { found: &mut keys, parent: None }.deserialize(&mut serde_json::Deserializer::from_slice(head));
    let has =
        |mark: &&str| mark.strip_prefix('!').map_or_else(|| keys.contains(*mark), |key| !keys.contains(key));
    match MARKS.iter().find(|(_, marks)| marks.iter().all(has)) {
        Some(&(format, _)) => Ok(format),
        None if scan.is_err_and(|error| error.is_eof()) => Err(Cause::BarelyBegun),
        None => Err(Cause::UnknownFormat),
    }
}

/// Collects the keys of the first two levels, as `a` and `a.b`, looking through arrays. They are
/// a side effect because the head of a large document ends in an error.
struct Keys<'a> {
    found: &'a mut HashSet<String>,
    parent: Option<&'a str>,
}

impl<'de> DeserializeSeed<'de> for Keys<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E>(self $(, _: $value)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Keys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON")
    }

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        while items.next_element_seed(Keys { found: self.found, parent: self.parent })?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if let Some(parent) = self.parent {
                self.found.insert(format!("{parent}.{key}"));
                map.next_value::<IgnoredAny>()?;
            } else {
                self.found.insert(key.clone());
                // No mark is under a long key, and its length would multiply by its children.
                let parent = &key[..key.floor_char_boundary(32)];
                map.next_value_seed(Keys { found: self.found, parent: Some(parent) })?;
            }
        }
        Ok(())
    }
}
