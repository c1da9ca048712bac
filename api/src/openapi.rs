//! The OpenAPI document, made from the table of operations.

use serde_json::{Value, json};

use crate::{
    error::ApiError,
    operation::{Operation, Route, Schema, reply_schema},
    registry::{self, Module},
};

const STREAM_SUMMARY: &str =
    "Alerts as server-sent events. Resume with Last-Event-ID, and drop repeats by their id.";

pub(crate) fn document() -> Value {
    let mut paths = json!({});
    paths["/api/alerts/stream"]["get"] = json!({
        "summary": STREAM_SUMMARY,
        "responses": {
            "200": {"description": "The stream", "content": {"text/event-stream": {}}},
        },
    });
    let error_schema = reply_schema::<ApiError>();
    for (module, operation) in registry::operations() {
        let mut entry = describe(module, operation, &error_schema);
        match operation.route {
            Route::Get(path) => {
                entry["parameters"] = query_parameters(&operation.input_schema).into();
                paths[format!("/api{path}")]["get"] = entry;
            }
            Route::Post(path) => {
                let content = json_content(&operation.input_schema);
                entry["requestBody"] = json!({"required": true, "content": content});
                paths[format!("/api{path}")]["post"] = entry;
            }
        }
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "slabscout", "version": env!("CARGO_PKG_VERSION")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}

fn describe(module: &Module, operation: &Operation, error_schema: &Schema) -> Value {
    json!({
        "operationId": operation.name,
        "summary": operation.description,
        "description": operation.policy(),
        "tags": [module.category],
        "responses": {
            "200": {"description": "The reply", "content": json_content(&operation.reply_schema)},
            "default": {"description": "The error", "content": json_content(error_schema)},
        },
    })
}

fn json_content(schema: &Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn query_parameters(input: &Schema) -> Vec<Value> {
    let Some(fields) = input.get("properties").and_then(Value::as_object) else {
        return Vec::new();
    };
    let required = input.get("required").and_then(Value::as_array);
    let mut parameters = Vec::new();
    for (name, schema) in fields {
        let is_required = required.is_some_and(|names| names.contains(&name.as_str().into()));
        parameters.push(json!({
            "name": name,
            "in": "query",
            "required": is_required,
            "schema": schema,
        }));
    }
    parameters
}
