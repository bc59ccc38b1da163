//! Short digests of JSON, for telling whether something has changed.

use serde::Serialize;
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

/// A digest of case data that does not depend on the order of an object's keys.
pub(crate) fn of_data(value: Option<&serde_json::Value>) -> String {
    let mut sorted = value.cloned();
    sorted.iter_mut().for_each(serde_json::Value::sort_all_objects);
    hex(&sorted)
}
