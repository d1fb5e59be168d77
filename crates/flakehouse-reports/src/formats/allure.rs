//! Allure results: one JSON file an attempt, joined by `historyId`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    Cause, Status,
    budget::Budget,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    message,
    syntax::json::{self, List, Loose, Text},
    time,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestResult {
    name: Text,
    #[serde(default)]
    full_name: Text,
    #[serde(default)]
    history_id: Text,
    #[serde(default)]
    status: Text,
    status_details: Option<Details>,
    start: Option<f64>,
    stop: Option<f64>,
    labels: Option<List<Pair>>,
    parameters: Option<List<Pair>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    message: Text,
    trace: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: Text,
    value: Loose<Text>,
    excluded: Option<bool>,
    mode: Text,
}

/// One attempt, as a case of its own until its history is joined.
pub(crate) struct Single {
    history_id: Text,
    start: Option<i64>,
    case: Case,
}

pub(crate) type Results = Vec<Single>;

pub(crate) fn read(input: Input<'_>, results: &mut Results) -> Result<(), Fault> {
    let budget = input.budget.clone();
    json::values(input, |result: TestResult| {
        let status = match &*result.status {
            "" | "unknown" => Status::Pending,
            status => status.parse()?,
        };
        let (suite, name) = result.identity();
        let details = result.status_details.unwrap_or_default();
        let ms = result.stop.zip(result.start).map(|(stop, start)| stop - start);
        let execution = Execution::new(status, ms, &message::join(&details.message, &details.trace));
        let case = Case::new(&suite, &name, "", vec![execution]);
        budget.keep(case.bytes() + size_of::<Single>() + result.history_id.len())?;
        results.push(Single { history_id: result.history_id, start: result.start.map(|ms| ms as i64), case });
        Ok(())
    })
}

impl TestResult {
    fn identity(&self) -> (String, String) {
        let label = |name: &str| self.labels.iter().flatten().find(|l| *l.name == *name).map(|l| &*l.value.0);
        let (suite, name) = match self.full_name.split_once('#') {
            Some((suite, name)) => (suite.to_owned(), name),
            None => {
                let suites = || {
                    identity::join(["parentSuite", "suite", "subSuite"].into_iter().filter_map(label), " > ")
                };
                (label("testClass").map_or_else(suites, str::to_owned), &*self.name)
            }
        };
        // Masked and hidden values are secrets; cases that differ only in them go by position.
        let shown = |p: &&Pair| p.excluded != Some(true) && matches!(&*p.mode, "" | "default");
        let mut parameters: Vec<_> = self
            .parameters
            .iter()
            .flatten()
            .filter(shown)
            .map(|p| format!("{}={}", &*p.name, &*p.value.0))
            .collect();
        parameters.sort();
        if parameters.is_empty() {
            (suite, name.to_owned())
        } else {
            (suite, format!("{name}[{}]", parameters.join(", ")))
        }
    }
}

/// Joins the results of one folder into cases.
pub(crate) fn cases(mut results: Results) -> Result<Cases, Cause> {
    results.sort_by_key(|result| result.start);
    // The results were counted as they were read.
    let mut cases = Cases::new(Budget::new(usize::MAX));
    let mut histories = BTreeMap::new();
    for (position, Single { history_id, start, mut case }) in results.into_iter().enumerate() {
        cases.saw(start.and_then(|ms| time::of_epoch(ms as f64)));
        // Without an id, nothing shows that a namesake is a retry.
        let alone = history_id.is_empty().then_some(position);
        let mut executions = std::mem::take(&mut case.executions);
        histories.entry((history_id, alone)).or_insert(case).executions.append(&mut executions);
    }
    histories.into_values().try_for_each(|case| cases.push(case))?;
    Ok(cases)
}
