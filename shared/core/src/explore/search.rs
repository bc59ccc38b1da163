//! The breadth-first walk, and the record that it leaves.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::forms::Forms;
use super::moves::{Move, choices};
use super::usage::{Moment, Root};
use super::{ExploreLimits, FindingCode};
use crate::case::{CaseState, Event, IncidentCode, Serial};
use crate::definition::{Lookback, NodeIndex};
use crate::json;
use crate::scenario::{Rehearsal, Setback, Step};
use crate::view::ObligationKind;

/// A step counts as one more unit of work for this many bytes of case data, and for this many events.
const BYTES_PER_UNIT: usize = 2048;
const EVENTS_PER_UNIT: usize = 8;

/// The last move of a path, as a place in [`Search::trails`]. `None` is the empty path.
pub type Trail = Option<usize>;

pub struct State {
    pub trail: Trail,
    pub next: Vec<usize>,
    /// Whether the case is over here, or stopped by a defect that is reported in its own right.
    pub is_final: bool,
}

/// Something wrong that one state shows by itself.
#[derive(Debug, Clone)]
pub struct Defect {
    pub code: FindingCode,
    pub incident: Option<IncidentCode>,
    pub certain: bool,
    pub detail: String,
    /// The best try at a form that refused it.
    pub attempt: Option<Step>,
}

pub struct Search<'a> {
    pub forms: Forms<'a>,
    /// In the order that they were found, so by distance from the start.
    pub states: Vec<State>,
    /// Each move that was kept, after the path that led to it.
    pub trails: Vec<(Trail, Move)>,
    pub defects: BTreeMap<(NodeIndex, FindingCode, Option<IncidentCode>), (Defect, Trail)>,
    /// A shortest path into each node, and one out of it.
    pub entered: BTreeMap<NodeIndex, Trail>,
    pub left: BTreeMap<NodeIndex, Trail>,
    pub taken: Vec<bool>,
    pub cut_off: Option<String>,
    edge_indexes: HashMap<&'a str, usize>,
    seen: HashMap<u64, usize>,
    work: usize,
}

/// A state whose moves have yet to be tried.
type Pending<'a> = (usize, Rehearsal<'a>, Vec<Serial>);

impl<'a> Search<'a> {
    pub fn run(forms: Forms<'a>, limits: &ExploreLimits) -> Self {
        let definition = forms.usage.definition;
        let mut search = Self {
            forms,
            states: vec![State { trail: None, next: Vec::new(), is_final: false }],
            trails: Vec::new(),
            defects: BTreeMap::new(),
            entered: BTreeMap::from([(definition.start, None)]),
            left: BTreeMap::new(),
            taken: vec![false; definition.edges.len()],
            cut_off: None,
            edge_indexes: definition.edges.iter().enumerate().map(|(at, edge)| (edge.id.as_str(), at)).collect(),
            seen: HashMap::new(),
            work: 0,
        };
        search.cut_off = search.walk(limits).err().or_else(|| {
            let (node, limit) = (&definition.nodes[search.forms.doubts.overflow?].id, limits.max_combinations);
            Some(format!("'{node}' has more than the limit of {limit} combinations of values"))
        });
        search
    }

    /// Fails with the bound that was hit.
    fn walk(&mut self, limits: &ExploreLimits) -> Result<(), String> {
        let mut queue = VecDeque::from([(0, Rehearsal::new(self.forms.usage.definition, None), Vec::new())]);
        while let Some((from, rehearsal, left_alone)) = queue.pop_front() {
            let choices = choices(&mut self.forms, &rehearsal, &left_alone);
            self.work += choices.work;
            self.states[from].is_final = !choices.blocked.is_empty() && choices.moves.is_empty();
            for (node, defect) in choices.blocked {
                self.note(node, defect, self.states[from].trail);
            }
            for next in choices.moves {
                if self.work > limits.max_work {
                    return Err(format!("the search reached its limit of {} units of work", limits.max_work));
                }
                queue.extend(self.try_move(from, rehearsal.clone(), next, limits)?);
            }
        }
        Ok(())
    }

    fn try_move(
        &mut self,
        from: usize,
        mut rehearsal: Rehearsal<'a>,
        next: Move,
        limits: &ExploreLimits,
    ) -> Result<Option<Pending<'a>>, String> {
        let (trail, known) = (Some(self.trails.len()), self.knowledge());
        let (node, mut left_alone) = (next.node, next.left_alone.clone());
        let played = rehearsal.play([&next.step]);
        self.trails.push((self.states[from].trail, next));
        self.work += 1 + rehearsal.state().map_or(0, |state| json::size(&state.context)) / BYTES_PER_UNIT;
        self.work += (rehearsal.view.obligations.len() + rehearsal.sent.len()) / EVENTS_PER_UNIT;
        let mut pending = None;
        match played {
            Ok(events) => {
                self.work += events.len() / EVENTS_PER_UNIT;
                events.iter().for_each(|event| self.note_edge(event, trail));
                left_alone.retain(|serial| rehearsal.view.obligation(*serial).is_some());
                let (fresh, fingerprint) = (self.states.len(), self.fingerprint(&rehearsal, &left_alone));
                let to = *self.seen.entry(fingerprint).or_insert(fresh);
                if to == fresh {
                    if fresh >= limits.max_states {
                        return Err(format!("the search reached its limit of {} states", limits.max_states));
                    }
                    let is_final = self.note_incidents(&rehearsal, trail) || rehearsal.view.outcome.is_some();
                    self.states.push(State { trail, next: Vec::new(), is_final });
                    pending = (!is_final).then_some((fresh, rehearsal, left_alone));
                }
                self.states[from].next.push(to);
            }
            Err(Setback::Broken(invariant)) => {
                let (code, detail) = (FindingCode::BrokenInvariant, invariant.to_string());
                self.note(node, Defect { code, incident: None, certain: true, detail, attempt: None }, trail);
                self.states[from].is_final = true;
            }
            Err(Setback::Refused(_)) => drop(self.forms.doubts.nodes.insert(node)),
            Err(endless) => {
                return Err(format!("after '{}' the search {endless}", rehearsal.definition.nodes[node].id));
            }
        }
        if self.knowledge() == known {
            self.trails.pop();
        }
        Ok(pending)
    }

    /// Grows whenever a trail is recorded somewhere.
    fn knowledge(&self) -> usize {
        self.states.len() + self.entered.len() + self.left.len() + self.defects.len()
    }

    fn note(&mut self, node: NodeIndex, defect: Defect, trail: Trail) {
        let key = (node, defect.code, defect.incident);
        if self.defects.get(&key).is_none_or(|(known, _)| defect.certain && !known.certain) {
            self.defects.insert(key, (defect, trail));
        }
    }

    fn note_edge(&mut self, event: &Event, trail: Trail) {
        let (Event::NodeEntered { edge: Some(edge), .. } | Event::JoinReached { edge, .. }) = event else { return };
        let Some(&at) = self.edge_indexes.get(&**edge) else { return };
        let edge = &self.forms.usage.definition.edges[at];
        self.taken[at] = true;
        self.left.entry(edge.source).or_insert(trail);
        if matches!(event, Event::NodeEntered { .. }) {
            self.entered.entry(edge.target).or_insert(trail);
        }
    }

    fn note_incidents(&mut self, rehearsal: &Rehearsal<'_>, trail: Trail) -> bool {
        let mut any = false;
        for obligation in &rehearsal.view.obligations {
            if let ObligationKind::Incident { code, message } = &obligation.kind
                && let Some(node) = rehearsal.definition.node_index(&obligation.node)
            {
                // A value of a guessed shape may be one that its source never sends.
                let guessed = &self.forms.doubts.guessed;
                let mut reads = self.forms.usage.uses[node].iter().flat_map(|used| &used.reads);
                let certain =
                    matches!(code, IncidentCode::EdgeSelection | IncidentCode::MoveLimit | IncidentCode::Deadlock)
                        || !reads.any(|(read, place)| read.variable == "event" || guessed.contains(&place.root));
                let (incident, detail) = (Some(*code), message.clone());
                self.note(
                    node,
                    Defect { code: FindingCode::Incident, incident, certain, detail, attempt: None },
                    trail,
                );
                any = true;
            }
        }
        any
    }

    /// Equal for states that can go on in the same ways. Counters, times and dead data are left out.
    pub fn fingerprint(&self, rehearsal: &Rehearsal<'_>, left_alone: &[Serial]) -> u64 {
        let (Some(state), mut hasher) = (rehearsal.state(), DefaultHasher::new()) else { return 0 };
        let mut nodes = Vec::new();
        for obligation in &rehearsal.view.obligations {
            let item = state.owed(obligation.serial).and_then(|owed| owed.item.as_ref()).map(|item| &item.value);
            let incident =
                if let ObligationKind::Incident { code, .. } = obligation.kind { Some(code as u8) } else { None };
            (&obligation.node, item, incident, left_alone.contains(&obligation.serial)).hash(&mut hasher);
            nodes.extend(rehearsal.definition.node_index(&obligation.node));
        }
        let arrived: BTreeSet<_> = state.arrivals.values().flatten().map(|arrival| &arrival.edge).collect();
        (&rehearsal.view.phase.id, arrived).hash(&mut hasher);
        self.live_data(state, &nodes).hash(&mut hasher);

        // An event that one node has taken may yet satisfy another.
        let rivals = self.forms.relevance.rivals.iter().filter(|(_, it)| !matches!(it.lookback, Lookback::None));
        for (node, receive) in rivals.filter(|_| state.outcome.is_none()) {
            let mut waiting = rehearsal.events_not_taken_by(&rehearsal.definition.nodes[*node].id);
            waiting.find(|event| receive.matches(state, event)).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The data that can still matter to one of these waiting nodes.
    fn live_data<'s>(&self, state: &'s CaseState, nodes: &[NodeIndex]) -> BTreeMap<(bool, &'s str), &'s Value> {
        let is_live = |root: Root| nodes.iter().any(|node| self.forms.relevance.is_live(&root, *node, Moment::Waiting));
        let keys = state.context.iter().filter(|(key, _)| is_live(Root::Key(key.to_string())));
        let people = state.completed_by.iter().filter(|(task, _)| is_live(Root::AnsweredBy(task.to_string())));
        let keys = keys.map(|(key, value)| ((true, key.as_str()), value));
        keys.chain(people.map(|(task, value)| ((false, task.as_str()), value))).collect()
    }
}
