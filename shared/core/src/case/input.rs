//! What moves a case: a command is what someone asks, and a fact is what happened.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CaseState, EventName, Name, Proposal, Reassignment, Serial};
use crate::json::Object;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Input {
    Command(Command),
    Fact(Fact),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    Start {
        data: Object,
    },
    Answer {
        task: Serial,
        etag: String,
        values: Object,
    },
    Claim {
        task: Serial,
    },
    Release {
        task: Serial,
    },
    Assign {
        task: Serial,
        to: Reassignment,
    },
    Patch {
        data: Object,
    },
    Cancel,
    Resolve {
        incident: Name,
        resolution: Resolution,
    },
    /// Decided by the definition of the version that the case moves to. `nodes` maps old ids to new ones.
    Migrate {
        version: u32,
        nodes: BTreeMap<Name, Name>,
    },
    Propose {
        change: Change,
        note: String,
    },
    RespondToProposal {
        proposal: Serial,
        response: Response,
    },
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CommandKind {
    Start,
    Answer,
    Claim,
    Release,
    Assign,
    Patch,
    Cancel,
    Resolve,
    Migrate,
    Propose,
    RespondToProposal,
}

/// What an operator does about an incident.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    Retry,
    /// Go on as if the node had given these outputs.
    Supply(Object),
    Fail,
}

/// What a proposal would do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Answer { task: Serial, etag: String, values: Object },
    Patch { data: Object },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
    /// The edits replace the proposed values key by key.
    Accept {
        edits: Object,
    },
    Decline,
    Withdraw,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    JobCompleted {
        job: Serial,
        attempt: u32,
        output: Object,
    },
    /// `retry` is false when the worker knows that trying again is useless.
    JobFailed {
        job: Serial,
        attempt: u32,
        error: String,
        retry: bool,
    },
    /// The attempt's deadline passed.
    JobTimedOut {
        job: Serial,
        attempt: u32,
    },
    /// The attempt lost its lease this many times.
    WorkerLost {
        job: Serial,
        attempt: u32,
        leases: u32,
    },
    /// The time came for a wait, a retry, a task's `due` or an event's timeout.
    TimerDue {
        timer: Serial,
    },
    EventArrived {
        receiver: Serial,
        #[serde(flatten)]
        name: EventName,
        event: Arc<Object>,
    },
    /// Stands in for a fact that would break a limit or an invariant, and so can never apply.
    Unappliable {
        target: Serial,
        reason: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        event: Option<EventName>,
    },
}

impl Input {
    /// The command's or the fact's type.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Command(command) => command.kind().into(),
            Self::Fact(fact) => fact.into(),
        }
    }
}

impl Command {
    pub fn kind(&self) -> CommandKind {
        match self {
            Self::Start { .. } => CommandKind::Start,
            Self::Answer { .. } => CommandKind::Answer,
            Self::Claim { .. } => CommandKind::Claim,
            Self::Release { .. } => CommandKind::Release,
            Self::Assign { .. } => CommandKind::Assign,
            Self::Patch { .. } => CommandKind::Patch,
            Self::Cancel => CommandKind::Cancel,
            Self::Resolve { .. } => CommandKind::Resolve,
            Self::Migrate { .. } => CommandKind::Migrate,
            Self::Propose { .. } => CommandKind::Propose,
            Self::RespondToProposal { .. } => CommandKind::RespondToProposal,
        }
    }

    /// The task that the command names.
    pub fn task(&self) -> Option<Serial> {
        match self {
            Self::Answer { task, .. } | Self::Claim { task } | Self::Release { task } | Self::Assign { task, .. } => {
                Some(*task)
            }
            Self::Propose { change, .. } => change.task(),
            _ => None,
        }
    }
}

impl Change {
    pub fn task(&self) -> Option<Serial> {
        match self {
            Self::Answer { task, .. } => Some(*task),
            Self::Patch { .. } => None,
        }
    }

    pub fn values(&self) -> &Object {
        let (Self::Answer { values, .. } | Self::Patch { data: values }) = self;
        values
    }
}

impl From<Change> for Command {
    fn from(change: Change) -> Self {
        match change {
            Change::Answer { task, etag, values } => Self::Answer { task, etag, values },
            Change::Patch { data } => Self::Patch { data },
        }
    }
}

impl Proposal {
    /// The command that accepting this proposal with these edits amounts to.
    pub fn accepted(&self, edits: &Object) -> Command {
        let mut change = self.change.clone();
        let (Change::Answer { values, .. } | Change::Patch { data: values }) = &mut change;
        values.extend(edits.clone());
        change.into()
    }
}

impl CaseState {
    /// The command inside a proposal that this command makes or accepts.
    pub fn wrapped_by(&self, command: &Command) -> Option<Command> {
        match command {
            Command::Propose { change, .. } => Some(change.clone().into()),
            Command::RespondToProposal { proposal, response: Response::Accept { edits } } => {
                Some(self.proposal(*proposal)?.accepted(edits))
            }
            _ => None,
        }
    }
}

impl Fact {
    /// A worker's failure, with its text cut to a length that the state and the history can carry.
    pub fn job_failed(job: Serial, attempt: u32, error: &str, retry: bool) -> Self {
        Self::JobFailed { job, attempt, error: error.chars().take(2000).collect(), retry }
    }

    /// What stands in for this fact if it can never apply.
    pub fn unappliable(&self, reason: String) -> Self {
        let event = if let Self::EventArrived { name, .. } = self { Some(name.clone()) } else { None };
        Self::Unappliable { target: self.target(), reason, event }
    }

    /// The obligation that the fact is about.
    pub fn target(&self) -> Serial {
        match *self {
            Self::JobCompleted { job, .. }
            | Self::JobFailed { job, .. }
            | Self::JobTimedOut { job, .. }
            | Self::WorkerLost { job, .. } => job,
            Self::TimerDue { timer } => timer,
            Self::EventArrived { receiver, .. } => receiver,
            Self::Unappliable { target, .. } => target,
        }
    }
}
