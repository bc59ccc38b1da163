//! The projector: a snapshot in, a view out. It has no state, no clock and no database.

mod explore;
mod remote;
mod server;

use std::sync::Arc;

use async_trait::async_trait;
use casework_core::case::{CaseRef, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_core::view::WorkflowView;
use casework_service::Failure;
use casework_service::trace::Span;

pub use self::remote::Remote;
pub use self::server::{SERVICES, routes};

/// How the executor reaches the projector.
#[async_trait]
pub trait Projector: Send + Sync {
    async fn project(
        &self,
        definition: &Arc<WorkflowDefinition>,
        case: &CaseRef,
        snapshot: Option<&Snapshot>,
        span: &Span,
    ) -> Result<WorkflowView, Failure>;
}

/// The projector in the caller's own process.
pub struct Direct;

#[async_trait]
impl Projector for Direct {
    async fn project(
        &self,
        definition: &Arc<WorkflowDefinition>,
        case: &CaseRef,
        snapshot: Option<&Snapshot>,
        _: &Span,
    ) -> Result<WorkflowView, Failure> {
        Ok(definition.project(case, snapshot))
    }
}
