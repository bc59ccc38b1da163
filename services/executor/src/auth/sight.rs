//! What an actor may see of a case. Replies, lists, history and streams all go through this one filter.

use std::collections::BTreeSet;

use casework_core::case::{Event, Serial};
use casework_core::view::{Assignment, WorkflowView};
use casework_proto as pb;
use casework_wire::view::Ids;
use casework_wire::{event, json_of, time, view};

use super::{Actor, Role, policy};
use crate::case::Case;
use crate::store::Entry;

#[derive(Debug, Clone)]
pub enum Sight {
    Whole,
    /// Only these tasks, which the actor may answer, and only what they show.
    Tasks(BTreeSet<Serial>),
}

impl Sight {
    pub fn of(actor: &Actor, case: &Case) -> Self {
        if actor.holds(Role::Viewer, &case.identity.workflow) {
            return Self::Whole;
        }
        let tasks = case.state.owed.iter().filter_map(|owed| case.definition.open_task(owed));
        let own = tasks.filter(|task| policy::stands_for(actor, case, &task.assignment(&case.state)).is_ok());
        Self::Tasks(own.map(|task| task.owed.serial).collect())
    }

    /// Like [`Self::of`], where only this task matters.
    pub fn of_task(actor: &Actor, case: &Case, task: Serial, to: &Assignment) -> Self {
        if actor.holds(Role::Viewer, &case.identity.workflow) {
            return Self::Whole;
        }
        Self::Tasks(policy::stands_for(actor, case, to).map(|()| task).into_iter().collect())
    }

    pub fn has(&self, task: Serial) -> bool {
        !matches!(self, Self::Tasks(tasks) if !tasks.contains(&task))
    }

    /// With one more task, such as the one that the actor has just answered.
    pub fn and(mut self, task: Option<Serial>) -> Self {
        if let Self::Tasks(tasks) = &mut self {
            tasks.extend(task);
        }
        self
    }

    /// Only what was the actor's to see in this earlier revision too.
    pub fn in_past(self, actor: &Actor, past: &Case) -> Self {
        match (self, Self::of(actor, past)) {
            (Self::Tasks(now), Self::Tasks(then)) => Self::Tasks(&now & &then),
            (now, _) => now,
        }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole)
    }

    pub fn is_blind(&self) -> bool {
        matches!(self, Self::Tasks(tasks) if tasks.is_empty())
    }

    pub fn view(&self, case: &Case, whole: &WorkflowView) -> pb::View {
        let ids = &|serial| case.identity.handle(serial);
        if self.is_whole() {
            return view::to_wire(whole, ids);
        }
        let mut shown = view::to_wire(&case.definition.narrowed(whole, &case.state, |task| self.has(task)), ids);
        if shown.obligations.is_empty() {
            shown.phase = None;
        }
        for obligation in &mut shown.obligations {
            if let Some(pb::obligation::Kind::Task(task)) = &mut obligation.kind {
                task.assignment = task.assignment.take().map(|to| self.assignment(to));
            }
        }
        shown
    }

    /// Who is excluded comes from case data that the task may not show.
    pub fn assignment(&self, to: pb::Assignment) -> pb::Assignment {
        if self.is_whole() { to } else { pb::Assignment { excluded: Vec::new(), ..to } }
    }

    pub fn context(&self, case: &Case) -> Option<pb::Json> {
        self.is_whole().then(|| json_of(&case.state.context)).flatten()
    }

    pub fn events(&self, events: &[Event], ids: Ids<'_>) -> Vec<pb::CaseEvent> {
        let shown = events
            .iter()
            .filter(|event| self.is_whole() || event.subject().is_some_and(|subject| self.has(subject.serial)));
        shown.map(|shown| event::to_wire(shown, ids, self.is_whole())).collect()
    }

    /// `None` where the actor may see nothing of this revision.
    pub fn entry(&self, entry: &Entry, ids: Ids<'_>) -> Option<pb::HistoryEntry> {
        let (revision, time, events) = (entry.revision, Some(time::to_wire(entry.at)), self.events(&entry.events, ids));
        let shown = pb::HistoryEntry { revision, time, version: entry.version, events, ..Default::default() };
        if !self.is_whole() {
            return (!shown.events.is_empty()).then_some(shown);
        }
        Some(pb::HistoryEntry {
            subject: entry.subject.to_string(),
            delegate: entry.delegate.as_deref().unwrap_or_default().into(),
            request_id: entry.request_id.clone(),
            reason: entry.reason.clone(),
            input_type: entry.input.kind().into(),
            input: json_of(&entry.input),
            traceparent: entry.traceparent.clone(),
            ..shown
        })
    }
}
