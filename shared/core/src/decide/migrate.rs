//! Moving a case to another version. The definition at hand is the one that the case moves to.

use std::collections::{BTreeMap, BTreeSet};

use super::{Run, Step};
use crate::case::{Branch, CaseState, Event, IncidentCode, Name, Owed, Stage, Status, TaskStatus, shifted};
use crate::definition::{EdgeIndex, NodeConfig, NodeIndex, Route, WorkflowDefinition};
use crate::refusal::{Reason, Refusal};

impl WorkflowDefinition {
    /// Refuses a move from this version for what only the two versions together show. `after` is the decided state.
    pub fn require_sound_move(
        &self,
        before: &CaseState,
        nodes: &BTreeMap<Name, Name>,
        (target, after): (&Self, &CaseState),
    ) -> Step {
        if let Some(unknown) = nodes.keys().find(|old| self.node(old).is_none()) {
            return Err(unmappable(format!("the map names '{unknown}', which the case's version lacks")));
        }
        let failure =
            |version: &Self, state: &CaseState, owed: &Owed| version.open_task(owed)?.assignment(state).failure;
        let into = |version: &Self, owed: &Owed| Some(version.node(&owed.node)?.config.for_each()?.into.clone());
        for (old, new) in before.owed.iter().filter_map(|old| Some((old, after.owed(old.serial)?))) {
            if let Some(key) = into(self, old).filter(|key| into(target, new).is_some_and(|other| other != *key)) {
                return Err(unmappable(format!(
                    "'{}' is collecting into '{key}', and the version has another key",
                    old.node
                )));
            }
            if let Some(cause) = failure(target, after, new).filter(|_| failure(self, before, old).is_none()) {
                return Err(unmappable(format!(
                    "nobody could answer '{}' ({cause}); map every renamed node",
                    old.obligation
                )));
            }
        }
        Ok(())
    }
}

impl Run<'_> {
    pub(super) fn migrate(&mut self, version: u32, nodes: &BTreeMap<Name, Name>) -> Step {
        nodes.values().try_for_each(|new| self.node(new).map(drop))?;
        let edges = self.map_arrivals(nodes)?;
        self.emit(Event::CaseMigrated { version, nodes: nodes.clone(), edges });
        self.require_whole_forks()?;
        for branch in self.state.branches.clone() {
            if self.state.outcome.is_none() {
                self.refit(&branch)?;
            }
        }
        self.refresh_lists(|_| true)
    }

    /// The new id of each edge by which a branch has reached a join.
    fn map_arrivals(&self, nodes: &BTreeMap<Name, Name>) -> Result<BTreeMap<Name, Name>, Refusal> {
        let renamed = |old: &Name| nodes.get(old).unwrap_or(old).clone();
        let (definition, mut edges) = (self.definition, BTreeMap::new());
        for (join, arrivals) in &self.state.arrivals {
            let join = self.node(&renamed(join))?;
            let mut free: Vec<_> = join.join_edges.iter().map(|edge| &definition.edges[*edge]).collect();
            for arrival in arrivals {
                let from = renamed(&arrival.from);
                let same_source = free.iter().position(|edge| *definition.nodes[edge.source].id == *from);
                let at = same_source.or_else(|| free.iter().position(|edge| *edge.id == *arrival.edge)).ok_or_else(
                    || {
                        unmappable(format!(
                            "a branch has reached the join '{}' from '{from}', which is no way into it now",
                            join.id
                        ))
                    },
                )?;
                edges.insert(arrival.edge.clone(), free.remove(at).id.as_str().into());
            }
        }
        Ok(edges)
    }

    /// Requires the case to stand in exactly one place on each branch of each fork that it is inside.
    fn require_whole_forks(&self) -> Step {
        let definition = self.definition;
        let index = |id: &Name| {
            let missing =
                || unmappable(format!("the case is at '{id}', which the version lacks; map it to another node"));
            definition.node_index(id).ok_or_else(missing)
        };
        self.state.owed.iter().try_for_each(|owed| index(&owed.node).map(drop))?;
        let active: Vec<NodeIndex> =
            self.state.branches.iter().map(|branch| index(&branch.node)).collect::<Result<_, _>>()?;
        let arrived: BTreeSet<&str> = self.state.arrivals.values().flatten().map(|arrival| &*arrival.edge).collect();
        let join_of = |fork: NodeIndex| match definition.nodes[fork].route {
            Route::Fork { join, .. } => Some(join),
            Route::Choice { .. } => None,
        };
        let waiting = |fork: &NodeIndex| {
            join_of(*fork).is_some_and(|join| self.state.arrivals.contains_key(&*definition.nodes[join].id))
        };
        let mut forks: BTreeSet<NodeIndex> = (0..definition.nodes.len()).filter(waiting).collect();
        for place in forks.clone().into_iter().chain(active.iter().copied()) {
            forks.extend(definition.forks_around(place));
        }
        let places_in = |fork: Option<NodeIndex>| {
            active.iter().chain(&forks).copied().filter(move |place| definition.nodes[*place].enclosing_fork == fork)
        };
        if places_in(None).count() != 1 {
            return Err(unmappable("the case's branches would not run in parallel in that version".into()));
        }
        for &fork in &forks {
            let Route::Fork { edges, join } = &definition.nodes[fork].route else { continue };
            for &first in edges {
                let on_branch = edges_until(definition, first, *join);
                let entered: BTreeSet<NodeIndex> =
                    on_branch.iter().map(|edge| definition.edges[*edge].target).collect();
                let finished = on_branch.iter().map(|edge| &definition.edges[*edge]);
                let finished = finished.filter(|edge| edge.target == *join && arrived.contains(&*edge.id)).count();
                let places = finished + places_in(Some(fork)).filter(|place| entered.contains(place)).count();
                if places != 1 {
                    let (fork, edge) = (&definition.nodes[fork].id, &definition.edges[first].id);
                    return Err(unmappable(format!(
                        "the case would be in {places} places on branch '{edge}' of the fork '{fork}'"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Keeps what a branch owes if its node still asks for the same work, and otherwise enters the node afresh.
    fn refit(&mut self, branch: &Branch) -> Step {
        let node = self.node(&branch.node)?;
        let owed: Vec<_> = self.state.owed.iter().filter(|owed| owed.branch == branch.id).cloned().collect();
        if owed.iter().all(|owed| fits(owed, &owed.status, &node.config)) {
            owed.iter().for_each(|owed| self.refit_deadline(owed, &node.config));
            return Ok(());
        }
        self.withdraw(|owed| owed.branch == branch.id);
        self.enter(branch.id.clone(), node, None)
    }

    /// A pending deadline keeps its time, a new one counts from when the obligation opened, and a dropped one goes.
    pub(super) fn refit_deadline(&mut self, owed: &Owed, config: &NodeConfig) {
        let status = match (&owed.status, config) {
            (Status::Event { timeout_at }, NodeConfig::Receive(receive)) => {
                let new = receive.timeout.map(|timeout| timeout_at.unwrap_or(shifted(owed.opened_at, timeout)));
                Status::Event { timeout_at: new }
            }
            (Status::Task(status), NodeConfig::Task(task)) if status.due_at.is_some() != task.due.is_some() => {
                match self.due_at(owed, task) {
                    Ok(due_at) => Status::Task(TaskStatus { due_at, ..status.clone() }),
                    Err(message) => {
                        return self.raise(owed, IncidentCode::Due, message, Stage::Open { attempts_begun: 0 });
                    }
                }
            }
            _ => return,
        };
        if status != owed.status {
            self.emit(Event::DeadlineMoved(owed.with(status)));
        }
    }
}

fn fits(owed: &Owed, status: &Status, config: &NodeConfig) -> bool {
    let same_shape = owed.item.is_some() == config.for_each().is_some();
    match (status, config) {
        (Status::Job { action_type, .. }, NodeConfig::Action(action)) => {
            same_shape && **action_type == *action.action_type
        }
        (Status::Retry { .. }, NodeConfig::Action(_)) | (Status::Task(_), NodeConfig::Task(_)) => same_shape,
        (Status::Event { .. }, NodeConfig::Receive(_)) | (Status::Timer { .. }, NodeConfig::Wait(_)) => true,
        (Status::Incident(_), NodeConfig::End(_)) => false,
        (Status::Incident(incident), _) => match &incident.stage {
            // A retry reopens the obligation under its old id, which must not pass from a job to a task or back.
            Stage::Open { attempts_begun: 1.. } => same_shape && matches!(config, NodeConfig::Action(_)),
            Stage::Open { .. } if incident.code == IncidentCode::InputResolution => same_shape,
            Stage::Open { .. } => same_shape && matches!(config, NodeConfig::Task(_)),
            Stage::Resume(before) => fits(owed, before, config),
            Stage::Expand => config.for_each().is_some(),
            Stage::Route | Stage::Join => true,
        },
        _ => false,
    }
}

/// The edges that can be walked from this one without passing the join.
fn edges_until(definition: &WorkflowDefinition, first: EdgeIndex, join: NodeIndex) -> BTreeSet<EdgeIndex> {
    let (mut seen, mut queue) = (BTreeSet::new(), vec![first]);
    while let Some(edge) = queue.pop() {
        let target = definition.edges[edge].target;
        if seen.insert(edge) && target != join {
            queue.extend(definition.nodes[target].outgoing());
        }
    }
    seen
}

fn unmappable(message: String) -> Refusal {
    Refusal::state(Reason::Unmappable, message)
}
