//! Warnings about a workflow that is valid but unlikely to do what its author meant.

use std::collections::{BTreeMap, BTreeSet};

use super::Code;
use super::field::quoted;
use super::graph::Graph;
use super::parallel::{Branch, Regions};
use super::problem::{Focus, Problems};
use super::read::ReadSite;
use super::routing::route;
use crate::definition::{NodeConfig, NodeIndex, Route};

pub(super) fn check(graph: &Graph, regions: &Regions, problems: &mut Problems) {
    check_reads(graph, regions, problems);
    check_parallel_writes(graph, regions, problems);
    check_joins(graph, regions, problems);
}

/// Reports names that an expression looks up and nothing supplies.
fn check_reads(graph: &Graph, regions: &Regions, problems: &mut Problems) {
    let nodes = &graph.draft.nodes;
    let keys: BTreeSet<&str> = nodes.iter().flat_map(|node| node.config.written_keys()).collect();
    let tasks = nodes.iter().filter(|node| matches!(node.config, NodeConfig::Task(_)));
    let tasks: BTreeSet<&str> = tasks.map(|node| node.id.as_str()).collect();
    // Any key may exist after a node that doesn't say what it writes, and on the branches beside it.
    let after = |node: NodeIndex| graph.successors(node).chain(regions.branch_of[node].map(|branch| branch.fork));
    let unknowable = graph.reach(graph.nodes().filter(|&node| nodes[node].notes.writes_unknown_keys), after);

    let mut check = |node: NodeIndex, sites: &[ReadSite], fields: &BTreeSet<&str>| {
        for (site, read) in sites.iter().flat_map(|site| site.reads.iter().map(move |read| (site, read))) {
            let (code, known, flaw) = match read.variable.as_str() {
                "context" if !unknowable[node] => (Code::UndeclaredKey, &keys, "no input or output is stored as"),
                "values" if !unknowable[node] || !graph.is_start(node) => {
                    (Code::UndeclaredKey, fields, "the form has no field")
                }
                "completedBy" => (Code::UnknownTask, &tasks, "no task has the id"),
                _ => continue,
            };
            if let Some(name) = read.path.first().filter(|name| !known.contains(name.as_str())) {
                let nearest = problems.suggest(name, known.iter().copied());
                let problem = problems.add(code, site.place.clone(), format!("{flaw} {}", quoted(name)));
                problem.focus(Focus::InString(read.offset)).hint("it reads as null").maybe_hint(nearest);
            }
        }
    };
    for (at, node) in nodes.iter().enumerate() {
        let fields = node.config.form().into_iter().flat_map(|form| &form.fields);
        check(at, &node.notes.reads, &fields.map(|field| field.name.as_str()).collect());
    }
    for (edge, link) in graph.draft.edges.iter().zip(&graph.links) {
        check(link.source, &edge.reads, &BTreeSet::new());
    }
}

/// Each key, with one of the nodes that write it.
type Writers<'a> = BTreeMap<&'a str, NodeIndex>;

fn check_parallel_writes(graph: &Graph, regions: &Regions, problems: &mut Problems) {
    let mut writers: BTreeMap<Branch, Writers> = BTreeMap::new();
    for (node, branch) in graph.nodes().filter_map(|node| Some((node, regions.branch_of[node]?))) {
        let keys = graph.draft.nodes[node].config.written_keys();
        writers.entry(branch).or_default().extend(keys.into_iter().map(|key| (key, node)));
    }
    for &fork in &regions.forks {
        let mut region = Writers::new();
        for edge in graph.exits(fork) {
            merge(&mut region, writers.remove(&Branch { fork, edge }).unwrap_or_default(), |key, one, other| {
                let message =
                    format!("{} also writes {}, on a parallel branch", graph.name(one.min(other)), quoted(key));
                let place = graph.node_place(one.max(other), &["config", "outputs"]);
                let hint = "whichever finishes last wins; store each under a `contextKey` of its own";
                problems.add(Code::ParallelWriteConflict, place, message).hint(hint);
            });
        }
        if let Some(around) = regions.branch_of[fork] {
            merge(writers.entry(around).or_default(), region, |_, _, _| {});
        }
    }
}

/// Moves the smaller map into the larger, so that deep nesting doesn't copy each key once for every level.
fn merge<'a>(all: &mut Writers<'a>, mut more: Writers<'a>, mut on_both: impl FnMut(&str, NodeIndex, NodeIndex)) {
    if more.len() > all.len() {
        std::mem::swap(all, &mut more);
    }
    for (key, node) in more {
        if let Some(other) = all.insert(key, node) {
            on_both(key, node, other);
        }
    }
}

fn check_joins(graph: &Graph, regions: &Regions, problems: &mut Problems) {
    for (fork, join) in graph.nodes().filter_map(|fork| Some((fork, regions.join_of[fork]?))) {
        let mut report = |edge, cause: &str| {
            let message = format!("{cause}, so the join {} waits for ever", graph.name(join));
            problems.add(Code::JoinNeverFires, graph.edge_place(edge, &[]), message);
        };
        let in_region = |node: NodeIndex| regions.branch_of[node].is_some_and(|branch| branch.fork == fork);
        if let Some(edge) = graph.timeout_edge(fork).filter(|&edge| in_region(graph.links[edge].target)) {
            report(edge, "this timeout starts one branch of the fork without the others");
        }
        for &edge in regions.arrivals[join].iter().filter(|&&edge| graph.edge(edge).is_default) {
            let route = route(graph, regions, graph.links[edge].source);
            if !graph.edge(edge).is_timeout && matches!(route, Route::Choice { default, .. } if default != Some(edge)) {
                report(edge, "a later default edge is always taken in place of this one");
            }
        }
    }
}
