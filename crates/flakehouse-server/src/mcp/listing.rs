//! The tools as a client sees them: three of our own, and the named queries.

use flakehouse::{Parameter, ParameterType, Queries};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

pub(super) const PROJECT: &str = "project";

/// Each has its name, what it does, and its parameters with their help. The first parameter is required.
type Own = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const OWN: [Own; 3] = [
    (
        "case",
        "All that is needed to fix one test: whether it is flaky or broken and why, its failure messages and output, \
         the tests suspected of causing it, its first bad commit, file and owners, and a command that reproduces it.",
        &[("case", "the case's id, or a part of its name that no other has")],
    ),
    (
        "launch",
        "Why a launch, one run of CI, is red: each failure with its message and its blame, which is this_change, \
         already_broken or flake. The tool `launches` lists their ids.",
        &[("launch_id", "the launch's id"), ("environment", "only this job of a matrix")],
    ),
    (
        "sql",
        "Runs one read-only statement of DataFusion's SQL. `SELECT * FROM tables` lists the tables, and \
         `DESCRIBE name` their columns. Most questions start from case_verdicts, case_runs or attempts.",
        &[("sql", "the statement")],
    ),
];

/// The parameters of one of our own tools.
pub(super) fn own_parameters(tool: &str) -> Option<Vec<&'static str>> {
    let (.., parameters) = OWN.iter().find(|(name, ..)| *name == tool)?;
    Some(parameters.iter().map(|&(name, _)| name).collect())
}

pub(super) fn tools(queries: &Queries) -> Vec<Tool> {
    let own = OWN.iter().map(|&(name, description, parameters)| {
        let property =
            |&(name, help): &(&str, &str)| (name.into(), json!({"type": "string", "description": help}));
        tool(name, description, parameters.iter().map(property).collect(), vec![parameters[0].0])
    });
    let named =
        queries.iter().filter(|query| query.is_tool && own_parameters(&query.name).is_none()).map(|query| {
            let required = query.parameters.iter().filter(|parameter| parameter.required);
            let required = required.map(|parameter| parameter.name.as_str()).collect();
            tool(&query.name, &query.description, query.parameters.iter().map(property).collect(), required)
        });
    own.chain(named).collect()
}

fn tool(name: &str, description: &str, mut properties: Map<String, Value>, required: Vec<&str>) -> Tool {
    let project = json!({"type": "string", "description": "needed only if there are several projects"});
    properties.entry(PROJECT).or_insert(project);
    let schema =
        [("type", json!("object")), ("properties", properties.into()), ("required", required.into())];
    let schema: Map<_, _> = schema.into_iter().map(|(key, value)| (key.into(), value)).collect();
    Tool::new(name.to_owned(), description.to_owned(), schema)
        .annotate(ToolAnnotations::new().read_only(true).open_world(false))
}

fn property(parameter: &Parameter) -> (String, Value) {
    let kind = match parameter.kind {
        ParameterType::Text | ParameterType::Timestamp => "string",
        ParameterType::Integer => "integer",
        ParameterType::Float => "number",
        ParameterType::Boolean => "boolean",
    };
    let default = parameter.default.as_ref().map_or(String::new(), |value| format!(" (default: {value})"));
    let mut property = json!({"type": kind, "description": format!("{}{default}", parameter.help)});
    if kind == "string" && !parameter.choices.is_empty() {
        property["enum"] = parameter.choices.clone().into();
    }
    (parameter.name.clone(), property)
}
