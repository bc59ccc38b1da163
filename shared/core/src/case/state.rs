//! The stored state of a case. It holds what is open and a few counters, so its size never depends on its age.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Change, Event};
use crate::json::Object;

/// The layout of [`CaseState`] and [`Event`] in JSON.
pub const STATE_FORMAT: u32 = 1;

/// The meaning that this engine gives to a definition. A change to what `decide` or `project` returns for an existing
/// definition needs a new number.
pub const SEMANTICS: u32 = 1;

/// The id of a node, an edge, a branch or an obligation.
pub type Name = Arc<str>;

/// Numbers a case's obligations and proposals in the order that they were opened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Serial(pub u32);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CaseState {
    pub started_at: Timestamp,
    /// The case data.
    pub context: Arc<Object>,
    /// In the order of their last moves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<Branch>,
    /// In the order of their serials.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Arc<Owed>>,
    /// For each join that has not fired, the branches that have reached it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub arrivals: BTreeMap<Name, Vec<Arrival>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<Arc<Proposal>>,
    /// For each node, the highest number that an obligation id has used.
    pub visits: BTreeMap<Name, u32>,
    /// For each task node, who last answered it.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub completed_by: Object,
    /// For each node that a migration renamed, the id that it first had, under which the events that it took are filed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub first_names: BTreeMap<Name, Name>,
    pub last_serial: Serial,
    pub incidents_raised: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

/// One line of progress through the graph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    pub id: Name,
    pub node: Name,
    pub visit: u32,
    /// On a `forEach` node, each item that this visit has opened, by its key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub items: Arc<BTreeMap<Name, ItemMark>>,
}

/// What a `forEach` remembers of an item, in order to tell when a patch changes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemMark {
    /// The number in its latest obligation's id.
    pub visit: u32,
    /// `None` once the item has left the list.
    pub digest: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    pub edge: Name,
    pub from: Name,
}

/// Something that is still owed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owed {
    pub serial: Serial,
    pub obligation: Name,
    pub node: Name,
    pub branch: Name,
    pub opened_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Item>,
    pub status: Status,
}

/// The entity that a `forEach` obligation is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: Name,
    pub value: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Status {
    Task(TaskStatus),
    /// An attempt that a worker may take. Its inputs are frozen.
    Job {
        action_type: Name,
        attempts: Attempts,
        inputs: Arc<Object>,
    },
    /// The pause before an action's next attempt.
    Retry {
        attempts: Attempts,
        at: Timestamp,
        error: String,
    },
    Event {
        timeout_at: Option<Timestamp>,
    },
    Timer {
        due_at: Timestamp,
    },
    Incident(Incident),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TaskStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    /// The groups that the task went to when it fell due. `Some` once that has happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalated_to: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    /// An operator's assignment, which replaces the definition's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reassigned: Option<Reassignment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reassignment {
    pub assignee: Option<String>,
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    /// How many attempts have begun. It never starts over, so it tells any two attempts apart.
    pub begun: u32,
    /// How many have failed since the start or an operator's last retry. The retry policy limits this.
    pub failed: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    /// Counts the case's incidents from 1.
    pub number: u32,
    pub code: IncidentCode,
    pub message: String,
    pub stage: Stage,
    /// The event that could not be taken. Outputs that an operator supplies stand in for it, and use it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<EventName>,
}

/// Names an event from outside.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EventName {
    /// Its sender's id for it.
    pub id: Name,
    /// What it is stored under.
    pub key: Name,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum IncidentCode {
    InputResolution,
    Assignment,
    Due,
    ForEach,
    JobFailed,
    JobTimedOut,
    WorkerLost,
    OutputValidation,
    OutputMapping,
    EdgeCondition,
    EdgeSelection,
    MoveLimit,
    Deadlock,
    Unappliable,
}

/// Where the work stopped, which is where a retry takes it up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Stage {
    /// Open the obligation again. An action goes on from this many attempts.
    Open { attempts_begun: u32 },
    /// Go back to waiting as before.
    Resume(Box<Status>),
    /// Work out a `forEach` node's items.
    Expand,
    /// Choose the way out of a node that is done.
    Route,
    /// Enter a join without the branches that will never reach it.
    Join,
}

/// A change that someone has put forward for a person to accept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    pub serial: Serial,
    pub author: String,
    pub made_at: Timestamp,
    pub change: Change,
    pub note: String,
    /// A digest of each key that the change writes, as the key was when it was proposed.
    pub seen: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Completed { node: Name, outcome: Option<String> },
    Failed { node: Name, code: IncidentCode },
    Cancelled,
}

impl CaseState {
    pub fn owed(&self, serial: Serial) -> Option<&Arc<Owed>> {
        self.owed.binary_search_by_key(&serial, |owed| owed.serial).ok().map(|at| &self.owed[at])
    }

    pub fn proposal(&self, serial: Serial) -> Option<&Arc<Proposal>> {
        self.proposals.iter().find(|proposal| proposal.serial == serial)
    }

    /// The name under which the events that a node takes are filed.
    pub fn receiver_name<'a>(&'a self, node: &'a Name) -> &'a Name {
        self.first_names.get(node).unwrap_or(node)
    }

    /// Each receiver's name with the key of an event, as taken by these events, which led to this state.
    pub fn deliveries<'a>(&'a self, events: &'a [Event]) -> impl Iterator<Item = (Name, Name)> {
        events.iter().filter_map(|event| match event {
            Event::EventReceived { receiver, event_key, .. } => {
                Some((self.receiver_name(&receiver.node).clone(), event_key.clone()))
            }
            _ => None,
        })
    }

    pub fn branch(&self, id: &str) -> Option<&Branch> {
        self.branches.iter().find(|branch| &*branch.id == id)
    }
}

impl Stage {
    /// Whether what an operator supplies stands for the node's outputs. At any other stage it is a patch.
    pub(crate) fn takes_outputs(&self) -> bool {
        matches!(self, Self::Open { .. } | Self::Resume(_))
    }
}

impl Owed {
    /// The id that the view shows. An incident has one of its own, so that resolving it twice never hits the next one.
    pub fn id(&self) -> Name {
        match &self.status {
            Status::Incident(incident) => format!("{}/incident-{}", self.obligation, incident.number).into(),
            _ => self.obligation.clone(),
        }
    }

    pub(crate) fn with(&self, status: Status) -> Arc<Self> {
        let Self { serial, opened_at, .. } = *self;
        let (obligation, node, branch) = (self.obligation.clone(), self.node.clone(), self.branch.clone());
        Arc::new(Self { serial, obligation, node, branch, opened_at, item: self.item.clone(), status })
    }
}

impl std::fmt::Display for Serial {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}
