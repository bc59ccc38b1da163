//! `CheckService`.

use casework_proto::check_result::Verdict;
use casework_proto::check_service_server::{CheckService, CheckServiceServer, SERVICE_NAME};
use casework_proto::{self as pb, MAX_MESSAGE_BYTES};
use casework_service::Failure;
use casework_service::definitions::{self, DefinitionCache};
use casework_service::peers::RequireToken;
use casework_service::trace::{Span, SpanKind};
use casework_wire::{parsed, refusal, snapshot};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status};

use crate::{Candidate, Checks, Direct, Passed};

pub const SERVICES: &[&str] = &[SERVICE_NAME];

struct Service {
    checks: Direct,
    definitions: DefinitionCache<String>,
}

pub fn routes(checks: Direct, guard: RequireToken) -> Routes {
    let service = CheckServiceServer::new(Service { checks, definitions: definitions::cache() });
    Routes::new(InterceptedService::new(service.max_decoding_message_size(MAX_MESSAGE_BYTES), guard))
}

#[tonic::async_trait]
impl CheckService for Service {
    async fn check(&self, request: Request<pb::CheckRequest>) -> Result<Response<pb::CheckResponse>, Status> {
        let mut results = Vec::new();
        for item in request.into_inner().items {
            let span = Span::remote(&item.traceparent).child("casework.v1.CheckService/Check", SpanKind::Server);
            let verdict = match self.check_one(item, &span).await.inspect_err(|failure| span.fail(failure)) {
                Ok(verdict) => verdict,
                Err(Failure::Refused(refused)) => Verdict::Refusal(refusal::to_wire(&refused)),
                Err(failure) => Verdict::Error(failure.to_string()),
            };
            results.push(pb::CheckResult { verdict: Some(verdict) });
        }
        Ok(Response::new(pb::CheckResponse { results }))
    }

    async fn ask_hooks(&self, request: Request<pb::AskHooksRequest>) -> Result<Response<pb::AskHooksResponse>, Status> {
        let span = Span::serving("casework.v1.CheckService/AskHooks", request.metadata());
        let asked = self.checks.hooks.ask(&request.into_inner().call.unwrap_or_default(), &span).await;
        // This status tells the executor that the replica is well, so that it doesn't ask the hook again through another.
        let errors = asked.map_err(|failure| Status::failed_precondition(failure.to_string()))?;
        Ok(Response::new(pb::AskHooksResponse { errors: errors.into_iter().map(refusal::field_to_wire).collect() }))
    }
}

impl Service {
    async fn check_one(&self, item: pb::CheckItem, span: &Span) -> Result<Verdict, Failure> {
        let case = item.case.unwrap_or_default();
        let Some(definition) = &definitions::resolve(&self.definitions, &case)? else {
            return Ok(Verdict::DefinitionMissing(true));
        };
        let ((case, snapshot), command) = (&snapshot::from_wire(&case)?, &parsed(item.command.as_ref(), "command")?);
        let passed =
            self.checks.check(Candidate { definition, case, snapshot: snapshot.as_ref(), command }, span).await?;
        Ok(Verdict::PassedWithHooks(passed == Passed::PendingHooks))
    }
}
