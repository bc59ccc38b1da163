//! Ways of looking around a definition's graph.

use crate::definition::{EdgeIndex, Node, NodeIndex, Route, WorkflowDefinition};

impl WorkflowDefinition {
    pub fn node(&self, id: &str) -> Option<&Node> {
        self.node_index(id).map(|at| &self.nodes[at])
    }

    /// The forks with this node on one of their branches, innermost first.
    pub fn forks_around(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        let outward = std::iter::successors(self.nodes[node].enclosing_fork, |fork| self.nodes[*fork].enclosing_fork);
        outward.take(self.nodes.len())
    }
}

impl Node {
    /// Every edge that a branch can leave the node by.
    pub fn outgoing(&self) -> impl Iterator<Item = EdgeIndex> {
        let (edges, default) = match &self.route {
            Route::Choice { edges, default } => (edges, *default),
            Route::Fork { edges, .. } => (edges, None),
        };
        edges.iter().copied().chain(default).chain(self.timeout_edge)
    }
}
