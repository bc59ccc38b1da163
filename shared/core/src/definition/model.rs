//! The typed form of a valid definition: what the rules of a case read.

use casework_expr::{Expr, Template};
use jiff::SignedDuration;
use serde_json::Value;

use super::Form;
use crate::json::Object;

/// A node's place in [`WorkflowDefinition::nodes`](super::WorkflowDefinition::nodes).
pub type NodeIndex = usize;

/// An edge's place in [`WorkflowDefinition::edges`](super::WorkflowDefinition::edges).
pub type EdgeIndex = usize;

#[derive(Debug, Clone)]
pub struct Node {
    pub id: String,
    /// The display name, or the id where the author gave none.
    pub name: String,
    pub config: NodeConfig,
    pub route: Route,
    /// The edge that an event node takes when its time runs out.
    pub timeout_edge: Option<EdgeIndex>,
    /// For a join, the edges that must all arrive before it is entered. Empty for any other node.
    pub join_edges: Vec<EdgeIndex>,
    /// The innermost fork with this node on one of its branches. A fork and its join lie outside that fork.
    pub enclosing_fork: Option<NodeIndex>,
}

/// How a branch leaves a node. Edges are in routing order, and the timeout edge is not among them.
#[derive(Debug, Clone)]
pub enum Route {
    /// The first edge whose condition holds, or else the default. An end node has neither.
    Choice { edges: Vec<EdgeIndex>, default: Option<EdgeIndex> },
    /// Every edge, each on a branch of its own.
    Fork { edges: Vec<EdgeIndex>, join: NodeIndex },
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub id: String,
    pub source: NodeIndex,
    pub target: NodeIndex,
    /// `None` where the condition is blank.
    pub condition: Option<Expr>,
    pub label: Option<String>,
}

#[derive(Debug, Clone)]
pub enum NodeConfig {
    Start(StartConfig),
    End(EndConfig),
    Action(Box<ActionConfig>),
    Task(Box<TaskConfig>),
    Receive(Box<ReceiveConfig>),
    Wait(WaitConfig),
}

#[derive(Debug, Clone)]
pub struct StartConfig {
    pub inputs: Form,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone)]
pub struct EndConfig {
    pub outcome: Option<String>,
}

#[derive(Debug, Clone)]
pub struct ActionConfig {
    pub action_type: String,
    pub inputs: Vec<InputBinding>,
    pub outputs: Form,
    /// The node's own policy, or else the workflow's default.
    pub retry: Option<RetryPolicy>,
    pub for_each: Option<ForEach>,
    /// How long one attempt may take, from its lease.
    pub timeout: Option<SignedDuration>,
    /// The outputs to route with once the attempts are used up.
    pub fallback: Option<Object>,
    /// The node's `config` as written, in compact JSON, which a job carries to its worker.
    pub config_text: String,
}

#[derive(Debug, Clone)]
pub struct TaskConfig {
    /// `None` where the title is blank or doesn't parse.
    pub title: Option<Expr>,
    pub description: Option<String>,
    /// `None` where the body is blank or doesn't parse.
    pub body: Option<Template>,
    pub inputs: Vec<InputBinding>,
    pub outputs: Form,
    pub assignee: Option<Expr>,
    pub candidate_groups: Option<Expr>,
    pub exclude: Option<Expr>,
    pub due: Option<Due>,
    pub rules: Vec<Rule>,
    pub for_each: Option<ForEach>,
}

#[derive(Debug, Clone)]
pub struct ReceiveConfig {
    /// `None` where the type is blank, and then no event matches.
    pub event_type: Option<String>,
    pub correlation: Option<Correlation>,
    /// The `match` entries that are not blank.
    pub conditions: Vec<Expr>,
    /// The mappings with both a key and an expression. `None` where `outputs` is absent, null or empty, and then the
    /// event's top-level keys are merged.
    pub mappings: Option<Vec<Mapping>>,
    pub timeout: Option<SignedDuration>,
    pub lookback: Lookback,
}

#[derive(Debug, Clone)]
pub struct WaitConfig {
    /// Zero where the author gave none. It may be negative.
    pub duration: SignedDuration,
}

/// One entry of an action's or a task's `inputs`, in written order.
#[derive(Debug, Clone)]
pub struct InputBinding {
    pub name: String,
    pub source: InputSource,
}

#[derive(Debug, Clone)]
pub enum InputSource {
    Expression(Expr),
    Literal(Value),
}

/// A start input, or an output of an action or a task.
#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: String,
    pub value_type: ValueType,
    pub required: bool,
    /// Where the value is stored: the name, unless an output says otherwise.
    pub context_key: String,
    /// The name, where the author gave no label.
    pub label: String,
    pub description: Option<String>,
    /// The author's widget, or the one that the type implies.
    pub widget: String,
    /// The options that have a value.
    pub options: Vec<SelectOption>,
    /// `None` where it is absent or null.
    pub default_value: Option<Value>,
    /// The extra JSON Schema under `x-casework.schema`.
    pub schema: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    String,
    Number,
    Boolean,
    /// An object or an array.
    Object,
    /// A type that the format doesn't know. Any value fits it.
    Other,
}

#[derive(Debug, Clone)]
pub struct SelectOption {
    /// The value, where the author gave no label.
    pub label: String,
    pub value: String,
}

#[derive(Debug, Clone)]
pub struct RetryPolicy {
    /// The first attempt counts.
    pub max_attempts: u32,
    pub delay: SignedDuration,
    /// What each further attempt multiplies the delay by: 1 for a fixed backoff.
    pub multiplier: f64,
    pub max_delay: SignedDuration,
    pub jitter: bool,
}

#[derive(Debug, Clone)]
pub struct Correlation {
    pub subscription_key: Expr,
    pub event_key: Expr,
}

#[derive(Debug, Clone)]
pub struct Mapping {
    pub context_key: String,
    pub expression: Expr,
}

/// Which events from before a node began to wait may satisfy it.
#[derive(Debug, Clone, Copy)]
pub enum Lookback {
    RunStart,
    None,
    Within(SignedDuration),
}

/// One obligation for each item of a list.
#[derive(Debug, Clone)]
pub struct ForEach {
    pub items: Expr,
    /// Gives an item's stable id.
    pub key: Expr,
    /// The key of the case data that collects each item's outputs under its id.
    pub into: String,
}

#[derive(Debug, Clone)]
pub struct Due {
    pub when: DueTime,
    pub then: Option<DueAction>,
}

#[derive(Debug, Clone)]
pub enum DueTime {
    After(SignedDuration),
    /// An expression that gives an RFC 3339 instant.
    At(Expr),
}

#[derive(Debug, Clone)]
pub enum DueAction {
    EscalateTo(Vec<String>),
    Answer(Object),
}

/// An author's check across the fields of a form.
#[derive(Debug, Clone)]
pub struct Rule {
    pub assert: Expr,
    /// The field that a broken rule is reported under. With none, it is about the form as a whole.
    pub field: Option<String>,
    pub message: String,
}

impl NodeConfig {
    /// The node's `type`, as the format spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Start(_) => "start",
            Self::End(_) => "end",
            Self::Action(_) => "action",
            Self::Task(_) => "human-task",
            Self::Receive(_) => "receive-event",
            Self::Wait(_) => "wait",
        }
    }

    pub fn for_each(&self) -> Option<&ForEach> {
        match self {
            Self::Action(action) => action.for_each.as_ref(),
            Self::Task(task) => task.for_each.as_ref(),
            _ => None,
        }
    }

    /// The declarations of what a start, an action or a task is given.
    pub fn form(&self) -> Option<&Form> {
        match self {
            Self::Start(start) => Some(&start.inputs),
            Self::Action(action) => Some(&action.outputs),
            Self::Task(task) => Some(&task.outputs),
            _ => None,
        }
    }
}

impl ValueType {
    pub fn admits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::Object => value.is_object() || value.is_array(),
            Self::Other => true,
        }
    }
}
