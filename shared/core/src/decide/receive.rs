//! Event nodes: taking an event, and giving up on one.

use serde_json::Value;

use super::{Run, Step, closed};
use crate::case::{Event, EventName, IncidentCode, Owed, Serial, Stage, Status};
use crate::definition::{Mapping, NodeConfig};
use crate::json::Object;
use crate::refusal::{Reason, Refusal, summary};

impl Run<'_> {
    pub(super) fn receive(&mut self, receiver: Serial, name: &EventName, event: &Object) -> Step {
        let owed = self.owed(receiver, "receiver")?;
        let (Status::Event { .. }, NodeConfig::Receive(config)) = (&owed.status, &self.node(&owed.node)?.config) else {
            return Err(closed("receiver"));
        };
        if !config.matches(&self.state, event) {
            return Err(Refusal::state(Reason::NotOffered, "the event does not match"));
        }
        let mapped = match &config.mappings {
            Some(mappings) => self.map(mappings, event).map(|data| (data, None)),
            None => Ok(self.without_protected(event, None)),
        };
        let checked = mapped.and_then(|(data, ignored)| match self.definition.schema_errors(&data, None) {
            errors if errors.is_empty() => Ok((data, ignored)),
            errors => Err(summary(&errors)),
        });
        match checked {
            Ok((data, ignored)) => {
                self.close(&owed, Event::received(&owed, name.clone()))?;
                ignored.into_iter().for_each(|event| self.emit(event));
                self.merge(data)
            }
            // The event stays untaken, so a retry after a patch or a migration maps it again.
            Err(message) => {
                let stage = Stage::Resume(Box::new(owed.status.clone()));
                let message = format!("event '{}': {message}", name.id);
                self.raise_about(&owed, IncidentCode::OutputMapping, message, stage, Some(name.clone()));
                Ok(())
            }
        }
    }

    pub(super) fn time_out_receiver(&mut self, owed: &Owed) -> Step {
        let edge = self.node(&owed.node)?.timeout_edge.ok_or_else(|| closed("timer"))?;
        self.emit(Event::EventTimedOut(owed.subject()));
        self.take(owed.branch.clone(), edge)
    }

    fn map(&self, mappings: &[Mapping], event: &Object) -> Result<Object, String> {
        let scope = self.scope(None).with_object("event", event);
        let entry = |Mapping { context_key, expression }: &Mapping| -> Result<(String, Value), String> {
            let value = expression.value(&scope).map_err(|error| format!("the mapping to '{context_key}': {error}"))?;
            Ok((context_key.clone(), value))
        };
        mappings.iter().map(entry).collect()
    }
}
