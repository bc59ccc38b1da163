//! The state that decisions work on. It is copied once and then changed in place, so that each of a thousand results
//! costs what it adds, and not what the case has gathered so far.

use std::sync::Arc;

use crate::case::{CaseState, Event};
use crate::json;

/// A case's state through a series of decisions. One that is refused leaves it as it was.
#[derive(Debug)]
pub struct WorkingState {
    first: Option<Arc<CaseState>>,
    /// All that has been decided since `first`, which is how a refused decision is undone.
    events: Vec<Event>,
    current: Option<Arc<CaseState>>,
    /// The case data and the proposals take at most this many bytes as JSON.
    data_bound: usize,
}

impl WorkingState {
    /// `None` is a case that has not started.
    pub fn new(state: Option<Arc<CaseState>>) -> Self {
        let data_bound = if state.is_some() { usize::MAX } else { 0 };
        Self { first: state.clone(), events: Vec::new(), current: state, data_bound }
    }

    /// For a state whose JSON is known to have this length. Its data need not be measured while it is far from the limit.
    pub fn measured(state: Arc<CaseState>, bytes: usize) -> Self {
        Self { data_bound: bytes, ..Self::new(Some(state)) }
    }

    pub fn state(&self) -> Option<&CaseState> {
        self.current.as_deref()
    }

    pub fn into_state(self) -> Arc<CaseState> {
        self.current.unwrap_or_default()
    }

    /// Hands the state to a decision, after which [`Self::keep`] or [`Self::undo`] must follow.
    pub(super) fn take(&mut self) -> CaseState {
        self.current.take().map(Arc::unwrap_or_clone).unwrap_or_default()
    }

    /// Keeps the state that these events gave. If they took its data past the limit, this gives the data's size instead.
    pub(super) fn keep(&mut self, state: CaseState, events: &[Event], limit: usize) -> Result<(), usize> {
        // An event's JSON holds all that it adds.
        let added: usize = events.iter().filter(|event| adds_data(event)).map(json::size).sum();
        let mut bound = self.data_bound.saturating_add(added);
        if added > 0 && bound > limit {
            bound = json::size(&state.context) + state.proposals.iter().map(json::size).sum::<usize>();
            if bound > limit {
                return Err(bound);
            }
        }
        (self.current, self.data_bound) = (Some(Arc::new(state)), bound);
        self.events.extend_from_slice(events);
        Ok(())
    }

    pub(super) fn undo(&mut self) {
        self.current = self.first.clone();
        self.events.iter().for_each(|event| Arc::make_mut(self.current.get_or_insert_default()).evolve(event));
    }
}

fn adds_data(event: &Event) -> bool {
    matches!(
        event,
        Event::CaseStarted { .. }
            | Event::DataMerged { .. }
            | Event::ItemCollected { data: Some(_), .. }
            | Event::ProposalMade(_)
    )
}
