//! What is true of every view. The property tests, the explorer and the executor all hold views to this.

use super::{Owner, WorkflowView};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BrokenInvariant {
    #[error("a blocking interaction must exist exactly in a person's or an operator's phase")]
    BlockingInteraction,
    #[error("an outcome must exist exactly in a terminal phase")]
    Outcome,
    #[error("a finished case must owe nothing")]
    OwedAfterTheEnd,
    #[error("a live case must owe something")]
    NothingOwed,
    #[error("two obligations have the id '{0}'")]
    RepeatedId(String),
}

impl WorkflowView {
    pub fn check_invariants(&self) -> Result<(), BrokenInvariant> {
        let (terminal, started) = (self.phase.owner == Owner::Terminal, self.revision > 0);
        if matches!(self.phase.owner, Owner::Person | Owner::Operator) != self.blocking_interaction.is_some() {
            return Err(BrokenInvariant::BlockingInteraction);
        }
        if terminal != self.outcome.is_some() {
            return Err(BrokenInvariant::Outcome);
        }
        match self.obligations.is_empty() {
            false if terminal => return Err(BrokenInvariant::OwedAfterTheEnd),
            true if started && !terminal => return Err(BrokenInvariant::NothingOwed),
            _ => {}
        }
        let mut ids: Vec<&str> = self.obligations.iter().map(|obligation| &*obligation.id).collect();
        ids.sort_unstable();
        match ids.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(BrokenInvariant::RepeatedId(pair[0].to_owned())),
            None => Ok(()),
        }
    }
}
