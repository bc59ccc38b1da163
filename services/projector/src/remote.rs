//! The projector over gRPC. Concurrent projections share one call.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use casework_core::case::{CaseRef, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_core::view::WorkflowView;
use casework_proto::project_result::Result as Projected;
use casework_proto::projector_service_client::ProjectorServiceClient;
use casework_proto::{MAX_MESSAGE_BYTES, ProjectItem, ProjectRequest};
use casework_service::Failure;
use casework_service::batch::Batcher;
use casework_service::peers::Replicas;
use casework_service::trace::Span;
use casework_wire::{snapshot, view};

use crate::Projector;

const DEADLINE: Duration = Duration::from_secs(2);
const CALLS_IN_FLIGHT: usize = 2;

pub struct Remote {
    batches: Batcher<(ProjectItem, Span), Option<Projected>>,
}

impl Remote {
    pub fn new(replicas: Arc<Replicas>) -> Self {
        Self { batches: Batcher::spawn("project", CALLS_IN_FLIGHT, move |items| send(replicas.clone(), items)) }
    }
}

async fn send(
    replicas: Arc<Replicas>,
    items: Vec<(ProjectItem, Span)>,
) -> Result<Vec<Result<Option<Projected>, Failure>>, Failure> {
    let (items, spans): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    let span = Span::batch("project batch", &spans);
    let call = |channel| {
        let request = span.request(ProjectRequest { items: items.clone() });
        async {
            ProjectorServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES).project(request).await
        }
    };
    Ok(replicas.call(DEADLINE, call).await?.results.into_iter().map(|projected| Ok(projected.result)).collect())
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
            match self.batches.call((item, span.clone()), bytes).await? {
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
