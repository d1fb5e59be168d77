//! Adds each named query's columns to the OpenAPI document.

use arrow::datatypes::{DataType, Schema};
use flakehouse::Projects;
use serde_json::{Map, Value, json};

use super::openapi::row_name;
use crate::app::App;
use crate::problem::Problem;

/// Planning every query takes too long to do at the start.
pub(super) async fn fill(app: App, mut document: Value) -> Result<Value, Problem> {
    let nothing = app.store.session(Projects::Only(Vec::new())).await?.with_queries(&app.config.queries);
    for query in app.config.queries.iter() {
        let mut columns = nothing.columns(query).await;
        if columns.is_err() {
            // It may read a team's model, which only some project has.
            columns = app
                .store
                .session(Projects::All)
                .await?
                .with_queries(&app.config.queries)
                .columns(query)
                .await;
        }
        if let Ok(columns) = columns {
            document["components"]["schemas"][row_name(&query.name)] = row(&columns);
        }
    }
    Ok(document)
}

fn row(columns: &Schema) -> Value {
    let fields: Map<_, _> =
        columns.fields().iter().map(|field| (field.name().clone(), value(field.data_type()))).collect();
    json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields})
}

/// As JSON answers write it. Any value may be null.
fn value(kind: &DataType) -> Value {
    match kind {
        DataType::Boolean => json!({"type": ["boolean", "null"]}),
        DataType::Date32 => json!({"type": ["string", "null"], "format": "date"}),
        DataType::Timestamp(_, Some(_)) => json!({"type": ["string", "null"], "format": "date-time"}),
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            json!({"type": ["array", "null"], "items": value(item.data_type())})
        }
        DataType::Dictionary(_, values) => value(values),
        _ if kind.is_integer() => json!({"type": ["integer", "null"], "format": "int64"}),
        _ if kind.is_numeric() => json!({"type": ["number", "null"]}),
        _ if kind.is_nested() => json!({"type": ["object", "null"]}),
        _ => json!({"type": ["string", "null"]}),
    }
}
