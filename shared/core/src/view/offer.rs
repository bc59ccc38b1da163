//! Which commands a view offers, and on what.

use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::WorkflowView;
use crate::case::{Command, CommandKind};
use crate::decide::closed;
use crate::refusal::{Reason, Refusal};

/// A set of command types.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Commands(u16);

impl Commands {
    pub fn of(kinds: &[CommandKind]) -> Self {
        kinds.iter().copied().collect()
    }

    pub fn with_if(self, kind: CommandKind, included: bool) -> Self {
        Self(self.0 | u16::from(included) << kind as u16)
    }

    pub fn contains(self, kind: CommandKind) -> bool {
        self.0 & 1 << kind as u16 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = CommandKind> {
        CommandKind::VARIANTS.iter().copied().filter(move |kind| self.contains(*kind))
    }
}

impl FromIterator<CommandKind> for Commands {
    fn from_iter<I: IntoIterator<Item = CommandKind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::default(), |set, kind| set.with_if(kind, true))
    }
}

impl Serialize for Commands {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl WorkflowView {
    /// Refuses a command that the view does not offer on its target.
    pub fn require_offered(&self, command: &Command) -> Result<(), Refusal> {
        let offered = match (command, command.task()) {
            (_, Some(task)) => {
                let task = self.obligation(task).filter(|task| task.commands.contains(CommandKind::Answer));
                task.ok_or_else(|| closed("task"))?.commands
            }
            (Command::Resolve { incident, .. }, _) => {
                let incident = self.obligations.iter().find(|obligation| obligation.id == *incident);
                incident.ok_or_else(|| closed("incident"))?.commands
            }
            (Command::RespondToProposal { proposal, .. }, _) => {
                let open = self.proposals.iter().any(|open| open.serial == *proposal);
                open.then_some(self.commands).ok_or_else(|| closed("proposal"))?
            }
            _ => self.commands,
        };
        match command.kind() {
            kind if offered.contains(kind) => Ok(()),
            CommandKind::Start => Err(Refusal::AlreadyExists(format!("a case with the id '{}' exists", self.case.id))),
            _ if self.outcome.is_some() => Err(closed("case")),
            CommandKind::Claim => Err(Refusal::state(Reason::Conflict, "the task is already claimed")),
            kind => Err(Refusal::state(Reason::NotOffered, format!("'{kind}' is not offered on this target"))),
        }
    }
}
