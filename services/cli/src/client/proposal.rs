//! `casework proposal`.

use casework_proto as pb;

use super::Client;
use super::reply::{Change, DryRun, request};
use super::task::Answer;
use crate::input::JsonArgument;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Propose an answer to a task
    Answer {
        #[command(flatten)]
        answer: Answer,
        #[command(flatten)]
        proposing: Proposing,
    },
    /// Propose a change to a case's data
    Patch {
        case: String,
        /// The keys to write: a JSON object, @FILE or - for standard input
        #[arg(long, value_name = "JSON")]
        data: JsonArgument,
        #[command(flatten)]
        proposing: Proposing,
    },
    /// Carry out someone else's proposal as your own command
    Accept {
        proposal: String,
        /// Keys that replace or add to the proposed values: a JSON object, @FILE or -
        #[arg(long, value_name = "JSON")]
        edits: Option<JsonArgument>,
        #[command(flatten)]
        change: Change,
    },
    /// Turn a proposal down
    Decline {
        proposal: String,
        #[command(flatten)]
        change: Change,
    },
    /// Take your own proposal back
    Withdraw {
        proposal: String,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(clap::Args)]
pub struct Proposing {
    /// Your reasons, for whoever decides
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    note: String,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (mut proposals, request_id) = (client.proposals(), client.request_id.clone());
        match self {
            Self::Answer { answer, proposing: Proposing { note, dry_run } } => {
                let ((task_id, values, etag), validate_only) = (answer.resolve(client).await?, dry_run.validate_only);
                let request = pb::ProposeAnswerRequest { task_id, values, etag, note, request_id, validate_only };
                let reply = proposals.propose_answer(request).await?.into_inner();
                client.show_reply(&reply, dry_run, &format!("made proposal {}", reply.proposal_id));
            }
            Self::Patch { case, data, proposing: Proposing { note, dry_run } } => {
                let (data, validate_only) = (Some(data.read()?), dry_run.validate_only);
                let request = pb::ProposePatchRequest { case_id: case, data, note, request_id, validate_only };
                let reply = proposals.propose_patch(request).await?.into_inner();
                client.show_reply(&reply, dry_run, &format!("made proposal {}", reply.proposal_id));
            }
            Self::Accept { proposal, edits, change } => {
                let edits = edits.as_ref().map(JsonArgument::read).transpose()?;
                let request = request!(client, change, AcceptProposalRequest { proposal_id: proposal, edits });
                let reply = proposals.accept_proposal(request).await?;
                client.show_reply(reply.get_ref(), change.dry_run, "accepted the proposal");
            }
            Self::Decline { proposal, change } => {
                let request = request!(client, change, DeclineProposalRequest { proposal_id: proposal });
                let reply = proposals.decline_proposal(request).await?;
                client.show_reply(reply.get_ref(), change.dry_run, "declined the proposal");
            }
            Self::Withdraw { proposal, change } => {
                let request = request!(client, change, WithdrawProposalRequest { proposal_id: proposal });
                let reply = proposals.withdraw_proposal(request).await?;
                client.show_reply(reply.get_ref(), change.dry_run, "retracted the proposal");
            }
        }
        Ok(())
    }
}
