//! Reading the fields of a request, so that all the bad ones are named in one refusal.

use std::collections::BTreeMap;
use std::time::Duration;

use casework_core::decide::CaseLimits;
use casework_core::json::{self, JsonError, Object};
use casework_core::refusal::{FieldError, Refusal};
use casework_proto as pb;

use crate::pipeline::Options;

const MAX_ID_BYTES: usize = 200;
const MAX_PROSE_BYTES: usize = 2000;
const MAX_LABELS: usize = 16;
const MAX_WAIT: Duration = Duration::from_secs(300);

/// JSON as people send it may be indented. Text this many times the limit is refused without being parsed.
const TEXT_PER_DATA_LIMIT: usize = 4;

/// Gathers what is wrong with a request. What it returns for a bad field is a stand-in, never to be acted on.
#[derive(Default)]
pub struct Fields(Vec<FieldError>);

pub fn is_id(text: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&text.len()) && !text.contains(char::is_control)
}

impl Fields {
    pub fn finish(self) -> Result<(), Refusal> {
        Refusal::unless_empty(self.0)
    }

    pub fn refuse(&mut self, field: &str, kind: &str, message: impl Into<String>) {
        self.0.push(FieldError::new([field], kind, message));
    }

    pub fn id(&mut self, field: &str, text: String) -> String {
        if text.is_empty() {
            self.refuse(field, "missing", "This field is required");
        }
        self.optional_id(field, text).unwrap_or_default()
    }

    pub fn optional_id(&mut self, field: &str, text: String) -> Option<String> {
        if !text.is_empty() && !is_id(&text) {
            self.refuse(field, "invalid", format!("Must be at most {MAX_ID_BYTES} bytes, with no control characters"));
        }
        Some(text).filter(|text| !text.is_empty())
    }

    /// A reason or a note.
    pub fn prose(&mut self, field: &str, text: String) -> String {
        if text.len() > MAX_PROSE_BYTES || text.contains('\0') {
            self.refuse(field, "invalid", format!("Must be at most {MAX_PROSE_BYTES} bytes, with no NUL"));
        }
        text
    }

    pub fn labels(&mut self, labels: BTreeMap<String, String>) -> BTreeMap<String, String> {
        if labels.len() > MAX_LABELS || !labels.iter().all(|(name, value)| is_id(name) && is_id(value)) {
            self.refuse(
                "labels",
                "invalid",
                format!("Give at most {MAX_LABELS}, with names and values of 1 to {MAX_ID_BYTES} printable bytes"),
            );
        }
        labels
    }

    /// A JSON object. An absent one is empty.
    pub fn object(&mut self, field: &str, json: Option<pb::Json>, limits: &CaseLimits) -> Object {
        let text = json.as_ref().map_or("", |json| json.text.trim_start_matches('\u{feff}'));
        let limit = limits.max_data_bytes;
        let parsed = match text.len() {
            0 => return Object::new(),
            length if length > limit * TEXT_PER_DATA_LIMIT => None,
            length => Some(json::parse_object(text, limits.max_depth))
                .filter(|parsed| length <= limit || !parsed.as_ref().is_ok_and(|object| json::size(object) > limit)),
        };
        match parsed {
            Some(Ok(object)) => return object,
            Some(Err(error @ (JsonError::TooDeep(_) | JsonError::IntegerTooLarge(_)))) => {
                self.refuse(field, "limit", error.to_string())
            }
            Some(Err(error)) => self.refuse(field, "invalid_json", error.to_string()),
            None => self.refuse(field, "limit", format!("Larger than the limit of {limit} bytes")),
        }
        Object::new()
    }

    /// A duration from zero to `most`. An absent one is zero.
    pub fn duration(&mut self, field: &str, duration: Option<prost_types::Duration>, most: Duration) -> Duration {
        let within = Duration::try_from(duration.unwrap_or_default()).ok().filter(|duration| *duration <= most);
        within.unwrap_or_else(|| {
            self.refuse(field, "out_of_range", format!("Must be between 0 and {} seconds", most.as_secs()));
            Duration::ZERO
        })
    }

    pub fn wait(&mut self, wait: Option<prost_types::Duration>) -> Duration {
        self.duration("wait", wait, MAX_WAIT)
    }

    pub fn options(
        &mut self,
        request_id: String,
        validate_only: bool,
        expected_revision: u32,
        reason: String,
    ) -> Options {
        let request_id = self.optional_id("requestId", request_id).unwrap_or_default();
        Options { request_id, validate_only, expected_revision, reason: self.prose("reason", reason) }
    }
}
