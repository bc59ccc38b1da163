//! The view: where a case is, what is still owed, and who is being asked what.

mod assignment;
mod invariants;
mod narrow;
mod offer;
mod project;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

pub use self::assignment::{Assignment, Audience, is_name};
pub use self::invariants::BrokenInvariant;
pub use self::offer::Commands;
pub use self::task::OpenTask;
pub(crate) use self::task::resolve_inputs;
use crate::case::{CaseRef, Change, IncidentCode, Name, Outcome, Proposal, Serial};
use crate::json::Object;
use crate::subscription::Subscription;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowView {
    pub case: CaseRef,
    /// Zero for a case that has not started.
    pub revision: u32,
    pub phase: Phase,
    /// In definition order, and within a node, in the order that they were opened.
    pub obligations: Vec<Obligation>,
    /// The first incident's question, or else the first open task.
    pub blocking_interaction: Option<Interaction>,
    pub notices: Vec<Notice>,
    pub proposals: Vec<OpenProposal>,
    /// The commands that the case as a whole accepts.
    pub commands: Commands,
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Phase {
    /// The active node, or the innermost fork around all active nodes, or the node where the case ended. Empty for a
    /// cancelled case.
    pub id: Name,
    pub owner: Owner,
}

/// Who the case is waiting for. The first that applies wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Owner {
    Terminal,
    Operator,
    Person,
    System,
    External,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Obligation {
    /// Such as `review#2`, or `assign-payer[extra-17]#1` for an item.
    pub id: Name,
    pub serial: Serial,
    pub node: Name,
    /// The key of the `forEach` item that it is about.
    pub entity: Option<Name>,
    pub opened_at: Timestamp,
    pub commands: Commands,
    pub kind: ObligationKind,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ObligationKind {
    /// `acts_when_due` says that a timer will escalate or answer the task.
    Task {
        assignment: Arc<Assignment>,
        due_at: Option<Timestamp>,
        acts_when_due: bool,
    },
    /// With `retry_at`, the attempt has failed and the next one begins then.
    Job {
        action_type: Name,
        attempt: u32,
        retry_at: Option<Timestamp>,
        timeout: Option<SignedDuration>,
    },
    Event {
        subscription: Box<Subscription>,
        timeout_at: Option<Timestamp>,
    },
    Timer {
        due_at: Timestamp,
    },
    Incident {
        code: IncidentCode,
        message: String,
    },
}

/// A question put to a person.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Interaction {
    pub kind: InteractionKind,
    /// Empty for the start form.
    pub obligation: Name,
    pub node: Name,
    pub title: String,
    /// Markdown, with case data inserted as it is.
    pub body: String,
    pub inputs: Object,
    /// JSON Schema text.
    pub form: Arc<str>,
    /// A digest of what is shown.
    pub etag: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InteractionKind {
    Start,
    Task,
    Incident,
}

/// Something worth knowing that blocks nothing.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Notice {
    pub code: NoticeCode,
    /// Empty where it is about the case as a whole.
    pub obligation: Name,
    pub params: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoticeCode {
    Overdue,
    Escalated,
    Retrying,
    ProposalPending,
    InputFailed,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenProposal {
    pub serial: Serial,
    pub author: String,
    pub made_at: Timestamp,
    pub change: Change,
    pub note: String,
}

impl From<&Proposal> for OpenProposal {
    fn from(proposal: &Proposal) -> Self {
        let Proposal { serial, author, made_at, change, note, .. } = proposal.clone();
        Self { serial, author, made_at, change, note }
    }
}

impl WorkflowView {
    pub fn obligation(&self, serial: Serial) -> Option<&Obligation> {
        self.obligations.iter().find(|obligation| obligation.serial == serial)
    }
}

impl Obligation {
    pub fn owner(&self) -> Owner {
        match self.kind {
            ObligationKind::Incident { .. } => Owner::Operator,
            ObligationKind::Task { .. } => Owner::Person,
            ObligationKind::Job { .. } | ObligationKind::Timer { .. } => Owner::System,
            ObligationKind::Event { .. } => Owner::External,
        }
    }

    /// When a [`Fact::TimerDue`](crate::case::Fact::TimerDue) for this obligation should be given.
    pub fn wakes_at(&self) -> Option<Timestamp> {
        match self.kind {
            ObligationKind::Task { due_at, acts_when_due, .. } => due_at.filter(|_| acts_when_due),
            ObligationKind::Job { retry_at: at, .. } | ObligationKind::Event { timeout_at: at, .. } => at,
            ObligationKind::Timer { due_at } => Some(due_at),
            ObligationKind::Incident { .. } => None,
        }
    }
}
