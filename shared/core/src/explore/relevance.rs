//! What keeps the search small: data that nothing will read doesn't tell two states apart, and branches that share no
//! data are tried in one order only.

use std::collections::{BTreeMap, BTreeSet};

use super::usage::{Moment, Purpose, Root, Usage, reach};
use crate::definition::{Node, NodeConfig, NodeIndex, ReceiveConfig, Route};

/// Any further keys count as always live, which bounds the tables.
const MAX_TRACKED_KEYS: usize = 2000;

pub struct Relevance<'a> {
    /// For each root that is read, whether its value can still matter at each moment of each node.
    live: BTreeMap<Root, Option<Vec<bool>>>,
    /// What one branch writes while a parallel one reads it.
    contested: BTreeSet<Root>,
    /// The nodes whose steps must be tried in every order.
    pub entangled: Vec<bool>,
    /// The event nodes that share their type with another.
    pub rivals: Vec<(NodeIndex, &'a ReceiveConfig)>,
}

impl<'a> Relevance<'a> {
    pub fn of(usage: &Usage<'a>) -> Self {
        let nodes = &usage.definition.nodes;
        let mut readers: BTreeMap<&Root, Vec<(NodeIndex, Moment)>> = BTreeMap::new();
        for node in 0..nodes.len() {
            for (used, root) in usage.data_read(node).filter(|(used, _)| used.purpose != Purpose::Copy) {
                readers.entry(root).or_default().push((node, used.moment));
            }
        }
        let track = |(at, (root, reads)): (usize, (&&Root, &Vec<_>))| {
            ((*root).clone(), (at < MAX_TRACKED_KEYS).then(|| liveness(usage, root, reads)))
        };
        let live = readers.iter().enumerate().map(track).collect();
        let mut relevance = Self { live, contested: BTreeSet::new(), entangled: Vec::new(), rivals: rivals(nodes) };

        let everyone: Vec<NodeIndex> = (0..nodes.len()).collect();
        let open: Vec<NodeIndex> = (0..nodes.len()).filter(|node| usage.writes_unknown_keys(*node)).collect();
        let (mut writing, mut reading) = (Vec::<NodeIndex>::new(), Vec::new());
        for (root, reads) in readers {
            let writers = usage.writers.get(root).unwrap_or(if *root == Root::Unknown { &everyone } else { &open });
            // A node that routes by what it has just written sees nobody else's value.
            let exposed =
                reads.iter().filter(|(at, moment)| *moment != Moment::Leaving || !overwrites(&nodes[*at], root));
            let exposed: Vec<NodeIndex> = exposed.map(|(node, _)| *node).collect();
            let written = lanes_with(usage, writers);
            let beside =
                |(fork, lane)| written.get(&fork).is_some_and(|lanes| lanes.iter().any(|other| *other != lane));
            if exposed.iter().flat_map(|node| usage.lanes_of(*node)).any(beside) {
                relevance.contested.insert(root.clone());
                writing.extend(writers);
                reading.extend(exposed);
            } else if written.iter().any(|(fork, lanes)| lanes.len() > 1 && relevance.outlives(&nodes[*fork], root)) {
                // Only each branch's last write can be the one that is read after the join.
                let lasts = |node: &&NodeIndex| {
                    usage.successors(**node).any(|next| relevance.is_live(root, next, Moment::Opening))
                };
                writing.extend(writers.iter().filter(lasts));
            }
        }
        // A node's expressions may be evaluated by the step that finishes the node before it.
        let before = |node: NodeIndex| usage.predecessors[node].iter().copied();
        let seeds = reading.iter().flat_map(|node| before(*node).chain([*node]));
        relevance.entangled = reach(nodes.len(), seeds, |node| before(node).filter(move |_| may_pass(&nodes[node])));
        writing.into_iter().for_each(|node| relevance.entangled[node] = true);
        relevance
    }

    pub fn is_live(&self, root: &Root, node: NodeIndex, moment: Moment) -> bool {
        let live =
            |root| self.live.get(root).is_some_and(|live| live.as_ref().is_none_or(|live| live[point(node, moment)]));
        live(root) || live(&Root::Unknown)
    }

    /// Whether it can make a difference which value the node writes.
    pub fn matters_after(&self, root: &Root, node: NodeIndex) -> bool {
        self.is_live(root, node, Moment::Leaving)
            || self.contested.contains(root)
            || self.contested.contains(&Root::Unknown)
    }

    fn outlives(&self, fork: &Node, root: &Root) -> bool {
        matches!(fork.route, Route::Fork { join, .. } if self.is_live(root, join, Moment::Opening))
    }
}

/// For each fork, the branches that these nodes are on.
fn lanes_with(usage: &Usage<'_>, nodes: &[NodeIndex]) -> BTreeMap<NodeIndex, BTreeSet<usize>> {
    let mut lanes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (fork, lane) in nodes.iter().flat_map(|node| usage.lanes_of(*node)) {
        lanes.entry(fork).or_default().insert(lane);
    }
    lanes
}

fn point(node: NodeIndex, moment: Moment) -> usize {
    node * 3 + moment as usize
}

/// Walks back from each read, as far as a node that is sure to overwrite the value.
fn liveness(usage: &Usage<'_>, root: &Root, reads: &[(NodeIndex, Moment)]) -> Vec<bool> {
    let nodes = &usage.definition.nodes;
    let earlier = |at: usize| {
        let (node, opening) = (at / 3, at == point(at / 3, Moment::Opening));
        let hidden = at == point(node, Moment::Leaving) && overwrites(&nodes[node], root);
        let across = usage.predecessors[node].iter().filter(move |_| opening);
        across.map(|before| point(*before, Moment::Leaving)).chain((!opening && !hidden).then(|| at - 1))
    };
    reach(nodes.len() * 3, reads.iter().map(|(node, moment)| point(*node, *moment)), earlier)
}

fn overwrites(node: &Node, root: &Root) -> bool {
    let Root::Key(key) = root else { return false };
    match &node.config {
        NodeConfig::Receive(receive) => receive.timeout.is_none() && node.config.written_keys().contains(&key.as_str()),
        NodeConfig::Action(action) if action.fallback.is_some() => false,
        config if config.for_each().is_some() => false,
        config => config.form().is_some_and(|form| form.fields.iter().any(|it| it.required && it.context_key == *key)),
    }
}

/// Whether a branch may go through the node without stopping.
fn may_pass(node: &Node) -> bool {
    match &node.config {
        NodeConfig::Wait(wait) => !wait.duration.is_positive(),
        config => config.for_each().is_some(),
    }
}

fn rivals(nodes: &[Node]) -> Vec<(NodeIndex, &ReceiveConfig)> {
    let mut by_type: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, node) in nodes.iter().enumerate() {
        if let NodeConfig::Receive(receive) = &node.config {
            by_type.entry(&receive.event_type).or_default().push((at, &**receive));
        }
    }
    by_type.into_values().filter(|receivers| receivers.len() > 1).flatten().collect()
}
