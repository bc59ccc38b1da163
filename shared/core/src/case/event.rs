//! What `decide` concludes and history keeps. Folding a case's events gives its state, with no definition at hand.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{EventName, IncidentCode, ItemMark, Name, Outcome, Owed, Proposal, Serial};
use crate::json::Object;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    CaseStarted {
        at: Timestamp,
        data: Arc<Object>,
    },
    CaseFinished(Outcome),
    /// `nodes` maps old ids to new ones, and `edges` does so for the edges that have reached a join.
    CaseMigrated {
        version: u32,
        nodes: BTreeMap<Name, Name>,
        edges: BTreeMap<Name, Name>,
    },

    DataMerged {
        data: Arc<Object>,
    },
    /// A job or an event sent keys that only a person's answer or a declared output may write.
    DataIgnored {
        keys: Vec<String>,
    },
    /// A `forEach` item's outputs were stored as `into[key]`, or with no data, removed from there.
    ItemCollected {
        into: String,
        key: Name,
        data: Option<Arc<Object>>,
    },
    /// A `forEach` node opened these items or saw them leave its list.
    ItemsListed {
        branch: Name,
        node: Name,
        items: BTreeMap<Name, ItemMark>,
    },

    NodeEntered {
        branch: Name,
        node: Name,
        edge: Option<Name>,
    },
    Forked {
        branch: Name,
        node: Name,
    },
    JoinReached {
        branch: Name,
        node: Name,
        edge: Name,
        from: Name,
    },
    Joined {
        node: Name,
    },

    // Each of these opens an obligation or changes it, and carries it as it now stands.
    TaskOpened(Arc<Owed>),
    TaskClaimed(Arc<Owed>),
    TaskReleased(Arc<Owed>),
    TaskAssigned(Arc<Owed>),
    TaskEscalated(Arc<Owed>),
    JobOpened(Arc<Owed>),
    RetryScheduled(Arc<Owed>),
    EventAwaited(Arc<Owed>),
    TimerSet(Arc<Owed>),
    DeadlineMoved(Arc<Owed>),
    IncidentRaised(Arc<Owed>),

    // Each of these ends an obligation, or one attempt at it.
    TaskAnswered {
        #[serde(flatten)]
        task: Subject,
        by: String,
    },
    JobCompleted(Subject),
    JobFailed {
        #[serde(flatten)]
        job: Subject,
        code: IncidentCode,
        error: String,
    },
    EventReceived {
        #[serde(flatten)]
        receiver: Subject,
        event_id: Name,
        event_key: Name,
    },
    EventTimedOut(Subject),
    TimerFired(Subject),
    IncidentResolved(Subject),
    Withdrawn(Subject),

    ProposalMade(Arc<Proposal>),
    ProposalAccepted {
        serial: Serial,
    },
    ProposalDeclined {
        serial: Serial,
    },
    ProposalWithdrawn {
        serial: Serial,
    },
}

/// The obligation that an event is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub serial: Serial,
    pub obligation: Name,
    pub node: Name,
}

impl Event {
    pub(crate) fn received(receiver: &Owed, EventName { id, key }: EventName) -> Self {
        Self::EventReceived { receiver: receiver.subject(), event_id: id, event_key: key }
    }

    /// The event's type, such as `task_opened`.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The obligation that the event opens or changes.
    pub fn opened(&self) -> Option<&Arc<Owed>> {
        match self {
            Self::TaskOpened(owed)
            | Self::TaskClaimed(owed)
            | Self::TaskReleased(owed)
            | Self::TaskAssigned(owed)
            | Self::TaskEscalated(owed)
            | Self::JobOpened(owed)
            | Self::RetryScheduled(owed)
            | Self::EventAwaited(owed)
            | Self::TimerSet(owed)
            | Self::DeadlineMoved(owed)
            | Self::IncidentRaised(owed) => Some(owed),
            _ => None,
        }
    }

    /// The obligation that the event ends.
    pub fn closed(&self) -> Option<&Subject> {
        match self {
            Self::TaskAnswered { task: subject, .. }
            | Self::JobCompleted(subject)
            | Self::JobFailed { job: subject, .. }
            | Self::EventReceived { receiver: subject, .. }
            | Self::EventTimedOut(subject)
            | Self::TimerFired(subject)
            | Self::IncidentResolved(subject)
            | Self::Withdrawn(subject) => Some(subject),
            _ => None,
        }
    }

    /// The obligation that the event opens, changes or ends.
    pub fn subject(&self) -> Option<Subject> {
        self.opened().map(|owed| owed.subject()).or_else(|| self.closed().cloned())
    }

    /// The node where the event happened.
    pub fn node(&self) -> Option<&Name> {
        match self {
            Self::NodeEntered { node, .. }
            | Self::Forked { node, .. }
            | Self::JoinReached { node, .. }
            | Self::Joined { node }
            | Self::ItemsListed { node, .. }
            | Self::CaseFinished(Outcome::Completed { node, .. } | Outcome::Failed { node, .. }) => Some(node),
            _ => self.opened().map(|owed| &owed.node).or_else(|| self.closed().map(|subject| &subject.node)),
        }
    }
}

impl Owed {
    pub fn subject(&self) -> Subject {
        Subject { serial: self.serial, obligation: self.id(), node: self.node.clone() }
    }
}
