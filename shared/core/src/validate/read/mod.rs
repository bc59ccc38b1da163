//! The one walk over a workflow's JSON. Each key is read in one place, which checks its shape, judges its value and
//! gives its typed form. What is broken reads as a stand-in, so that the walk goes on; none outlives an error.

mod additions;
mod declarations;
mod event;
mod expressions;
mod nodes;
mod retry;
mod values;

use casework_expr::Expr;
use serde_json::Value;

pub(super) use self::expressions::ReadSite;
use self::expressions::Sees;
use super::Code;
use super::field::{Field, Subject};
use super::problem::Problems;
use crate::definition::{Header, NodeConfig, RetryPolicy};

/// A workflow whose edges still name their nodes by id.
pub(super) struct Draft {
    pub header: Header,
    pub nodes: Vec<DraftNode>,
    pub edges: Vec<DraftEdge>,
}

pub(super) struct DraftNode {
    pub id: String,
    pub name: String,
    pub config: NodeConfig,
    pub notes: Notes,
}

pub(super) struct DraftEdge {
    pub id: String,
    pub source: String,
    pub target: String,
    pub condition: Option<Expr>,
    pub label: Option<String>,
    pub priority: i32,
    pub is_default: bool,
    pub is_timeout: bool,
    pub reads: Vec<ReadSite>,
}

/// What the later passes need to know of a node and its typed config doesn't say.
#[derive(Default)]
pub(super) struct Notes {
    /// It is an event node with a `timeout`, valid or not.
    pub has_timeout: bool,
    /// It may write keys that it doesn't declare, and the author hasn't said otherwise.
    pub writes_unknown_keys: bool,
    /// The type and the `match` of an event node, as JSON text.
    pub listens_for: Option<String>,
    pub reads: Vec<ReadSite>,
}

struct Reader<'p> {
    problems: &'p mut Problems,
    default_retry: Option<RetryPolicy>,
    /// About the node or the edge that is being read.
    notes: Notes,
}

pub(super) fn workflow(document: &Value, problems: &mut Problems) -> Draft {
    Reader { problems, default_retry: None, notes: Notes::default() }.workflow(Field::root(document))
}

impl Reader<'_> {
    fn workflow(&mut self, workflow: Field) -> Draft {
        self.required_object(workflow, Code::InvalidWorkflow);
        let mut required = |field: Field, code| {
            if field.text().is_none() {
                self.problems.add(code, field, format!("the workflow needs {}, as a string", field.name()));
            }
            field.text().unwrap_or_default().to_owned()
        };
        let id = required(workflow.get("id"), Code::MissingWorkflowId);
        let name = required(workflow.get("name"), Code::MissingWorkflowName);
        self.identifier(workflow.get("id"));
        let description = self.string(workflow.get("description"), Code::InvalidWorkflowDescription);
        let header = Header { id, name, description: description.map(str::to_owned) };
        self.integer(workflow.get("version"), Code::InvalidWorkflowVersion);
        self.no_additions(workflow);

        let defaults = workflow.get("defaults");
        self.object(defaults, Code::InvalidDefaults);
        self.no_additions(defaults);
        self.default_retry = self.retry(defaults.get("retry"));

        let (nodes, edges) = (workflow.get("nodes"), workflow.get("edges"));
        self.array(nodes, Code::InvalidNodes);
        self.array(edges, Code::InvalidEdges);
        Draft {
            header,
            nodes: nodes.items().filter_map(|node| self.node(node)).collect(),
            edges: edges.items().filter_map(|edge| self.edge(edge)).collect(),
        }
    }

    fn node(&mut self, node: Field) -> Option<DraftNode> {
        self.required_object(node, Code::InvalidNode)?;
        let id_field = node.get("id");
        let id = self.required_text(id_field, Code::MissingNodeId);
        let node = node.about(id.map_or(Subject::Workflow, Subject::Node));
        self.identifier(node.get("id"));

        let name = node.get("name");
        self.string(name, Code::InvalidNodeName);
        if name.text().is_none() {
            self.problems.add(Code::MissingNodeName, name, "the node has no name").hint("people see its id instead");
        }
        let position = node.get("position");
        if position.is_set() && !["x", "y"].iter().all(|axis| position.get(axis).value().is_some_and(Value::is_number))
        {
            self.problems.misshapen(Code::InvalidNodePosition, position, "`position` needs the numbers `x` and `y`");
        }
        self.no_additions(node);

        let config = self.config(node.get("type"), node.get("config"));
        let notes = std::mem::take(&mut self.notes);
        Some(DraftNode { id: id?.to_owned(), name: name.text().or(id)?.to_owned(), config: config?, notes })
    }

    /// The format keeps unknown keys, so a slip in one of these would silently change what the workflow does.
    fn near_misses(&mut self, holder: Field, known: &[&str]) {
        for entry in holder.entries().filter(|entry| !known.contains(&entry.key()) && entry.key().len() < 20) {
            let is_near = |key: &&&str| strsim::osa_distance(&entry.key().to_lowercase(), &key.to_lowercase()) <= 1;
            if let Some(meant) = known.iter().filter(|key| !holder.get(key).is_written()).find(is_near) {
                let message = format!("{} has no effect", entry.name());
                self.problems.add(Code::MisspeltKey, entry, message).hint(format!("did you mean `{meant}`?"));
            }
        }
    }

    fn edge(&mut self, edge: Field) -> Option<DraftEdge> {
        self.required_object(edge, Code::InvalidEdge)?;
        let id_field = edge.get("id");
        let id = self.required_text(id_field, Code::MissingEdgeId);
        let edge = edge.about(id.map_or(Subject::Workflow, Subject::Edge));
        self.identifier(edge.get("id"));
        self.no_additions(edge);
        self.near_misses(edge, &["condition", "priority", "isDefault", "isTimeout"]);

        let condition = edge.get("condition");
        self.string(condition, Code::InvalidEdgeCondition);
        Some(DraftEdge {
            id: id.unwrap_or_default().to_owned(),
            source: self.required_text(edge.get("source"), Code::MissingEdgeSource).unwrap_or_default().to_owned(),
            target: self.required_text(edge.get("target"), Code::MissingEdgeTarget).unwrap_or_default().to_owned(),
            condition: self.expression(condition, Code::InvalidCondition, Sees::CASE),
            label: self.string(edge.get("label"), Code::InvalidEdgeLabel).map(str::to_owned),
            priority: self.integer(edge.get("priority"), Code::InvalidEdgePriority).unwrap_or(0),
            is_default: self.flag(edge.get("isDefault"), Code::InvalidEdgeDefault),
            is_timeout: self.flag(edge.get("isTimeout"), Code::InvalidEdgeTimeout),
            reads: std::mem::take(&mut self.notes.reads),
        })
    }
}
