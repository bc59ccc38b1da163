//! Who did what, a revision at a time.

use casework_proto as pb;
use maud::{Markup, html};
use serde_json::Value;

use super::Scene;
use crate::console::parts::{self, parsed, plain};

/// One revision can open a thousand tasks.
const EFFECTS_SHOWN: usize = 6;

impl Scene<'_> {
    pub(super) fn timeline(&self) -> Markup {
        let nearby = &self.history.nearby;
        let later = nearby.front().map(|entry| entry.revision).filter(|newest| *newest < self.latest_revision);
        let earlier = nearby.back().map(|entry| entry.revision).filter(|oldest| *oldest > 1);
        let more = |revision: Option<u32>, name: &str| {
            let revision = revision.filter(|_| self.case.context.is_some());
            html! { @if let Some(revision) = revision { a.more href=(self.link(revision)) { (name) } } }
        };
        html! {
            section.card #timeline data-live {
                header { h2 { "Timeline" } span.muted { "Pick a revision to see the case as it was" } }
                (more(later, "Later revisions"))
                ol.timeline { @for entry in nearby { (self.entry(entry)) } }
                (more(earlier, "Earlier revisions"))
            }
        }
    }

    fn entry(&self, entry: &pb::HistoryEntry) -> Markup {
        let (deed, names_node) = deed(entry);
        let node = entry.events.iter().find(|event| !event.obligation_id.is_empty()).filter(|_| names_node);
        let effects: Vec<_> = entry.events.iter().filter_map(|event| self.effect(event)).collect();
        let written = written(entry);
        let is_shown = entry.revision == self.case.revision;
        html! {
            li.ahead[entry.revision > self.case.revision] aria-current=[is_shown.then_some("step")] {
                a.revision href=(self.link(entry.revision)) aria-label={ "Revision " (entry.revision) } {
                    (entry.revision)
                }
                div {
                    small.when {
                        (parts::time(entry.time))
                        @if let Some(link) = self.trace_link(&entry.traceparent) {
                            a href=(link) rel="noreferrer" target="_blank" { "Trace ↗" }
                        }
                    }
                    p {
                        @if !entry.subject.is_empty() { strong { (entry.subject) } " " }
                        @if !entry.delegate.is_empty() { "(through " (entry.delegate) ") " }
                        (deed)
                        @if let Some(event) = node { " " em { (self.place_of(event)) } }
                    }
                    @if !entry.reason.is_empty() { blockquote { (entry.reason) } }
                    ul.effects {
                        @for effect in effects.iter().take(EFFECTS_SHOWN) { (effect) }
                        @if effects.len() > EFFECTS_SHOWN { li { "and " (effects.len() - EFFECTS_SHOWN) " more" } }
                    }
                    @if let Some(keys) = written.as_object().filter(|keys| !keys.is_empty()) {
                        details id={ "written-" (entry.revision) } {
                            summary { (parts::counted(keys.len(), "value")) }
                            (parts::data(&written))
                        }
                    }
                }
            }
        }
    }

    /// The event's node, and for a `forEach` the item that an id such as `certify[ana]#1` names.
    fn place_of(&self, event: &pb::CaseEvent) -> String {
        let node = self.name_of(&event.node_id);
        let after_node = event.obligation_id.strip_prefix(event.node_id.as_str());
        match after_node.and_then(|rest| rest.strip_prefix('[')?.rsplit_once("]#")) {
            Some((item, _)) => format!("{node} ({item})"),
            None => node.into(),
        }
    }

    /// What came of a revision. Events that only record how the case got there have no line.
    fn effect(&self, event: &pb::CaseEvent) -> Option<Markup> {
        let (detail, node) = (parsed(event.detail.as_ref()), self.place_of(event));
        let text = |place: &str| detail.pointer(place).filter(|value| !value.is_null()).map(plain).unwrap_or_default();
        let (class, what) = match event.r#type.as_str() {
            "task_opened" => ("", format!("Task opened: {node}")),
            "task_escalated" => ("", format!("Escalated: {node}")),
            "job_opened" => ("", format!("Job queued: {node}")),
            "job_failed" => ("error", format!("Attempt failed: {}", text("/error"))),
            "retry_scheduled" => ("", "Retry scheduled".into()),
            "event_awaited" => ("", format!("Listening: {node}")),
            "event_timed_out" => ("", "No event came in time".into()),
            "timer_set" => ("", format!("Timer set: {node}")),
            "withdrawn" => ("", format!("Withdrawn: {node}")),
            "data_ignored" => ("", format!("Protected keys ignored: {}", text("/keys"))),
            "incident_raised" => ("error", format!("Incident at {node}")),
            "case_migrated" => ("", format!("Now on version {}", text("/version"))),
            "case_finished" if node.is_empty() => return None,
            "case_finished" => ("", format!("Case {}: {node}", text("/status"))),
            _ => return None,
        };
        Some(html! { li class=(class) { (what) } })
    }
}

/// What the revision's subject did, and whether the name of a node completes the phrase.
fn deed(entry: &pb::HistoryEntry) -> (&'static str, bool) {
    let has = |kind: &str| entry.events.iter().any(|event| event.r#type == kind);
    match entry.input_type.as_str() {
        "start" => ("started the case", false),
        "answer" => ("answered", true),
        "claim" => ("claimed", true),
        "release" => ("released", true),
        "assign" => ("reassigned", true),
        "patch" => ("changed the data", false),
        "cancel" => ("cancelled the case", false),
        "migrate" => ("moved the case to another version", false),
        "resolve" => match parsed(entry.input.as_ref())["resolution"].as_str() {
            Some("retry") => ("retried", true),
            Some(_) => ("failed the case at", true),
            None => ("supplied the outputs of", true),
        },
        "propose" => ("made a proposal", false),
        "respond_to_proposal" if has("task_answered") => ("accepted a proposal for", true),
        "respond_to_proposal" if has("proposal_accepted") => ("accepted a proposal", false),
        "respond_to_proposal" if has("proposal_declined") => ("declined a proposal", false),
        "respond_to_proposal" => ("withdrew a proposal", false),
        "job_completed" => ("completed", true),
        "job_failed" => ("reported a failure of", true),
        "job_timed_out" => ("timed out", true),
        "worker_lost" => ("lost the worker of", true),
        "timer_due" => ("reached the time set for", true),
        "event_arrived" => ("delivered an event to", true),
        "unappliable" => ("could not apply a result to", true),
        _ => ("A change to", true),
    }
}

/// The values that a revision wrote or proposed.
fn written(entry: &pb::HistoryEntry) -> Value {
    let values = |event: &pb::CaseEvent| {
        let mut detail = parsed(event.detail.as_ref());
        let places = ["/data", "/change/answer/values", "/change/patch/data"];
        places.into_iter().find_map(|place| detail.pointer_mut(place)?.as_object_mut().map(std::mem::take))
    };
    entry.events.iter().filter_map(values).flatten().collect()
}
