//! What each node reads and writes, and where it lies in the graph.

use std::collections::BTreeMap;

use casework_expr::{Expr, Read};
use serde_json::Value;

use crate::definition::{DueTime, InputBinding, InputSource, Node, NodeConfig, NodeIndex, Route, WorkflowDefinition};

/// Stands in a path for any element of a list, or any item's entry in a `forEach` collection.
pub const ANY: &str = "[]";

/// Deeper keys than this get no values of their own.
const MAX_PATH: usize = 8;

/// A piece of data that is written as a whole.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    Key(String),
    /// Who answered this task.
    AnsweredBy(String),
    /// An event of this type.
    Event(String),
    /// A key that is only known at run time.
    Unknown,
    /// An item of a list that is written into the workflow.
    Constant,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub root: Root,
    pub path: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Opening,
    Waiting,
    Leaving,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// An edge's condition, a rule or a `match` entry.
    Test,
    /// An input that hands on one key as it is, which can't fail.
    Copy,
    List,
    Instant,
    Other,
}

pub struct Use<'a> {
    pub expr: &'a Expr,
    pub moment: Moment,
    pub purpose: Purpose,
    pub reads: Vec<(Read, Place)>,
}

pub struct Usage<'a> {
    pub definition: &'a WorkflowDefinition,
    pub original: Value,
    pub uses: Vec<Vec<Use<'a>>>,
    pub writers: BTreeMap<Root, Vec<NodeIndex>>,
    pub predecessors: Vec<Vec<NodeIndex>>,
    /// Which branch of its innermost fork each node is on.
    lanes: Vec<usize>,
}

impl Root {
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

impl<'a> Usage<'a> {
    pub fn of(definition: &'a WorkflowDefinition) -> Self {
        let count = definition.nodes.len();
        let mut usage = Self {
            definition,
            original: serde_json::from_str(definition.text()).expect("the text was written from a JSON value"),
            uses: definition.nodes.iter().map(|node| uses(definition, node)).collect(),
            writers: BTreeMap::new(),
            predecessors: vec![Vec::new(); count],
            lanes: vec![0; count],
        };
        for (at, node) in definition.nodes.iter().enumerate() {
            let keys = node.config.written_keys().into_iter().map(|key| Root::Key(key.to_owned()));
            let answerer = matches!(node.config, NodeConfig::Task(_)).then(|| Root::AnsweredBy(node.id.clone()));
            keys.chain(answerer).for_each(|root| usage.writers.entry(root).or_default().push(at));
            node.outgoing().for_each(|edge| usage.predecessors[definition.edges[edge].target].push(at));
            if let Route::Fork { edges, join } = &node.route {
                usage.number_lanes(at, edges.iter().map(|edge| definition.edges[*edge].target), *join);
            }
        }
        usage
    }

    fn number_lanes(&mut self, fork: NodeIndex, firsts: impl Iterator<Item = NodeIndex>, join: NodeIndex) {
        let nodes = &self.definition.nodes;
        for (lane, first) in firsts.enumerate() {
            let inside = reach(nodes.len(), [first], |node| self.successors(node).filter(move |_| node != join));
            let direct = (0..nodes.len()).filter(|node| inside[*node] && nodes[*node].enclosing_fork == Some(fork));
            direct.filter(|node| *node != join).for_each(|node| self.lanes[node] = lane);
        }
    }

    pub fn successors(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.definition.nodes[node].outgoing().map(|edge| self.definition.edges[edge].target)
    }

    /// The nodes with a path to this one, itself included.
    pub fn leading_to(&self, node: NodeIndex) -> Vec<bool> {
        reach(self.uses.len(), [node], |node| self.predecessors[node].iter().copied())
    }

    /// Each fork around the node, with the branch of it that the node is on.
    pub fn lanes_of(&self, node: NodeIndex) -> impl Iterator<Item = (NodeIndex, usize)> {
        let inner = std::iter::once(node).chain(self.definition.forks_around(node));
        self.definition.forks_around(node).zip(inner.map(|inner| self.lanes[inner]))
    }

    pub fn are_parallel(&self, one: NodeIndex, other: NodeIndex) -> bool {
        self.lanes_of(one).any(|(fork, lane)| self.lanes_of(other).any(|it| it.0 == fork && it.1 != lane))
    }

    /// Whether the author has left open which keys the node writes.
    pub fn writes_unknown_keys(&self, node: NodeIndex) -> bool {
        let omits = |key: &str| self.original["nodes"][node]["config"][key].is_null();
        match &self.definition.nodes[node].config {
            NodeConfig::Start(_) => omits("inputs"),
            NodeConfig::Action(action) => action.for_each.is_none() && omits("outputs"),
            NodeConfig::Receive(receive) => receive.mappings.is_none(),
            _ => false,
        }
    }

    /// The case data that the node's expressions read.
    pub fn data_read(&self, node: NodeIndex) -> impl Iterator<Item = (&Use<'a>, &Root)> {
        self.uses[node].iter().flat_map(|used| {
            let of_case = used.reads.iter().filter(|(read, _)| !matches!(&*read.variable, "values" | "event"));
            of_case.map(move |(_, place)| (used, &place.root))
        })
    }
}

/// Which of `count` things can be got to from the seeds, the seeds included.
pub fn reach<I: IntoIterator<Item = usize>>(
    count: usize,
    seeds: impl IntoIterator<Item = usize>,
    next: impl Fn(usize) -> I,
) -> Vec<bool> {
    let (mut seen, mut pending) = (vec![false; count], Vec::from_iter(seeds));
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut seen[at], true) {
            pending.extend(next(at));
        }
    }
    seen
}

/// The one read that the expression consists of, if it is nothing but a dotted path.
pub fn plain_read(expr: &Expr) -> Option<Read> {
    let read = expr.reads().into_iter().next()?;
    expr.source().trim().split('.').eq([&read.variable].into_iter().chain(&read.path)).then_some(read)
}

/// Where the value of one of the node's fields is stored.
pub fn place_of_field(node: &Node, name: &str) -> Place {
    let key = node.config.form().and_then(|form| form.field(name)).map_or(name, |field| &field.context_key).to_owned();
    match node.config.for_each() {
        Some(each) => Place { root: Root::Key(each.into.clone()), path: vec![ANY.into(), key] },
        None => Place { root: Root::Key(key), path: Vec::new() },
    }
}

/// What a variable and a path mean in one of the node's expressions.
pub fn place_of(node: &Node, variable: &str, path: &[String]) -> Place {
    let whole = |root| Place { root, path: Vec::new() };
    let (mut place, rest) = match (variable, path.split_first(), &node.config) {
        ("context", Some((key, rest)), _) => (whole(Root::Key(key.clone())), rest),
        ("completedBy", Some((task, rest)), _) => (whole(Root::AnsweredBy(task.clone())), rest),
        ("values", Some((field, rest)), _) => (place_of_field(node, field), rest),
        ("event", _, NodeConfig::Receive(receive)) => {
            (whole(Root::Event(receive.event_type.clone().unwrap_or_default())), path)
        }
        ("item", ..) => {
            let list = node.config.for_each().and_then(|each| each.items.reads().into_iter().next());
            let Some(list) = list.filter(|list| list.variable == "context") else { return whole(Root::Constant) };
            let mut place = place_of(node, &list.variable, &list.path);
            place.path.push(ANY.into());
            (place, path)
        }
        _ => return whole(Root::Unknown),
    };
    place.path.extend(rest.iter().take(MAX_PATH).cloned());
    place
}

fn uses<'a>(definition: &'a WorkflowDefinition, node: &'a Node) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    let mut add = |moment, purpose, expr: &'a Expr| {
        let placed = |read: Read| {
            let place = place_of(node, &read.variable, &read.path);
            (read, place)
        };
        uses.push(Use { expr, moment, purpose, reads: expr.reads().into_iter().map(placed).collect() });
    };
    let (inputs, rules): (&[InputBinding], &[_]) = match &node.config {
        NodeConfig::Start(start) => (&[], &start.rules),
        NodeConfig::Action(action) => (&action.inputs, &[]),
        NodeConfig::Task(task) => {
            let assignment = [&task.assignee, &task.candidate_groups, &task.exclude];
            assignment.into_iter().flatten().for_each(|expr| add(Moment::Waiting, Purpose::Other, expr));
            if let Some(DueTime::At(instant)) = task.due.as_ref().map(|due| &due.when) {
                add(Moment::Opening, Purpose::Instant, instant);
            }
            (&task.inputs, &task.rules)
        }
        NodeConfig::Receive(receive) => {
            receive.conditions.iter().for_each(|expr| add(Moment::Waiting, Purpose::Test, expr));
            let keys = receive.correlation.iter().flat_map(|keys| [&keys.subscription_key, &keys.event_key]);
            let mappings = receive.mappings.iter().flatten().map(|mapping| &mapping.expression);
            keys.chain(mappings).for_each(|expr| add(Moment::Waiting, Purpose::Other, expr));
            (&[], &[])
        }
        NodeConfig::Wait(_) | NodeConfig::End(_) => (&[], &[]),
    };
    for input in inputs {
        if let InputSource::Expression(expr) = &input.source {
            let copies = plain_read(expr).is_some_and(|read| read.variable != "item" && read.path.len() <= 1);
            add(Moment::Opening, if copies { Purpose::Copy } else { Purpose::Other }, expr);
        }
    }
    rules.iter().for_each(|rule| add(Moment::Waiting, Purpose::Test, &rule.assert));
    if let Some(each) = node.config.for_each() {
        add(Moment::Opening, Purpose::List, &each.items);
        add(Moment::Opening, Purpose::Other, &each.key);
    }
    if let Route::Choice { edges, .. } = &node.route {
        let conditions = edges.iter().flat_map(|edge| &definition.edges[*edge].condition);
        conditions.for_each(|condition| add(Moment::Leaving, Purpose::Test, condition));
    }
    uses
}
