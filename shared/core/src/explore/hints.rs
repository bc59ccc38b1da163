//! What a workflow's expressions give away about the values that they expect.

use std::collections::{BTreeMap, BTreeSet};

use casework_expr::Read;
use serde_json::Value;

use super::usage::{ANY, Place, Purpose, Root, Usage, Use, place_of, plain_read};
use crate::definition::{Node, NodeConfig};

/// How often literals are handed on between values that are tested together, so the longest chain that they travel.
const SHARING_ROUNDS: usize = 3;
const MAX_SHARED: usize = 16;

/// What is known about one value.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// What it is compared with.
    pub literals: Vec<Value>,
    /// Whether a test does more with it than compare it with literals, so that no few values stand for all.
    pub opaque: bool,
    /// The literals of such tests, which may concern anything inside it.
    pub nearby: Vec<Value>,
    /// What else such tests read.
    pub peers: BTreeSet<Place>,
    pub members: BTreeMap<String, Hints>,
    pub is_instant: bool,
    /// Whether its length or size is asked for, so that nearby numbers are lengths.
    pub is_measured: bool,
    /// The schema of a declaration that the value must satisfy wherever it comes from.
    pub schema: Option<Value>,
}

#[derive(Debug, Default)]
pub struct HintBook(pub BTreeMap<Root, Hints>);

impl Hints {
    pub fn is_opaque_anywhere(&self) -> bool {
        self.opaque || self.members.values().any(Self::is_opaque_anywhere)
    }

    /// The lengths on either side of those that it may be tested against.
    pub fn lengths(&self, most: usize) -> impl Iterator<Item = usize> {
        let marks = self.nearby.iter().filter(|_| self.is_measured).filter_map(|it| usize::try_from(it.as_u64()?).ok());
        marks.filter(move |length| *length < most).flat_map(|length| [length, length + 1])
    }

    pub fn absorb(&mut self, other: &Self) {
        self.absorb_own(other);
        other.members.iter().for_each(|(key, member)| self.members.entry(key.clone()).or_default().absorb(member));
    }

    /// These hints as they apply to something inside the value.
    pub fn handed_down(&self) -> Self {
        Self { opaque: self.opaque, nearby: self.nearby.clone(), ..Self::default() }
    }

    fn absorb_own(&mut self, other: &Self) {
        add_new(&mut self.literals, &other.literals, usize::MAX);
        add_new(&mut self.nearby, &other.nearby, MAX_SHARED);
        self.peers.extend(other.peers.iter().take(MAX_SHARED).cloned());
        self.opaque |= other.opaque;
        self.is_instant |= other.is_instant;
        self.is_measured |= other.is_measured;
        self.schema = self.schema.take().or_else(|| other.schema.clone());
    }
}

impl HintBook {
    pub fn of(usage: &Usage<'_>) -> Self {
        let (mut book, nodes) = (Self::default(), &usage.definition.nodes);
        let mut groups = Vec::new();
        for (node, uses) in nodes.iter().zip(&usage.uses) {
            groups.extend(uses.iter().map(|used| book.note(node, used)).filter(|group| group.len() > 1));
        }
        for (root, hints) in &mut book.0 {
            if let Root::Key(key) = root {
                let mut declarations = usage.definition.declarations_of(key);
                hints.schema = declarations.find_map(|(form, at)| form.fields[at].schema.clone());
            }
        }
        for _ in 0..SHARING_ROUNDS {
            groups.iter().for_each(|group| book.share(group));
            nodes.iter().for_each(|node| book.follow_mappings(node));
        }
        book
    }

    /// Everything that applies to the value at this place.
    pub fn at(&self, place: &Place) -> Hints {
        let (mut found, mut level) = (Hints::default(), Vec::from_iter(self.0.get(&place.root)));
        for key in &place.path {
            level.iter().for_each(|outer| found.absorb(&outer.handed_down()));
            let members = level.into_iter().flat_map(|outer| &outer.members);
            level = members.filter(|(name, _)| key == ANY || *name == key).map(|(_, member)| member).collect();
        }
        level.into_iter().for_each(|hints| found.absorb(hints));
        found
    }

    fn entry(&mut self, place: &Place) -> &mut Hints {
        let root = self.0.entry(place.root.clone()).or_default();
        place.path.iter().fold(root, |outer, key| outer.members.entry(key.clone()).or_default())
    }

    /// Records one expression, and gives the places that it tests in ways that can't be followed.
    fn note(&mut self, node: &Node, used: &Use<'_>) -> Vec<Place> {
        let mut compared: BTreeMap<Place, usize> = BTreeMap::new();
        for comparison in used.expr.comparisons() {
            let place = place_of(node, &comparison.variable, &comparison.path);
            add_new(&mut self.entry(&place).literals, &[comparison.literal], usize::MAX);
            *compared.entry(place).or_default() += 1;
        }
        let (source, mut opaque) = (used.expr.source(), BTreeSet::new());
        let (is_test, nearby) = (matches!(used.purpose, Purpose::Test | Purpose::List), literals_in(source));
        for (read, place) in &used.reads {
            let (hints, around) = (self.entry(place), Surroundings::of(source, read));
            hints.is_instant |= used.purpose == Purpose::Instant;
            hints.is_measured |= around.calls(&[".length", ".size"]);
            if around.calls(&[".stream", ".size"])
                || around.precedes(&["[0"])
                || (used.purpose == Purpose::List && around.is_alone())
            {
                hints.members.entry(ANY.into()).or_default();
            }
            if around.is_tested_for_emptiness() {
                add_new(&mut hints.literals, &["".into(), Value::Null], usize::MAX);
            } else if around.is_truth_value() && (used.purpose == Purpose::Test || !around.is_alone()) {
                add_new(&mut hints.literals, &[true.into()], usize::MAX);
            } else if let Some(left) = compared.get_mut(place).filter(|left| **left > 0) {
                *left -= 1;
                // Texts have no next and previous one, so their order is not covered as that of numbers is.
                let has_text = hints.literals.iter().any(|it| it.as_str().is_some_and(|text| !text.is_empty()));
                hints.opaque |= is_test && has_text && around.is_ordered();
            } else if is_test {
                hints.opaque = true;
                add_new(&mut hints.nearby, &nearby, MAX_SHARED);
                opaque.insert(place.clone());
            }
        }
        opaque.into_iter().take(MAX_SHARED).collect()
    }

    /// If `a <= b` is tested somewhere and `a > 500` elsewhere, then 500 is worth trying for `b` too.
    fn share(&mut self, group: &[Place]) {
        let mut shared = Hints::default();
        for place in group {
            let hints = self.entry(place);
            let literals = hints.literals.iter().chain(&hints.nearby).filter(|it| !it.is_null() && **it != "");
            add_new(&mut shared.nearby, literals, MAX_SHARED);
        }
        for place in group {
            shared.peers = group.iter().filter(|other| *other != place).cloned().collect();
            self.entry(place).absorb_own(&shared);
        }
    }

    /// What is expected of a key is expected of the part of an event that is mapped to it.
    fn follow_mappings(&mut self, node: &Node) {
        let NodeConfig::Receive(receive) = &node.config else { return };
        for mapping in receive.mappings.iter().flatten() {
            let wanted = self.at(&Place { root: Root::Key(mapping.context_key.clone()), path: Vec::new() });
            let copies = plain_read(&mapping.expression).is_some();
            for read in mapping.expression.reads() {
                let source = self.entry(&place_of(node, &read.variable, &read.path));
                if copies && read.variable == "event" {
                    source.absorb(&wanted);
                } else if wanted.opaque || !wanted.literals.is_empty() {
                    let written = literals_in(mapping.expression.source());
                    source.opaque = true;
                    add_new(
                        &mut source.nearby,
                        wanted.literals.iter().chain(&wanted.nearby).chain(&written),
                        MAX_SHARED,
                    );
                }
            }
        }
    }
}

pub fn add_new<'v>(values: &mut Vec<Value>, more: impl IntoIterator<Item = &'v Value>, limit: usize) {
    for value in more {
        if values.len() < limit && !values.contains(value) {
            values.push(value.clone());
        }
    }
}

/// The source on either side of a read. A misreading only makes the choice of values worse, since every value is
/// judged by the real evaluator.
struct Surroundings<'s> {
    before: &'s str,
    /// The variable and its dotted names, the name of a method included.
    dotted: &'s str,
    after: &'s str,
}

impl<'s> Surroundings<'s> {
    fn of(source: &'s str, read: &Read) -> Self {
        let (before, from) = source.split_at_checked(read.offset).unwrap_or_default();
        let (dotted, after) = from.split_at(from.find(|it| !is_in_name(it) && it != '.').unwrap_or(from.len()));
        Self { before: before.trim_end(), dotted, after: after.trim_start() }
    }

    fn is_alone(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    fn follows(&self, marks: &[&str]) -> bool {
        let word = self.before.rsplit(|it| !is_in_name(it)).next().unwrap_or_default();
        marks.iter().any(|mark| if word.is_empty() { self.before.ends_with(mark) } else { word == *mark })
    }

    fn precedes(&self, marks: &[&str]) -> bool {
        marks.iter().any(|mark| self.after.starts_with(mark))
    }

    fn calls(&self, methods: &[&str]) -> bool {
        self.precedes(&["("]) && methods.iter().any(|method| self.dotted.ends_with(method))
    }

    fn is_tested_for_emptiness(&self) -> bool {
        self.follows(&["empty"]) && !self.precedes(&["(", "["])
    }

    fn is_truth_value(&self) -> bool {
        let opens_group = self.before.strip_suffix('(').is_some_and(|rest| !rest.ends_with(is_in_name));
        (self.before.is_empty() || opens_group || self.follows(&["!", "&&", "||", "not", "and", "or"]))
            && (self.after.is_empty()
                || self.precedes(&["&&", "||", "and ", "or ", "?"])
                || (!opens_group && self.precedes(&[")"])))
    }

    fn is_ordered(&self) -> bool {
        const ORDERS: &[&str] = &["<", ">", "<=", ">=", "lt", "gt", "le", "ge"];
        self.precedes(ORDERS) || self.follows(ORDERS)
    }
}

fn is_in_name(symbol: char) -> bool {
    symbol.is_alphanumeric() || symbol == '_' || symbol == '$'
}

/// The quoted texts and the numbers in an expression.
fn literals_in(source: &str) -> Vec<Value> {
    let (mut found, mut rest) = (Vec::new(), source);
    while let Some((code, quoted)) =
        rest.find(['\'', '"']).map(|at| rest.split_at(at)).or((!rest.is_empty()).then_some((rest, "")))
    {
        let words = code.split(|it| !is_in_name(it) && it != '.');
        found.extend(words.filter_map(|word| word.parse().ok().map(Value::Number)));
        let (text, after) = quoted.get(1..).and_then(|inside| inside.split_once(&quoted[..1])).unwrap_or_default();
        found.extend((!text.is_empty()).then(|| text.into()));
        rest = after;
    }
    found
}
