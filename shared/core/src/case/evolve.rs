//! Applies an event to a state.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Arrival, Branch, CaseState, Event, Name, Owed, Serial, Status};
use crate::json::Object;

impl CaseState {
    /// Moves the state on by one event. Folding a case's whole history over the default state gives its stored state.
    pub fn evolve(&mut self, event: &Event) {
        if let Some(owed) = event.opened() {
            self.put(owed);
        }
        if let Some(subject) = event.closed() {
            self.remove(subject.serial);
        }
        match event {
            Event::CaseStarted { at, data } => (self.started_at, self.context) = (*at, data.clone()),
            Event::CaseFinished(outcome) => {
                self.outcome = Some(outcome.clone());
                self.branches.clear();
                self.arrivals.clear();
                self.proposals.clear();
            }
            Event::CaseMigrated { nodes, edges, .. } => self.rename(nodes, edges),
            Event::DataMerged { data } => self.merge(data),
            Event::ItemCollected { into, key, data } => self.collect(into, key, data.as_deref()),
            Event::ItemsListed { branch, node, items } => {
                let highest = self.visits.entry(node.clone()).or_default();
                *highest = items.values().map(|mark| mark.visit).fold(*highest, u32::max);
                if let Some(branch) = self.branches.iter_mut().find(|other| other.id == *branch) {
                    Arc::make_mut(&mut branch.items).extend(items.clone());
                }
            }
            Event::NodeEntered { branch, node, .. } => {
                let visit = self.visits.entry(node.clone()).or_default();
                *visit += 1;
                let entered = Branch { id: branch.clone(), node: node.clone(), visit: *visit, items: Arc::default() };
                self.branches.retain(|other| other.id != *branch);
                self.branches.push(entered);
            }
            Event::Forked { branch, .. } => self.branches.retain(|other| other.id != *branch),
            Event::JoinReached { branch, node, edge, from } => {
                self.branches.retain(|other| other.id != *branch);
                self.arrivals.entry(node.clone()).or_default().push(Arrival { edge: edge.clone(), from: from.clone() });
            }
            Event::Joined { node } => drop(self.arrivals.remove(node)),
            Event::TaskAnswered { task, by } => {
                drop(self.completed_by.insert(task.node.to_string(), by.as_str().into()))
            }
            Event::ProposalMade(proposal) => {
                self.last_serial = proposal.serial;
                self.proposals.push(proposal.clone());
            }
            Event::ProposalAccepted { serial }
            | Event::ProposalDeclined { serial }
            | Event::ProposalWithdrawn { serial } => {
                self.proposals.retain(|proposal| proposal.serial != *serial);
            }
            _ => {}
        }
    }

    fn put(&mut self, owed: &Arc<Owed>) {
        self.last_serial = self.last_serial.max(owed.serial);
        if let Status::Incident(incident) = &owed.status {
            self.incidents_raised = incident.number;
            self.drop_proposals_for(owed.serial);
        }
        match self.owed.binary_search_by_key(&owed.serial, |other| other.serial) {
            Ok(at) => self.owed[at] = owed.clone(),
            Err(at) => self.owed.insert(at, owed.clone()),
        }
    }

    fn remove(&mut self, serial: Serial) {
        if let Ok(at) = self.owed.binary_search_by_key(&serial, |other| other.serial) {
            self.owed.remove(at);
        }
        self.drop_proposals_for(serial);
    }

    fn drop_proposals_for(&mut self, task: Serial) {
        self.proposals.retain(|proposal| proposal.change.task() != Some(task));
    }

    fn merge(&mut self, data: &Object) {
        if let Some(context) = Arc::get_mut(&mut self.context) {
            return context.extend(data.clone());
        }
        // Shared data must be copied, but not the values that are being replaced.
        let kept = self.context.iter().map(|(key, old)| (key, data.get(key).unwrap_or(old)));
        let added = data.iter().filter(|(key, _)| !self.context.contains_key(*key));
        self.context = Arc::new(kept.chain(added).map(|(key, value)| (key.clone(), value.clone())).collect());
    }

    fn collect(&mut self, into: &str, key: &str, data: Option<&Object>) {
        let slot = Arc::make_mut(&mut self.context).entry(into).or_insert(Value::Null);
        let mut collected = if let Value::Object(collected) = slot.take() { collected } else { Object::new() };
        match data {
            Some(data) => collected.insert(key.to_owned(), data.clone().into()),
            None => collected.shift_remove(key),
        };
        *slot = collected.into();
    }

    fn rename(&mut self, nodes: &BTreeMap<Name, Name>, edges: &BTreeMap<Name, Name>) {
        let renamed = |names: &BTreeMap<Name, Name>, old: &Name| names.get(old).unwrap_or(old).clone();
        let before = self.clone();
        for (old, new) in nodes {
            // The old name keeps its counter too, so that no id is used twice if the name comes back.
            let highest = self.visits.entry(new.clone()).or_default();
            *highest = before.visits.get(old).copied().unwrap_or(0).max(*highest);
            self.completed_by.extend(before.completed_by.get(&**old).map(|by| (new.to_string(), by.clone())));
            self.first_names.insert(new.clone(), renamed(&before.first_names, old));
        }
        for branch in &mut self.branches {
            let node = renamed(nodes, &branch.node);
            // Items that open from now on must not repeat the ids of earlier visits under the new name.
            if let Some(used) = before.visits.get(&node).filter(|_| node != branch.node) {
                branch.visit = branch.visit.max(used + 1);
            }
            branch.node = node;
        }
        for owed in &mut self.owed {
            Arc::make_mut(owed).node = renamed(nodes, &owed.node);
        }
        self.arrivals.clear();
        for (join, arrivals) in &before.arrivals {
            let moved = |old: &Arrival| Arrival { edge: renamed(edges, &old.edge), from: renamed(nodes, &old.from) };
            self.arrivals.entry(renamed(nodes, join)).or_default().extend(arrivals.iter().map(moved));
        }
    }
}
