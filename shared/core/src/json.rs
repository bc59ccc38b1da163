//! Reading JSON that callers send, within limits and without changing a value.

use serde_json::Value;

/// A JSON object. It keeps its keys in written order.
pub type Object = serde_json::Map<String, Value>;

/// How deep JSON may nest unless a setting says otherwise.
pub const DEFAULT_MAX_DEPTH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    #[error("the integer {0} does not fit in 64 bits and would be rounded; send it as a string")]
    IntegerTooLarge(String),
    #[error("must be a JSON object")]
    NotAnObject,
}

/// Parses JSON text, refusing what is nested too deep and integers that would lose digits.
pub fn parse(text: &str, max_depth: usize) -> Result<Value, JsonError> {
    let value = serde_json::from_str(text)?;
    if depth(&value) > max_depth {
        return Err(JsonError::TooDeep(max_depth));
    }
    if has_huge_float(&value)
        && let Some(digits) = first_rounded_integer(text)
    {
        return Err(JsonError::IntegerTooLarge(digits.chars().take(60).collect()));
    }
    Ok(value)
}

pub fn parse_object(text: &str, max_depth: usize) -> Result<Object, JsonError> {
    match parse(text, max_depth)? {
        Value::Object(object) => Ok(object),
        _ => Err(JsonError::NotAnObject),
    }
}

/// Compact JSON text, for the types of this crate, all of which have one.
pub fn text(value: &impl serde::Serialize) -> String {
    // Most states and history entries fit, so that few texts are moved as they grow.
    let mut text = Vec::with_capacity(2048);
    serde_json::to_writer(&mut text, value).expect("string keys and finite numbers always serialise");
    String::from_utf8(text).expect("JSON is UTF-8")
}

/// The length of [`text`], without building it.
pub fn size(value: &impl serde::Serialize) -> usize {
    struct Count(usize);
    impl std::io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0);
    serde_json::to_writer(&mut count, value).map_or(usize::MAX, |()| count.0)
}

/// Levels of nesting: 0 for a scalar.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// serde_json reads an integer outside i64 and u64 as a float, so only such a float can be a rounded integer.
fn has_huge_float(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|n| n.abs() >= i64::MAX as f64),
        Value::Array(items) => items.iter().any(has_huge_float),
        Value::Object(object) => object.values().any(has_huge_float),
        _ => false,
    }
}

fn first_rounded_integer(text: &str) -> Option<&str> {
    use serde_json::value::RawValue;
    let text = text.trim();
    let children: Vec<&RawValue> = match text.as_bytes().first()? {
        b'[' => serde_json::from_str(text).ok()?,
        b'{' => serde_json::from_str::<std::collections::BTreeMap<String, _>>(text).ok()?.into_values().collect(),
        _ => {
            let integer = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
            return (integer && text.parse::<i64>().is_err() && text.parse::<u64>().is_err()).then_some(text);
        }
    };
    children.into_iter().find_map(|child| first_rounded_integer(child.get()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_that_would_be_rounded_is_refused_and_a_large_float_is_not() {
        assert!(matches!(parse(r#"{"a":[18446744073709551616]}"#, 8), Err(JsonError::IntegerTooLarge(_))));
        assert!(matches!(parse("-9223372036854775809", 8), Err(JsonError::IntegerTooLarge(_))));
        let exact = r#"{"a":18446744073709551615,"b":1e+30,"c":"99999999999999999999999"}"#;
        assert_eq!(text(&parse(exact, 8).unwrap()), exact);
    }

    #[test]
    fn nesting_is_refused_one_level_past_the_limit() {
        assert!(parse("[[[1]]]", 3).is_ok());
        assert!(matches!(parse("[[[[1]]]]", 3), Err(JsonError::TooDeep(3))));
    }
}
