//! A draft's nodes and edges by index, and the walks that the passes share. None of them recurses.

use std::collections::HashMap;
use std::ops::Range;

use super::field::{Field, Place, Subject, quoted};
use super::read::{Draft, DraftEdge};
use crate::definition::{EdgeIndex, NodeConfig, NodeIndex};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub source: NodeIndex,
    pub target: NodeIndex,
}

/// An id that only edges name gets an index past the nodes, so that every edge has two ends. An id that several nodes
/// share stands for the first of them.
pub(super) struct Graph<'a> {
    pub draft: &'a Draft,
    pub links: Vec<Link>,
    /// Every edge that leaves each node, in routing order.
    pub outgoing: Vec<Vec<EdgeIndex>>,
    pub incoming: Vec<Vec<EdgeIndex>>,
    ids: Vec<&'a str>,
    indexes: HashMap<&'a str, NodeIndex>,
}

impl<'a> Graph<'a> {
    pub fn of(draft: &'a Draft) -> Self {
        let mut ids: Vec<&str> = draft.nodes.iter().map(|node| node.id.as_str()).collect();
        let mut indexes: HashMap<_, _> = ids.iter().enumerate().rev().map(|(at, id)| (*id, at)).collect();
        let mut index_of = |id: &'a str| {
            *indexes.entry(id).or_insert_with(|| {
                ids.push(id);
                ids.len() - 1
            })
        };
        let link = |edge: &'a DraftEdge| Link { source: index_of(&edge.source), target: index_of(&edge.target) };
        let links: Vec<Link> = draft.edges.iter().map(link).collect();

        let (mut outgoing, mut incoming) = (vec![Vec::new(); ids.len()], vec![Vec::new(); ids.len()]);
        for (edge, link) in links.iter().enumerate() {
            outgoing[link.source].push(edge);
            incoming[link.target].push(edge);
        }
        for edges in &mut outgoing {
            edges.sort_by_key(|&edge| draft.edges[edge].priority);
        }
        Self { draft, links, outgoing, incoming, ids, indexes }
    }

    pub fn nodes(&self) -> Range<NodeIndex> {
        0..self.draft.nodes.len()
    }

    /// How many indexes there are, those of unknown ids included.
    pub fn size(&self) -> usize {
        self.ids.len()
    }

    /// The first node with the same id as this one.
    pub fn namesake(&self, node: NodeIndex) -> NodeIndex {
        self.indexes[self.ids[node]]
    }

    /// `None` for an id that no node has.
    pub fn config(&self, node: NodeIndex) -> Option<&'a NodeConfig> {
        self.draft.nodes.get(node).map(|node| &node.config)
    }

    pub fn is_start(&self, node: NodeIndex) -> bool {
        matches!(self.config(node), Some(NodeConfig::Start(_)))
    }

    pub fn is_end(&self, node: NodeIndex) -> bool {
        matches!(self.config(node), Some(NodeConfig::End(_)))
    }

    pub fn start(&self) -> Option<NodeIndex> {
        self.nodes().find(|&node| self.is_start(node))
    }

    pub fn edge(&self, edge: EdgeIndex) -> &'a DraftEdge {
        &self.draft.edges[edge]
    }

    /// The edges among which a node chooses or forks: all but its timeout edges.
    pub fn exits(&self, node: NodeIndex) -> Vec<EdgeIndex> {
        self.outgoing[node].iter().copied().filter(|&edge| !self.edge(edge).is_timeout).collect()
    }

    pub fn timeout_edge(&self, node: NodeIndex) -> Option<EdgeIndex> {
        self.outgoing[node].iter().copied().find(|&edge| self.edge(edge).is_timeout)
    }

    pub fn successors(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.outgoing[node].iter().map(|&edge| self.links[edge].target)
    }

    pub fn predecessors(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.incoming[node].iter().map(|&edge| self.links[edge].source)
    }

    /// A node's id, for a message.
    pub fn name(&self, node: NodeIndex) -> String {
        quoted(self.ids[node])
    }

    /// The place of a node, or of a key below it. An unknown id is placed where an edge first leaves it.
    pub fn node_place(&self, node: NodeIndex, keys: &[&str]) -> Place {
        let root = Field::ROOT.about(Subject::Node(self.ids[node]));
        match (self.config(node), self.outgoing[node].first()) {
            (None, Some(&edge)) => below(root.get("edges").at(edge), &["source"]),
            _ => below(root.get("nodes").at(node), keys),
        }
    }

    pub fn edge_place(&self, edge: EdgeIndex, keys: &[&str]) -> Place {
        below(Field::ROOT.about(Subject::Edge(&self.edge(edge).id)).get("edges").at(edge), keys)
    }

    /// Whether each node can be reached from the roots, which can.
    pub fn reach<Next: Iterator<Item = NodeIndex>>(
        &self,
        roots: impl IntoIterator<Item = NodeIndex>,
        next: impl Fn(NodeIndex) -> Next,
    ) -> Vec<bool> {
        let mut seen = vec![false; self.size()];
        depth_first(roots, next, &mut seen);
        seen
    }
}

fn below(field: Field, keys: &[&str]) -> Place {
    match keys {
        [] => field.into(),
        [key, rest @ ..] => below(field.get(key), rest),
    }
}

/// Visits what the roots lead to and is not yet `seen`. Lists each node after all those first found through it.
pub(super) fn depth_first<Next: Iterator<Item = NodeIndex>>(
    roots: impl IntoIterator<Item = NodeIndex>,
    next: impl Fn(NodeIndex) -> Next,
    seen: &mut [bool],
) -> Vec<NodeIndex> {
    let (mut finished, mut trail) = (Vec::new(), Vec::new());
    for root in roots {
        if !std::mem::replace(&mut seen[root], true) {
            trail.push((root, next(root)));
        }
        while let Some((node, onward)) = trail.last_mut() {
            if let Some(found) = onward.find(|&node| !std::mem::replace(&mut seen[node], true)) {
                trail.push((found, next(found)));
            } else {
                finished.push(*node);
                trail.pop();
            }
        }
    }
    finished
}
