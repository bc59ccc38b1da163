//! What is worth sending to a node: start data, answers, job results and events.

use std::collections::{BTreeSet, HashSet};

use casework_expr::Expr;
use serde_json::{Value, json};

use super::hints::{HintBook, Hints};
use super::relevance::Relevance;
use super::samples::{Sampler, Subject, combinations, json_number, merged};
use super::usage::{ANY, Moment, Place, Root, Usage, place_of, place_of_field, plain_read};
use crate::case::CaseState;
use crate::definition::{Form, NodeConfig, NodeIndex, ReceiveConfig, Rule, ValueType};
use crate::json::Object;
use crate::refusal::FieldError;

/// How many of another key's values are tried for a field that is tested against it.
const MAX_PEER_VALUES: usize = 4;

pub struct Forms<'a> {
    pub usage: &'a Usage<'a>,
    pub relevance: &'a Relevance<'a>,
    hints: HintBook,
    slots: Vec<Option<Vec<Slot>>>,
    max_combinations: usize,
    pub doubts: Doubts,
}

/// Where the values tried fall short of all that there are.
#[derive(Debug, Default)]
pub struct Doubts {
    /// Data whose shape nothing declares.
    pub guessed: BTreeSet<Root>,
    /// Data for which other values might lead elsewhere.
    pub partial: BTreeSet<Root>,
    /// Nodes that might take something, though they took nothing that was tried.
    pub nodes: BTreeSet<NodeIndex>,
    /// The first node with more combinations of values than may be tried.
    pub overflow: Option<NodeIndex>,
}

/// One value of what is sent.
#[derive(Debug, Clone)]
struct Slot {
    path: Vec<String>,
    /// `None` leaves it out.
    options: Vec<Option<Value>>,
    /// Where it is stored, if its value matters after the node.
    kept: Option<Root>,
    peers: BTreeSet<Place>,
    partial: bool,
}

/// What a node takes in one state.
pub struct Fillings {
    pub accepted: Vec<Object>,
    pub tried: usize,
    /// With nothing accepted: the best attempt, and what was wrong with it.
    pub attempt: Object,
    pub errors: Vec<FieldError>,
    /// With nothing accepted: whether nothing else would be either.
    pub certain: bool,
}

impl<'a> Forms<'a> {
    pub fn new(usage: &'a Usage<'a>, relevance: &'a Relevance<'a>, max_combinations: usize) -> Self {
        let (hints, slots) = (HintBook::of(usage), vec![None; usage.uses.len()]);
        Self { usage, relevance, hints, slots, max_combinations, doubts: Doubts::default() }
    }

    /// One filling for each way that the case can go on. `judge` says what is wrong with one.
    pub fn fill(&mut self, node: NodeIndex, state: &CaseState, judge: impl Fn(&Object) -> Vec<FieldError>) -> Fillings {
        let slots = self.slots_in(node, state);
        let options: Vec<_> = slots.iter().map(|slot| slot.options.clone()).collect();
        let (picks, complete) = combinations(&options, self.max_combinations);
        self.doubts.overflow = self.doubts.overflow.or((!complete).then_some(node));
        let mut fillings = Fillings {
            accepted: Vec::new(),
            tried: picks.len(),
            attempt: Object::new(),
            errors: Vec::new(),
            certain: complete,
        };
        if let Some(empty) = slots.iter().find(|slot| slot.options.is_empty()) {
            fillings.errors.push(FieldError::new(&empty.path, "unsatisfiable", "No value fits the field"));
            fillings.certain = !empty.partial;
        }
        let (mut effects, mut accepted_values, mut in_doubt) = (HashSet::new(), HashSet::new(), Vec::new());
        for pick in picks {
            let effect: Vec<_> =
                slots.iter().zip(&pick).map(|(slot, value)| slot.kept.as_ref().map(|_| *value)).collect();
            if effects.contains(&effect) {
                continue;
            }
            let mut values = Object::new();
            slots
                .iter()
                .zip(pick)
                .for_each(|(slot, value)| value.iter().for_each(|it| set(&mut values, &slot.path, it)));
            match judge(&values) {
                errors if errors.is_empty() => {
                    accepted_values.extend(effect.iter().copied().enumerate());
                    effects.insert(effect);
                    fillings.accepted.push(values);
                }
                errors => {
                    if !self.is_conclusive(node, &slots, &errors) {
                        fillings.certain = false;
                        in_doubt.push(effect);
                    }
                    if fillings.errors.is_empty() || errors.len() < fillings.errors.len() {
                        (fillings.attempt, fillings.errors) = (values, errors);
                    }
                }
            }
        }
        // A value that was never accepted, for no certain reason, might be with better company.
        for (at, value) in in_doubt.into_iter().flat_map(|effect| effect.into_iter().enumerate()) {
            if !accepted_values.contains(&(at, value)) {
                self.doubts.partial.extend(slots[at].kept.clone());
            }
        }
        fillings
    }

    /// Whether the refusal would stand whatever was sent in the slots that are only sampled.
    fn is_conclusive(&self, node: NodeIndex, slots: &[Slot], errors: &[FieldError]) -> bool {
        let rules: &[Rule] = match &self.usage.definition.nodes[node].config {
            NodeConfig::Start(start) => &start.rules,
            NodeConfig::Task(task) => &task.rules,
            _ => return slots.iter().all(|slot| !slot.partial),
        };
        let mut broken = rules.iter().filter(|rule| errors.iter().any(|error| error.msg == rule.message));
        broken.any(|rule| slots.iter().all(|slot| !slot.partial || !self.reads_field(node, rule, &slot.path[0])))
    }

    fn reads_field(&self, node: NodeIndex, rule: &Rule, field: &str) -> bool {
        let sees_form =
            |variable: &str| variable == "values" || (variable == "context" && node == self.usage.definition.start);
        rule.assert
            .reads()
            .iter()
            .any(|read| sees_form(&read.variable) && read.path.first().is_none_or(|it| it == field))
    }

    /// The node's slots, with the options that depend on the case's data.
    fn slots_in(&mut self, node: NodeIndex, state: &CaseState) -> Vec<Slot> {
        let mut slots = self.slots[node].clone().unwrap_or_else(|| self.plan(node));
        self.slots[node].get_or_insert_with(|| slots.clone());
        let config = &self.usage.definition.nodes[node].config;
        for slot in &mut slots {
            let field =
                config.form().and_then(|form| Some((form, form.fields.iter().position(|it| it.name == slot.path[0])?)));
            for value in slot.peers.iter().flat_map(|peer| values_near(state, peer)).map(Some) {
                let fits = field.is_none_or(|(form, at)| form.check_field(at, value.as_ref()).is_empty());
                if fits && !slot.options.contains(&value) {
                    slot.options.push(value);
                }
            }
        }
        if let NodeConfig::Receive(receive) = config {
            for (path, value) in dictated(receive, state) {
                let kept = slots.iter().find(|slot| slot.path == path).and_then(|slot| slot.kept.clone());
                slots.retain(|slot| slot.path != path);
                slots.push(Slot { path, options: vec![Some(value)], kept, peers: BTreeSet::new(), partial: false });
            }
        }
        slots
    }

    fn plan(&mut self, node: NodeIndex) -> Vec<Slot> {
        let config = &self.usage.definition.nodes[node].config;
        let mut slots = Vec::new();
        if let Some(form) = config.form() {
            slots.extend((0..form.fields.len()).map(|at| self.declared(node, form, at)));
        }
        let mut unknown = Hints::default();
        if let NodeConfig::Receive(receive) = config {
            unknown = self.hints.at(&place_of(&self.usage.definition.nodes[node], "event", &[]));
            self.doubt_mappings(node, receive);
        }
        if self.usage.writes_unknown_keys(node) {
            for (key, hints) in self.keys_left_to(node) {
                unknown.members.entry(key.clone()).or_default().absorb(&hints);
                self.doubts.partial.extend(hints.is_opaque_anywhere().then(|| Root::Key(key.clone())));
                self.doubts.guessed.insert(Root::Key(key));
            }
        }
        undeclared(&unknown, &[], &mut slots);
        slots
    }

    fn declared(&mut self, node: NodeIndex, form: &Form, at: usize) -> Slot {
        let (field, of_node) = (&form.fields[at], &self.usage.definition.nodes[node]);
        let place = place_of_field(of_node, &field.name);
        let (hints, is_job) = (self.hints.at(&place), matches!(of_node.config, NodeConfig::Action(_)));
        // `string` is also what an omitted type means, and no type is enforced on a worker.
        let used_otherwise =
            !hints.members.is_empty() || hints.literals.iter().any(|it| it.is_number() || it.is_boolean());
        let mut schema = match field.value_type {
            ValueType::String if is_job && used_otherwise => json!({}),
            ValueType::String => json!({"type": "string"}),
            ValueType::Number => json!({"type": "number"}),
            ValueType::Boolean => json!({"type": "boolean"}),
            ValueType::Object => json!({"type": ["object", "array"]}),
            ValueType::Other => json!({}),
        };
        let own = field.schema.as_ref().unwrap_or(&Value::Null);
        schema = merged(schema, own);
        if !field.choices().is_empty() {
            schema["enum"] = field.choices().into();
        }
        let mut sampler = Sampler::new(own);
        let mut values = sampler.values(&schema, Subject { name: &field.name, hints: &hints, nth: 0, depth: 0 });
        let own_result = |value: &Value| form.check_result(&Object::from_iter([(field.name.clone(), value.clone())]));
        values.retain(|value| match is_job {
            true => own_result(value).iter().all(|error| error.loc.first() != Some(&field.name)),
            false => form.check_field(at, Some(value)).is_empty(),
        });
        let mut options: Vec<_> =
            (!field.required).then_some(None).into_iter().chain(values.into_iter().map(Some)).collect();

        let kept = Some(place.root.clone()).filter(|root| self.relevance.matters_after(root, node));
        let is_judged = self.usage.uses[node]
            .iter()
            .filter(|used| used.moment == Moment::Waiting)
            .flat_map(|used| &used.reads)
            .any(|(_, read)| {
                read.root == Root::Unknown || (read.root == place.root && read.path.starts_with(&place.path))
            });
        let matters = kept.is_some() || is_judged;
        options.truncate(if matters { usize::MAX } else { 1 });
        let partial = sampler.partial && schema.get("enum").is_none();
        let collected = !place.path.is_empty();
        self.doubts.partial.extend((partial || collected).then(|| place.root.clone()));
        self.doubts.guessed.extend(sampler.guessed.then_some(place.root));
        let peers = if matters { hints.peers } else { BTreeSet::new() };
        Slot { path: vec![field.name.clone()], options, kept, peers, partial }
    }

    /// The keys that a node without declarations is taken to supply: those that it routes by, and those that are read
    /// later and that no other node declares.
    fn keys_left_to(&self, node: NodeIndex) -> Vec<(String, Hints)> {
        let routes_by =
            |root| self.usage.data_read(node).any(|(used, read)| used.moment == Moment::Leaving && read == root);
        let wanted = self.hints.0.iter().filter(|(root, _)| {
            self.relevance.matters_after(root, node) && (!self.usage.writers.contains_key(root) || routes_by(*root))
        });
        wanted.filter_map(|(root, hints)| Some((root.key()?.to_owned(), hints.clone()))).collect()
    }

    fn doubt_mappings(&mut self, node: NodeIndex, receive: &ReceiveConfig) {
        for mapping in receive.mappings.iter().flatten().filter(|mapping| !mapping.expression.reads().is_empty()) {
            let root = Root::Key(mapping.context_key.clone());
            let source = plain_read(&mapping.expression).filter(|read| read.variable == "event");
            let source = source.map(|read| place_of(&self.usage.definition.nodes[node], &read.variable, &read.path));
            let is_covered = source.is_some_and(|source| !self.hints.at(&source).is_opaque_anywhere());
            self.doubts.partial.extend((!is_covered).then(|| root.clone()));
            self.doubts.guessed.insert(root);
        }
    }
}

/// Adds a slot for each innermost member that the hints know of.
fn undeclared(outer: &Hints, path: &[String], slots: &mut Vec<Slot>) {
    for (name, own) in &outer.members {
        let (mut hints, path) = (outer.handed_down(), [path, std::slice::from_ref(name)].concat());
        hints.absorb(own);
        if !hints.members.is_empty()
            && !hints.members.contains_key(ANY)
            && hints.schema.is_none()
            && hints.literals.is_empty()
        {
            undeclared(&hints, &path, slots);
            continue;
        }
        let schema = hints.schema.as_ref().unwrap_or(&Value::Bool(true));
        let mut sampler = Sampler::new(schema);
        let options =
            sampler.values(schema, Subject { name, hints: &hints, nth: 0, depth: 0 }).into_iter().map(Some).collect();
        slots.push(Slot { path, options, kept: Some(Root::Unknown), partial: sampler.partial, peers: hints.peers });
    }
}

/// The parts of an event that the node's type, correlation key and equalities leave no choice about.
fn dictated(receive: &ReceiveConfig, state: &CaseState) -> Vec<(Vec<String>, Value)> {
    let keys = receive.correlation.iter().map(|keys| (keys.event_key.clone(), keys.subscription_key.clone()));
    let equalities = receive.conditions.iter().filter_map(|condition| condition.equality("event", "context"));
    let settle = |(of_event, of_case): (Expr, Expr)| {
        let path = of_event.reads().pop().map(|read| read.path);
        Some((path.filter(|path| !path.is_empty())?, of_case.value(&state.scope(None)).ok()?))
    };
    let kind = (vec!["type".to_owned()], json!(receive.event_type));
    keys.chain(equalities).filter_map(settle).chain([kind]).collect()
}

/// The scalars that the case holds at or inside a place, and each number's neighbours.
fn values_near(state: &CaseState, place: &Place) -> Vec<Value> {
    let Root::Key(key) = &place.root else { return Vec::new() };
    fn inside(value: &Value) -> Vec<&Value> {
        match value {
            Value::Array(items) => items.iter().collect(),
            Value::Object(members) => members.values().collect(),
            scalar => vec![scalar],
        }
    }
    let mut level = Vec::from_iter(state.context.get(key));
    for key in &place.path {
        level = level
            .into_iter()
            .flat_map(|it| if key == ANY { inside(it) } else { Vec::from_iter(it.get(key)) })
            .collect();
    }
    let scalars = level.into_iter().flat_map(inside).flat_map(inside).filter(|it| !it.is_null()).take(MAX_PEER_VALUES);
    let beside = |value: &Value| value.as_f64().into_iter().flat_map(|it| [it - 1.0, it + 1.0]).map(json_number);
    scalars.flat_map(|value| [value.clone()].into_iter().chain(beside(value))).collect()
}

fn set(object: &mut Object, path: &[String], value: &Value) {
    match path {
        [] => {}
        [key] => drop(object.insert(key.clone(), value.clone())),
        [key, rest @ ..] => {
            if let Value::Object(inner) = object.entry(key).or_insert_with(|| json!({})) {
                set(inner, rest, value);
            }
        }
    }
}
