//! Turns a path of the search into a scenario that shows a finding.

use super::moves::Move;
use super::search::{Search, Trail};
use crate::case::Event;
use crate::definition::NodeIndex;
use crate::scenario::{Expect, Rehearsal, Scenario, Step, WorkflowSource};
use crate::view::ObligationKind;

/// In a longer path, moves are not dropped one by one, which takes time by the square.
const MAX_PRUNED_MOVES: usize = 200;

/// A path with the case at its end.
pub struct Witness<'a> {
    pub moves: Vec<Move>,
    pub rehearsal: Rehearsal<'a>,
    /// What happened on the way.
    events: Vec<Event>,
}

impl<'a> Search<'a> {
    pub fn path(&self, trail: Trail) -> Vec<Move> {
        let backwards = std::iter::successors(trail, |at| self.trails[*at].0);
        let mut moves: Vec<Move> = backwards.map(|at| self.trails[at].1.clone()).collect();
        moves.reverse();
        moves
    }

    pub fn replay(&self, moves: Vec<Move>) -> Option<Witness<'a>> {
        let mut rehearsal = Rehearsal::new(self.forms.usage.definition, None);
        let events = rehearsal.play(moves.iter().map(|it| &it.step)).ok()?;
        Some(Witness { moves, rehearsal, events })
    }

    /// The path, less the moves on parallel branches that the node doesn't depend on. The search puts those first
    /// only because it tries one order.
    pub fn witness(&self, trail: Trail, node: NodeIndex) -> Option<Witness<'a>> {
        let mut best = self.replay(self.path(trail))?;
        let wanted = self.symptoms(&best, node);
        let is_aside = |it: &Move| self.forms.usage.are_parallel(it.node, node);
        let shorter = |moves| self.replay(moves).filter(|witness| self.symptoms(witness, node) == wanted);
        if let Some(shortest) = shorter(best.moves.iter().filter(|it| !is_aside(it)).cloned().collect()) {
            return Some(shortest);
        }
        for at in (0..best.moves.len().min(MAX_PRUNED_MOVES)).rev() {
            if is_aside(&best.moves[at]) {
                best = shorter([&best.moves[..at], &best.moves[at + 1..]].concat()).unwrap_or(best);
            }
        }
        Some(best)
    }

    /// What happened apart from the parallel branches, and the data that the node reads.
    fn symptoms(&self, witness: &Witness<'_>, node: NodeIndex) -> (Vec<String>, String) {
        let ours = |id: &str| {
            self.forms.usage.definition.node_index(id).is_some_and(|at| !self.forms.usage.are_parallel(at, node))
        };
        let happened = witness.events.iter().filter_map(|event| {
            let id = event.node().filter(|id| ours(id))?;
            Some(format!("{} {id}", event.kind()))
        });
        let seen = witness.rehearsal.state().map(|state| {
            let read = self.forms.usage.data_read(node).filter_map(|(_, root)| root.key());
            read.map(|key| state.context.get(key)).collect::<Vec<_>>()
        });
        (happened.collect(), crate::json::text(&seen))
    }

    pub fn scenario(&self, name: &str, steps: Vec<Step>) -> Scenario {
        let workflow = WorkflowSource::Inline(self.forms.usage.original.clone());
        Scenario { name: name.to_owned(), workflow, start_time: None, steps }
    }
}

impl Witness<'_> {
    /// The steps, of which the last expects what the case then is, and what `more` says.
    pub fn into_steps(self, more: Expect) -> Vec<Step> {
        let view = &self.rehearsal.view;
        let incident = view.obligations.iter().find_map(|obligation| match obligation.kind {
            ObligationKind::Incident { code, .. } => Some(Some(code)),
            _ => None,
        });
        let expect = Expect {
            phase: Some(view.phase.id.to_string()),
            owner: Some(<&str>::from(view.phase.owner).to_owned()),
            obligations: Some(view.obligations.iter().map(|obligation| obligation.id.to_string()).collect()),
            incident,
            ..more
        };
        let mut steps: Vec<Step> = self.moves.into_iter().map(|it| it.step).collect();
        let last = steps.pop().unwrap_or_default();
        steps.push(Step { expect: Some(expect), ..last });
        steps
    }
}
