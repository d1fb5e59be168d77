//! What each provider's variables say of a job's name, and of its values in a matrix.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Role, providers::Variables};
use crate::attempt::fold;

/// Variables of a matrix that number its shards.
const SHARDS: [&str; 22] = [
    "SHARD",
    "SHARDS",
    "SHARD_INDEX",
    "SHARD_ID",
    "SHARD_NUMBER",
    "TEST_SHARD",
    "SHARD_TOTAL",
    "SHARD_COUNT",
    "TOTAL_SHARDS",
    "SPLIT",
    "SPLIT_INDEX",
    "GROUP",
    "TEST_GROUP",
    "CHUNK",
    "PARTITION",
    "PART",
    "SLICE",
    "INDEX",
    "TOTAL",
    "CI_NODE_INDEX",
    "CI_NODE_TOTAL",
    "CONTAINERS",
];

/// GitHub's variables tell only the machine, and the commonest needs no name. Our action passes the
/// whole matrix as JSON.
pub(super) fn github(var: &Variables<'_>) -> Role {
    let matrix = var.get("FLAKEHOUSE_MATRIX").and_then(|json| values(&serde_json::from_str(&json).ok()?));
    let machine = joined([var.get("RUNNER_OS"), var.get("RUNNER_ARCH").filter(|arch| arch != "X64")]);
    Role {
        environment: matrix.or(machine.filter(|machine| machine != "Linux")),
        name: var.get("GITHUB_JOB"),
        run: None,
    }
}

/// A matrix's values in the order of their keys, less those that number shards.
fn values(matrix: &Value) -> Option<String> {
    match matrix {
        Value::Object(pairs) => {
            let numbers_shards = |key: &str| SHARDS.iter().any(|name| fold(name) == fold(key));
            let pairs: BTreeMap<_, _> = pairs.iter().filter(|(key, _)| !numbers_shards(key)).collect();
            joined(pairs.into_values().map(values))
        }
        Value::Array(items) => joined(items.iter().map(values)),
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty() && !is_shard(text)),
        Value::Null => None,
        other => Some(other.to_string()),
    }
}

/// A matrix job is named `test: [linux, 3.13]`. GitLab counts retries from version 19.3.
pub(super) fn gitlab(var: &Variables<'_>) -> Role {
    let name = var.get("CI_JOB_NAME");
    let values = name.as_deref().and_then(|name| name.rsplit_once(": [")?.1.rsplit_once(']'));
    let mut values: Vec<_> = values.into_iter().flat_map(|(values, _)| values.split(", ")).collect();
    for shard in SHARDS.iter().filter(|name| !name.starts_with("CI_")).filter_map(|name| var.get(name)) {
        values.iter().rposition(|value| *value == shard).map(|at| values.remove(at));
    }
    values.retain(|value| !is_shard(value));
    let environment = joined(values.into_iter().map(|value| Some(value.to_owned())));
    let run = var.first(&["CI_JOB_ID", "CI_JOB_URL"]).filter(|_| !var.has("CI_JOB_RETRY_COUNT"));
    Role { environment, name, run }
}

/// As in `2/4` or `shard-2`.
fn is_shard(value: &str) -> bool {
    let is_number = |text: &str| text.parse::<u16>().is_ok();
    value.split_once('/').is_some_and(|(index, total)| is_number(index) && is_number(total))
        || value
            .to_lowercase()
            .strip_prefix("shard")
            .is_some_and(|rest| is_number(rest.trim_start_matches(['-', '_', ' '])))
}

pub(super) fn azure(var: &Variables<'_>) -> Role {
    let is_matrix = var.get("SYSTEM_PARALLELEXECUTIONTYPE").is_some_and(|kind| kind == "MultiConfiguration");
    let name = joined(["SYSTEM_STAGENAME", "SYSTEM_PHASENAME", "SYSTEM_JOBNAME"].map(|name| var.get(name)));
    Role { environment: var.get("SYSTEM_JOBNAME").filter(|leg| is_matrix && !is_shard(leg)), name, run: None }
}

/// A matrix project's job is named `shop/jdk=21,os=linux`.
pub(super) fn jenkins(var: &Variables<'_>) -> Role {
    let axes = var.get("JOB_NAME").and_then(|name| Some(name.rsplit_once('/')?.1.to_owned()));
    Role { environment: axes.filter(|axes| axes.contains('=')), ..Role::default() }
}

/// A restarted job keeps its id, so it is not told from its first run.
pub(super) fn travis(var: &Variables<'_>) -> Role {
    let languages =
        ["PYTHON", "NODE", "JDK", "RUBY", "GO", "PHP", "RUST"].map(|name| format!("TRAVIS_{name}_VERSION"));
    let version = languages.iter().find_map(|name| var.get(name));
    Role { environment: joined([var.get("TRAVIS_OS_NAME"), version]), ..Role::default() }
}

/// For a provider that has at most a variable for each.
pub(super) fn named(var: &Variables<'_>, environment: &[&str], name: &[&str]) -> Role {
    Role { environment: var.first(environment), name: var.first(name), run: None }
}

fn joined(values: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    Some(values.into_iter().flatten().collect::<Vec<_>>().join("-")).filter(|joined| !joined.is_empty())
}
