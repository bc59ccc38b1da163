//! `ProjectorService`.

use casework_proto::project_result::Result as Projected;
use casework_proto::projector_service_server::{ProjectorService, ProjectorServiceServer, SERVICE_NAME};
use casework_proto::{self as pb, MAX_MESSAGE_BYTES};
use casework_service::definitions::{self, DefinitionCache};
use casework_service::peers::RequireToken;
use casework_service::trace::{Span, SpanKind};
use casework_wire::{Malformed, snapshot, view};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status};

use crate::explore::Explorer;

pub const SERVICES: &[&str] = &[SERVICE_NAME];

struct Service {
    definitions: DefinitionCache<String>,
    explorer: Explorer,
}

pub fn routes(guard: RequireToken) -> Routes {
    let service =
        ProjectorServiceServer::new(Service { definitions: definitions::cache(), explorer: Explorer::default() });
    Routes::new(InterceptedService::new(service.max_decoding_message_size(MAX_MESSAGE_BYTES), guard))
}

#[tonic::async_trait]
impl ProjectorService for Service {
    async fn project(&self, request: Request<pb::ProjectRequest>) -> Result<Response<pb::ProjectResponse>, Status> {
        let project = |item: pb::ProjectItem| {
            let _span = Span::remote(&item.traceparent).child("casework.v1.ProjectorService/Project", SpanKind::Server);
            let projected = self.project_one(&item.case.unwrap_or_default());
            pb::ProjectResult { result: Some(projected.unwrap_or_else(|error| Projected::Error(error.to_string()))) }
        };
        Ok(Response::new(pb::ProjectResponse {
            results: request.into_inner().items.into_iter().map(project).collect(),
        }))
    }

    async fn explore(&self, request: Request<pb::ExploreRequest>) -> Result<Response<pb::ExploreResponse>, Status> {
        Ok(Response::new(self.explorer.explore(request.into_inner()).await?))
    }
}

impl Service {
    fn project_one(&self, case: &pb::CaseSnapshot) -> Result<Projected, Malformed> {
        let Some(definition) = definitions::resolve(&self.definitions, case)? else {
            return Ok(Projected::DefinitionMissing(true));
        };
        let (case, snapshot) = snapshot::from_wire(case)?;
        Ok(Projected::View(view::to_wire(&definition.project(&case, snapshot.as_ref()), view::NO_IDS)))
    }
}
