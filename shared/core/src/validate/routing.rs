//! How branches leave each node: the conditions pass, and the part of the semantic pass that needs the graph.

use std::collections::HashMap;

use super::Code;
use super::graph::{Graph, depth_first};
use super::parallel::Regions;
use super::problem::Problems;
use crate::definition::{EdgeIndex, NodeConfig, NodeIndex, Route};

/// The format has a warning for each pair of equal receivers. A node gets one for at most this many earlier ones.
const MAX_TWINS_SHOWN: usize = 10;

pub(super) fn check(graph: &Graph, problems: &mut Problems) {
    for node in 0..graph.size() {
        check_choice(graph, node, problems);
    }
    check_timeouts(graph, problems);
    check_receivers(graph, problems);
    check_automated_cycles(graph, problems);
}

pub(super) fn route(graph: &Graph, regions: &Regions, node: NodeIndex) -> Route {
    let (defaults, edges): (Vec<_>, _) = graph.exits(node).into_iter().partition(|&edge| graph.edge(edge).is_default);
    match regions.join_of[node] {
        Some(join) => Route::Fork { edges, join },
        None => Route::Choice { edges, default: defaults.last().copied() },
    }
}

fn check_choice(graph: &Graph, node: NodeIndex, problems: &mut Problems) {
    let exits = graph.exits(node);
    let conditional = |edge: EdgeIndex| graph.edge(edge).condition.is_some();
    let defaults: Vec<_> = exits.iter().copied().filter(|&edge| graph.edge(edge).is_default).collect();
    for &edge in &defaults {
        if conditional(edge) {
            let message = "the condition of a default edge is never read";
            problems.add(Code::DefaultEdgeWithCondition, graph.edge_place(edge, &["condition"]), message);
        } else if exits.len() == 1 {
            let message = "the only edge that leaves a node needn't be a default";
            problems.add(Code::RedundantDefaultEdge, graph.edge_place(edge, &["isDefault"]), message);
        }
    }
    if defaults.len() > 1 {
        let message = "the node has several default edges, and only the last is ever taken";
        problems.add(Code::MultipleDefaultEdges, graph.node_place(node, &[]), message);
    }
    if defaults.is_empty() && exits.iter().any(|&edge| conditional(edge)) {
        let code = if exits.len() == 1 { Code::SingleConditionalEdge } else { Code::NoDefaultEdge };
        let message = "if no condition on the edges from this node holds, the case stops with an incident";
        problems.add(code, graph.node_place(node, &[]), message).hint("add an edge with \"isDefault\": true");
    }
    let priority = |edge: &EdgeIndex| graph.edge(*edge).priority;
    for tied in exits.chunk_by(|a, b| priority(a) == priority(b)).filter(|tied| tied.len() > 1) {
        let message = format!("{} edges leave the node with priority {}", tied.len(), priority(&tied[0]));
        let hint = "they go in written order; give each a `priority` of its own";
        problems.add(Code::DuplicateEdgePriority, graph.node_place(node, &[]), message).hint(hint);
    }
}

fn check_timeouts(graph: &Graph, problems: &mut Problems) {
    let has_timeout = |node: NodeIndex| graph.draft.nodes.get(node).is_some_and(|node| node.notes.has_timeout);
    for node in graph.nodes().filter(|&node| has_timeout(node)) {
        let linked = graph.namesake(node);
        let exits = graph.exits(linked).len();
        let timeouts = graph.outgoing[linked].len() - exits;
        let findings = [
            (timeouts == 0, Code::MissingTimeoutEdge, "a `timeout` needs an edge with \"isTimeout\": true"),
            (timeouts > 1, Code::MultipleTimeoutEdges, "the node has more than one timeout edge"),
            (timeouts > 0 && exits == 0, Code::MissingEventEdge, "the node has no edge to take when the event comes"),
        ];
        for (_, code, message) in findings.into_iter().filter(|finding| finding.0) {
            problems.add(code, graph.node_place(node, &["config", "timeout"]), message);
        }
    }
    for (at, edge) in graph.draft.edges.iter().enumerate().filter(|(_, edge)| edge.is_timeout) {
        if !has_timeout(graph.links[at].source) {
            let message = "a timeout edge must leave a receive-event node that has a `timeout`";
            problems.add(Code::InvalidTimeoutEdge, graph.edge_place(at, &["isTimeout"]), message);
        }
        if edge.condition.is_some() || edge.is_default {
            let message = "a timeout edge is taken whatever its `condition` and `isDefault` say";
            problems.add(Code::TimeoutEdgeWithCondition, graph.edge_place(at, &[]), message);
        }
    }
}

fn check_receivers(graph: &Graph, problems: &mut Problems) {
    let mut listeners: HashMap<&str, Vec<NodeIndex>> = HashMap::new();
    for node in graph.nodes() {
        let Some(events) = &graph.draft.nodes[node].notes.listens_for else { continue };
        let twins = listeners.entry(events).or_default();
        for &twin in twins.iter().take(MAX_TWINS_SHOWN) {
            let message = format!("{} has the same `eventType` and `match`", graph.name(twin));
            problems.add(Code::DuplicateEventReceiver, graph.node_place(node, &["config", "eventType"]), message);
        }
        twins.push(node);
    }
}

/// Finds the strongly connected groups of actions by Kosaraju's two walks.
fn check_automated_cycles(graph: &Graph, problems: &mut Problems) {
    let not_action = |node| !matches!(graph.config(node), Some(NodeConfig::Action(_)));
    let mut seen: Vec<bool> = (0..graph.size()).map(not_action).collect();
    let finished = depth_first(graph.nodes(), |node| graph.successors(node), &mut seen.clone());
    let groups = finished.into_iter().rev().map(|root| depth_first([root], |node| graph.predecessors(node), &mut seen));
    let cycles = groups.filter(|group| match group[..] {
        [only] => graph.successors(only).any(|next| next == only),
        _ => true,
    });
    let mut firsts: Vec<NodeIndex> = cycles.filter_map(|group| group.into_iter().min()).collect();
    firsts.sort_unstable();
    for first in firsts {
        let hint = "nothing slows it down; put a wait into the loop, or use `retry`";
        problems
            .add(Code::AutomatedCycle, graph.node_place(first, &[]), "the node is on a loop of actions only")
            .hint(hint);
    }
}
