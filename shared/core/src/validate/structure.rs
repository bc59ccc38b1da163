//! The structure and connectivity passes: ids, starts and ends, and what leads where.

use std::collections::{HashMap, HashSet};

use super::Code;
use super::field::{Field, quoted};
use super::graph::Graph;
use super::problem::Problems;

pub(super) fn check(graph: &Graph, problems: &mut Problems) {
    if graph.nodes().is_empty() {
        problems.add(Code::EmptyWorkflow, Field::ROOT.get("nodes"), "the workflow has no nodes");
        return;
    }
    check_nodes(graph, problems);
    check_edges(graph, problems);
    check_links(graph, problems);
    check_paths(graph, problems);
}

fn check_nodes(graph: &Graph, problems: &mut Problems) {
    for node in graph.nodes().filter(|&node| graph.namesake(node) != node) {
        let message = format!("an earlier node also has the id {}", graph.name(node));
        problems.add(Code::DuplicateNodeId, graph.node_place(node, &["id"]), message);
    }
    let nodes = Field::ROOT.get("nodes");
    match graph.nodes().filter(|&node| graph.is_start(node)).collect::<Vec<_>>()[..] {
        [] => drop(problems.add(Code::NoStartNode, nodes, "the workflow has no node of type start")),
        [_] => {}
        [first, second, ..] => {
            let message = format!("a workflow has one start, and {} is already it", graph.name(first));
            problems.add(Code::MultipleStartNodes, nodes.at(second).get("type"), message);
        }
    }
    if !graph.nodes().any(|node| graph.is_end(node)) {
        problems.add(Code::NoEndNode, nodes, "the workflow has no node of type end");
    }
}

fn check_edges(graph: &Graph, problems: &mut Problems) {
    let (mut ids, mut firsts) = (HashSet::new(), HashMap::new());
    for (at, (edge, link)) in graph.draft.edges.iter().zip(&graph.links).enumerate() {
        if !ids.insert(&edge.id) {
            let message = format!("an earlier edge also has the id {}", quoted(&edge.id));
            problems.add(Code::DuplicateEdgeId, graph.edge_place(at, &["id"]), message);
        }
        let source = (Code::InvalidEdgeSource, "source", &edge.source, link.source);
        for (code, key, id, node) in [source, (Code::InvalidEdgeTarget, "target", &edge.target, link.target)] {
            if graph.config(node).is_none() {
                let nearest = problems.suggest(id, graph.draft.nodes.iter().map(|node| node.id.as_str()));
                let message = format!("no node has the id {}", quoted(id));
                problems.add(code, graph.edge_place(at, &[key]), message).maybe_hint(nearest);
            }
        }
        if link.source == link.target {
            problems.add(
                Code::SelfLoopEdge,
                graph.edge_place(at, &[]),
                "the edge leads back to the node that it leaves",
            );
        }
        let first = *firsts.entry(link).or_insert(at);
        if first != at {
            let message = format!("the edge {} already links the same nodes", quoted(&graph.edge(first).id));
            problems.add(Code::DuplicateEdge, graph.edge_place(at, &[]), message);
        }
    }
}

fn check_links(graph: &Graph, problems: &mut Problems) {
    for node in graph.nodes() {
        let (start, end, linked) = (graph.is_start(node), graph.is_end(node), graph.namesake(node));
        let (entered, left) = (!graph.incoming[linked].is_empty(), !graph.outgoing[linked].is_empty());
        let alone = !start && !entered && !left;
        let findings = [
            (start && entered, Code::StartHasIncoming, "an edge leads into the start"),
            (end && left, Code::EndHasOutgoing, "an edge leaves this end"),
            (alone, Code::DisconnectedNode, "the node has no edges"),
            (!alone && !end && !left, Code::NoOutgoingEdges, "no edge leaves the node, and it is not an end"),
            (!alone && !start && !entered, Code::NoIncomingEdges, "no edge leads into the node"),
        ];
        for (_, code, message) in findings.into_iter().filter(|finding| finding.0) {
            problems.add(code, graph.node_place(node, &[]), message);
        }
    }
}

fn check_paths(graph: &Graph, problems: &mut Problems) {
    let Some(start) = graph.start() else { return };
    let reached = graph.reach([graph.namesake(start)], |node| graph.successors(node));
    let ends = graph.nodes().filter(|&node| graph.is_end(node)).map(|node| graph.namesake(node));
    let can_end = graph.reach(ends, |node| graph.predecessors(node));
    for node in graph.nodes() {
        let linked = graph.namesake(node);
        if !reached[linked] && !graph.is_start(node) {
            problems.add(Code::UnreachableNode, graph.node_place(node, &[]), "no path leads here from the start");
        } else if reached[linked] && !can_end[linked] {
            problems.add(Code::NoPathToEnd, graph.node_place(node, &[]), "no path leads from here to an end");
        }
    }
}
