//! The public gRPC services. Each handler reads its request, asks the engine, and writes a reply for the caller's eyes.

mod bulk;
mod cases;
mod commands;
mod events;
mod jobs;
mod paging;
mod request;
mod search;
mod streams;
mod tasks;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use casework_core::case::CaseRef;
use casework_core::refusal::Refusal;
use casework_proto::{self as pb, MAX_MESSAGE_BYTES};
use casework_service::trace::Span;
use casework_service::{Failure, metrics};
use futures::stream::BoxStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::auth::{Actor, Sight, policy};
use crate::case::Case;
use crate::engine::Engine;

type Replies<Message> = BoxStream<'static, Result<Message, Status>>;

/// A call that has passed step 1 of the write path.
#[derive(Clone)]
struct Call {
    engine: Arc<Engine>,
    actor: Arc<Actor>,
    span: Span,
}

#[derive(PartialEq)]
enum Access {
    Reads,
    Writes,
}

struct Api(Arc<Engine>);

/// Implements each service by its table of methods, so that none can be reached without passing [`Api::serve`].
macro_rules! services {
    ($($module:ident::{$service:ident, $server:ident} {
        $([$stream:ident of $item:ident])*
        $($access:ident $rpc:ident $method:ident($request:ty) -> $reply:ty = $handler:path;)*
    })*) => {
        $(#[tonic::async_trait]
        impl pb::$module::$service for Api {
            $(type $stream = Replies<pb::$item>;)*
            $(async fn $method(&self, request: Request<$request>) -> Result<Response<$reply>, Status> {
                let name = concat!("casework.v1.", stringify!($service), "/", stringify!($rpc));
                self.serve(name, Access::$access, request, $handler).await
            })*
        })*

        /// The full names of the public services.
        pub const SERVICES: &[&str] = &[$(pb::$module::SERVICE_NAME),*];

        pub fn routes(engine: &Arc<Engine>) -> Routes {
            Routes::default()$(.add_service(pb::$module::$server::new(Api(engine.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES)))*
        }
    };
}

services! {
    workflow_service_server::{WorkflowService, WorkflowServiceServer} {
        Writes PublishWorkflow publish_workflow(pb::PublishWorkflowRequest) -> pb::PublishWorkflowResponse = workflows::publish;
        Reads GetWorkflow get_workflow(pb::GetWorkflowRequest) -> pb::GetWorkflowResponse = workflows::get;
        Reads ListWorkflows list_workflows(pb::ListWorkflowsRequest) -> pb::ListWorkflowsResponse = workflows::list;
    }
    case_service_server::{CaseService, CaseServiceServer} {
        [WatchCaseStream of WatchCaseResponse]
        [StreamChangesStream of StreamChangesResponse]
        Writes StartCase start_case(pb::StartCaseRequest) -> pb::StartCaseResponse = commands::start;
        Reads GetCase get_case(pb::GetCaseRequest) -> pb::GetCaseResponse = cases::get;
        Reads ListCases list_cases(pb::ListCasesRequest) -> pb::ListCasesResponse = search::list;
        Reads ListHistory list_history(pb::ListHistoryRequest) -> pb::ListHistoryResponse = cases::history;
        Reads WatchCase watch_case(pb::WatchCaseRequest) -> Self::WatchCaseStream = streams::watch;
        Writes PatchCase patch_case(pb::PatchCaseRequest) -> pb::PatchCaseResponse = commands::patch;
        Writes CancelCase cancel_case(pb::CancelCaseRequest) -> pb::CancelCaseResponse = commands::cancel;
        Writes ResolveIncident resolve_incident(pb::ResolveIncidentRequest) -> pb::ResolveIncidentResponse = commands::resolve;
        Writes MigrateCase migrate_case(pb::MigrateCaseRequest) -> pb::MigrateCaseResponse = commands::migrate;
        Writes BulkUpdateCases bulk_update_cases(pb::BulkUpdateCasesRequest) -> pb::BulkUpdateCasesResponse = bulk::update;
        Reads VerifyCase verify_case(pb::VerifyCaseRequest) -> pb::VerifyCaseResponse = cases::verify;
        Writes PurgeCase purge_case(pb::PurgeCaseRequest) -> pb::PurgeCaseResponse = cases::purge;
        Reads ListPurges list_purges(pb::ListPurgesRequest) -> pb::ListPurgesResponse = cases::purges;
        Reads StreamChanges stream_changes(pb::StreamChangesRequest) -> Self::StreamChangesStream = streams::changes;
    }
    task_service_server::{TaskService, TaskServiceServer} {
        Reads ListTasks list_tasks(pb::ListTasksRequest) -> pb::ListTasksResponse = tasks::list;
        Reads GetTask get_task(pb::GetTaskRequest) -> pb::GetTaskResponse = tasks::get;
        Writes AnswerTask answer_task(pb::AnswerTaskRequest) -> pb::AnswerTaskResponse = commands::answer;
        Writes ClaimTask claim_task(pb::ClaimTaskRequest) -> pb::ClaimTaskResponse = commands::claim;
        Writes ReleaseTask release_task(pb::ReleaseTaskRequest) -> pb::ReleaseTaskResponse = commands::release;
        Writes AssignTask assign_task(pb::AssignTaskRequest) -> pb::AssignTaskResponse = commands::assign;
    }
    proposal_service_server::{ProposalService, ProposalServiceServer} {
        Writes ProposeAnswer propose_answer(pb::ProposeAnswerRequest) -> pb::ProposeAnswerResponse = commands::propose_answer;
        Writes ProposePatch propose_patch(pb::ProposePatchRequest) -> pb::ProposePatchResponse = commands::propose_patch;
        Writes AcceptProposal accept_proposal(pb::AcceptProposalRequest) -> pb::AcceptProposalResponse = commands::accept;
        Writes DeclineProposal decline_proposal(pb::DeclineProposalRequest) -> pb::DeclineProposalResponse = commands::decline;
        Writes WithdrawProposal withdraw_proposal(pb::WithdrawProposalRequest) -> pb::WithdrawProposalResponse = commands::withdraw;
    }
    job_service_server::{JobService, JobServiceServer} {
        [WorkJobsStream of WorkJobsResponse]
        Writes LeaseJobs lease_jobs(pb::LeaseJobsRequest) -> pb::LeaseJobsResponse = jobs::lease;
        Writes CompleteJob complete_job(pb::CompleteJobRequest) -> pb::CompleteJobResponse = jobs::complete;
        Writes FailJob fail_job(pb::FailJobRequest) -> pb::FailJobResponse = jobs::fail;
        Writes ReportJobs report_jobs(pb::ReportJobsRequest) -> pb::ReportJobsResponse = jobs::report;
        Writes RenewLeases renew_leases(pb::RenewLeasesRequest) -> pb::RenewLeasesResponse = jobs::renew;
        Writes WorkJobs work_jobs(Streaming<pb::WorkJobsRequest>) -> Self::WorkJobsStream = jobs::work;
        Writes HoldJobs hold_jobs(pb::HoldJobsRequest) -> pb::HoldJobsResponse = jobs::hold;
        Reads ListJobTypes list_job_types(pb::ListJobTypesRequest) -> pb::ListJobTypesResponse = jobs::types;
    }
    event_service_server::{EventService, EventServiceServer} {
        Writes SendEvent send_event(pb::SendEventRequest) -> pb::SendEventResponse = events::send;
    }
    identity_service_server::{IdentityService, IdentityServiceServer} {
        Reads GetCaller get_caller(pb::GetCallerRequest) -> pb::GetCallerResponse = caller;
    }
}

impl Api {
    async fn serve<Asked, Reply, Handled>(
        &self,
        method: &'static str,
        access: Access,
        request: Request<Asked>,
        handler: impl FnOnce(Call, Asked) -> Handled,
    ) -> Result<Response<Reply>, Status>
    where
        Handled: Future<Output = Result<Reply, Failure>>,
    {
        let (metadata, _, asked) = request.into_parts();
        let span = Span::serving(method, &metadata);
        let served = async {
            let actor = self.0.auth.authenticate(&metadata).await?;
            if actor.read_only && access == Access::Writes {
                return Err(Refusal::Forbidden("a hook's token can only read".into()).into());
            }
            span.set("casework.tenant", || actor.tenant.clone());
            handler(Call { engine: self.0.clone(), actor, span: span.clone() }, asked).await
        };
        served.await.map(Response::new).map_err(|failure| noted(&span, failure).into())
    }
}

/// Counts and traces a failure on its way to the caller.
fn noted(span: &Span, failure: Failure) -> Failure {
    span.fail(&failure);
    if let Failure::Refused(refusal) = &failure {
        metrics::refusal(refusal.code());
    }
    failure
}

impl Call {
    fn case_ref(&self, id: &str) -> Result<CaseRef, Refusal> {
        request::is_id(id).then(|| CaseRef::new(self.actor.tenant.clone(), id)).ok_or_else(policy::no_case)
    }

    /// A case that the caller may see at least some of.
    async fn visible(&self, id: &str) -> Result<(Arc<Case>, Sight), Failure> {
        self.span.set("casework.case.id", || id.chars().take(200).collect::<String>());
        self.seeing(self.engine.load(&self.case_ref(id)?).await?)
    }

    fn seeing(&self, case: Option<Arc<Case>>) -> Result<(Arc<Case>, Sight), Failure> {
        let seen = case.map(|case| (Sight::of(&self.actor, &case), case)).filter(|(sight, _)| !sight.is_blind());
        Ok(seen.map(|(sight, case)| (case, sight)).ok_or_else(policy::no_case)?)
    }

    /// The view of a case now, as far as the caller sees it.
    async fn view(&self, case: &Case, sight: &Sight) -> Result<Option<pb::View>, Failure> {
        Ok(Some(sight.view(case, &*self.engine.view(case, self.engine.store.clock.now(), &self.span).await?)))
    }

    /// Resolves when a stream must end: the service is stopping, or the caller's token has expired.
    async fn ended(&self) -> Failure {
        let left =
            self.actor.expires.map(|expires| (expires - jiff::Timestamp::now().as_second()).try_into().unwrap_or(0));
        match tokio::time::timeout(left.map_or(Duration::MAX, Duration::from_secs), self.engine.stopping.cancelled())
            .await
        {
            Ok(()) => Failure::Unavailable("the server is stopping; connect again".into()),
            Err(_) => Refusal::Unauthenticated("the token has expired".into()).into(),
        }
    }
}

async fn caller(call: Call, _: pb::GetCallerRequest) -> Result<pb::GetCallerResponse, Failure> {
    Ok(pb::GetCallerResponse { actor: Some(call.actor.to_wire()), authenticated: call.engine.auth.is_required() })
}
