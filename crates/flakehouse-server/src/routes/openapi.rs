//! Completes the routes' own description with the query files, and with what all routes share.

use flakehouse::{Parameter, ParameterType, Queries, Query, Settings};
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::triage::Recorded;
use super::wanted::{ARROW, COUNT, CSV, FORMAT, FORMATS, JSON, OFFSET, PAGE_SIZE};
use crate::ServeError;
use crate::problem::{MEDIA_TYPE, ProblemBody};

const PROJECT: &str = "/v1/projects/{project}";

#[derive(OpenApi)]
#[openapi(info(title = "Flakehouse", description = "Flaky-test analytics over Parquet in your own bucket."))]
#[openapi(components(schemas(ProblemBody, Recorded)))]
struct Base;

pub(super) fn document(
    routes: utoipa::openapi::OpenApi,
    queries: &Queries,
    base_path: &str,
) -> Result<Value, ServeError> {
    let mut document = json!(Base::openapi().merge_from(routes));
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"token": []}]);
    document["servers"] = json!([{"url": if base_path.is_empty() { "/" } else { base_path }}]);
    for query in queries.iter() {
        document["components"]["schemas"][row_name(&query.name)] = json!({"type": "object"});
    }
    let paths = &mut document["paths"];
    paths.as_object_mut().and_then(|paths| paths.remove(&format!("{PROJECT}/queries/{{name}}")));
    for query in queries.iter() {
        let name = query.name.as_str();
        paths[format!("{PROJECT}/queries/{name}")]["get"] =
            named(query, "queries", &format!("query_{name}"))?;
        if ["defects", "launches", "models", "tables"].contains(&name) {
            paths[format!("{PROJECT}/{name}")]["get"] =
                named(query, if name == "models" { name } else { "read" }, name)?;
        }
    }
    paths[format!("{PROJECT}/cases/{{case}}")]["get"]["responses"]["200"]["content"][JSON]["schema"] =
        row("case_summary");
    let sql = &mut paths["/v1/sql"]["post"];
    (sql["parameters"], sql["responses"]) = (json!(options()), rows(json!({"type": "object"})));
    let model = &mut paths[format!("{PROJECT}/models/{{model}}")]["get"];
    (model["parameters"], model["responses"]) = (json!(options()), rows(json!({"type": "object"})));
    let settings =
        Settings::KEYS.iter().map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}));
    let preview = &mut paths[format!("{PROJECT}/settings/preview")]["get"];
    (preview["parameters"], preview["responses"]) = (settings.collect(), rows(json!({"type": "object"})));

    for (path, item) in paths.as_object_mut().into_iter().flatten() {
        for operation in item.as_object_mut().into_iter().flat_map(|methods| methods.values_mut()) {
            complete(path, operation);
        }
    }
    Ok(document)
}

/// Adds the parameters in the path, and the answers that no route spells out.
fn complete(path: &str, operation: &mut Value) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let segments = names.map(|name| {
        let (help, example) = match name {
            "project" => ("The project's name.", "default"),
            "case" => ("A case's id, its name, or a part of the name that no other has.", "adds an item"),
            "defect" => ("A `defect_id`.", "3fa9c2d1e0b7a655-1"),
            "model" => ("A model's name.", "longest"),
            "launch" => ("A `launch_id`.", "1"),
            _ => ("A query's name.", "flagged"),
        };
        let schema = json!({"type": "string", "minLength": 1});
        json!({"name": name, "in": "path", "required": true, "description": help, "example": example, "schema": schema})
    });
    let others = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = segments.chain(others).collect();
    let answer = |description, kind: &str, schema| json!({"description": description, "content": {kind: {"schema": {"$ref": format!("#/components/schemas/{schema}")}}}});
    if operation["tags"][0] == "triage" {
        operation["responses"]["200"] = answer("Recorded and applied.", JSON, "Recorded");
    }
    operation["responses"]["4XX"] = answer("Refused.", MEDIA_TYPE, "Problem");
    operation["responses"]["503"] = answer("The store cannot be reached.", MEDIA_TYPE, "Problem");
}

fn named(query: &Query, tag: &str, id: &str) -> Result<Value, ServeError> {
    if let Some(taken) = query.parameters.iter().find(|own| [OFFSET, PAGE_SIZE].contains(&own.name.as_str()))
    {
        return Err(ServeError::Reserved { query: query.name.clone(), name: taken.name.clone() });
    }
    let is_free = |option: &Value| query.parameters.iter().all(|own| option["name"] != own.name);
    let parameters: Vec<_> =
        query.parameters.iter().map(parameter).chain(options().into_iter().filter(is_free)).collect();
    let summary = &query.description;
    Ok(
        json!({"operationId": id, "tags": [tag], "summary": summary, "parameters": parameters, "responses": rows(row(&query.name))}),
    )
}

/// Such as `FixOrderRow`.
pub(super) fn row_name(query: &str) -> String {
    let words = query.split('_').map(|word| word.split_at(word.len().min(1)));
    words.map(|(first, rest)| first.to_uppercase() + rest).chain(["Row".into()]).collect()
}

fn row(query: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{}", row_name(query))})
}

fn parameter(Parameter { name, kind, required, default, help, choices, .. }: &Parameter) -> Value {
    let mut schema = match kind {
        ParameterType::Text | ParameterType::Timestamp => json!({"type": "string"}),
        ParameterType::Integer => json!({"type": "integer", "format": "int64"}),
        ParameterType::Float => json!({"type": "number"}),
        ParameterType::Boolean => json!({"type": "boolean"}),
    };
    let is_text = schema["type"] == "string";
    let literal = |text: &String| text.parse().ok().filter(|_| !is_text).unwrap_or_else(|| json!(text));
    if let Some(text) = default {
        schema["default"] = literal(text);
    }
    if !choices.is_empty() {
        schema["enum"] = choices.iter().map(literal).collect();
    }
    let hint = if *kind == ParameterType::Timestamp { " (RFC 3339, or a date)" } else { "" };
    json!({"name": name, "in": "query", "required": required, "description": format!("{help}{hint}"), "schema": schema})
}

/// The parameters of every route that gives rows.
fn options() -> [Value; 4] {
    let whole = |least| json!({"type": "integer", "minimum": least});
    [
        (OFFSET, whole(0), "The rows to pass over."),
        (PAGE_SIZE, whole(1), "The rows wanted. The default and the most is the server's row limit."),
        (COUNT, json!({"type": "boolean"}), "Whether to count the rows of all pages, in `Flakehouse-Total`."),
        (
            FORMAT,
            json!({"type": "string", "enum": FORMATS.map(|(word, _)| word)}),
            "The encoding, in place of `Accept`.",
        ),
    ]
    .map(|(name, schema, help)| json!({"name": name, "in": "query", "description": help, "schema": schema}))
}

fn rows(row: Value) -> Value {
    let header = |description| json!({"description": description, "schema": {"type": "string"}});
    json!({
        "200": {
            "description": "Rows, in the encoding that `Accept` names.",
            "headers": {
                "ETag": header("For `If-None-Match`."),
                "Link": header("The next page, as `rel=\"next\"`, if there is one."),
                "Flakehouse-Total": header("The rows of all pages, with `count=true`."),
                "Flakehouse-Truncated": header("`true` if the result goes on after these rows."),
            },
            "content": {
                JSON: {"schema": {"type": "array", "items": row}},
                CSV: {"schema": {"type": "string"}},
                ARROW: {},
            },
        },
        "304": {"description": "The rows are still those of the tag in `If-None-Match`."},
    })
}
