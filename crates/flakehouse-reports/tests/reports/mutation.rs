//! Damaged input never panics, and what is read from it is well formed.

use std::{collections::HashSet, ops::ControlFlow};

use flakehouse_reports::{limits, read, table};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    support::{cases, fixtures},
    table::{CSV, JSON_LINES},
};

const TOKENS: &[&str] = &[
    "",
    "\"",
    "<",
    ">",
    "</",
    "<![CDATA[",
    "&#",
    "\\",
    "{",
    "}",
    "[",
    "null",
    "-",
    "1e999",
    "99999999999999999999",
    "\n",
    "\r",
    "\0",
    "é",
    ",",
    ";",
    ":",
    "#",
    "    ",
];

/// Runs `check` on samples in which a few spans are replaced by a token or by another span.
fn mutate(samples: &[Vec<u8>], cases: u32, check: impl Fn(&[u8])) {
    let edit = (any::<Index>(), 0..24_usize, select(TOKENS), any::<Option<Index>>());
    let strategy = (0..samples.len(), prop::collection::vec(edit, 1..4));
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&strategy, |(sample, edits)| {
        let mut bytes = samples[sample].clone();
        for (at, length, token, copy) in edits {
            let span =
                |start: Index| start.index(bytes.len())..bytes.len().min(start.index(bytes.len()) + length);
            let replacement = copy.map_or(token.as_bytes(), |from| &bytes[span(from)]).to_vec();
            bytes.splice(span(at), replacement);
        }
        check(&bytes);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn damaged_reports() {
    let samples: Vec<_> = fixtures().into_iter().map(|(_, bytes)| bytes).collect();
    mutate(&samples, 1000, |bytes| match read("report", bytes, None) {
        Err(error) => assert!(error.to_string().starts_with("report")),
        Ok(report) => {
            let names: HashSet<_> = cases(&report).map(|run| (&run[0].suite, &run[0].name)).collect();
            assert_eq!(names.len(), cases(&report).count());
            let mut seen = HashSet::new();
            for a in &report.attempts {
                seen.insert((&a.suite, &a.name, a.attempt));
                assert!(a.attempt == 1 || seen.contains(&(&a.suite, &a.name, a.attempt - 1)));
                assert!(!a.name.is_empty() && a.duration_ms.is_none_or(|ms| ms >= 0));
                assert!(
                    a.message
                        .as_ref()
                        .is_none_or(|m| a.status.is_failure() && m.len() <= limits::MESSAGE_BYTES)
                );
            }
        }
    });
}

#[test]
fn damaged_tables() {
    mutate(&[CSV.into(), JSON_LINES.into()], 500, |bytes| {
        let result = table::read("table", bytes, &table::Mapping::default(), |row| {
            assert!(!row.launch_id.is_empty() && !row.name.is_empty());
            ControlFlow::Continue(())
        });
        assert!(result.err().is_none_or(|error| error.to_string().starts_with("table")));
    });
}
