//! Proposals: a change that one party puts forward and another accepts or declines.

use std::sync::Arc;

use serde_json::Value;

use super::{Run, Step, closed, past_limit};
use crate::case::{Change, Event, Proposal, Response, Serial};
use crate::digest;
use crate::refusal::{Reason, Refusal};

/// Open proposals for one task, or for the case's data. A person can't weigh more than this.
const MAX_OPEN_PER_TARGET: usize = 20;

impl Run<'_> {
    pub(super) fn propose(&mut self, change: &Change, note: &str) -> Step {
        let rivals = self.state.proposals.iter().filter(|other| other.change.task() == change.task());
        if rivals.count() >= MAX_OPEN_PER_TARGET {
            return Err(past_limit(format!(
                "the limit of {MAX_OPEN_PER_TARGET} open proposals is reached; withdraw one"
            )));
        }
        self.require_depth(change.values(), 0)?;
        let seen = change.values().keys().map(|key| Ok((key.clone(), self.digest_of(change, key)?)));
        self.emit(Event::ProposalMade(Arc::new(Proposal {
            serial: Serial(self.state.last_serial.0 + 1),
            author: self.occasion.subject.to_owned(),
            made_at: self.now(),
            change: change.clone(),
            note: note.to_owned(),
            seen: seen.collect::<Result<_, Refusal>>()?,
        })));
        Ok(())
    }

    pub(super) fn respond(&mut self, serial: Serial, response: &Response) -> Step {
        let proposal = self.state.proposal(serial).cloned().ok_or_else(|| closed("proposal"))?;
        match response {
            Response::Decline => self.emit(Event::ProposalDeclined { serial }),
            Response::Withdraw => self.emit(Event::ProposalWithdrawn { serial }),
            Response::Accept { edits } => {
                for (key, seen) in &proposal.seen {
                    if self.digest_of(&proposal.change, key)? != *seen {
                        return Err(Refusal::state(
                            Reason::Conflict,
                            format!("'{key}' has changed since it was proposed"),
                        ));
                    }
                }
                self.emit(Event::ProposalAccepted { serial });
                self.command(&proposal.accepted(edits))?;
            }
        }
        Ok(())
    }

    /// A digest of what the case holds where the change would write this key.
    fn digest_of(&self, change: &Change, key: &str) -> Result<String, Refusal> {
        let context = &self.state.context;
        let Some(task) = change.task() else { return Ok(digest::of_data(context.get(key))) };
        let owed = self.owed(task, "task")?;
        let config = &self.node(&owed.node)?.config;
        let key = config.form().and_then(|form| form.field(key)).map_or(key, |field| &field.context_key);
        let held: Option<&Value> = match owed.item.as_ref().zip(config.for_each()) {
            Some((item, for_each)) => context.get(&for_each.into).and_then(|all| all.get(&*item.key)?.get(key)),
            None => context.get(key),
        };
        Ok(digest::of_data(held))
    }
}
