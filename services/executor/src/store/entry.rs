//! One revision in a case's history, and its stored text.

use std::sync::Arc;

use casework_core::case::{Command, Event, Fact, Input};
use casework_core::json::{self, Object};
use casework_service::Failure;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One revision of a case.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(skip)]
    pub revision: u32,
    /// The reference time.
    pub at: Timestamp,
    pub version: u32,
    pub subject: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegate: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub request_id: String,
    /// With a request id, a digest of the request, to tell a repeat from another use of the id.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fingerprint: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub traceparent: String,
    pub input: Input,
    /// In the stored text, the input's values are left out if the event at this place has the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub values_in: Option<usize>,
    pub events: Vec<Event>,
}

impl Entry {
    pub fn text(&mut self) -> String {
        let Some(values) = values_of(&mut self.input) else { return json::text(self) };
        let is_same = |data: &Object| data == values && data.keys().eq(values.keys());
        self.values_in = self.events.iter().position(|event| data_of(event).is_some_and(is_same));
        let left_out = self.values_in.map(|_| std::mem::take(values));
        let text = json::text(self);
        values_of(&mut self.input).zip(left_out).into_iter().for_each(|(values, left_out)| *values = left_out);
        text
    }

    pub fn parse(revision: i64, text: &str) -> Result<Self, Failure> {
        let unreadable = |error: serde_json::Error| {
            Failure::Internal(format!("revision {revision} can't be read, at column {}", error.column()))
        };
        let mut entry = Self { revision: revision as u32, ..serde_json::from_str(text).map_err(unreadable)? };
        let data = entry.values_in.and_then(|at| data_of(entry.events.get(at)?));
        values_of(&mut entry.input).zip(data).into_iter().for_each(|(values, data)| values.clone_from(data));
        Ok(entry)
    }
}

fn values_of(input: &mut Input) -> Option<&mut Object> {
    match input {
        Input::Command(
            Command::Start { data: values } | Command::Patch { data: values } | Command::Answer { values, .. },
        )
        | Input::Fact(Fact::JobCompleted { output: values, .. }) => Some(values),
        _ => None,
    }
}

fn data_of(event: &Event) -> Option<&Object> {
    match event {
        Event::CaseStarted { data, .. }
        | Event::DataMerged { data }
        | Event::ItemCollected { data: Some(data), .. } => Some(data),
        _ => None,
    }
}
