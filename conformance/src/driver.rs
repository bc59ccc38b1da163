//! One case in memory, moved by `decide` alone.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use casework_core::case::{CaseRef, CaseState, Command, Event, Fact, Input, Name, Outcome, Snapshot, Status};
use casework_core::decide::{CaseLimits, Occasion, WorkingState};
use casework_core::definition::WorkflowDefinition;
use casework_core::json::{self, Object};
use casework_core::refusal::Refusal;
use casework_core::view::WorkflowView;
use jiff::Timestamp;

#[derive(Debug, Clone)]
pub struct Driver {
    pub definition: Arc<WorkflowDefinition>,
    pub case: CaseRef,
    pub state: Arc<CaseState>,
    pub revision: u32,
    /// Every event since the start.
    pub history: Vec<Event>,
    pub now: Timestamp,
    pub limits: CaseLimits,
}

impl Driver {
    pub fn start(definition: WorkflowDefinition, data: Object) -> Result<Self, Refusal> {
        let mut driver = Self {
            definition: definition.into(),
            case: CaseRef::new("tenant", "case"),
            state: Arc::default(),
            revision: 0,
            history: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            limits: CaseLimits::default(),
        };
        driver.command(Command::Start { data })?;
        Ok(driver)
    }

    pub fn command(&mut self, command: Command) -> Result<&[Event], Refusal> {
        self.give(Input::Command(command))
    }

    /// Applies an input and gives its events. A refusal changes nothing.
    pub fn give(&mut self, mut input: Input) -> Result<&[Event], Refusal> {
        let occasion =
            Occasion { case: &self.case, reference_time: self.now, subject: "someone", limits: &self.limits };
        let mut working = WorkingState::new((self.revision > 0).then(|| self.state.clone()));
        let (events, earlier) =
            (self.definition.decide_or_raise(occasion, &mut working, &mut input)?, self.history.len());
        (self.state, self.revision) = (working.into_state(), self.revision + 1);
        self.history.extend(events);
        Ok(&self.history[earlier..])
    }

    /// Moves the case to another version, with these nodes renamed.
    pub fn migrate(&mut self, to: WorkflowDefinition, renames: &[(&str, &str)]) -> Result<(), Refusal> {
        let nodes = renames.iter().map(|&(old, new)| (old.into(), new.into())).collect();
        let before = std::mem::replace(&mut self.definition, to.into());
        self.command(Command::Migrate { version: 2, nodes }).map(drop).inspect_err(|_| self.definition = before)
    }

    /// Gives a node what it waits for: a job's result, an answer, an event or the passing of its time.
    pub fn complete(&mut self, node: &str, output: Object) -> Result<()> {
        let owed = self.state.owed.iter().find(|owed| *owed.node == *node);
        let owed = owed.with_context(|| format!("nothing waits at '{node}'"))?.clone();
        let input = match &owed.status {
            Status::Task(_) => {
                Input::Command(Command::Answer { task: owed.serial, etag: String::new(), values: output })
            }
            Status::Job { attempts, .. } => {
                Input::Fact(Fact::JobCompleted { job: owed.serial, attempt: attempts.begun, output })
            }
            Status::Event { .. } => Input::Fact(Fact::EventArrived {
                receiver: owed.serial,
                name: Default::default(),
                event: output.into(),
            }),
            Status::Timer { due_at } => {
                self.command(Command::Patch { data: output })?;
                self.now = self.now.max(*due_at);
                Input::Fact(Fact::TimerDue { timer: owed.serial })
            }
            Status::Retry { error, .. } => bail!("'{node}' has failed: {error}"),
            Status::Incident(incident) => bail!("'{node}' has an incident: {}", incident.message),
        };
        self.give(input)?;
        Ok(())
    }

    /// The node of the oldest open job.
    pub fn next_job(&self) -> Option<Name> {
        self.state.owed.iter().find(|owed| matches!(owed.status, Status::Job { .. })).map(|owed| owed.node.clone())
    }

    pub fn save_and_reload(&mut self) -> Result<()> {
        self.state = serde_json::from_str(&json::text(&self.state))?;
        Ok(())
    }

    pub fn view(&self) -> WorkflowView {
        let snapshot = Snapshot { revision: self.revision, state: self.state.clone(), reference_time: self.now };
        self.definition.project(&self.case, Some(&snapshot))
    }

    /// The branch and the node of each visit, in order of entry.
    pub fn visits(&self) -> impl Iterator<Item = (&str, &str)> {
        self.history.iter().filter_map(|event| match event {
            Event::NodeEntered { branch, node, .. } => Some((&**branch, &**node)),
            _ => None,
        })
    }

    /// The id and the node of each active branch.
    pub fn branches(&self) -> Vec<(&str, &str)> {
        self.state.branches.iter().map(|branch| (&*branch.id, &*branch.node)).collect()
    }

    /// The status as the format names it. An incident is `failed`, since the format knows no way on from an error.
    pub fn status(&self) -> &'static str {
        let stopped = self.state.owed.iter().any(|owed| matches!(owed.status, Status::Incident(_)));
        match self.state.outcome {
            Some(Outcome::Completed { .. }) => "completed",
            Some(Outcome::Cancelled) => "cancelled",
            None if !stopped => "waiting",
            _ => "failed",
        }
    }
}
