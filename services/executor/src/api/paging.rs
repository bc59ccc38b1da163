//! Page sizes, and the tokens that say where a list goes on.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use casework_core::json;
use casework_core::refusal::Refusal;
use serde::Serialize;
use serde::de::DeserializeOwned;

const DEFAULT_SIZE: u32 = 50;
const MAX_SIZE: u32 = 1000;

pub fn size(asked: u32) -> u32 {
    if asked == 0 { DEFAULT_SIZE } else { asked.min(MAX_SIZE) }
}

pub fn token(place: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(json::text(place))
}

/// The place that a token stands for. `None` for an empty one.
pub fn place<Place: DeserializeOwned>(field: &str, token: &str) -> Result<Option<Place>, Refusal> {
    let text = URL_SAFE_NO_PAD
        .decode(token)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .filter(|text| !text.contains("\\u0000"));
    let place = text.and_then(|text| serde_json::from_str(&text).ok());
    if place.is_none() && !token.is_empty() {
        Err(Refusal::field(field, "invalid", "Not one that this call gave"))
    } else {
        Ok(place)
    }
}

/// Cuts rows that were read with one to spare down to a page, and returns the token of the next, if there is one.
pub fn cut<Row, Place: Serialize>(rows: &mut Vec<Row>, size: u32, place_of: impl Fn(&Row) -> Place) -> String {
    let more = rows.len() > size as usize;
    rows.truncate(size as usize);
    rows.last().filter(|_| more).map(|last| token(&place_of(last))).unwrap_or_default()
}
