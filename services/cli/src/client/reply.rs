//! What the commands that change a case have in common: their flags and the printing of their replies.

use casework_proto as pb;

use super::Client;
use crate::render;
use crate::terminal::{Text, text};

#[derive(clap::Args, Clone, Copy)]
pub struct DryRun {
    /// Run every check and show what would happen, but write nothing
    #[arg(long = "dry-run")]
    pub validate_only: bool,
}

impl DryRun {
    /// The first line of a reply, from a phrase such as "answered the task".
    pub fn headline(self, done: &str) -> Text {
        if self.validate_only {
            return text!("Dry run").notable() + text!(": this would have {done}. Nothing was written.");
        }
        let (first, rest) = done.split_at(done.ceil_char_boundary(1));
        text!("{}{rest}.", first.to_uppercase()).good()
    }
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    pub dry_run: DryRun,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Refuse unless the case is at this revision
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub expect_revision: Option<u32>,
}

/// Makes a request of its own fields, the client's request id and the flags of a [`Change`].
macro_rules! request {
    ($client:expr, $change:expr, $request:ident { $($field:ident $(: $value:expr)?),+ $(,)? }) => {
        casework_proto::$request {
            $($field $(: $value)?,)+
            request_id: $client.request_id.clone(),
            validate_only: $change.dry_run.validate_only,
            expected_revision: $change.expect_revision.unwrap_or_default(),
            reason: $change.reason.clone().unwrap_or_default(),
        }
    };
}
pub(super) use request;

/// The response to a command.
pub trait Reply: prost::Name {
    fn view(&self) -> Option<&pb::View>;
}

macro_rules! replies {
    ($($response:ident)+) => {$(
        impl Reply for pb::$response {
            fn view(&self) -> Option<&pb::View> {
                self.view.as_ref()
            }
        }
    )+};
}

replies! {
    PatchCaseResponse CancelCaseResponse ResolveIncidentResponse
    AnswerTaskResponse ClaimTaskResponse ReleaseTaskResponse AssignTaskResponse
    ProposeAnswerResponse ProposePatchResponse AcceptProposalResponse DeclineProposalResponse WithdrawProposalResponse
}

impl Client {
    /// Prints what was done and the view after it.
    pub fn show_reply(&self, reply: &impl Reply, dry_run: DryRun, done: &str) {
        self.show(reply, || Text::blocks([dry_run.headline(done), render::view::whole(reply.view())]));
    }
}
