//! Turns the text of a workflow into a [`WorkflowDefinition`], or says what is wrong with it and where.
//!
//! `text` parses the JSON and `read` walks it once, judging everything that one node or edge shows by itself. If the
//! shape is sound, `structure`, `routing` and `parallel` judge the graph. If nothing so far is an error, `lints` looks
//! for what is legal but unlikely to be meant.

mod code;
mod field;
mod graph;
mod lints;
mod parallel;
mod problem;
mod read;
mod routing;
mod span;
mod structure;
#[cfg(test)]
mod tests;
mod text;

pub use code::{Code, Severity};
pub use problem::Problem;
pub use span::spans;

use self::code::Pass;
use self::graph::Graph;
use self::problem::Problems;
use crate::definition::{Edge, Node, WorkflowDefinition};
use crate::json;

#[derive(Debug, Clone, Copy)]
pub struct DefinitionLimits {
    pub max_bytes: usize,
    pub max_nodes: usize,
    /// How deep the JSON may nest.
    pub max_depth: usize,
}

impl DefinitionLimits {
    /// For loading a stored definition, which must outlive the limits that it was published under.
    pub const UNLIMITED: Self = Self { max_bytes: usize::MAX, max_nodes: usize::MAX, max_depth: usize::MAX };
}

impl Default for DefinitionLimits {
    fn default() -> Self {
        Self { max_bytes: 4 << 20, max_nodes: 5_000, max_depth: json::DEFAULT_MAX_DEPTH }
    }
}

#[derive(Debug)]
pub struct Validation {
    /// In the order of the passes that find them.
    pub problems: Vec<Problem>,
    /// Present when no problem is an error.
    pub definition: Option<WorkflowDefinition>,
}

impl Validation {
    /// The definition with its warnings, or every problem if one of them [blocks](Problem::blocks_publishing).
    pub fn publishable(self) -> Result<(WorkflowDefinition, Vec<Problem>), Vec<Problem>> {
        match self.definition {
            Some(definition) if !self.problems.iter().any(Problem::blocks_publishing) => {
                Ok((definition, self.problems))
            }
            _ => Err(self.problems),
        }
    }
}

/// Validates and loads a workflow. A leading byte order mark is skipped.
pub fn validate(text: &str, limits: &DefinitionLimits) -> Validation {
    let mut problems = Problems::default();
    let definition = load(text, limits, &mut problems);
    Validation { problems: problems.in_order(), definition }
}

fn load(text: &str, limits: &DefinitionLimits, problems: &mut Problems) -> Option<WorkflowDefinition> {
    let original = text::parse(text, limits, problems)?;
    let draft = read::workflow(&original, problems);
    if problems.any_in(Pass::Shape) {
        problems.drop_after(Pass::Shape);
        return None;
    }

    let graph = Graph::of(&draft);
    structure::check(&graph, problems);
    routing::check(&graph, problems);
    let regions = parallel::analyse(&graph, problems);
    let start = graph.start().filter(|_| !problems.any_error())?;
    lints::check(&graph, &regions, problems);

    let exits: Vec<_> =
        graph.nodes().map(|at| (routing::route(&graph, &regions, at), graph.timeout_edge(at))).collect();
    let links = graph.links;
    let nodes = draft.nodes.into_iter().zip(exits).enumerate().map(|(at, (node, (route, timeout_edge)))| Node {
        id: node.id,
        name: node.name,
        config: node.config,
        route,
        timeout_edge,
        join_edges: regions.arrivals[at].clone(),
        enclosing_fork: regions.branch_of[at].map(|branch| branch.fork),
    });
    let edges = draft.edges.into_iter().zip(links).map(|(edge, link)| Edge {
        id: edge.id,
        source: link.source,
        target: link.target,
        condition: edge.condition,
        label: edge.label,
    });
    Some(WorkflowDefinition::new(&original, draft.header, nodes.collect(), edges.collect(), start))
}
