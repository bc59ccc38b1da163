//! Moving through the graph: starting, entering a node, choices, forks, joins and the end.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Run, Step, past_limit};
use crate::case::{Event, IncidentCode, Item, Name, Outcome, Owed, Serial, Stage, Status, shifted};
use crate::definition::{EdgeIndex, Node, NodeConfig, Route};
use crate::json::Object;

/// Only waits of zero and empty lists pass without parking, so this many edges in a row is a loop with no way out.
const MAX_MOVES: usize = 10_000;

impl Run<'_> {
    pub(super) fn start(&mut self, data: &Object) -> Step {
        let start = &self.definition.nodes[self.definition.start];
        let data = start.config.form().map_or_else(|| data.clone(), |form| form.with_defaults(data.clone()));
        self.require_depth(&data, 0)?;
        self.emit(Event::CaseStarted { at: self.now(), data: Arc::new(data) });
        self.enter("root".into(), start, None)
    }

    /// Routes every branch whose node is done, until all are parked or the case is over.
    pub(super) fn advance(&mut self) -> Step {
        while self.state.outcome.is_none()
            && let Some(branch) = self.done.pop_front()
        {
            if self.moves >= MAX_MOVES {
                let message = format!("the case made {MAX_MOVES} moves without waiting for anything");
                self.raise_on_branch(&branch, IncidentCode::MoveLimit, message, Stage::Route);
            } else {
                self.route(&branch)?;
            }
        }
        self.raise_if_deadlocked();
        Ok(())
    }

    /// Ends an obligation. Its node is done when that was the last one there.
    pub(super) fn close(&mut self, owed: &Owed, event: Event) -> Step {
        self.emit(event);
        self.move_on_if_idle(&owed.branch);
        Ok(())
    }

    pub(super) fn move_on_if_idle(&mut self, branch: &Name) {
        if !self.state.owed.iter().any(|other| other.branch == *branch) && !self.done.contains(branch) {
            self.done.push_back(branch.clone());
        }
    }

    fn route(&mut self, branch: &Name) -> Step {
        let Some(node) = self.state.branch(branch).map(|branch| branch.node.clone()) else { return Ok(()) };
        match &self.node(&node)?.route {
            Route::Fork { edges, .. } => {
                self.emit(Event::Forked { branch: branch.clone(), node });
                let mut children = edges.iter().enumerate();
                children.try_for_each(|(at, edge)| self.take(format!("{branch}.{at}").into(), *edge))
            }
            Route::Choice { edges, default } => match self.choose(edges, *default) {
                Ok(edge) => self.take(branch.clone(), edge),
                Err((code, message)) => {
                    self.raise_on_branch(branch, code, message, Stage::Route);
                    Ok(())
                }
            },
        }
    }

    fn choose(&self, edges: &[EdgeIndex], default: Option<EdgeIndex>) -> Result<EdgeIndex, (IncidentCode, String)> {
        let scope = self.scope(None);
        for &at in edges {
            let edge = &self.definition.edges[at];
            let failed = |error| (IncidentCode::EdgeCondition, format!("the condition of edge '{}': {error}", edge.id));
            if edge.condition.as_ref().map_or(Ok(true), |condition| condition.holds(&scope)).map_err(failed)? {
                return Ok(at);
            }
        }
        default
            .ok_or_else(|| (IncidentCode::EdgeSelection, "no edge's condition holds, and none is the default".into()))
    }

    pub(super) fn take(&mut self, branch: Name, edge: EdgeIndex) -> Step {
        if self.state.outcome.is_some() {
            return Ok(());
        }
        self.moves += 1;
        let definition = self.definition;
        let edge = &definition.edges[edge];
        let (target, by) = (&definition.nodes[edge.target], Name::from(&*edge.id));
        if target.join_edges.is_empty() {
            return self.enter(branch, target, Some(by));
        }
        let (node, from) = (Name::from(&*target.id), Name::from(&*definition.nodes[edge.source].id));
        self.emit(Event::JoinReached { branch, node: node.clone(), edge: by.clone(), from });
        let arrivals = self.state.arrivals.get(&node).map_or(&[][..], Vec::as_slice);
        let arrived = |edge: &EdgeIndex| arrivals.iter().any(|arrival| *arrival.edge == *definition.edges[*edge].id);
        if arrivals.len() >= target.join_edges.len() && target.join_edges.iter().all(arrived) {
            self.fire_join(target, Some(by))?;
        }
        Ok(())
    }

    pub(super) fn fire_join(&mut self, join: &Node, edge: Option<Name>) -> Step {
        self.emit(Event::Joined { node: join.id.as_str().into() });
        self.enter(format!("{}#join", join.id).into(), join, edge)
    }

    pub(super) fn enter(&mut self, branch: Name, node: &Node, edge: Option<Name>) -> Step {
        let id = Name::from(&*node.id);
        self.emit(Event::NodeEntered { branch: branch.clone(), node: id.clone(), edge });
        match &node.config {
            NodeConfig::Start(_) => self.done.push_back(branch),
            NodeConfig::Wait(wait) if !wait.duration.is_positive() => self.done.push_back(branch),
            NodeConfig::End(end) => self.finish(Outcome::Completed { node: id, outcome: end.outcome.clone() }),
            config => match config.for_each() {
                Some(for_each) => self.begin_items(&branch, for_each)?,
                None => {
                    let visit = self.state.visits.get(&id).copied().unwrap_or(1);
                    self.open_new(&branch, &id, None, visit)?;
                }
            },
        }
        Ok(())
    }

    pub(super) fn open_new(&mut self, branch: &Name, node: &Name, item: Option<Item>, visit: u32) -> Step {
        let limit = self.occasion.limits.max_obligations;
        if self.state.owed.len() >= limit {
            return Err(past_limit(format!("the case would owe more than the limit of {limit} obligations")));
        }
        self.open(&self.new_owed(branch, node, item, visit), 0)
    }

    /// An obligation that is not yet in the state. Whoever emits it gives it its status.
    pub(super) fn new_owed(&self, branch: &Name, node: &Name, item: Option<Item>, visit: u32) -> Owed {
        let obligation = match &item {
            Some(item) => format!("{}[{}]#{visit}", escaped(node), escaped(&item.key)),
            None => format!("{}#{visit}", escaped(node)),
        };
        Owed {
            serial: Serial(self.state.last_serial.0 + 1),
            obligation: obligation.into(),
            node: node.clone(),
            branch: branch.clone(),
            opened_at: self.now(),
            item,
            status: Status::Event { timeout_at: None },
        }
    }

    /// Asks for what the obligation's node needs.
    pub(super) fn open(&mut self, owed: &Owed, attempts_begun: u32) -> Step {
        let after = |duration| shifted(owed.opened_at, duration);
        match &self.node(&owed.node)?.config {
            NodeConfig::Action(_) => self.attempt(owed, crate::case::Attempts { begun: attempts_begun, failed: 0 })?,
            NodeConfig::Task(task) => self.open_task(owed, task),
            NodeConfig::Receive(receive) => {
                self.emit(Event::EventAwaited(owed.with(Status::Event { timeout_at: receive.timeout.map(after) })));
            }
            NodeConfig::Wait(wait) => {
                self.emit(Event::TimerSet(owed.with(Status::Timer { due_at: after(wait.duration) })))
            }
            NodeConfig::Start(_) | NodeConfig::End(_) => self.move_on_if_idle(&owed.branch),
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, outcome: Outcome) {
        self.withdraw(|_| true);
        self.emit(Event::CaseFinished(outcome));
    }

    pub(super) fn withdraw(&mut self, which: impl Fn(&Owed) -> bool) {
        let withdrawn: Vec<_> = self.state.owed.iter().filter(|owed| which(owed)).map(|owed| owed.subject()).collect();
        withdrawn.into_iter().for_each(|subject| self.emit(Event::Withdrawn(subject)));
    }
}

/// Keeps ids apart when a node id or a key holds the marks that an obligation id is built with.
fn escaped(text: &str) -> Cow<'_, str> {
    const MARKS: [char; 4] = ['\\', '[', ']', '#'];
    if !text.contains(MARKS) {
        return text.into();
    }
    text.chars().flat_map(|mark| MARKS.contains(&mark).then_some('\\').into_iter().chain([mark])).collect()
}
