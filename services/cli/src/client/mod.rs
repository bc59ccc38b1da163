//! The commands that call a server.

mod bulk;
mod case;
mod connection;
mod event;
pub mod failure;
mod filter;
mod follow;
mod job;
mod paging;
mod proposal;
mod reply;
mod steer;
mod task;
mod verify;
mod workflow;

use casework_proto as pb;
use clap::{Args, Subcommand};

pub use self::connection::Client;
use self::connection::Flags;
use crate::terminal::{Text, text};
use crate::{render, worker};

#[derive(Subcommand)]
pub enum Command {
    /// Validate a definition and make it the version that new cases use
    Publish(Single<workflow::Publish>),
    /// Read published workflows
    Workflow(Group<workflow::Command>),
    /// Start, read and steer cases
    Case(Group<case::Command>),
    /// Find and answer the tasks that wait for people
    Task(Group<task::Command>),
    /// Put a change forward, or decide on one
    Proposal(Group<proposal::Command>),
    /// Lease and report jobs by hand, and hold job types
    Job(Group<job::Command>),
    /// Run a program for each job of a type: JSON inputs on stdin, JSON outputs on stdout
    Worker(Single<worker::Command>),
    /// Send events to the cases that wait for them
    Event(Group<event::Command>),
    /// Retry, cancel or migrate every open case that matches a filter
    Bulk(Group<bulk::Command>),
    /// Follow the committed events of all cases
    Feed(Single<follow::Feed>),
    /// Show who the server takes you for
    Whoami(Flags),
}

// The client's flags hang on each of these and not on the root, which keeps them off every other command.
#[derive(Args)]
pub struct Single<Arguments: Args> {
    #[command(flatten)]
    command: Arguments,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
#[command(arg_required_else_help = true)]
pub struct Group<Commands: Subcommand> {
    #[command(subcommand)]
    command: Commands,
    #[command(flatten)]
    flags: Flags,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Publish(Single { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Workflow(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Case(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Task(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Proposal(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Job(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Worker(Single { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Event(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Bulk(Group { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Feed(Single { command, flags }) => flags.call(async |client| command.run(client).await).await,
            Self::Whoami(flags) => flags.call(whoami).await,
        }
    }
}

async fn whoami(client: &Client) -> anyhow::Result<()> {
    let caller = client.identity().get_caller(pb::GetCallerRequest {}).await?.into_inner();
    let actor = caller.actor.clone().unwrap_or_default();
    let list = |names: &[String]| if names.is_empty() { text!("none").dim() } else { names.join(", ").into() };
    let open = if caller.authenticated { "" } else { ", which has no authentication" };
    client.show(&caller, || {
        render::facts([
            ("Subject", Text::from(&actor.subject).bold()),
            ("Through", (&actor.delegate).into()),
            ("Tenant", (&actor.tenant).into()),
            ("Groups", list(&actor.groups)),
            ("Grants", list(&actor.grants)),
            ("Server", text!("{}{open}", client.server)),
        ])
    });
    Ok(())
}
