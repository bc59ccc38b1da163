//! Short digests of JSON, for telling whether something has changed.

use serde::Serialize;
use serde_json::{Number, Value};
use sha2::{Digest, Sha256};

use crate::json;

/// The first 16 bytes of the SHA-256 of the value's compact JSON.
pub fn bytes(value: &impl Serialize) -> [u8; 16] {
    let hash = Sha256::digest(json::text(value));
    std::array::from_fn(|at| hash[at])
}

/// [`bytes`] as 32 hex digits.
pub fn hex(value: &impl Serialize) -> String {
    ::hex::encode(bytes(value))
}

/// [`bytes`] as a number.
pub fn number(value: &impl Serialize) -> u64 {
    u128::from_be_bytes(bytes(value)) as u64
}

/// A digest of case data that survives a client's reading and writing it: the order of an object's keys doesn't count,
/// and `500.0` is `500`.
pub(crate) fn of_data(value: Option<&Value>) -> String {
    let mut plain = value.cloned();
    plain.iter_mut().for_each(normalize);
    hex(&plain)
}

fn normalize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(members) => {
            members.sort_keys();
            members.values_mut().for_each(normalize);
        }
        Value::Number(number) => {
            let whole = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0);
            if let Some(integer) = whole.and_then(|whole| Number::from_i128(whole as i128)) {
                *number = integer;
            }
        }
        _ => {}
    }
}
