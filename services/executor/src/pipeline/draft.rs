//! Steps 6 and 7: a case's next revisions, decided and projected but not yet written.

use std::collections::BTreeMap;
use std::sync::Arc;

use casework_core::case::{CaseState, Event, Input, Serial, Snapshot};
use casework_core::decide::{CaseLimits, Occasion, WorkingState};
use casework_core::definition::WorkflowDefinition;
use casework_core::json;
use casework_core::refusal::Refusal;
use casework_core::view::BrokenInvariant;
use casework_service::Failure;
use casework_service::trace::Span;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Outcome;
use crate::auth::Actor;
use crate::case::{Case, Identity};
use crate::engine::Engine;
use crate::store::{self, Entry, RowChanges, Summary, Write, WrittenEntry};

/// Who history names for a timer, an event or retention.
pub const SYSTEM: &str = "casework";

pub struct Draft {
    pub identity: Arc<Identity>,
    pub version: u32,
    pub definition: Arc<WorkflowDefinition>,
    /// The case as it was loaded. `None` for one that has not started.
    pub before: Option<Arc<Case>>,
    pub reference_time: Timestamp,
    limits: CaseLimits,
    working: WorkingState,
    entries: Vec<Entry>,
    written: Vec<WrittenEntry>,
}

/// Where an input came from, and what its commit must also do.
pub struct Author {
    pub subject: Arc<str>,
    pub delegate: Option<Arc<str>>,
    pub traceparent: String,
    pub request: Option<String>,
    pub request_id: String,
    pub fingerprint: String,
    pub reason: String,
    pub fence: Option<(Serial, i64)>,
}

/// A draft that has been projected.
pub struct Ready {
    pub write: Write,
    pub entries: Vec<Entry>,
    pub broken: Option<BrokenInvariant>,
    before: Option<Arc<Case>>,
}

impl Author {
    pub fn new(actor: Option<&Actor>, span: &Span) -> Self {
        Self {
            subject: actor.map_or_else(|| SYSTEM.into(), |actor| actor.subject.clone()),
            delegate: actor.and_then(|actor| Some(actor.delegate.as_ref()?.subject.clone())),
            traceparent: span.traceparent(),
            request: None,
            request_id: String::new(),
            fingerprint: String::new(),
            reason: String::new(),
            fence: None,
        }
    }
}

impl Draft {
    /// For a case that has not started. Its key is its first reference time.
    pub fn new(identity: Identity, version: u32, definition: Arc<WorkflowDefinition>, engine: &Engine) -> Self {
        let (reference_time, identity) = (store::time(identity.key), Arc::new(identity));
        let (entries, written) = Default::default();
        Self {
            identity,
            version,
            definition,
            before: None,
            reference_time,
            limits: engine.limits,
            working: WorkingState::new(None),
            entries,
            written,
        }
    }

    pub fn of(case: Arc<Case>, engine: &Engine) -> Self {
        let Snapshot { state, reference_time, .. } = case.snapshot(engine.store.clock.now());
        let (identity, version, definition) = (case.identity.clone(), case.version, case.definition.clone());
        let (entries, written) = Default::default();
        Self {
            identity,
            version,
            definition,
            working: WorkingState::measured(state, case.bytes),
            before: Some(case),
            reference_time,
            limits: engine.limits,
            entries,
            written,
        }
    }

    pub fn state(&self) -> Option<&CaseState> {
        self.working.state()
    }

    /// Adds one revision, unless the input is refused.
    pub fn decide(&mut self, author: Author, mut input: Input) -> Result<(), Refusal> {
        let Author { subject, delegate, traceparent, request, request_id, fingerprint, reason, fence } = author;
        let (case, at, limits) = (&self.identity.case, self.reference_time, &self.limits);
        let occasion = Occasion { case, reference_time: at, subject: &subject, limits };
        let events = self.definition.decide_or_raise(occasion, &mut self.working, &mut input)?;
        let (revision, version) = (self.revision() + 1, self.version);
        let delivery = self.state().and_then(|state| state.deliveries(&events).next());
        let mut entry = Entry {
            revision,
            at,
            version,
            subject,
            delegate,
            request_id,
            fingerprint,
            reason,
            traceparent,
            input,
            values_in: None,
            events,
        };
        self.written.push(WrittenEntry { text: entry.text(), request, fence, delivery });
        self.entries.push(entry);
        Ok(())
    }

    /// Projects the new state, and works out the rows that it calls for.
    pub async fn project(self, engine: &Engine, span: Span) -> Result<Ready, Failure> {
        let (revision, loaded) = (self.revision(), self.loaded());
        let Self { identity, version, definition, before, reference_time, entries, written, .. } = self;
        let state = self.working.into_state();
        let text = json::text(&state);
        let case = Case {
            identity,
            version,
            definition,
            revision,
            state,
            updated_at: reference_time,
            bytes: text.len(),
            view: Mutex::default(),
        };
        let view = engine.view(&case, reference_time, &span).await?;
        let previous = match &before {
            Some(before) => Some(engine.view(before, reference_time, &span).await?),
            None => None,
        };
        let traced = entries.iter().filter(|entry| !entry.traceparent.is_empty());
        let traces = traced.flat_map(|entry| {
            entry.events.iter().filter_map(Event::opened).map(|owed| (owed.serial, entry.traceparent.clone()))
        });
        let write = Write {
            case: Arc::new(case),
            loaded,
            loaded_at: before.as_ref().map_or(0, |before| store::micros(before.updated_at)),
            summary: Summary::of(&view),
            state: text,
            entries: written,
            rows: RowChanges::between(previous.as_deref(), &view),
            traces: traces.collect(),
            leases: BTreeMap::new(),
        };
        Ok(Ready { write, entries, broken: view.check_invariants().err(), before })
    }

    fn loaded(&self) -> u32 {
        self.before.as_ref().map_or(0, |before| before.revision)
    }

    fn revision(&self) -> u32 {
        self.loaded() + self.entries.len() as u32
    }
}

impl Ready {
    /// The write of a draft with one command, and what its caller is told once that is committed.
    pub fn for_command(mut self) -> Result<(Write, Outcome), Failure> {
        match (self.broken, self.entries.pop()) {
            (None, Some(entry)) => {
                let outcome = Outcome { case: self.write.case.clone(), before: self.before, entry, repeated: false };
                Ok((self.write, outcome))
            }
            (broken, _) => Err(Failure::Internal(format!("the command would leave the case unsound: {broken:?}"))),
        }
    }
}
