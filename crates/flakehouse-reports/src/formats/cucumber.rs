//! Cucumber's JSON formatter.

use indexmap::IndexMap;
use serde::Deserialize;

use super::gherkin::{Steps, Tag};
use crate::{
    Cause,
    cases::{Case, Cases},
    error::Fault,
    identity,
    input::Input,
    labels::Carried,
    syntax::json::{self, Either, List, Loose, Text},
    time,
};

/// Behave writes tags as plain strings.
type Tags = Either<List<Tag>, List<Text>>;

#[derive(Deserialize)]
struct Feature {
    name: Text,
    #[serde(default)]
    uri: Text,
    #[serde(default)]
    elements: List<Element>,
    #[serde(default)]
    tags: Tags,
}

#[derive(Deserialize)]
struct Element {
    name: Text,
    #[serde(default, rename = "type")]
    kind: Text,
    line: Option<u64>,
    #[serde(default)]
    tags: Tags,
    #[serde(default)]
    start_timestamp: Text,
    #[serde(default)]
    before: List<Step>,
    #[serde(default)]
    steps: List<Step>,
    #[serde(default)]
    after: List<Step>,
}

/// A step or a hook. A step may have hooks of its own.
#[derive(Deserialize)]
struct Step {
    result: Option<Outcome>,
    #[serde(default)]
    before: List<Step>,
    #[serde(default)]
    after: List<Step>,
}

#[derive(Deserialize)]
struct Outcome {
    status: Text,
    duration: Option<f64>,
    #[serde(default)]
    error_message: Loose<Text>,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::values(input, |features: List<Feature>| {
        // Keyed by place: a scenario that comes again after failing is Ruby's `--retry`.
        let mut scenarios: IndexMap<_, Vec<Case>> = IndexMap::new();
        let (before, mut unwritten) = (cases.shown(), None);
        for feature in &features {
            let suite = feature.name.or(identity::without_checkout(&feature.uri));
            let mut steps = Steps::default();
            for element in &feature.elements {
                cases.saw_text(&element.start_timestamp);
                // A background is listed before each scenario that it is a part of. Behave lists
                // it once and without results.
                let is_background = &*element.kind == "background";
                if !is_background || element.steps.iter().any(|step| step.result.is_some()) {
                    [&element.before, &element.steps, &element.after]
                        .into_iter()
                        .try_for_each(|list| add(list, &mut steps))?;
                }
                if is_background {
                    continue;
                }
                unwritten = unwritten.or(steps.is_unwritten.then_some(&element.name));
                let mut carried = labels(&element.tags);
                carried.inherit(&labels(&feature.tags));
                let execution =
                    std::mem::take(&mut steps).execution().ran(time::of_report(&element.start_timestamp), "");
                cases.hold(
                    execution.bytes()
                        + suite.len()
                        + element.name.len()
                        + feature.uri.len()
                        + carried.labels.bytes(),
                )?;
                let same = scenarios.entry((&feature.uri, element.line, &element.name)).or_default();
                let failed = |case: &&mut Case| case.executions.last().is_some_and(|e| e.status.is_failure());
                match same.last_mut().filter(failed) {
                    Some(case) if element.line.is_some() => case.executions.push(execution),
                    _ => same.push(
                        Case::new(suite, &element.name, &feature.uri, vec![execution])
                            .by_file(true)
                            .labelled(carried),
                    ),
                }
            }
        }
        // Scenarios may run in any order, and namesakes need one that holds.
        scenarios.sort_keys();
        scenarios.into_values().flatten().try_for_each(|case| cases.push(case))?;
        // Alone, it shows in the exit status if it fails the run. Beside a failure, nothing would tell.
        if let Some(name) = unwritten.filter(|_| cases.failed_since(before)) {
            cases.run_error(&format!("a step of {} is undefined or pending", &**name));
        }
        Ok(())
    })
}

fn labels(tags: &Tags) -> Carried {
    match tags {
        Either::First(tags) => Carried::of_tags(tags),
        Either::Second(tags) => Carried::of_tags(tags),
        Either::Neither => Carried::default(),
    }
}

fn add(list: &[Step], steps: &mut Steps) -> Result<(), Cause> {
    for step in list {
        add(&step.before, steps)?;
        match &step.result {
            Some(result) => {
                // Nanoseconds are whole; Behave writes seconds.
                let ms = result.duration.map(|d| if d.fract() == 0.0 { d / 1e6 } else { d * 1e3 });
                steps.add(&result.status, ms, &result.error_message.0)?;
            }
            None => steps.add("skipped", None, "")?,
        }
        add(&step.after, steps)?;
    }
    Ok(())
}
