//! Reads one value of a given type. A value of another type is a problem, never converted.

use jiff::SignedDuration;
use serde_json::Value;

use super::Reader;
use crate::definition::duration::{self, DurationError};
use crate::json::Object;
use crate::validate::field::{Field, quoted};
use crate::validate::{Code, Problem};

/// Ids, types and groups are stored in indexed text columns.
const MAX_IDENTIFIER_BYTES: usize = 200;

type Grammar = fn(&str) -> Result<SignedDuration, DurationError>;

/// A number with no fraction that fits in 32 bits. `2.0` counts.
pub(super) fn whole(value: &Value) -> Option<i32> {
    let number = value.as_f64()?;
    (f64::from(number as i32) == number).then_some(number as i32)
}

impl Reader<'_> {
    /// The value as `cast` reads it. `None` where it is absent, null or of the wrong shape.
    fn typed<'a, T>(
        &mut self,
        field: Field<'a>,
        code: Code,
        shape: &str,
        cast: fn(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let typed = cast(field.value()?);
        if typed.is_none() {
            self.wrong_shape(field, code, shape);
        }
        typed
    }

    pub(super) fn wrong_shape(&mut self, field: Field, code: Code, shape: &str) -> &mut Problem {
        let found = match field.value() {
            None if field.is_written() => "null".to_owned(),
            None => "missing".to_owned(),
            Some(Value::String(_)) if field.text().is_none() => "blank".to_owned(),
            Some(Value::String(_)) => "a string".to_owned(),
            Some(Value::Array(_)) => "an array".to_owned(),
            Some(Value::Object(_)) => "an object".to_owned(),
            Some(scalar) => scalar.to_string(),
        };
        self.problems.misshapen(code, field, format!("{} must be {shape}, but it is {found}", field.name()))
    }

    pub(super) fn string<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a str> {
        self.typed(field, code, "a string", Value::as_str)
    }

    pub(super) fn flag(&mut self, field: Field, code: Code) -> bool {
        self.typed(field, code, "true or false", Value::as_bool).unwrap_or(false)
    }

    pub(super) fn integer(&mut self, field: Field, code: Code) -> Option<i32> {
        self.typed(field, code, "a whole number of 32 bits", whole)
    }

    pub(super) fn array<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a Vec<Value>> {
        self.typed(field, code, "an array", Value::as_array)
    }

    pub(super) fn object<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a Object> {
        self.typed(field, code, "an object", Value::as_object)
    }

    pub(super) fn required_object<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a Object> {
        if !field.is_set() {
            self.wrong_shape(field, code, "an object");
        }
        self.object(field, code)
    }

    pub(super) fn required_string<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a str> {
        if !field.is_set() {
            self.wrong_shape(field, code, "a string");
        }
        self.string(field, code)
    }

    /// A string that is there and isn't blank.
    pub(super) fn required_text<'a>(&mut self, field: Field<'a>, code: Code) -> Option<&'a str> {
        if field.text().is_none() {
            self.wrong_shape(field, code, "a string with some text");
        }
        field.text()
    }

    /// Checks that a name can be stored and printed.
    pub(super) fn identifier(&mut self, field: Field) {
        let flaw = match field.text() {
            Some(text) if text.len() > MAX_IDENTIFIER_BYTES => format!("be longer than {MAX_IDENTIFIER_BYTES} bytes"),
            Some(text) if text.contains(char::is_control) => "contain a control character".to_owned(),
            _ => return,
        };
        self.problems.add(Code::InvalidIdentifier, field, format!("{} must not {flaw}", field.name()));
    }

    /// The duration that `text`, the string in `field`, spells.
    pub(super) fn duration(&mut self, field: Field, text: &str, code: Code, parse: Grammar) -> Option<SignedDuration> {
        let report = |error: &DurationError| {
            let hint = "write it like PT30S, PT1H30M or P2D; there are no weeks, months or years, and no expressions";
            self.problems.add(code, field, format!("{} {error}", quoted(text))).hint(hint);
        };
        parse(text).inspect_err(report).ok()
    }

    pub(super) fn positive_duration(&mut self, field: Field, code: Code) -> Option<SignedDuration> {
        let text = self.string(field, code)?;
        let duration = self.duration(field, text, code, duration::lenient)?;
        if !duration.is_positive() {
            self.problems.add(code, field, format!("{} must be above zero", field.name()));
        }
        Some(duration)
    }
}
