//! Core types to and from protobuf, and protobuf to and from JSON. Each conversion has its one home here.

pub mod event;
pub mod json;
pub mod refusal;
pub mod snapshot;
pub mod time;
pub mod view;

/// A message from another Casework service lacks something, or holds something that this version doesn't know.
#[derive(Debug, thiserror::Error)]
#[error("malformed {0}")]
pub struct Malformed(pub String);

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> Self {
        Self::invalid_argument(error.to_string())
    }
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Malformed> {
    field.ok_or_else(|| Malformed(format!("message: no {name}")))
}

/// Reads JSON that another Casework service wrote.
pub fn parsed<T: serde::de::DeserializeOwned>(json: Option<&casework_proto::Json>, name: &str) -> Result<T, Malformed> {
    // The position alone is reported, since serde's own message may quote case data.
    let unreadable = |error: serde_json::Error| Malformed(format!("{name} at column {}", error.column()));
    serde_json::from_str(&required(json, name)?.text).map_err(unreadable)
}

/// A value as the `Json` message, ready for a field.
pub fn json_of(value: &impl serde::Serialize) -> Option<casework_proto::Json> {
    Some(casework_core::json::text(value).into())
}
