//! The checks: they refuse a bad command, field by field, before it commits.
//!
//! The definition's own checks (the etag, the form and the author's rules) come first. Only a command that passes them
//! goes on to the application's hooks.

mod hooks;
mod remote;
mod server;

use std::sync::Arc;

use async_trait::async_trait;
use casework_core::case::{CaseRef, Command, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_core::refusal::Refusal;
use casework_proto::CheckCommandRequest;
use casework_service::Failure;
use casework_service::trace::Span;

pub use self::hooks::{HookSettings, Hooks};
pub use self::remote::Remote;
pub use self::server::{SERVICES, routes};

/// A command, and the case as it stands before it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub definition: &'a Arc<WorkflowDefinition>,
    pub case: &'a CaseRef,
    pub snapshot: Option<&'a Snapshot>,
    pub command: &'a Command,
}

/// A command has passed the definition's checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Passed {
    Finally,
    /// Hooks are registered for it, and must be asked next.
    PendingHooks,
}

/// How the executor reaches the checks.
#[async_trait]
pub trait Checks: Send + Sync {
    async fn check(&self, candidate: Candidate<'_>, span: &Span) -> Result<Passed, Failure>;

    /// A hook that is down, slow or unclear fails the command. It never lets it through.
    async fn ask_hooks(&self, call: CheckCommandRequest, span: &Span) -> Result<(), Failure>;
}

/// The checks in the caller's own process.
pub struct Direct {
    pub hooks: Hooks,
}

#[async_trait]
impl Checks for Direct {
    async fn check(&self, candidate: Candidate<'_>, _: &Span) -> Result<Passed, Failure> {
        let Candidate { definition, case, snapshot, command } = candidate;
        let state = snapshot.map(|snapshot| &*snapshot.state);
        definition.check(case, state, command)?;
        let wrapped = state.and_then(|state| state.wrapped_by(command)).map(|wrapped| wrapped.kind());
        let heard = self.hooks.hearing(&case.tenant, &definition.id, command.kind(), wrapped).next().is_some();
        Ok(if heard { Passed::PendingHooks } else { Passed::Finally })
    }

    async fn ask_hooks(&self, call: CheckCommandRequest, span: &Span) -> Result<(), Failure> {
        Ok(Refusal::unless_empty(self.hooks.ask(&call, span).await?)?)
    }
}
