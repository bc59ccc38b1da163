//! JSON Schemas of the API's messages under the JSON mapping, described by the comments in the protos.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use casework_core::json::Object;
use casework_wire::json::{DESCRIPTORS, INLINE};
use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use serde_json::{Value, json};

/// A request's schema, whole in itself, since many MCP clients don't follow `$ref`.
pub fn request(message: &MessageDescriptor) -> Value {
    let properties: Object = message.fields().map(|field| (field.json_name().into(), input(&field))).collect();
    json!({ "title": message.name(), "type": "object", "properties": properties, "additionalProperties": false })
}

/// The schema of one field of a request.
pub fn input(field: &FieldDescriptor) -> Value {
    property(field, &mut request)
}

/// The schemas of replies, by name, as an OpenAPI document's components.
#[derive(Default)]
pub struct Components(pub BTreeMap<String, Value>);

impl Components {
    /// Adds a message and all that it holds, and refers to it.
    pub fn reference(&mut self, message: &MessageDescriptor) -> Value {
        if !self.0.contains_key(message.name()) {
            let describe = |field: FieldDescriptor| {
                (field.json_name().into(), property(&field, &mut |inner| self.reference(inner)))
            };
            let properties: Object = message.fields().map(describe).collect();
            let always_written = message.fields().filter(|field| !field.supports_presence());
            let schema = json!({
                "description": comment(&message.parent_file(), message.path()),
                "type": "object",
                "properties": properties,
                "required": always_written.map(|field| field.json_name().to_owned()).collect::<Vec<_>>(),
            });
            self.0.insert(message.name().into(), schema);
        }
        json!({ "$ref": format!("#/components/schemas/{}", message.name()) })
    }
}

/// The comment above a definition, unwrapped, with the fields that it mentions named as they are in JSON.
pub fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    static JSON_NAMES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
        let fields = DESCRIPTORS.all_messages().flat_map(|message| message.fields().collect::<Vec<_>>());
        fields.map(|field| (field.name().into(), field.json_name().into())).collect()
    });
    let mut locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let text = locations.find(|location| location.path == path).map_or("", |location| location.leading_comments());
    let unwrapped = |paragraph: &str| paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = text.split("\n\n").map(unwrapped).collect::<Vec<_>>().join("\n\n");
    text.split('`').map(|part| JSON_NAMES.get(part).map_or(part, String::as_str)).collect::<Vec<_>>().join("`")
}

type Nested<'a> = &'a mut dyn FnMut(&MessageDescriptor) -> Value;

fn property(field: &FieldDescriptor, nested: Nested<'_>) -> Value {
    let mut schema = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            json!({ "type": "object", "additionalProperties": single(entry.map_entry_value_field().kind(), nested) })
        }
        kind if field.is_list() => json!({ "type": "array", "items": single(kind, nested) }),
        kind => single(kind, nested),
    };
    let about = comment(&field.parent_file(), field.path());
    schema["description"] = match schema["description"].as_str() {
        Some(about_type) => format!("{about}\n\n{about_type}").into(),
        None => about.into(),
    };
    schema
}

fn single(kind: Kind, nested: Nested<'_>) -> Value {
    match kind {
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Uint32 | Kind::Fixed32 => json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX }),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => json!({ "type": "integer", "format": "int32" }),
        Kind::Float | Kind::Double => json!({ "type": "number" }),
        Kind::Enum(options) => enumeration(&options),
        Kind::Message(message) => match message.full_name() {
            INLINE => json!({ "type": "object", "additionalProperties": true }),
            "google.protobuf.Timestamp" => json!({ "type": "string", "format": "date-time" }),
            "google.protobuf.Duration" => json!({
                "type": "string", "pattern": r"^[0-9]+(\.[0-9]{1,9})?s$", "description": "In seconds, such as `30s`.",
            }),
            _ => nested(&message),
        },
        // The mapping writes bytes and 64-bit integers as text too.
        _ => json!({ "type": "string" }),
    }
}

fn enumeration(options: &EnumDescriptor) -> Value {
    let (names, meanings): (Vec<_>, Vec<_>) = options
        .values()
        .map(|value| {
            (value.name().to_owned(), format!("- `{}`: {}", value.name(), comment(&value.parent_file(), value.path())))
        })
        .unzip();
    json!({ "title": options.name(), "type": "string", "enum": names, "description": meanings.join("\n") })
}
