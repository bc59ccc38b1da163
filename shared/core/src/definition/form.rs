//! A node's declarations as a form: its JSON Schema, its defaults, and what is wrong with a set of values.

use std::sync::{Arc, OnceLock};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::{Value, json};

use super::{Declaration, ValueType};
use crate::json::{self, Object};
use crate::refusal::FieldError;

/// More errors than this in one field's value tell the sender nothing new.
const MAX_ERRORS_PER_FIELD: usize = 50;

#[derive(Debug, Clone)]
pub struct Form {
    pub fields: Vec<Declaration>,
    /// Whether keys that no field declares are refused, as they are in a person's answer.
    closed: bool,
    schema: OnceLock<Arc<str>>,
    fingerprint: OnceLock<u64>,
    validators: OnceLock<Vec<FieldValidators>>,
}

#[derive(Debug, Clone)]
struct FieldValidators {
    declared: Option<Validator>,
    extra: Option<Validator>,
}

/// Compiles a field's JSON Schema. Formats are asserted, and a `$ref` is never fetched.
pub fn compile_schema(schema: &Value) -> Result<Validator, String> {
    jsonschema::options().should_validate_formats(true).build(schema).map_err(|error| error.to_string())
}

impl Form {
    /// A form that also takes keys that it doesn't declare: start data and a job's result.
    pub fn open(fields: Vec<Declaration>) -> Self {
        Self {
            fields,
            closed: false,
            schema: OnceLock::new(),
            fingerprint: OnceLock::new(),
            validators: OnceLock::new(),
        }
    }

    /// A form that takes its own fields only: a task's answer.
    pub fn closed(fields: Vec<Declaration>) -> Self {
        Self { closed: true, ..Self::open(fields) }
    }

    pub fn field(&self, name: &str) -> Option<&Declaration> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The form as JSON Schema text, with display hints under `x-widget` and `x-options`.
    pub fn schema(&self) -> Arc<str> {
        let build = || {
            let properties: Object = self.fields.iter().map(|field| (field.name.clone(), field.property())).collect();
            let needed = self.fields.iter().filter(|field| field.required && field.usable_default().is_none());
            let required: Vec<&str> = needed.map(|field| field.name.as_str()).collect();
            let schema = json!({
                "type": "object", "properties": properties, "required": required, "additionalProperties": !self.closed,
            });
            json::text(&schema).into()
        };
        self.schema.get_or_init(build).clone()
    }

    /// A digest of [`Self::schema`], which saves hashing the whole form into each etag.
    pub(crate) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| crate::digest::number(&self.schema()))
    }

    /// The values with a well-typed default under each absent key.
    pub fn with_defaults(&self, mut values: Object) -> Object {
        for field in &self.fields {
            if let Some(default) = field.usable_default() {
                values.entry(&field.name).or_insert_with(|| default.clone());
            }
        }
        values
    }

    /// Everything that is wrong with values that a person or a starter gives.
    pub fn check(&self, values: &Object) -> Vec<FieldError> {
        let value_of = |at: usize| values.get(&self.fields[at].name).or(self.fields[at].usable_default());
        let mut errors: Vec<_> = (0..self.fields.len()).flat_map(|at| self.check_field(at, value_of(at))).collect();
        if self.closed {
            let unknown = values.keys().filter(|key| self.field(key).is_none()).take(MAX_ERRORS_PER_FIELD);
            errors.extend(unknown.map(|key| FieldError::new([key], "unknown_field", "The form has no such field")));
        }
        errors
    }

    /// What is wrong with the value of the field at this place. Null counts as absent.
    pub fn check_field(&self, at: usize, value: Option<&Value>) -> Vec<FieldError> {
        let declared = self.validators()[at].declared.as_ref();
        let errors = self.judge(at, value, declared);
        if errors.is_empty() { self.judge(at, value, self.validators()[at].extra.as_ref()) } else { errors }
    }

    /// What is wrong with a worker's result. The format never enforces a declared type on one, so only `required`
    /// and the author's own schema apply.
    pub fn check_result(&self, values: &Object) -> Vec<FieldError> {
        let check = |(at, field): (usize, &Declaration)| {
            let extra = field.schema.as_ref().and_then(|_| self.validators()[at].extra.as_ref());
            self.judge(at, values.get(&field.name), extra)
        };
        self.fields.iter().enumerate().flat_map(check).collect()
    }

    /// The values under the keys where they are stored. A declared value wins over a stray key of the same name.
    pub fn rename(&self, values: Object) -> Object {
        let mut stored = Object::with_capacity(values.len());
        for (key, value) in values {
            match self.field(&key) {
                Some(field) => drop(stored.insert(field.context_key.clone(), value)),
                None => drop(stored.entry(key).or_insert(value)),
            }
        }
        stored
    }

    fn judge(&self, at: usize, value: Option<&Value>, validator: Option<&Validator>) -> Vec<FieldError> {
        let field = &self.fields[at];
        match (value.filter(|value| !value.is_null()), validator) {
            (None, _) if field.required => vec![FieldError::new([&field.name], "missing", "This field is required")],
            (Some(value), Some(validator)) if !validator.is_valid(value) => {
                let errors = validator.iter_errors(value).take(MAX_ERRORS_PER_FIELD);
                errors.map(|error| field_error(&field.name, &error)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn validators(&self) -> &[FieldValidators] {
        // Validation has compiled each extra schema before a form exists, so none is dropped here.
        let compile = |field: &Declaration| FieldValidators {
            declared: compile_schema(&Value::Object(field.constraints())).ok(),
            extra: field.schema.as_ref().and_then(|schema| compile_schema(schema).ok()),
        };
        self.validators.get_or_init(|| self.fields.iter().map(compile).collect())
    }
}

impl Declaration {
    /// The default, if it is of the declared type.
    pub fn usable_default(&self) -> Option<&Value> {
        self.default_value.as_ref().filter(|default| self.value_type.admits(default))
    }

    /// The values that a `select` allows, each read as the declared type. Empty for any other field.
    pub fn choices(&self) -> Vec<Value> {
        let typed = |text: &str| match self.value_type {
            ValueType::Number | ValueType::Boolean => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            _ => text.into(),
        };
        self.options.iter().filter(|_| self.widget == "select").map(|option| typed(&option.value)).collect()
    }

    fn constraints(&self) -> Object {
        let kind = match self.value_type {
            ValueType::String => Some(json!("string")),
            ValueType::Number => Some(json!("number")),
            ValueType::Boolean => Some(json!("boolean")),
            ValueType::Object => Some(json!(["object", "array"])),
            ValueType::Other => None,
        };
        let choices = Some(self.choices()).filter(|choices| !choices.is_empty()).map(Value::Array);
        present([("type", kind), ("enum", choices)]).collect()
    }

    fn property(&self) -> Value {
        let labelled = self.options.iter().zip(self.choices());
        let options: Vec<_> = labelled.map(|(option, value)| json!({"label": option.label, "value": value})).collect();
        let mut property = self.constraints();
        property.extend(present([
            ("title", Some(self.label.as_str().into())),
            ("description", self.description.as_deref().map(Value::from)),
            ("default", self.usable_default().cloned()),
            ("allOf", self.schema.as_ref().map(|schema| json!([schema]))),
            ("x-widget", Some(self.widget.as_str().into())),
            ("x-options", (!options.is_empty()).then(|| options.into())),
        ]));
        property.into()
    }
}

fn present<const N: usize>(entries: [(&str, Option<Value>); N]) -> impl Iterator<Item = (String, Value)> {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)))
}

fn field_error(field: &str, error: &ValidationError<'_>) -> FieldError {
    let mut loc = vec![field.to_owned()];
    loc.extend(error.instance_path().iter().map(|segment| segment.to_string()));
    let kind = match error.kind() {
        Kind::Required { property } => {
            loc.extend(property.as_str().map(str::to_owned));
            return FieldError::new(loc, "missing", "This field is required");
        }
        Kind::Type { .. } => "wrong_type",
        Kind::Enum { .. } => "not_an_option",
        other => other.keyword(),
    };
    // The message leaves the value out, since it is logged and may be large.
    FieldError::new(loc, kind, error.masked_with("The value").to_string())
}
