//! The parallel pass: finds each fork's join, and checks that the region between them is well formed.
//!
//! The format defines the join by listing all that each branch can reach, which takes quadratic time. But in a sound
//! region the join is simply where two branches first meet, and a meeting point whose region proves sound is the one
//! that the definition gives. So that is tried first, inner forks before outer ones, stepping over each region already
//! proved. Only a fork that fails this is analysed to the letter, to name its flaws as the format does.

use std::collections::{HashSet, VecDeque};

use super::Code;
use super::field::quoted;
use super::graph::{Graph, depth_first};
use super::problem::Problems;
use super::read::DraftEdge;
use crate::definition::{EdgeIndex, NodeIndex};

/// The edges that the analysis may follow in all. Only thousands of broken forks come near it.
const MAX_STEPS: usize = 50_000_000;

const JOIN_HINT: &str =
    "lead every branch to one node before any end; to take one edge only, give the edges conditions";

/// The sound regions. Each list but the first has an entry for each node.
pub(super) struct Regions {
    /// Inner forks come before those around them.
    pub forks: Vec<NodeIndex>,
    pub join_of: Vec<Option<NodeIndex>>,
    /// For a join, the edge by which each branch arrives.
    pub arrivals: Vec<Vec<EdgeIndex>>,
    /// The innermost branch that a node lies on.
    pub branch_of: Vec<Option<Branch>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Branch {
    pub fork: NodeIndex,
    /// The edge by which it leaves the fork.
    pub edge: EdgeIndex,
}

struct Flaw {
    code: Code,
    message: String,
    hint: &'static str,
}

struct Region {
    join: NodeIndex,
    interior: Vec<(NodeIndex, Branch)>,
    arrivals: Vec<EdgeIndex>,
}

struct Fork {
    node: NodeIndex,
    edges: Vec<EdgeIndex>,
}

/// Whether a walk goes through a region that is known to be sound, or straight from its fork to its join.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stride {
    EveryNode,
    OverRegions,
}

struct Analysis<'a> {
    graph: &'a Graph<'a>,
    regions: Regions,
    fork_of: Vec<Option<NodeIndex>>,
    /// The number of the walk that last passed each node, so that no walk pays for clearing its marks.
    marks: Vec<usize>,
    walks: usize,
    steps: usize,
}

pub(super) fn analyse(graph: &Graph, problems: &mut Problems) -> Regions {
    let mut analysis = Analysis::new(graph);
    if graph.size() > graph.nodes().len() {
        return analysis.regions;
    }
    let roots = graph.start().into_iter().chain(graph.nodes());
    let inner_first = depth_first(roots, |node| graph.successors(node), &mut vec![false; graph.size()]);
    let mut flaws: Vec<(NodeIndex, Flaw)> = Vec::new();
    for node in inner_first {
        flaws.extend(analysis.judge(node).into_iter().map(|flaw| (node, flaw)));
    }
    flaws.sort_by_key(|(node, _)| *node);
    for (node, flaw) in flaws {
        problems.add(flaw.code, graph.node_place(node, &[]), flaw.message).hint(flaw.hint);
    }
    analysis.regions
}

fn is_plain(edge: &DraftEdge) -> bool {
    edge.condition.is_none() && !edge.is_default
}

impl<'a> Analysis<'a> {
    fn new(graph: &'a Graph<'a>) -> Self {
        let size = graph.size();
        let regions = Regions {
            forks: Vec::new(),
            join_of: vec![None; size],
            arrivals: vec![Vec::new(); size],
            branch_of: vec![None; size],
        };
        Self { graph, regions, fork_of: vec![None; size], marks: vec![0; size], walks: 0, steps: 0 }
    }

    /// Records the node's region if it is a sound fork, and otherwise gives its flaws, if any.
    fn judge(&mut self, node: NodeIndex) -> Vec<Flaw> {
        let fork = Fork { node, edges: self.graph.exits(node) };
        let plain = fork.edges.iter().filter(|&&edge| is_plain(self.graph.edge(edge))).count();
        if fork.edges.len() < 2 || plain == 0 || self.is_spent() {
            return Vec::new();
        }
        if plain < fork.edges.len() {
            let message =
                "some edges from this node have a condition or are a default, and others are plain".to_owned();
            let hint = "mark the \"else\" edge with \"isDefault\": true, or make all of them plain to fork";
            return vec![Flaw { code: Code::MixedForkEdges, message, hint }];
        }
        let outcome = self.by_first_meeting(&fork).map_or_else(|| self.by_definition(&fork), Ok);
        if self.is_spent() {
            let message = format!("analysing the forks takes more than the limit of {MAX_STEPS} steps");
            return vec![Flaw { code: Code::LimitExceeded, message, hint: "mend the other forks, or use fewer" }];
        }
        outcome.map(|region| self.record(node, region)).err().unwrap_or_default()
    }

    fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS
    }

    fn record(&mut self, fork: NodeIndex, region: Region) {
        let around = self.regions.branch_of[fork];
        for (node, branch) in region.interior {
            if self.regions.branch_of[node] == around {
                self.regions.branch_of[node] = Some(branch);
            }
        }
        self.regions.forks.push(fork);
        self.regions.join_of[fork] = Some(region.join);
        self.regions.arrivals[region.join] = region.arrivals;
        self.fork_of[region.join] = Some(fork);
    }

    fn by_first_meeting(&mut self, fork: &Fork) -> Option<Region> {
        // From inside a region, stepping over that same region would hide the way back to this fork.
        let stride = if self.regions.branch_of[fork.node].is_some() { Stride::EveryNode } else { Stride::OverRegions };
        let earlier = self.walks;
        self.walks += fork.edges.len();
        let mut queue: VecDeque<(EdgeIndex, usize)> = fork.edges.iter().copied().zip(earlier + 1..).collect();
        while let Some((edge, walk)) = queue.pop_front() {
            self.steps += 1;
            let node = self.graph.links[edge].target;
            if node == fork.node || self.marks[node] == walk {
                continue;
            }
            if self.marks[node] > earlier {
                return self.region(fork, node, stride).ok();
            }
            self.marks[node] = walk;
            let before = queue.len();
            queue.extend(self.onward(node, stride).map(|edge| (edge, walk)));
            self.steps += queue.len() - before;
        }
        None
    }

    fn by_definition(&mut self, fork: &Fork) -> Result<Region, Vec<Flaw>> {
        let graph = self.graph;
        let (mut common, mut end) = (None::<Vec<NodeIndex>>, None);
        for &edge in &fork.edges {
            let list = self.walk(&[edge], Stride::EveryNode, |node, _| node == fork.node);
            end = end.or_else(|| list.iter().copied().find(|&node| graph.is_end(node)));
            common.get_or_insert(list).retain(|&node| self.marks[node] == self.walks);
        }
        let Some(join) = common.and_then(|common| common.first().copied()) else {
            let message = "the branches of this fork never all meet".to_owned();
            let lost = Flaw { code: Code::ForkWithoutJoin, message, hint: JOIN_HINT };
            return Err(vec![end.map_or(lost, |end| self.reaches_end(end))]);
        };
        let short_of_join = self.walk(&fork.edges, Stride::EveryNode, |node, _| node == join);
        match short_of_join.into_iter().find(|&node| graph.is_end(node)) {
            Some(end) => Err(vec![self.reaches_end(end)]),
            None => self.region(fork, join, Stride::EveryNode),
        }
    }

    fn reaches_end(&self, end: NodeIndex) -> Flaw {
        let message = format!("a branch of this fork can reach the end {} without joining", self.graph.name(end));
        Flaw { code: Code::ParallelBranchReachesEnd, message, hint: JOIN_HINT }
    }

    /// Walks each branch as far as the join.
    fn region(&mut self, fork: &Fork, join: NodeIndex, stride: Stride) -> Result<Region, Vec<Flaw>> {
        let (graph, earlier) = (self.graph, self.walks);
        let mut region = Region { join, interior: Vec::new(), arrivals: Vec::new() };
        let (mut loops, mut balanced, mut passes) = (false, true, 0);
        let mut inside = HashSet::new();
        for &edge in &fork.edges {
            let mut arrivals = Vec::new();
            let interior = self.walk(&[edge], stride, |node, by| {
                loops |= node == fork.node;
                arrivals.extend((node == join).then_some(by));
                node == fork.node || node == join
            });
            balanced &= arrivals.len() == 1;
            passes += interior.len();
            region.arrivals.extend(arrivals.first());
            let new = interior.into_iter().filter(|&node| inside.insert(node));
            region.interior.extend(new.map(|node| (node, Branch { fork: fork.node, edge })));
        }
        if let Some(&(end, _)) = region.interior.iter().find(|(node, _)| graph.is_end(*node)) {
            return Err(vec![self.reaches_end(end)]);
        }
        let mut distinct = region.arrivals.clone();
        distinct.sort_unstable();
        balanced &= distinct.windows(2).all(|pair| pair[0] != pair[1]);

        let is_inside = |node: NodeIndex| self.marks[node] > earlier;
        let enters_from_outside = |edge: &EdgeIndex| {
            let link = graph.links[*edge];
            let source = self.fork_of[link.target].filter(|_| stride == Stride::OverRegions).unwrap_or(link.source);
            let from_fork = source == fork.node && !(link.target == join && graph.edge(*edge).is_timeout);
            !from_fork && !is_inside(source)
        };
        let entered = region.interior.iter().map(|(node, _)| *node).chain([join]);
        let entries: Vec<EdgeIndex> = entered.flat_map(|node| &graph.incoming[node]).copied().collect();
        let intruder = entries.iter().copied().find(enters_from_outside);
        self.steps += entries.len();

        let mut flaws = Vec::new();
        if loops {
            let message = "a branch leads back to this fork before it has joined".to_owned();
            flaws.push(Flaw { code: Code::ParallelRegionCycle, message, hint: "loop back from the join or after it" });
        }
        if !balanced {
            let message =
                format!("each branch must reach the join {} by exactly one edge of its own", graph.name(join));
            let hint = "let the alternatives or the nested fork in a branch meet first, at a wait of PT0S if need be";
            flaws.push(Flaw { code: Code::UnbalancedParallel, message, hint });
        }
        if intruder.is_some() || passes > region.interior.len() {
            let culprit = intruder.map(|edge| format!("the edge {} enters", quoted(&graph.edge(edge).id)));
            let culprit = culprit.unwrap_or_else(|| "two branches share a node in".to_owned());
            let message = format!("{culprit} the region from this fork to its join {}", graph.name(join));
            let hint = "a branch is entered only from its fork, and the join only from the branches";
            flaws.push(Flaw { code: Code::CrossingParallelRegions, message, hint });
        }
        if flaws.is_empty() { Ok(region) } else { Err(flaws) }
    }

    /// The nodes that these edges lead to, breadth first. `stops` hears of each edge and bars its target.
    fn walk(
        &mut self,
        edges: &[EdgeIndex],
        stride: Stride,
        mut stops: impl FnMut(NodeIndex, EdgeIndex) -> bool,
    ) -> Vec<NodeIndex> {
        self.walks += 1;
        let (mut queue, mut nodes) = (edges.iter().copied().collect::<VecDeque<_>>(), Vec::new());
        while let Some(edge) = queue.pop_front().filter(|_| !self.is_spent()) {
            self.steps += 1;
            let node = self.graph.links[edge].target;
            if !stops(node, edge) && std::mem::replace(&mut self.marks[node], self.walks) != self.walks {
                nodes.push(node);
                queue.extend(self.onward(node, stride));
            }
        }
        nodes
    }

    /// The edges that leave a node. Over a region, they are those into its join and the fork's own timeout edge.
    fn onward(&self, node: NodeIndex, stride: Stride) -> impl Iterator<Item = EdgeIndex> {
        let join = self.regions.join_of[node].filter(|_| stride == Stride::OverRegions);
        let arrivals = join.into_iter().flat_map(|join| &self.regions.arrivals[join]);
        let own = self.graph.outgoing[node].iter();
        arrivals.chain(own.filter(move |&&edge| join.is_none() || self.graph.edge(edge).is_timeout)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::validate::{read, tests::workflow};

    #[test]
    fn the_shortcut_finds_exactly_the_regions_that_the_definition_finds() {
        let nested = "start>f f>g f>h g>a g>b a>k b>k h>c? h>d! c>m d>m k>j m>j j>n j>o n>p o>p p>end";
        let names = ["a", "b", "c", "f", "g", "h", "j", "k", "m", "n", "p", "end"];
        let (mut random, mut sound) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..500 {
            let mut edges: Vec<String> = nested.split(' ').map(str::to_owned).collect();
            for _ in 0..random.usize(1..3) {
                let [source, target] = [(); 2].map(|()| random.choice(names).unwrap());
                let at = random.usize(0..edges.len());
                let edge = format!("{source}>{target}{}", random.choice(["", "~"]).unwrap());
                edges.splice(at..at + random.usize(0..2), [edge]);
            }
            let mut problems = Problems::default();
            let draft = read::workflow(&workflow(&edges.join(" "), &[]), &mut problems);
            let graph = Graph::of(&draft);
            let regions = analyse(&graph, &mut problems);
            for fork in graph.nodes().map(|node| Fork { node, edges: graph.exits(node) }) {
                if fork.edges.len() > 1 && fork.edges.iter().all(|&edge| is_plain(graph.edge(edge))) {
                    let defined = Analysis::new(&graph).by_definition(&fork).ok().map(|it| (it.join, it.arrivals));
                    let found = regions.join_of[fork.node].map(|join| (join, regions.arrivals[join].clone()));
                    assert_eq!(found, defined, "{edges:?}");
                    sound += usize::from(found.is_some());
                }
            }
        }
        assert!(sound > 300, "only {sound} regions were sound");
    }
}
