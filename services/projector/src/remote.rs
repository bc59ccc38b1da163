//! The projector over gRPC. Concurrent projections share one call.

use std::sync::Arc;

use async_trait::async_trait;
use casework_core::case::{CaseRef, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_core::view::WorkflowView;
use casework_proto::project_result::Result as Projected;
use casework_proto::projector_service_client::ProjectorServiceClient;
use casework_proto::{MAX_MESSAGE_BYTES, ProjectItem, ProjectRequest, ProjectResult};
use casework_service::Failure;
use casework_service::batch::Batcher;
use casework_service::peers::Replicas;
use casework_service::trace::Span;
use casework_wire::{snapshot, view};

use crate::Projector;

pub struct Remote {
    batches: Batcher<(ProjectItem, Span), ProjectResult>,
}

impl Remote {
    pub fn new(replicas: Arc<Replicas>) -> Self {
        let batches = replicas.batched("project", async |channel, items: tonic::Request<Vec<ProjectItem>>| {
            let mut projector = ProjectorServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok(projector.project(items.map(|items| ProjectRequest { items })).await?.map(|reply| reply.results))
        });
        Self { batches }
    }
}

#[async_trait]
impl Projector for Remote {
    async fn project(
        &self,
        definition: &Arc<WorkflowDefinition>,
        case: &CaseRef,
        snapshot: Option<&Snapshot>,
        span: &Span,
    ) -> Result<WorkflowView, Failure> {
        for with_text in [false, true] {
            let mut item = snapshot::to_wire(definition, case, snapshot);
            if with_text {
                snapshot::attach_definition(&mut item, definition);
            }
            let bytes = prost::Message::encoded_len(&item);
            let item = ProjectItem { case: Some(item), traceparent: span.traceparent() };
            match self.batches.call((item, span.clone()), bytes).await?.result {
                Some(Projected::View(projected)) => return Ok(view::from_wire(case.tenant.clone(), projected)?),
                Some(Projected::Error(error)) => {
                    return Err(Failure::Unavailable(format!("the projector refused: {error}")));
                }
                Some(Projected::DefinitionMissing(_)) | None => {}
            }
        }
        Err(Failure::Internal("the projector gave no view".into()))
    }
}
