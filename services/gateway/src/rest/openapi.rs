//! The OpenAPI 3.1 document, made from the route table and the protos.

use casework_proto::ACT_AS_HEADER;
use casework_wire::json::{DESCRIPTORS, own_message};
use casework_wire::refusal::PROBLEM_MEDIA_TYPE;
use prost_reflect::{FieldDescriptor, ServiceDescriptor};
use serde_json::{Value, json};

use super::query::FILTER;
use super::request::{IDEMPOTENCY_KEY, LAST_EVENT_ID};
use super::routes::{ROUTES, Route};
use crate::SERVICES;
use crate::schema::{self, Components, comment};

pub fn document(public_url: Option<&str>) -> Value {
    let (mut paths, mut components) = (json!({}), Components::default());
    for route in ROUTES.iter() {
        paths[route.path][route.verb.as_str().to_lowercase()] = operation(route, &mut components);
    }
    let problem = problem_schema(&mut components);
    components.0.insert("ProblemDetails".into(), problem);

    let services = SERVICES.iter().filter_map(|name| DESCRIPTORS.get_service_by_name(name));
    let tags = services.map(
        |service| json!({ "name": tag(&service), "description": comment(&service.parent_file(), service.path()) }),
    );
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Casework",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Runs long-lived cases in which services, people and AI agents each do part of the work.",
            "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
        },
        "servers": [{ "url": public_url.unwrap_or("/") }],
        "security": [{ "bearer": [] }, {}],
        "tags": tags.collect::<Vec<_>>(),
        "paths": paths,
        "components": {
            "securitySchemes": {
                "bearer": { "type": "http", "scheme": "bearer", "description": "An API key or an OIDC token." },
            },
            "schemas": components.0,
        },
    })
}

fn tag(service: &ServiceDescriptor) -> &str {
    service.name().trim_end_matches("Service")
}

fn operation(route: &Route, components: &mut Components) -> Value {
    let method = &route.rpc.method;
    let about = comment(&method.parent_file(), method.path());
    let mut operation = json!({
        "operationId": method.name(),
        "tags": [tag(method.parent_service())],
        "summary": about.split_inclusive(". ").next().map(str::trim_end),
        "description": about,
        "parameters": parameters(route),
        "responses": responses(route, components.reference(&method.output())),
    });
    if route.has_body() {
        operation["requestBody"] = json!({ "content": { "application/json": { "schema": body(route) } } });
    }
    operation
}

fn parameters(route: &Route) -> Vec<Value> {
    let mut parameters = Vec::new();
    for field in route.rpc.method.input().fields() {
        match own_message(&field) {
            _ if route.has_in_path(&field) => parameters.push(parameter(&field, "path")),
            // A bare document leaves no room in the body for the other fields.
            None if !route.has_body() || route.bare.is_some() => parameters.push(parameter(&field, "query")),
            Some(filter) if !route.has_body() && field.name() == FILTER => {
                parameters.extend(filter.fields().map(|field| parameter(&field, "query")));
            }
            _ => {}
        }
    }
    let mut header = |name: &str, about: String| {
        parameters.push(json!({ "name": name, "in": "header", "description": about, "schema": { "type": "string" } }));
    };
    if let Some(field) = route.idempotency_field() {
        header(IDEMPOTENCY_KEY, format!("Sets `{}`.", field.json_name()));
    }
    if let Some(resume) = route.resume {
        header(LAST_EVENT_ID, format!("Resumes after this event, whatever `{}` says.", resume.field));
    }
    header(ACT_AS_HEADER, "The end user to act for, as `SUBJECT[:GROUP,…]`. Needs the `delegate` grant.".into());
    parameters
}

fn parameter(field: &FieldDescriptor, place: &str) -> Value {
    let mut schema = schema::input(field);
    let about = schema.as_object_mut().and_then(|schema| schema.shift_remove("description"));
    let mut parameter = json!({
        "name": field.json_name(), "in": place, "description": about, "required": place == "path", "schema": schema,
    });
    if field.is_map() {
        (parameter["style"], parameter["explode"]) = ("deepObject".into(), true.into());
    }
    parameter
}

fn body(route: &Route) -> Value {
    let request = route.rpc.method.input();
    let mut schema = schema::request(&request);
    if let Some(properties) = schema["properties"].as_object_mut() {
        for field in request.fields().filter(|field| route.has_in_path(field)) {
            properties.shift_remove(field.json_name());
        }
    }
    match route.bare {
        Some(document) => json!({ "anyOf": [schema, schema["properties"][document.field()]] }),
        None => schema,
    }
}

fn responses(route: &Route, reply: Value) -> Value {
    let mut responses = match route.resume {
        None => {
            json!({ "200": { "description": "The reply.", "content": { "application/json": { "schema": reply } } } })
        }
        Some(_) => json!({
            "200": {
                "description": "Server-sent events, each with one message as its data. A `problem` event ends them.",
                "content": { "text/event-stream": { "schema": {
                    "type": "string", "contentMediaType": "application/json", "contentSchema": reply,
                } } },
            },
            "204": { "description": "The stream has ended, and has nothing more to send." },
        }),
    };
    for (statuses, about) in [
        ("4XX", "A refusal. Nothing was written."),
        ("5XX", "An error. The outcome of a command may be unknown: send it again with the same request id."),
    ] {
        let content = json!({ PROBLEM_MEDIA_TYPE: { "schema": { "$ref": "#/components/schemas/ProblemDetails" } } });
        responses[statuses] = json!({ "description": about, "content": content });
    }
    responses
}

fn problem_schema(components: &mut Components) -> Value {
    let field_error =
        DESCRIPTORS.get_message_by_name("casework.v1.FieldError").map(|error| components.reference(&error));
    let typed = |kind: &str, about: &str| json!({ "type": kind, "description": about });
    json!({
        "description": "RFC 9457 problem details.",
        "type": "object",
        "properties": {
            "type": typed("string", "The code, as a URN."),
            "title": typed("string", "The code, in words."),
            "status": typed("integer", "The HTTP status."),
            "detail": typed("string", "What happened, for a person to read."),
            "code": typed("string", "A stable code, such as `validation_failed` or `invalid_state`."),
            "reason": typed("string", "For `invalid_state`: which kind, such as `closed` or `changed`."),
            "errors": { "type": "array", "items": field_error, "description": "For `validation_failed`: every bad field." },
            "expectedRevision": typed("integer", "For `version_conflict`: the revision that the caller expected."),
            "currentRevision": typed("integer", "For `version_conflict`: the revision that the case is at."),
            "retryAfterMs": typed("integer", "For `overloaded`: how long to wait before trying again."),
        },
        "required": ["type", "title", "status", "detail", "code", "reason", "errors"],
    })
}
