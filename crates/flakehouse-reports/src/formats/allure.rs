//! Allure results: one JSON file an attempt, joined by `historyId`.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use crate::{
    Cause, Status,
    budget::Budget,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    message,
    syntax::json::{self, List, Scalar, Text},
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
    #[serde(default)]
    stage: Text,
    #[serde(default)]
    uuid: Text,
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
    value: Scalar,
    excluded: Option<bool>,
    mode: Text,
}

/// A container of fixtures, or the run's global errors.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Beside {
    children: List<Text>,
    befores: List<Fixture>,
    afters: List<Fixture>,
    errors: List<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fixture {
    name: Text,
    status: Text,
}

/// Labels that tell where a test ran or what it is called.
const NO_LABELS: [&str; 10] = [
    "host",
    "thread",
    "framework",
    "language",
    "package",
    "testClass",
    "testMethod",
    "parentSuite",
    "suite",
    "subSuite",
];

/// One attempt, as a case of its own until its history is joined.
struct Single {
    /// Its `historyId`, and the parameters that not every adapter makes a part of that.
    history: (Text, Vec<String>),
    uuid: Text,
    start: Option<i64>,
    is_unfinished: bool,
    case: Case,
}

/// The files of one folder.
#[derive(Default)]
pub(crate) struct Results {
    singles: Vec<Single>,
    /// Errors, each with the results that would show it.
    errors: Vec<(String, List<Text>)>,
}

pub(crate) fn read(input: Input<'_>, results: &mut Results) -> Result<(), Fault> {
    let budget = input.budget.clone();
    json::values(input, |result: TestResult| {
        let status = match &*result.status {
            "" | "unknown" => Status::Pending,
            status => status.parse()?,
        };
        let (suite, name) = result.identity();
        let mut carried = Carried::default();
        for Pair { name, value, .. } in result.labels.iter().flatten() {
            match &**name {
                "tag" => carried.tag(&value.0),
                name if name.starts_with('_') || NO_LABELS.contains(&name) => {}
                name => carried.property(name, &value.0),
            }
        }
        let counted = result.parameters.iter().flatten().filter(|p| p.excluded != Some(true));
        let mut parameters: Vec<_> =
            counted.map(|p| identity::stable(&format!("{}={}", &*p.name, &*p.value.0))).collect();
        parameters.sort();
        let worker =
            identity::join(["host", "thread"].into_iter().filter_map(|name| result.label(name)), " ");
        let details = result.status_details.unwrap_or_default();
        let ms = result.stop.zip(result.start).map(|(stop, start)| stop - start);
        let execution = Execution::new(status, ms, &message::join(&details.message, &details.trace))
            .ran(result.start.and_then(time::of_epoch), &worker);
        let case = Case::new(&suite, &name, "", vec![execution]).labelled(carried);
        let texts = result.history_id.len() + result.uuid.len() + parameters.concat().len();
        budget.keep(case.bytes() + size_of::<Single>() + texts)?;
        results.singles.push(Single {
            history: (result.history_id, parameters),
            uuid: result.uuid,
            start: result.start.map(|ms| ms as i64),
            is_unfinished: &*result.stage == "interrupted"
                || (status == Status::Pending && &*result.stage == "running"),
            case,
        });
        Ok(())
    })
}

/// Reads a `-container.json` or a `-globals.json`.
pub(crate) fn read_errors(input: Input<'_>, results: &mut Results) -> Result<(), Fault> {
    let budget = input.budget.clone();
    json::values(input, |beside: Beside| {
        let mut fixtures = beside.befores.iter().chain(&beside.afters);
        let broken = fixtures.find(|fixture| matches!(&*fixture.status, "failed" | "broken"));
        let global = beside.errors.first().map(|error| error.message.to_string());
        if let Some(error) = global.or(broken.map(|fixture| format!("the fixture {} failed", &*fixture.name)))
        {
            budget.keep(
                error.len() + beside.children.iter().map(|id| id.len() + size_of::<Text>()).sum::<usize>(),
            )?;
            results.errors.push((error, beside.children));
        }
        Ok(())
    })
}

impl TestResult {
    fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().flatten().find(|label| *label.name == *name).map(|label| &*label.value.0)
    }

    fn identity(&self) -> (String, String) {
        let label = |name| self.label(name);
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

impl Results {
    pub(crate) fn len(&self) -> usize {
        self.singles.len()
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.singles.append(&mut other.singles);
    }

    /// Joins the results into cases.
    pub(crate) fn into_cases(mut self) -> Result<Cases, Cause> {
        // The results were counted as they were read.
        let mut cases = Cases::new(Budget::new(usize::MAX));
        let not_passed =
            self.singles.iter().filter(|single| single.case.executions[0].status != Status::Passed);
        let not_passed: HashSet<_> = not_passed.map(|single| &single.uuid).collect();
        for (error, children) in &self.errors {
            if !children.iter().any(|child| not_passed.contains(child)) {
                cases.run_error(error);
            }
        }
        self.singles.sort_by_key(|single| single.start);
        let mut histories = BTreeMap::new();
        for (position, Single { history, start, is_unfinished, mut case, .. }) in
            self.singles.into_iter().enumerate()
        {
            cases.saw(start.and_then(|ms| time::of_epoch(ms as f64)));
            if is_unfinished {
                cases.run_error(&format!("the run ended before {} did", case.name));
            }
            // Without an id, nothing shows that a namesake is a retry.
            let alone = history.0.is_empty().then_some(position);
            let executions = std::mem::take(&mut case.executions);
            let case = histories.entry((history, alone)).or_insert(case);
            executions.into_iter().for_each(|execution| case.ran_again(execution));
        }
        histories.into_values().try_for_each(|case| cases.push(case))?;
        Ok(cases)
    }
}
