//! Works out the events that an input causes. One file holds the rules of each node kind or command.

mod action;
mod data;
mod flow;
mod for_each;
mod incident;
mod migrate;
mod proposal;
mod receive;
mod task;
mod working;

use std::collections::VecDeque;
use std::sync::Arc;

use casework_expr::{Allowance, Scope};
use jiff::Timestamp;

pub use self::action::lease_lost;
pub use self::working::WorkingState;
use crate::case::{CaseRef, CaseState, Command, Event, Fact, Input, Item, Name, Outcome, Owed, Serial, Status};
use crate::definition::{Node, WorkflowDefinition};
use crate::json::DEFAULT_MAX_DEPTH;
use crate::refusal::{Reason, Refusal};

/// Who `completedBy` names for a task that its `due` answered.
pub const TIMER_SUBJECT: &str = "casework:timer";

/// The evaluation steps that one decision may take, however many moves and items it has. Past that, each expression
/// fails and so raises an incident.
const MAX_STEPS: usize = 50_000_000;

/// How large a case may grow.
#[derive(Debug, Clone, Copy)]
pub struct CaseLimits {
    pub max_data_bytes: usize,
    pub max_depth: usize,
    pub max_obligations: usize,
}

/// The circumstances of one decision.
#[derive(Debug, Clone, Copy)]
pub struct Occasion<'a> {
    pub case: &'a CaseRef,
    pub reference_time: Timestamp,
    /// Who gives the input.
    pub subject: &'a str,
    pub limits: &'a CaseLimits,
}

/// A decision under way. Each event is applied as it is emitted, so later rules see what earlier ones did.
struct Run<'a> {
    definition: &'a WorkflowDefinition,
    occasion: Occasion<'a>,
    state: CaseState,
    events: Vec<Event>,
    /// Branches whose node is done, in the order that they will be routed.
    done: VecDeque<Name>,
    /// How many edges have been taken.
    moves: usize,
    allowance: Allowance,
    input_bytes: usize,
}

type Decided = Result<Vec<Event>, Refusal>;
type Step = Result<(), Refusal>;

impl Default for CaseLimits {
    fn default() -> Self {
        Self { max_data_bytes: 2 << 20, max_depth: DEFAULT_MAX_DEPTH, max_obligations: 1000 }
    }
}

impl CaseLimits {
    /// For replaying history, which was within the limits of its day.
    pub const NONE: Self = Self { max_data_bytes: usize::MAX, max_depth: usize::MAX, max_obligations: usize::MAX };
}

impl WorkflowDefinition {
    /// The events that an input causes. They have been applied to the working state.
    ///
    /// An input that would take the case past a limit is refused as `validation_failed`; one whose target is gone, as
    /// `invalid_state`. Values are taken as they come: judging them is the work of [`Self::check`].
    pub fn decide(&self, occasion: Occasion<'_>, working: &mut WorkingState, input: &Input) -> Decided {
        let starts = matches!(input, Input::Command(Command::Start { .. }));
        match working.state() {
            None if !starts => return Err(Refusal::NotFound("the case has not started".into())),
            Some(_) if starts => return Err(Refusal::AlreadyExists("the case has already started".into())),
            Some(CaseState { outcome: Some(_), .. }) => return Err(closed("case")),
            _ => {}
        }
        let mut run = Run {
            definition: self,
            occasion,
            state: working.take(),
            events: Vec::with_capacity(8),
            done: VecDeque::new(),
            moves: 0,
            allowance: Allowance::of(MAX_STEPS),
            input_bytes: 0,
        };
        let limit = occasion.limits.max_data_bytes;
        let too_large = |size| past_limit(format!("the case data would be {size} bytes, past the limit of {limit}"));
        let kept = run.input(input).and_then(|()| working.keep(run.state, &run.events, limit).map_err(too_large));
        kept.map(|()| run.events).inspect_err(|_| working.undo())
    }

    /// Like [`Self::decide`], except that a fact can't be sent back for correction: one that breaks a limit is replaced
    /// by [`Fact::Unappliable`], which raises an incident on the old data.
    pub fn decide_or_raise(&self, occasion: Occasion<'_>, working: &mut WorkingState, input: &mut Input) -> Decided {
        match (self.decide(occasion, working, input), &*input) {
            (Err(breach @ Refusal::ValidationFailed(_)), Input::Fact(fact)) => {
                *input = Input::Fact(fact.unappliable(breach.to_string()));
                self.decide(occasion, working, input)
            }
            (decided, _) => decided,
        }
    }
}

impl<'a> Run<'a> {
    fn input(&mut self, input: &Input) -> Step {
        match input {
            Input::Command(command) => self.command(command)?,
            Input::Fact(fact) => self.fact(fact)?,
        }
        self.advance()
    }

    fn command(&mut self, command: &Command) -> Step {
        match command {
            Command::Start { data } => self.start(data),
            Command::Answer { task, values, .. } => self.answer(*task, values, self.occasion.subject),
            Command::Claim { task } => self.claim(*task),
            Command::Release { task } => self.release(*task),
            Command::Assign { task, to } => self.assign(*task, to),
            Command::Patch { data } => self.patch(data),
            Command::Cancel => {
                self.finish(Outcome::Cancelled);
                Ok(())
            }
            Command::Resolve { incident, resolution } => self.resolve(incident, resolution),
            Command::Migrate { version, nodes } => self.migrate(*version, nodes),
            Command::Propose { change, note } => self.propose(change, note),
            Command::RespondToProposal { proposal, response } => self.respond(*proposal, response),
        }
    }

    fn fact(&mut self, fact: &Fact) -> Step {
        match fact {
            Fact::JobCompleted { job, attempt, output } => self.complete_job(*job, *attempt, output),
            Fact::JobFailed { job, attempt, error, retry } => self.fail_job(*job, *attempt, error, *retry),
            Fact::JobTimedOut { job, attempt } => self.time_out_job(*job, *attempt),
            Fact::WorkerLost { job, attempt, leases } => self.abandon_job(*job, *attempt, *leases),
            Fact::TimerDue { timer } => self.fire(*timer),
            Fact::EventArrived { receiver, name, event } => self.receive(*receiver, name, event),
            Fact::Unappliable { target, reason, event } => self.raise_unappliable(*target, reason, event.clone()),
        }
    }

    fn fire(&mut self, timer: Serial) -> Step {
        let owed = self.owed(timer, "timer")?;
        let passed = |time: Timestamp| time <= self.now();
        match &owed.status {
            Status::Timer { due_at } if passed(*due_at) => self.close(&owed, Event::TimerFired(owed.subject())),
            Status::Retry { attempts, at, .. } if passed(*at) => self.attempt(&owed, *attempts),
            Status::Event { timeout_at: Some(at) } if passed(*at) => self.time_out_receiver(&owed),
            Status::Task(task) if task.due_at.is_some_and(passed) && task.escalated_to.is_none() => {
                self.fall_due(timer)
            }
            _ => Err(closed("timer")),
        }
    }

    fn emit(&mut self, event: Event) {
        self.state.evolve(&event);
        self.events.push(event);
    }

    fn scope<'run>(&'run self, item: Option<&'run Item>) -> Scope<'run> {
        self.state.scope(item).drawing_on(&self.allowance)
    }

    fn now(&self) -> Timestamp {
        self.occasion.reference_time
    }

    fn node(&self, id: &str) -> Result<&'a Node, Refusal> {
        let missing = || Refusal::state(Reason::Unmappable, format!("the workflow version has no node '{id}'"));
        self.definition.node(id).ok_or_else(missing)
    }

    fn owed(&self, serial: Serial, what: &str) -> Result<Arc<Owed>, Refusal> {
        self.state.owed(serial).cloned().ok_or_else(|| closed(what))
    }
}

pub(crate) fn closed(what: &str) -> Refusal {
    Refusal::state(Reason::Closed, format!("the {what} is closed"))
}

fn past_limit(message: String) -> Refusal {
    Refusal::ValidationFailed(vec![crate::refusal::FieldError::new([""; 0], "limit", message)])
}
