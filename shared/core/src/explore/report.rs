//! The findings: the defects that single states showed, and what only the whole graph of states can tell.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::moves::choices;
use super::search::{Defect, Search, Trail};
use super::usage::{Moment, Root, reach};
use super::witness::Witness;
use super::{Finding, FindingCode};
use crate::definition::{NodeConfig, NodeIndex};
use crate::json::Object;
use crate::scenario::{Expect, Step};
use crate::validate::Severity;

/// Each scenario holds the whole workflow, so the report is bounded by leaving out further findings of a code.
const MAX_PER_CODE: usize = 25;
const MAX_LAP: usize = 200;
const UNSURE: &str = "; this may be for want of the right values, so check it with a scenario";

impl<'a> Search<'a> {
    pub fn findings(&mut self) -> Vec<Finding> {
        let mut findings = self.single_states();
        findings.extend(self.keys_never_supplied());
        if self.cut_off.is_none() {
            findings.extend(self.traps());
            findings.extend(self.ends_never_reached());
        }
        findings.sort_by_key(|finding| (finding.severity != Severity::Error, finding.code));
        findings
    }

    fn finding(
        &self,
        code: FindingCode,
        node: NodeIndex,
        certain: bool,
        message: String,
        steps: Option<Vec<Step>>,
    ) -> Finding {
        let scenario = steps.map(|steps| self.scenario(&message, steps));
        let severity = if certain { Severity::Error } else { Severity::Warning };
        Finding { code, severity, node_id: Some(self.id(node).to_owned()), message, scenario }
    }

    fn id(&self, node: NodeIndex) -> &'a str {
        &self.forms.usage.definition.nodes[node].id
    }

    fn single_states(&self) -> Vec<Finding> {
        let mut defects: Vec<_> = self.defects.iter().collect();
        defects.sort_by_key(|(_, (defect, _))| (defect.code, !defect.certain));
        let by_code = defects.chunk_by(|one, other| one.0.1 == other.0.1);
        let shown = by_code.flat_map(|defects| defects.iter().take(MAX_PER_CODE));
        shown.map(|((node, ..), (defect, trail))| self.single_state(*node, defect, *trail)).collect()
    }

    fn single_state(&self, node: NodeIndex, defect: &Defect, trail: Trail) -> Finding {
        let (Defect { code, certain, detail, .. }, id) = (defect, self.id(node));
        let message = match (code, defect.incident, certain) {
            (_, Some(incident), true) => format!("valid input causes the incident {incident} at '{id}': {detail}"),
            (_, Some(incident), false) => {
                format!("data of undeclared shape can cause the incident {incident} at '{id}': {detail}")
            }
            (FindingCode::FormUnsatisfiable, _, true) => format!("nothing satisfies the form of '{id}' ({detail})"),
            (FindingCode::FormUnsatisfiable, ..) => {
                format!("nothing tried satisfies the form of '{id}' ({detail}){UNSURE}")
            }
            (FindingCode::EventNeverMatches, _, true) => format!("no event can satisfy '{id}': {detail}"),
            (FindingCode::EventNeverMatches, ..) => format!("no event tried satisfies '{id}': {detail}{UNSURE}"),
            _ => format!("a step at '{id}' breaks a rule of the engine: {detail}"),
        };
        let steps = match self.witness(trail, node) {
            Some(witness) => {
                let mut steps = witness.into_steps(Expect::default());
                steps.extend(defect.attempt.clone());
                steps
            }
            None => self.path(trail).into_iter().map(|it| it.step).collect(),
        };
        self.finding(*code, node, *certain, message, Some(steps))
    }

    /// Keys that a reached node reads and that nothing before or beside it writes.
    fn keys_never_supplied(&self) -> Vec<Finding> {
        let (usage, count) = (self.forms.usage, self.forms.usage.uses.len());
        let mut readers: BTreeMap<&Root, Vec<(bool, NodeIndex)>> = BTreeMap::new();
        for &node in self.entered.keys() {
            for (used, root) in usage.data_read(node) {
                readers.entry(root).or_default().push((used.moment == Moment::Leaving, node));
            }
        }
        let onward = |node: NodeIndex| usage.successors(node).chain(usage.definition.nodes[node].enclosing_fork);
        let unknowable = reach(count, (0..count).filter(|node| usage.writes_unknown_keys(*node)), onward);
        let unsupplied = readers.into_iter().filter_map(|(root, readers)| {
            let written = reach(count, usage.writers.get(root).into_iter().flatten().copied(), onward);
            let starved = readers.into_iter().filter(|(_, node)| !written[*node] && !unknowable[*node]);
            Some((root.key()?, starved.min_by_key(|(routes, _)| !routes)?))
        });
        let mut unsupplied: Vec<_> = unsupplied.collect();
        unsupplied.sort_by_key(|(_, (routes, _))| !routes);
        let finding = |(key, (routes, node)): (&str, (bool, NodeIndex))| {
            let reader =
                if routes { format!("a condition after '{}'", self.id(node)) } else { format!("'{}'", self.id(node)) };
            let message = format!(
                "{reader} reads the key '{key}', which nobody can supply: no start input, job output, form field or \
                 event mapping before it is stored there, so it is null"
            );
            let trail = self.left.get(&node).filter(|_| routes).or(self.entered.get(&node));
            let absent =
                Expect { context: Some(Object::from_iter([(key.to_owned(), Value::Null)])), ..Expect::default() };
            let witness = trail.and_then(|trail| self.witness(*trail, node)).filter(|it| !it.moves.is_empty());
            self.finding(FindingCode::KeyNeverSupplied, node, routes, message, witness.map(|it| it.into_steps(absent)))
        };
        unsupplied.into_iter().take(MAX_PER_CODE).map(finding).collect()
    }

    /// One finding for each loop from which the case can't get to an end.
    fn traps(&mut self) -> Vec<Finding> {
        let count = self.states.len();
        let mut earlier = vec![Vec::new(); count];
        for (at, state) in self.states.iter().enumerate() {
            state.next.iter().for_each(|next| earlier[*next].push(at));
        }
        let back_from = |seeds: Vec<usize>| reach(count, seeds, |at| earlier[at].iter().copied());
        let mut settled = back_from((0..count).filter(|at| self.states[*at].is_final).collect());
        let (mut findings, mut reported) = (Vec::new(), BTreeSet::new());
        // The same loop may trap the case with many values, so more loops are looked at than are reported.
        for _ in 0..MAX_PER_CODE * 8 {
            let Some(mut at) = settled.iter().position(|settled| !settled) else { break };
            let (nearest, leads_there) = loop {
                let onward = reach(count, [at], |at| self.states[at].next.iter().copied());
                let leads_there = back_from(vec![at]);
                match (0..count).rfind(|other| onward[*other] && !leads_there[*other]) {
                    Some(deeper) => at = deeper,
                    None => break (onward.iter().position(|inside| *inside).unwrap_or(at), leads_there),
                }
            };
            settled.iter_mut().zip(leads_there).for_each(|(settled, leads)| *settled |= leads);
            if findings.len() < MAX_PER_CODE {
                findings.extend(self.trap(self.states[nearest].trail, &mut reported));
            }
        }
        findings
    }

    fn trap(&mut self, trail: Trail, reported: &mut BTreeSet<NodeIndex>) -> Option<Finding> {
        let entry = self.replay(self.path(trail))?;
        let lap_starts = entry.moves.len();
        let (full, passed) = self.lap(entry)?;
        let node = *passed.first().filter(|node| !reported.contains(node))?;
        reported.extend(&passed);
        let mut moves = self.witness(trail, node)?.moves;
        moves.extend_from_slice(&full.moves[lap_starts..]);
        let witness = self.replay(moves).unwrap_or(full);

        let usage = self.forms.usage;
        let (before, after) = (usage.leading_to(node), reach(usage.uses.len(), [node], |at| usage.successors(at)));
        let certain = (0..before.len()).filter(|at| before[*at] && after[*at]).all(|at| self.is_fully_tried(at));
        let names: Vec<String> = passed.iter().map(|node| format!("'{}'", self.id(*node))).collect();
        let message = format!("the case goes round {} with no way out to an end", names.join(", "));
        let message = if certain { message } else { message + UNSURE };
        Some(self.finding(FindingCode::NoWayOut, node, certain, message, Some(witness.into_steps(Expect::default()))))
    }

    /// Goes on until the case is where it has been, and gives the nodes that it waited at.
    fn lap(&mut self, mut witness: Witness<'a>) -> Option<(Witness<'a>, Vec<NodeIndex>)> {
        let (mut seen, mut passed) = (HashSet::new(), Vec::new());
        let mut left_alone = witness.moves.last()?.left_alone.clone();
        while seen.len() < MAX_LAP && seen.insert(self.fingerprint(&witness.rehearsal, &[])) {
            let next = choices(&mut self.forms, &witness.rehearsal, &left_alone).moves.into_iter().next()?;
            passed.extend(Some(next.node).filter(|node| !passed.contains(node)));
            if witness.rehearsal.play([&next.step]).is_err() {
                break;
            }
            left_alone.clone_from(&next.left_alone);
            witness.moves.push(next);
        }
        Some((witness, passed))
    }

    fn ends_never_reached(&self) -> Vec<Finding> {
        let nodes = self.forms.usage.definition.nodes.iter().enumerate();
        let ends =
            nodes.filter(|(at, node)| matches!(node.config, NodeConfig::End(_)) && !self.entered.contains_key(at));
        ends.take(MAX_PER_CODE).map(|(end, _)| self.end_never_reached(end)).collect()
    }

    fn end_never_reached(&self, end: NodeIndex) -> Finding {
        let (usage, leads_there) = (self.forms.usage, self.forms.usage.leading_to(end));
        let edges = usage.definition.edges.iter().zip(&self.taken);
        let closed = edges
            .filter(|(edge, taken)| !**taken && self.entered.contains_key(&edge.source) && leads_there[edge.target]);
        let closed: Vec<_> = closed.map(|(edge, _)| edge).collect();
        let certain = closed.iter().all(|edge| self.is_fully_tried(edge.source))
            && !self.forms.doubts.nodes.iter().any(|node| leads_there[*node]);
        let nearest = closed.iter().min_by_key(|edge| (edge.target != end, self.entered.contains_key(&edge.target)));
        let why = nearest.map_or("no path leads there".into(), |edge| {
            format!("the edge '{}' from '{}' is never taken", edge.id, self.id(edge.source))
        });
        let message = format!("no case reaches the end '{}': {why}{}", self.id(end), if certain { "" } else { UNSURE });
        let witness = nearest.and_then(|edge| {
            self.witness(*self.left.get(&edge.source).or(self.entered.get(&edge.source))?, edge.source)
        });
        self.finding(
            FindingCode::EndNeverReached,
            end,
            certain,
            message,
            witness.map(|it| it.into_steps(Expect::default())),
        )
    }

    /// Whether the values tried cover every way in which a case can leave the node.
    fn is_fully_tried(&self, node: NodeIndex) -> bool {
        let doubts = &self.forms.doubts;
        let mut tested = self.forms.usage.data_read(node).filter(|(used, _)| used.moment == Moment::Leaving);
        !doubts.nodes.contains(&node) && tested.all(|(_, root)| root.key().is_some() && !doubts.partial.contains(root))
    }
}
