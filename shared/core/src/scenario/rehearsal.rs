//! One case in memory, with a clock that moves when told to and the events that were sent: what the executor and its
//! store are to a real case.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Action, Mismatch, Person, Step};
use crate::case::{
    CaseRef, CaseState, Change, Command, Event, EventName, Fact, Input, Name, Reassignment, Response, Serial, Snapshot,
    shifted,
};
use crate::decide::{CaseLimits, Occasion, WorkingState, closed};
use crate::definition::{Lookback, NodeConfig, WorkflowDefinition};
use crate::json::Object;
use crate::refusal::{Reason, Refusal};
use crate::view::{BrokenInvariant, Obligation, ObligationKind, WorkflowView};

/// 2030-01-01T00:00:00Z.
const DEFAULT_START: Timestamp = Timestamp::constant(1_893_456_000, 0);
const ADMIN: &str = "admin";

/// A loop of timers never comes to rest, so one step may fire only this many.
const MAX_FACTS_PER_STEP: usize = 10_000;

#[derive(Debug, Clone)]
pub(crate) struct Rehearsal<'a> {
    pub definition: &'a WorkflowDefinition,
    pub view: WorkflowView,
    /// What the last action caused.
    caused: Vec<Event>,
    /// Oldest first.
    pub sent: Vec<Arc<SentEvent>>,
    /// Each receiver with the keys of the events that it took.
    taken: BTreeSet<(Name, Name)>,
    state: Option<Arc<CaseState>>,
    now: Timestamp,
}

#[derive(Debug)]
pub(crate) struct SentEvent {
    key: Name,
    body: Arc<Object>,
    at: Timestamp,
    /// The case's last serial when the event came, which orders it among what happened at the same instant.
    after: Option<Serial>,
}

/// Why an action did not take effect.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Setback {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Broken(#[from] BrokenInvariant),
    /// The scenario asks for something that makes no sense here.
    #[error("expected {}, but found {}", .0.expected, .0.found)]
    Impossible(Mismatch),
}

impl<'a> Rehearsal<'a> {
    pub fn new(definition: &'a WorkflowDefinition, start: Option<Timestamp>) -> Self {
        let (view, now) =
            (definition.project(&CaseRef::new("default", "scenario"), None), start.unwrap_or(DEFAULT_START));
        Self { definition, view, caused: Vec::new(), sent: Vec::new(), taken: BTreeSet::new(), state: None, now }
    }

    pub fn state(&self) -> Option<&CaseState> {
        self.state.as_deref()
    }

    /// Takes the action, and then delivers the events and fires the timers that it lets through.
    pub fn take(&mut self, action: &Action, person: Option<&Person>) -> Result<(), Setback> {
        self.caused.clear();
        let mut until = self.now;
        match action {
            Action::Event(body) => self.store(body)?,
            Action::Wait(length) => until = shifted(self.now, *length),
            Action::WaitFor(name) => {
                let wakes_at = self.find(name, |_| true)?.and_then(Obligation::wakes_at);
                until = wakes_at.ok_or_else(|| self.impossible(format!("a timer on '{name}'")))?.max(self.now);
            }
            Action::Complete { job, output } => {
                self.report(job, |job, attempt| Fact::JobCompleted { job, attempt, output: output.clone() })?;
            }
            Action::Fail { job, error, retry } => {
                let (error, retry) = (error.clone(), retry.unwrap_or(true));
                self.report(job, |job, attempt| Fact::JobFailed { job, attempt, error, retry })?;
            }
            Action::TimeOut { job } => self.report(job, |job, attempt| Fact::JobTimedOut { job, attempt })?,
            Action::Start(data) => self.command(Command::Start { data: data.clone() }, person)?,
            Action::Answer { task, values } => self.command(self.change(Some(task), values)?.into(), person)?,
            Action::Patch(data) => self.command(Command::Patch { data: data.clone() }, person)?,
            Action::Claim { task } => self.command(Command::Claim { task: self.task(task)? }, person)?,
            Action::Release { task } => self.command(Command::Release { task: self.task(task)? }, person)?,
            Action::Assign { task, assignee, groups } => {
                let to = Reassignment { assignee: assignee.clone(), groups: groups.clone() };
                self.command(Command::Assign { task: self.task(task)?, to }, person)?;
            }
            Action::Cancel {} => self.command(Command::Cancel, person)?,
            Action::Resolve { incident, with } => {
                let found = self.find(incident, |kind| matches!(kind, ObligationKind::Incident { .. }))?;
                let incident = found.ok_or_else(|| closed("incident"))?.id.clone();
                self.command(Command::Resolve { incident, resolution: with.clone() }, person)?;
            }
            Action::Propose { task, values, note } => {
                let change = self.change(task.as_ref(), values)?;
                self.command(Command::Propose { change, note: note.clone() }, person)?;
            }
            Action::Accept { task, edits } => self.respond(task, Response::Accept { edits: edits.clone() }, person)?,
            Action::Decline { task } => self.respond(task, Response::Decline, person)?,
        }
        self.run_until(until)
    }

    /// Takes the action of each step, expecting nothing, and gives what they caused.
    pub fn play<'s>(&mut self, steps: impl IntoIterator<Item = &'s Step>) -> Result<Vec<Event>, Setback> {
        let mut caused = Vec::new();
        for (action, person) in steps.into_iter().filter_map(|step| Some((step.action.as_ref()?, &step.person))) {
            self.take(action, person.as_ref())?;
            caused.append(&mut self.caused);
        }
        Ok(caused)
    }

    /// Oldest first.
    pub fn events_not_taken_by(&self, node: &str) -> impl Iterator<Item = &Object> {
        let node = Name::from(node);
        let left = self.sent.iter().filter(move |sent| !self.taken.contains(&(node.clone(), sent.key.clone())));
        left.map(|sent| &*sent.body)
    }

    /// The first incident in a sentence.
    pub(super) fn first_incident(&self) -> Option<String> {
        self.view.obligations.iter().find_map(|obligation| match &obligation.kind {
            ObligationKind::Incident { code, message } => {
                Some(format!("incident {code} at '{}': {message}", obligation.node))
            }
            _ => None,
        })
    }

    fn command(&mut self, command: Command, person: Option<&Person>) -> Result<(), Setback> {
        if self.state.is_none() && !matches!(command, Command::Start { .. }) {
            return Err(self.impossible("a `start` step before this one"));
        }
        self.authorize(&command, person)?;
        self.view.require_offered(&command)?;
        self.definition.check(&self.view.case, self.state(), &command)?;
        self.apply(Input::Command(command), person.map_or(ADMIN, |person| &person.subject))
    }

    /// Holds a person to what the definition says about them. Grants are the deployment's affair.
    fn authorize(&self, command: &Command, person: Option<&Person>) -> Result<(), Refusal> {
        let subject = person.map_or(ADMIN, |person| &person.subject);
        let task = match command {
            Command::Answer { task, .. } | Command::Claim { task } | Command::Release { task } => Some(*task),
            Command::RespondToProposal { proposal, response } => {
                let proposal = self.state().and_then(|state| state.proposal(*proposal));
                let accepts = matches!(response, Response::Accept { .. });
                if accepts && proposal.is_some_and(|proposal| proposal.author == subject) {
                    return Err(Refusal::Forbidden("a proposal can't be accepted by its author".into()));
                }
                proposal.and_then(|proposal| proposal.change.task())
            }
            _ => None,
        };
        let Some(ObligationKind::Task { assignment, .. }) =
            task.and_then(|task| Some(&self.view.obligation(task)?.kind))
        else {
            return Ok(());
        };
        match (person, &assignment.claimed_by) {
            _ if assignment.bars(subject) => Err(Refusal::Forbidden(format!("{subject} is excluded from the task"))),
            (Some(person), _) if !assignment.is_candidate(subject, &person.groups, person.reviewer) => {
                Err(Refusal::Forbidden(format!("the task is not offered to {subject}")))
            }
            (Some(_), Some(holder)) if holder != subject => {
                Err(Refusal::state(Reason::Conflict, format!("{holder} has claimed the task")))
            }
            _ => Ok(()),
        }
    }

    fn respond(&mut self, task: &Option<String>, response: Response, person: Option<&Person>) -> Result<(), Setback> {
        let task = task.as_ref().map(|task| self.task(task)).transpose()?;
        let newest = self.view.proposals.iter().rfind(|proposal| proposal.change.task() == task);
        let proposal = newest.ok_or_else(|| closed("proposal"))?.serial;
        self.command(Command::RespondToProposal { proposal, response }, person)
    }

    /// An answer to the task as it stands now, or with no task, a patch.
    fn change(&self, task: Option<&String>, values: &Object) -> Result<Change, Setback> {
        let Some(name) = task else { return Ok(Change::Patch { data: values.clone() }) };
        let task = self.task(name)?;
        let etag_in = |state: &CaseState| {
            Some(self.definition.open_task(state.owed(task)?)?.interaction(&self.view.case, state).etag)
        };
        Ok(Change::Answer { task, etag: self.state().and_then(etag_in).unwrap_or_default(), values: values.clone() })
    }

    fn report(&mut self, name: &str, fact: impl FnOnce(Serial, u32) -> Fact) -> Result<(), Setback> {
        match self.find(name, |kind| matches!(kind, ObligationKind::Job { retry_at: None, .. }))? {
            Some(&Obligation { serial, kind: ObligationKind::Job { attempt, .. }, .. }) => {
                self.apply(Input::Fact(fact(serial, attempt)), "")
            }
            _ => {
                Err(Refusal::state(Reason::LeaseLost, format!("no attempt at '{name}' is open; {}", self.owing()))
                    .into())
            }
        }
    }

    fn store(&mut self, body: &Object) -> Result<(), Refusal> {
        if !body.get("type").is_some_and(|kind| kind.is_string()) {
            return Err(Refusal::field("type", "missing", "An event needs a type"));
        }
        let after = self.state().map(|state| state.last_serial);
        let key = format!("event-{}", self.sent.len() + 1).into();
        self.sent.push(Arc::new(SentEvent { key, body: Arc::new(body.clone()), at: self.now, after }));
        Ok(())
    }

    /// Moves the clock on, stopping at each timer. An eligible event always goes before a timer.
    fn run_until(&mut self, until: Timestamp) -> Result<(), Setback> {
        for _ in 0..MAX_FACTS_PER_STEP {
            let timers = self.view.obligations.iter().filter_map(|it| Some((it.wakes_at()?, it.serial)));
            if let Some((place, receiver)) = self.oldest_eligible_event() {
                let SentEvent { key, body, .. } = &*self.sent[place];
                let (name, event) = (EventName { id: key.clone(), key: key.clone() }, body.clone());
                self.apply(Input::Fact(Fact::EventArrived { receiver, name, event }), "")?;
            } else if let Some((at, timer)) = timers.min().filter(|(at, _)| *at <= until) {
                self.now = self.now.max(at);
                self.apply(Input::Fact(Fact::TimerDue { timer }), "")?;
            } else if self.now < until {
                self.now = until;
                return self.project(self.view.revision);
            } else {
                return Ok(());
            }
        }
        let found = format!("more than {MAX_FACTS_PER_STEP} timers and events in one step");
        Err(Setback::Impossible(Mismatch::new("the case to come to rest", found)))
    }

    fn oldest_eligible_event(&self) -> Option<(usize, Serial)> {
        let state = self.state()?;
        let eligible = |obligation: &Obligation| {
            let ObligationKind::Event { subscription, .. } = &obligation.kind else { return None };
            let NodeConfig::Receive(config) = &self.definition.node(&obligation.node)?.config else { return None };
            let looks_back = !matches!(config.lookback, Lookback::None);
            let in_time = |sent: &SentEvent| {
                sent.at >= subscription.since && sent.after.is_some_and(|last| looks_back || last >= obligation.serial)
            };
            let place = self.sent.iter().position(|sent| {
                in_time(sent)
                    && !self.taken.contains(&(subscription.receiver.clone(), sent.key.clone()))
                    && config.matches(state, &sent.body)
            })?;
            Some((place, obligation.serial))
        };
        self.view.obligations.iter().filter_map(eligible).min()
    }

    fn apply(&mut self, mut input: Input, subject: &str) -> Result<(), Setback> {
        let (case, limits) = (&self.view.case, &CaseLimits::default());
        let occasion = Occasion { case, reference_time: self.now, subject, limits };
        let mut working = WorkingState::new(self.state.clone());
        let events = self.definition.decide_or_raise(occasion, &mut working, &mut input)?;
        self.taken.extend(self.state.insert(working.into_state()).deliveries(&events));
        self.caused.extend(events);
        self.project(self.view.revision + 1)
    }

    fn project(&mut self, revision: u32) -> Result<(), Setback> {
        let snapshot = self.state.clone().map(|state| Snapshot { revision, state, reference_time: self.now });
        self.view = self.definition.project(&self.view.case, snapshot.as_ref());
        Ok(self.view.check_invariants()?)
    }

    fn task(&self, name: &str) -> Result<Serial, Setback> {
        let task = self.find(name, |kind| matches!(kind, ObligationKind::Task { .. }))?;
        let closed = || Refusal::state(Reason::Closed, format!("no task '{name}' is open; {}", self.owing()));
        Ok(task.ok_or_else(closed)?.serial)
    }

    /// The one obligation of this name and kind. A name that no node could have is a mistake in the scenario, which
    /// must not pass for an expected refusal.
    fn find(&self, name: &str, wanted: impl Fn(&ObligationKind) -> bool) -> Result<Option<&Obligation>, Setback> {
        let mut found = self.view.obligations.iter().filter(|it| wanted(&it.kind) && is_named(it, name));
        let node = name.split(['[', '#']).next().unwrap_or(name);
        match (found.next(), found.next()) {
            (Some(_), Some(_)) => Err(self.impossible(format!("'{name}' to name one obligation"))),
            (None, _) if self.definition.node(name).or(self.definition.node(node)).is_none() => {
                Err(Setback::Impossible(Mismatch::new(format!("a node '{node}'"), "none in the workflow")))
            }
            (first, _) => Ok(first),
        }
    }

    fn impossible(&self, expected: impl ToString) -> Setback {
        Setback::Impossible(Mismatch::new(expected, format!("that {}", self.owing())))
    }

    fn owing(&self) -> String {
        let ids: Vec<&str> = self.view.obligations.iter().map(|obligation| &*obligation.id).collect();
        format!("the case owes {}", if ids.is_empty() { "nothing".into() } else { ids.join(", ") })
    }
}

/// Whether the name is the obligation's node, its id, or its id without the number of the visit or the incident.
pub(super) fn is_named(obligation: &Obligation, name: &str) -> bool {
    let is_shortened = |rest: &str| rest.is_empty() || rest.starts_with('#') || rest.starts_with("/incident-");
    *obligation.node == *name || obligation.id.strip_prefix(name).is_some_and(is_shortened)
}
