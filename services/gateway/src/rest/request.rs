//! Puts a request message together from a body, a query, a path and headers.

use std::collections::BTreeMap;

use axum::extract::RawPathParams;
use casework_core::refusal::{FieldError, Refusal};
use casework_wire::json;
use http::request::Parts;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::value::RawValue;

use super::query;
use super::routes::{Document, Route};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
pub const LAST_EVENT_ID: &str = "last-event-id";

pub fn assemble(route: &Route, head: &Parts, path: &RawPathParams, body: &str) -> Result<DynamicMessage, Refusal> {
    let descriptor = route.rpc.method.input();
    let header = |name| head.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));

    let (key, key_field) = (header(IDEMPOTENCY_KEY), route.idempotency_field());
    let key = key_field.as_ref().map(|field| field.json_name()).zip(key.as_deref().map(unquoted));
    let mut message = combine(
        &descriptor,
        [
            from_body(&descriptor, route.bare, body),
            query::message(&descriptor, form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())),
            query::message(&descriptor, path.iter().chain(key)),
        ],
    )?;

    // A browser reconnects to the URL that it began with, so the header overrides the query.
    if let Some((resume, id)) = route.resume.zip(header(LAST_EVENT_ID).filter(|id| !id.is_empty())) {
        for (field, value) in query::message(&descriptor, [(resume.field, id)])?.take_fields() {
            message.set_field(&field, value);
        }
    }
    Ok(message)
}

/// The standard writes an `Idempotency-Key` in quotes, and most clients don't.
fn unquoted(key: &str) -> &str {
    key.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(key)
}

fn from_body(descriptor: &MessageDescriptor, bare: Option<Document>, body: &str) -> Result<DynamicMessage, Refusal> {
    match bare.filter(|&document| is_bare(document, body)) {
        Some(document) => json::from_json(descriptor, &format!(r#"{{"{}":{body}}}"#, document.field())),
        None => json::from_json(descriptor, if body.trim().is_empty() { "{}" } else { body }),
    }
}

fn is_bare(document: Document, body: &str) -> bool {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(body).is_ok_and(|members| match document {
        Document::Definition => !members.contains_key(document.field()),
        Document::Event => members.get("type").is_some_and(|raw| raw.get().starts_with('"')),
    })
}

/// One message with the fields of all the parts, or the errors of all of them.
fn combine(
    descriptor: &MessageDescriptor,
    parts: [Result<DynamicMessage, Refusal>; 3],
) -> Result<DynamicMessage, Refusal> {
    let (mut whole, mut errors) = (DynamicMessage::new(descriptor.clone()), Vec::new());
    for part in parts {
        let mut part = match part {
            Err(Refusal::ValidationFailed(more)) => {
                errors.extend(more);
                continue;
            }
            other => other?,
        };
        for (field, value) in part.take_fields() {
            if whole.has_field(&field) && *whole.get_field(&field) != value {
                errors.push(FieldError::new([field.json_name()], "duplicate", "Given twice, with different values"));
            }
            whole.set_field(&field, value);
        }
    }
    Refusal::unless_empty(errors).map(|()| whole)
}
