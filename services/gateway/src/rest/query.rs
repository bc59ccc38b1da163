//! Reads `name=value` pairs, from a query, a path or a header, as fields of a request.

use casework_core::refusal::{FieldError, Refusal};
use casework_wire::json::{self, INLINE};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Value, json};

/// The field whose own fields need no prefix: `status=open` means `filter.status=open`.
pub const FILTER: &str = "filter";

pub fn message(
    descriptor: &MessageDescriptor,
    pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Result<DynamicMessage, Refusal> {
    let (mut fields, mut errors) = (json!({}), Vec::new());
    for (name, text) in pairs {
        let (name, text) = (name.as_ref(), text.as_ref());
        let Some((keys, field)) = locate(descriptor, name).or_else(|| locate(descriptor, &format!("{FILTER}.{name}")))
        else {
            errors.push(FieldError::new([name], "unknown_field", "The request has no such parameter"));
            continue;
        };
        let value = match (field.kind(), text.to_ascii_lowercase().as_str()) {
            (Kind::Bool, "true" | "") => true.into(),
            (Kind::Bool, "false") => false.into(),
            _ => Value::from(text),
        };
        match keys.iter().fold(&mut fields, |object, key| &mut object[key]) {
            Value::Array(items) => items.push(value),
            slot @ Value::Null => *slot = if field.is_list() { json!([value]) } else { value },
            _ => errors.push(FieldError::new([name], "duplicate", "Give this parameter once")),
        }
    }
    match json::from_json(descriptor, &fields.to_string()) {
        Err(Refusal::ValidationFailed(more)) => Err(Refusal::ValidationFailed([errors, more].concat())),
        message => Refusal::unless_empty(errors).and(message),
    }
}

/// The JSON keys that lead to where a parameter's value goes, and the field there. A map's key comes after a dot or in
/// brackets, and may itself hold dots.
fn locate(descriptor: &MessageDescriptor, name: &str) -> Option<(Vec<String>, FieldDescriptor)> {
    let (head, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
    let field = json::field_named(descriptor, head)?;
    let key = field.json_name().to_owned();
    match json::own_message(&field) {
        _ if field.is_map() => {
            let entry = rest.strip_prefix('.').or_else(|| rest.strip_prefix('[')?.strip_suffix(']'))?;
            Some((vec![key, entry.into()], field))
        }
        Some(inner) if field.is_list() || inner.full_name() == INLINE => None,
        Some(inner) => locate(&inner, rest.strip_prefix('.')?).map(|(keys, leaf)| ([vec![key], keys].concat(), leaf)),
        None => rest.is_empty().then(|| (vec![key], field)),
    }
}
