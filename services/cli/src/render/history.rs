//! Revisions and their events.

use casework_proto as pb;
use serde_json::Value;

use super::{clipped, parsed, time};
use crate::terminal::{Text, text};

/// Events that only record how the case moved between the ones that matter. `--json` has them.
const BOOKKEEPING: [&str; 3] = ["node_entered", "items_listed", "join_reached"];

/// A line for the revision, and under it one for each event.
pub fn entry(entry: &pb::HistoryEntry) -> Text {
    let mut heading = text!("{} {}", entry.revision, entry.input_type).bold() + text!(" by {}", entry.subject);
    if !entry.delegate.is_empty() {
        heading = heading + text!(" through {}", entry.delegate);
    }
    heading = heading + text!(" at {}", time::absolute(entry.time)).dim();
    if !entry.reason.is_empty() {
        heading = heading + text!(": {}", entry.reason);
    }
    let events = entry.events.iter().filter(|event| !BOOKKEEPING.contains(&event.r#type.as_str()));
    Text::lines([heading].into_iter().chain(events.map(|happened| event(happened).indented())))
}

/// A line for each event of a change in the feed.
pub fn change(change: &pb::Change) -> impl Iterator<Item = Text> {
    change.entry.iter().flat_map(|entry| {
        let place = Text::from(time::absolute(entry.time)).dim() + text!("  {}  r{}  ", change.case_id, entry.revision);
        entry.events.iter().map(move |happened| place.clone() + event(happened))
    })
}

fn event(event: &pb::CaseEvent) -> Text {
    let subject = if event.obligation_id.is_empty() { &event.node_id } else { &event.obligation_id };
    let detail = parsed(event.detail.as_ref());
    let item = detail["into"].as_str().zip(detail["key"].as_str()).map(|(into, key)| format!("{into}[{key}]"));
    let parts = [subject, &event.task_id, &item.unwrap_or_default(), &clipped(&gist(&detail), 100)];
    let about = parts.into_iter().filter(|part| !part.is_empty()).map(String::as_str).collect::<Vec<_>>().join("  ");
    let kind = if about.is_empty() { Text::from(&event.r#type) } else { text!("{:<19}", event.r#type) };
    let kind = if ["incident_raised", "job_failed"].contains(&event.r#type.as_str()) { kind.bad() } else { kind };
    kind + about
}

/// The part of an event's detail that a reader looks for.
fn gist(detail: &Value) -> String {
    let places = ["/data", "/keys", "/error", "/status/incident/message", "/note", "/outcome", "/eventId", "/version"];
    match places.into_iter().find_map(|place| detail.pointer(place).filter(|value| !value.is_null())) {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None => String::new(),
    }
}
