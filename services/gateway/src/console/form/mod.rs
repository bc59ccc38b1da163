//! A form made from JSON Schema, and the values that its text stands for. Whether they are right is for the executor.

mod render;
#[cfg(test)]
mod tests;

use casework_core::json::{self, DEFAULT_MAX_DEPTH, JsonError, Object};
use casework_core::refusal::FieldError;
use casework_proto as pb;
use serde_json::Value;

use super::parts::{parsed, plain};
use super::posted::Posted;
use super::trouble::Trouble;

/// What the name of a field's control begins with, which keeps it apart from the console's own.
pub const FIELD: &str = "field.";

/// The control for keys that the form doesn't declare.
const OTHER: &str = "other";

pub struct Form {
    fields: Vec<Field>,
    takes_other_keys: bool,
    /// Only what differs from the values filled in is sent, as edits to a proposal.
    edits_only: bool,
}

struct Field {
    name: String,
    /// Its JSON Schema.
    property: Value,
    kind: Kind,
    required: bool,
    filled_in: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Select,
    Checkbox,
    Number,
    Json,
    Text,
}

/// What a posted form says.
pub struct Reading {
    values: Object,
    /// Text that stands for no value of its field's type.
    unreadable: Vec<FieldError>,
}

impl Form {
    pub fn of_schema(schema: Option<&pb::Json>) -> Self {
        let schema = parsed(schema);
        let field = |(name, property): (&String, &Value)| Field {
            name: name.clone(),
            kind: Kind::of_property(property),
            required: schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name)),
            filled_in: property.get("default").cloned(),
            property: property.clone(),
        };
        let fields = schema["properties"].as_object().into_iter().flatten().map(field).collect();
        Self { fields, takes_other_keys: schema["additionalProperties"] != false, edits_only: false }
    }

    /// The form filled in with a proposal's values. A key that it has no field for gets one of the value's type.
    pub fn proposing(mut self, proposal: &pb::Proposal) -> Self {
        for (name, value) in parsed(proposal.values.as_ref()).as_object().into_iter().flatten() {
            let filled_in = Some(value.clone());
            match self.fields.iter_mut().find(|field| field.name == *name) {
                Some(field) => field.filled_in = filled_in,
                None => {
                    let (name, kind) = (name.clone(), Kind::of_value(value));
                    self.fields.push(Field { name, property: Value::Null, kind, required: false, filled_in });
                }
            }
        }
        Self { takes_other_keys: false, edits_only: true, ..self }
    }

    pub fn read(&self, posted: &Posted) -> Reading {
        let mut reading = Reading { values: Object::new(), unreadable: Vec::new() };
        if self.takes_other_keys && !posted.text(OTHER).trim().is_empty() {
            match json::parse_object(posted.text(OTHER), DEFAULT_MAX_DEPTH) {
                Ok(values) => reading.values = values,
                Err(error) => reading.unreadable.push(FieldError::new([OTHER], "invalid_json", error.to_string())),
            }
        }
        for field in &self.fields {
            let text = posted.text(&field.control());
            let value = match &field.filled_in {
                _ if text != field.first_text() => field.value_of(text),
                _ if self.edits_only => continue,
                Some(untouched) => Ok(untouched.clone()),
                None if field.kind == Kind::Checkbox => Ok(false.into()),
                None => continue,
            };
            // Text that can't be read goes as it is, so that the executor skips the rules that involve its field.
            let value = value.unwrap_or_else(|why| {
                reading.unreadable.push(FieldError::new([&field.name], "wrong_type", why));
                text.into()
            });
            reading.values.insert(field.name.clone(), value);
        }
        reading
    }
}

impl Reading {
    pub fn values(&self) -> Option<pb::Json> {
        casework_wire::json_of(&self.values)
    }

    /// A form with unreadable text is still sent, as a dry run, so that every bad field is named at once.
    pub fn is_dry_run(&self) -> bool {
        !self.unreadable.is_empty()
    }

    /// The executor's reply, together with what could not be read here.
    pub fn verdict<Reply>(self, reply: Result<tonic::Response<Reply>, tonic::Status>) -> Result<Reply, Trouble> {
        let mut errors = match reply.map_err(Trouble::from) {
            Ok(reply) if !self.is_dry_run() => return Ok(reply.into_inner()),
            Ok(_) => Vec::new(),
            Err(trouble) if trouble.errors.is_empty() => return Err(trouble),
            Err(trouble) => trouble.errors,
        };
        errors.retain(|error| !self.unreadable.iter().any(|own| own.loc.first() == error.loc.first()));
        errors.extend(self.unreadable);
        Err(Trouble::of_fields(errors))
    }
}

impl Field {
    fn control(&self) -> String {
        format!("{FIELD}{}", self.name)
    }

    fn options(&self) -> impl Iterator<Item = &Value> {
        self.property["x-options"].as_array().into_iter().flatten()
    }

    /// What the control holds before anyone touches it.
    fn first_text(&self) -> String {
        match (self.kind, &self.filled_in) {
            (_, None | Some(Value::Null)) | (Kind::Checkbox, Some(Value::Bool(false))) => String::new(),
            (Kind::Json, Some(value)) => format!("{value:#}"),
            (_, Some(value)) => plain(value).replace("\r\n", "\n"),
        }
    }

    /// Numbers are read from their digits, so an integer never passes through a float.
    fn value_of(&self, text: &str) -> Result<Value, String> {
        match (self.kind, text.trim()) {
            (Kind::Checkbox, text) => Ok((text == "true").into()),
            // A field that was emptied is null, since a missing one would get its default back.
            (_, "") => Ok(Value::Null),
            (Kind::Text, _) => Ok(text.into()),
            (Kind::Select, _) => {
                let chosen = self.options().map(|option| &option["value"]).find(|value| plain(value) == text);
                Ok(chosen.cloned().unwrap_or_else(|| text.into()))
            }
            (Kind::Json, text) => json::parse(text, DEFAULT_MAX_DEPTH).map_err(|error| error.to_string()),
            (Kind::Number, text) => match json::parse(text, DEFAULT_MAX_DEPTH) {
                Ok(number @ Value::Number(_)) => Ok(number),
                Err(JsonError::IntegerTooLarge(_)) => Err("This number has too many digits".into()),
                _ => Err("Enter a number, such as 12 or 0.5".into()),
            },
        }
    }
}

impl Kind {
    fn of_property(property: &Value) -> Self {
        let declared = property.get("type").unwrap_or(&property["allOf"][0]["type"]);
        match declared.as_str().or(declared[0].as_str()) {
            _ if property["x-options"].is_array() => Self::Select,
            Some("boolean") => Self::Checkbox,
            Some("number" | "integer") => Self::Number,
            Some("object" | "array") => Self::Json,
            _ => Self::Text,
        }
    }

    fn of_value(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Checkbox,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::Text,
            _ => Self::Json,
        }
    }
}
