//! The proto3 JSON mapping that REST, MCP and `--json` share. It differs from the standard in one way: a `Json`
//! message appears inline, as the value that it holds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use casework_core::json::Object;
use casework_core::refusal::{FieldError, Refusal};
use prost::{Message, Name};
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, SerializeOptions,
};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The full name of the message that appears inline.
pub const INLINE: &str = "casework.v1.Json";

/// The whole API, with its comments.
pub static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(casework_proto::DESCRIPTORS).expect("the build wrote a valid descriptor set")
});

/// A message of the API as JSON.
pub fn to_json<M: Message + Name>(message: &M) -> Value {
    let descriptor =
        DESCRIPTORS.get_message_by_name(&M::full_name()).expect("every generated message has a descriptor");
    let dynamic =
        DynamicMessage::decode(descriptor, &*message.encode_to_vec()).expect("a message decodes as its own type");
    dynamic_to_json(&dynamic)
}

/// Empty lists and zero values are written too, so that a reader can index without checking.
pub fn dynamic_to_json(message: &DynamicMessage) -> Value {
    let options = SerializeOptions::new().skip_default_fields(false);
    let mut value = message.serialize_with_options(serde_json::value::Serializer, &options).unwrap_or_default();
    inline(&message.descriptor(), &mut value);
    value
}

/// Reads a message from JSON text, naming every field that is unknown or of the wrong type.
pub fn from_json(descriptor: &MessageDescriptor, text: &str) -> Result<DynamicMessage, Refusal> {
    let mut errors = Vec::new();
    let standard = outline(descriptor, text, &[], &mut errors);
    Refusal::unless_empty(errors)?;
    let whole = |error: serde_json::Error| {
        Refusal::ValidationFailed(vec![FieldError::new([""; 0], "invalid", error.to_string())])
    };
    DynamicMessage::deserialize(descriptor.clone(), standard).map_err(whole)
}

fn inline(descriptor: &MessageDescriptor, value: &mut Value) {
    if descriptor.full_name() == INLINE {
        *value = value["text"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        return;
    }
    for field in descriptor.fields() {
        match (own_message(&field), value.get_mut(field.json_name())) {
            (Some(inner), Some(Value::Array(items))) => items.iter_mut().for_each(|item| inline(&inner, item)),
            (Some(inner), Some(item)) => inline(&inner, item),
            _ => {}
        }
    }
}

/// The standard form of a message. Inline JSON keeps its text as sent, so the executor judges exactly what it would
/// over gRPC.
fn outline(descriptor: &MessageDescriptor, text: &str, loc: &[String], errors: &mut Vec<FieldError>) -> Value {
    if descriptor.full_name() == INLINE {
        return json!({ "text": text });
    }
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_else(|error| {
        errors.push(FieldError::new(loc, "invalid_json", format!("Must be a JSON object: {error}")));
        BTreeMap::new()
    });
    let mut standard = Object::new();
    for (key, raw) in members.into_iter().filter(|(_, raw)| raw.get() != "null") {
        let loc = [loc, std::slice::from_ref(&key)].concat();
        let Some(field) = field_named(descriptor, &key) else {
            errors.push(FieldError::new(loc, "unknown_field", "The request has no such field"));
            continue;
        };
        let value = match own_message(&field) {
            Some(inner) if field.is_list() => serde_json::from_str::<Vec<&RawValue>>(raw.get()).ok().map(|items| {
                let item = |(at, item): (usize, &RawValue)| {
                    outline(&inner, item.get(), &[&loc[..], &[at.to_string()]].concat(), errors)
                };
                items.into_iter().enumerate().map(item).collect()
            }),
            Some(inner) => Some(outline(&inner, raw.get(), &loc, errors)),
            None => serde_json::from_str(raw.get())
                .ok()
                .map(|value| spelled_out(&field, value))
                .filter(|value| DynamicMessage::deserialize(descriptor.clone(), json!({ &key: value })).is_ok()),
        };
        match value {
            Some(_) if standard.contains_key(field.json_name()) => {
                errors.push(FieldError::new(loc, "duplicate", format!("Given as {} too", field.json_name())))
            }
            Some(value) => drop(standard.insert(field.json_name().into(), value)),
            None => errors.push(FieldError::new(loc, "wrong_type", format!("Must be {}", expected(&field)))),
        }
    }
    standard.into()
}

/// An enum's value may come without its prefix and in lower case: `open` for `CASE_STATUS_OPEN`.
fn spelled_out(field: &FieldDescriptor, value: Value) -> Value {
    let (Kind::Enum(options), Some(short)) = (field.kind(), value.as_str()) else { return value };
    let full = options.default_value().name().replace("UNSPECIFIED", &short.to_uppercase());
    if options.get_value_by_name(&full).is_some() { full.into() } else { value }
}

/// What a field takes, in words.
fn expected(field: &FieldDescriptor) -> String {
    let one = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            return format!("an object in which each value is {}", expected(&entry.map_entry_value_field()));
        }
        Kind::Enum(options) => {
            let names: Vec<_> = options.values().skip(1).map(|value| value.name().to_owned()).collect();
            &format!("one of {}", names.join(", "))
        }
        Kind::Message(message) => match message.name() {
            "Duration" => "a number of seconds and an s, such as 30s",
            "Timestamp" => "an RFC 3339 time, such as 2030-01-31T09:00:00Z",
            _ => "an object",
        },
        Kind::Bool => "true or false",
        Kind::String | Kind::Bytes => "a string",
        Kind::Uint32 => "a whole number from 0 to 4294967295",
        _ => "a number",
    };
    if field.is_list() { format!("a list in which each item is {one}") } else { one.into() }
}

/// A field, by its name in JSON or in the proto.
pub fn field_named(descriptor: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    descriptor.get_field_by_json_name(name).or_else(|| descriptor.get_field_by_name(name))
}

/// The field's type, if it is one of the API's own messages.
pub fn own_message(field: &FieldDescriptor) -> Option<MessageDescriptor> {
    match field.kind() {
        Kind::Message(message) if !field.is_map() && message.package_name() == "casework.v1" => Some(message),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use casework_proto as pb;

    use super::*;

    fn start_request(text: &str) -> Result<pb::StartCaseRequest, Refusal> {
        let descriptor = DESCRIPTORS.get_message_by_name("casework.v1.StartCaseRequest").unwrap();
        Ok(from_json(&descriptor, text)?.transcode_to().unwrap())
    }

    #[test]
    fn case_data_is_inline_and_keeps_its_integers_and_its_order() {
        let request =
            start_request(r#"{"workflowId":"w","input":{"z":18446744073709551615,"a":[1.0]},"wait":"2s"}"#).unwrap();
        assert_eq!(request.input.as_ref().unwrap().text, r#"{"z":18446744073709551615,"a":[1.0]}"#);
        assert_eq!(to_json(&request)["input"].to_string(), r#"{"z":18446744073709551615,"a":[1.0]}"#);
        assert_eq!(to_json(&pb::ListTasksResponse::default())["tasks"], json!([]));
    }

    #[test]
    fn a_field_goes_by_either_of_its_names_but_not_by_both() {
        assert_eq!(start_request(r#"{"case_id":"a"}"#).unwrap().case_id, "a");
        assert!(start_request(r#"{"case_id":"a","caseId":"b"}"#).is_err());
    }

    #[test]
    fn every_bad_field_of_a_request_is_named() {
        let Err(Refusal::ValidationFailed(errors)) = start_request(r#"{"caseId":7,"imput":{},"wait":"soon"}"#) else {
            panic!()
        };
        let named: Vec<_> = errors.iter().map(|error| (error.loc[0].as_str(), error.kind.as_str())).collect();
        assert_eq!(named, [("caseId", "wrong_type"), ("imput", "unknown_field"), ("wait", "wrong_type")]);
    }
}
