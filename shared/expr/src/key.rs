//! Index keys that agree with `==`.

use serde_json::Value;

use crate::number::{Number, parse_float};

/// A key for an index that must never be narrower than `==`: if `a == b` is true, then the keys of `a` and `b` are
/// equal or one of them is `None`. Equal keys prove nothing.
///
/// Booleans, lists and maps have no key, because they equal very different things (`'abc' == false`). A number shares
/// its key with the strings that convert to it, `''` being 0. The key of any other string contains that string.
pub fn equality_key(value: &Value) -> Option<String> {
    let number = match value {
        Value::Bool(_) | Value::Array(_) | Value::Object(_) => return None,
        Value::Null => return Some("null".to_owned()),
        Value::Number(number) => Number::from(number).as_float(),
        Value::String(text) if text.is_empty() => 0.0,
        Value::String(text) => match parse_float(text) {
            Some(number) => number,
            None => return Some(format!("s:{text}")),
        },
    };
    // '-0' equals both 0 and -0.0, so the zeros share a key; adding 0.0 drops the sign.
    Some(format!("n:{:e}", number + 0.0))
}
