//! The part of a view that some of its tasks show.

use super::{Commands, Notice, NoticeCode, Obligation, OpenProposal, Owner, Phase, WorkflowView};
use crate::case::{CaseState, Serial};
use crate::definition::WorkflowDefinition;

impl WorkflowDefinition {
    /// The view for someone who sees the case only through these tasks. It says nothing of the other branches.
    pub fn narrowed(&self, whole: &WorkflowView, state: &CaseState, sees: impl Fn(Serial) -> bool) -> WorkflowView {
        let is_own = |obligation: &&Obligation| obligation.owner() == Owner::Person && sees(obligation.serial);
        let obligations: Vec<_> = whole.obligations.iter().filter(is_own).cloned().collect();
        let first = obligations.first().and_then(|first| self.open_task(state.owed(first.serial)?));
        let is_shown = |notice: &&Notice| {
            notice.code != NoticeCode::InputFailed && obligations.iter().any(|own| own.id == notice.obligation)
        };
        let is_for_own = |proposal: &&OpenProposal| proposal.change.task().is_some_and(&sees);
        WorkflowView {
            case: whole.case.clone(),
            revision: whole.revision,
            phase: Phase { id: first.map(|first| first.owed.node.clone()).unwrap_or_default(), owner: Owner::Person },
            blocking_interaction: first.map(|first| first.interaction(&whole.case, state)),
            notices: whole.notices.iter().filter(is_shown).cloned().collect(),
            proposals: whole.proposals.iter().filter(is_for_own).cloned().collect(),
            obligations,
            commands: Commands::default(),
            outcome: None,
        }
    }
}
