//! Completes the routes' own description with the query files, and with what all routes share.

use flakehouse::{Parameter, ParameterType, Queries, Query, Settings};
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::triage::Recorded;
use super::wanted::{ARROW, CSV, JSON, OFFSET, PAGE_SIZE};
use crate::ServeError;
use crate::problem::{MEDIA_TYPE, ProblemBody};

const PROJECT: &str = "/v1/projects/{project}";

#[derive(OpenApi)]
#[openapi(info(title = "Flakehouse", description = "Flaky-test analytics over Parquet in your own bucket."))]
#[openapi(components(schemas(ProblemBody, Recorded)))]
struct Base;

pub(super) fn document(routes: utoipa::openapi::OpenApi, queries: &Queries) -> Result<Value, ServeError> {
    let mut document = json!(Base::openapi().merge_from(routes));
    document["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"token": []}]);
    let paths = &mut document["paths"];
    paths.as_object_mut().and_then(|paths| paths.remove(&format!("{PROJECT}/queries/{{name}}")));
    for query in queries.iter() {
        paths[format!("{PROJECT}/queries/{}", query.name)] =
            named(query, "queries", &format!("query_{}", query.name))?;
        if query.name == "defects" {
            paths[format!("{PROJECT}/defects")] = named(query, "read", "defects")?;
        }
        if query.name == "models" {
            paths[format!("{PROJECT}/models")] = named(query, "models", "models")?;
        }
    }
    let sql = &mut paths["/v1/sql"]["post"];
    (sql["parameters"], sql["responses"]) = (json!(paging()), rows());
    let model = &mut paths[format!("{PROJECT}/models/{{model}}")]["get"];
    (model["parameters"], model["responses"]) = (json!(paging()), rows());
    let settings =
        Settings::KEYS.iter().map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}));
    let preview = &mut paths[format!("{PROJECT}/settings/preview")]["get"];
    (preview["parameters"], preview["responses"]) = (settings.collect(), rows());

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
    let parameters: Vec<_> = query.parameters.iter().map(parameter).chain(paging()).collect();
    let summary = &query.description;
    Ok(
        json!({"get": {"operationId": id, "tags": [tag], "summary": summary, "parameters": parameters, "responses": rows()}}),
    )
}

fn parameter(Parameter { name, kind, required, default, help, .. }: &Parameter) -> Value {
    let mut schema = match kind {
        ParameterType::Text | ParameterType::Timestamp => json!({"type": "string"}),
        ParameterType::Integer => json!({"type": "integer", "format": "int64"}),
        ParameterType::Float => json!({"type": "number"}),
        ParameterType::Boolean => json!({"type": "boolean"}),
    };
    if let Some(text) = default {
        let literal = text.parse().ok().filter(|_| schema["type"] != "string");
        schema["default"] = literal.unwrap_or_else(|| json!(text));
    }
    let hint = if *kind == ParameterType::Timestamp { " (RFC 3339, or a date)" } else { "" };
    json!({"name": name, "in": "query", "required": required, "description": format!("{help}{hint}"), "schema": schema})
}

fn paging() -> [Value; 2] {
    [(OFFSET, 0, "The rows to pass over."), (PAGE_SIZE, 1, "The rows wanted. The default and the most is the server's row limit.")]
        .map(|(name, least, help)| json!({"name": name, "in": "query", "description": help, "schema": {"type": "integer", "minimum": least}}))
}

fn rows() -> Value {
    let header = |description| json!({"description": description, "schema": {"type": "string"}});
    json!({
        "200": {
            "description": "Rows, in the encoding that `Accept` names.",
            "headers": {
                "ETag": header("For `If-None-Match`."),
                "Link": header("The next page, as `rel=\"next\"`, if there is one."),
                "Flakehouse-Truncated": header("`true` if the result goes on after these rows."),
            },
            "content": {
                JSON: {"schema": {"type": "array", "items": {"type": "object"}}},
                CSV: {"schema": {"type": "string"}},
                ARROW: {},
            },
        },
        "304": {"description": "The rows are still those of the tag in `If-None-Match`."},
    })
}
