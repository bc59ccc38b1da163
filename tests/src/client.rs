//! The generated clients with one caller's credentials, and short forms of the calls that most tests make.

use casework_proto as pb;
use casework_service::client::{Connection, connect, encode_act_as};
use serde_json::Value;
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status};

use crate::eventually;

#[derive(Clone)]
pub struct Client {
    connection: Connection,
    headers: Headers,
}

#[derive(Clone, Default)]
pub struct Headers(Vec<(&'static str, MetadataValue<Ascii>)>);

/// Reads the refusal out of a call's result.
pub trait Refused {
    fn refusal(self) -> pb::Refusal;

    /// The refusal's reason, or its code where it has none.
    fn why(self) -> String
    where
        Self: Sized,
    {
        let pb::Refusal { code, reason, .. } = self.refusal();
        if reason.is_empty() { code } else { reason }
    }
}

impl<T: std::fmt::Debug> Refused for Result<T, Status> {
    #[track_caller]
    fn refusal(self) -> pb::Refusal {
        let status = self.expect_err("the call should be refused");
        casework_wire::refusal::from_status(&status).unwrap_or_else(|| panic!("an error and not a refusal: {status:?}"))
    }
}

pub fn json_in(value: &Value) -> Option<pb::Json> {
    casework_wire::json_of(value)
}

/// Null where the field is not set.
pub fn json_out(json: &Option<pb::Json>) -> Value {
    json.as_ref().map(|json| serde_json::from_str(&json.text).unwrap()).unwrap_or_default()
}

/// A protobuf duration, ready for a field.
pub fn seconds<Duration: TryFrom<std::time::Duration>>(seconds: f64) -> Option<Duration> {
    std::time::Duration::from_secs_f64(seconds).try_into().ok()
}

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        self.0.iter().for_each(|(name, value)| drop(request.metadata_mut().insert(*name, value.clone())));
        Ok(request)
    }
}

macro_rules! stubs {
    ($($method:ident: $module:ident::$client:ident),* $(,)?) => {
        $(pub fn $method(&self) -> pb::$module::$client<InterceptedService<Connection, Headers>> {
            pb::$module::$client::with_interceptor(self.connection.clone(), self.headers.clone())
        })*
    };
}

impl Client {
    pub fn new(url: &str) -> Self {
        Self::over(connect(url, None).unwrap())
    }

    pub fn over(connection: Connection) -> Self {
        Self { connection, headers: Headers::default() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.0.push((name, value.parse().unwrap()));
        client
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn acting_as(&self, subject: &str, groups: &[&str]) -> Self {
        self.with_header(pb::ACT_AS_HEADER, &encode_act_as(subject, groups))
    }

    pub(crate) fn channel(&self) -> InterceptedService<Connection, Headers> {
        InterceptedService::new(self.connection.clone(), self.headers.clone())
    }

    stubs! {
        workflows: workflow_service_client::WorkflowServiceClient,
        cases: case_service_client::CaseServiceClient,
        tasks: task_service_client::TaskServiceClient,
        proposals: proposal_service_client::ProposalServiceClient,
        jobs: job_service_client::JobServiceClient,
        events: event_service_client::EventServiceClient,
        identity: identity_service_client::IdentityServiceClient,
        projector: projector_service_client::ProjectorServiceClient,
    }

    /// Returns the version.
    pub async fn publish(&self, definition: &Value) -> u32 {
        let request = pb::PublishWorkflowRequest { definition: json_in(definition), validate_only: false };
        self.workflows().publish_workflow(request).await.unwrap().into_inner().workflow.unwrap().version
    }

    /// Returns the case's id.
    pub async fn start(&self, workflow: &str, input: Value) -> String {
        let request =
            pb::StartCaseRequest { workflow_id: workflow.into(), input: json_in(&input), ..Default::default() };
        self.cases().start_case(request).await.unwrap().into_inner().case_id
    }

    /// Publishes a definition and starts a case of it.
    pub async fn run(&self, definition: &Value, input: Value) -> String {
        self.publish(definition).await;
        self.start(definition["id"].as_str().unwrap(), input).await
    }

    pub async fn try_case(&self, case_id: &str) -> Result<pb::GetCaseResponse, Status> {
        self.cases()
            .get_case(pb::GetCaseRequest { case_id: case_id.into(), ..Default::default() })
            .await
            .map(Response::into_inner)
    }

    pub async fn view(&self, case_id: &str) -> pb::View {
        self.try_case(case_id).await.unwrap().view.unwrap()
    }

    pub async fn context(&self, case_id: &str) -> Value {
        json_out(&self.try_case(case_id).await.unwrap().context)
    }

    /// The ids of the case's obligations.
    pub async fn owed(&self, case_id: &str) -> Vec<String> {
        self.view(case_id).await.obligations.into_iter().map(|obligation| obligation.id).collect()
    }

    /// Waits until the case owes exactly these.
    pub async fn until_owed(&self, case_id: &str, ids: &[&str]) {
        eventually(&format!("the case to owe {ids:?}"), async || (self.owed(case_id).await == ids).then_some(())).await;
    }

    /// Waits for the case to end, and returns its end node's outcome.
    pub async fn outcome(&self, case_id: &str) -> String {
        let request = pb::GetCaseRequest { case_id: case_id.into(), revision: 0, wait: seconds(90.0) };
        let view = self.cases().get_case(request).await.unwrap().into_inner().view.unwrap();
        view.outcome.as_ref().unwrap_or_else(|| panic!("the case did not end: {view:#?}")).outcome().to_owned()
    }

    pub async fn history(&self, case_id: &str) -> Vec<pb::HistoryEntry> {
        let (mut entries, mut request) =
            (Vec::new(), pb::ListHistoryRequest { case_id: case_id.into(), ..Default::default() });
        loop {
            let page = self.cases().list_history(request.clone()).await.unwrap().into_inner();
            entries.extend(page.entries);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return entries;
            }
        }
    }

    /// What `verify` has against the case.
    pub async fn differences(&self, case_id: &str) -> Vec<String> {
        self.cases()
            .verify_case(pb::VerifyCaseRequest { case_id: case_id.into() })
            .await
            .unwrap()
            .into_inner()
            .differences
    }

    /// The tasks that the caller may answer, of one case or, with an empty id, of all.
    pub async fn inbox(&self, case_id: &str) -> Vec<pb::Task> {
        let request = pb::ListTasksRequest { case_id: case_id.into(), page_size: 1000, ..Default::default() };
        self.tasks().list_tasks(request).await.unwrap().into_inner().tasks
    }

    /// Waits for the case to have a task at this node.
    pub async fn task(&self, case_id: &str, node: &str) -> pb::Task {
        eventually(&format!("a task at '{node}'"), async || {
            self.inbox(case_id).await.into_iter().find(|task| task.node_id == node)
        })
        .await
    }

    pub async fn answer(&self, task: &pb::Task, values: Value) -> Result<pb::AnswerTaskResponse, Status> {
        let request = pb::AnswerTaskRequest {
            task_id: task.id.clone(),
            etag: task.etag.clone(),
            values: json_in(&values),
            ..Default::default()
        };
        self.tasks().answer_task(request).await.map(Response::into_inner)
    }

    pub async fn patch(&self, case_id: &str, data: Value) -> Result<pb::PatchCaseResponse, Status> {
        let request = pb::PatchCaseRequest { case_id: case_id.into(), data: json_in(&data), ..Default::default() };
        self.cases().patch_case(request).await.map(Response::into_inner)
    }

    pub async fn cancel(&self, case_id: &str) -> Result<pb::CancelCaseResponse, Status> {
        self.cases()
            .cancel_case(pb::CancelCaseRequest { case_id: case_id.into(), ..Default::default() })
            .await
            .map(Response::into_inner)
    }

    /// Resolves the case's first incident, once it has one. Outputs go with [`pb::Resolution::Supply`].
    pub async fn resolve(
        &self,
        case_id: &str,
        how: pb::Resolution,
        outputs: Option<Value>,
    ) -> Result<pb::ResolveIncidentResponse, Status> {
        let is_incident = |question: &pb::Interaction| question.kind() == pb::InteractionKind::Incident;
        let question =
            eventually("an incident", async || self.view(case_id).await.blocking_interaction.filter(is_incident)).await;
        let (incident_id, outputs) = (question.obligation_id, outputs.as_ref().and_then(json_in));
        let request = pb::ResolveIncidentRequest {
            case_id: case_id.into(),
            incident_id,
            resolution: how.into(),
            outputs,
            ..Default::default()
        };
        self.cases().resolve_incident(request).await.map(Response::into_inner)
    }

    /// Leases up to `most` jobs for `lease` seconds, waiting up to `wait` seconds.
    pub async fn lease(&self, job_type: &str, most: u32, wait: f64, lease: f64) -> Vec<pb::Job> {
        let request = pb::LeaseJobsRequest {
            r#type: job_type.into(),
            max_jobs: most,
            wait: seconds(wait),
            lease: seconds(lease),
        };
        self.jobs().lease_jobs(request).await.unwrap().into_inner().jobs
    }

    /// Waits for one job, and leases it for longer than any test runs.
    pub async fn job(&self, job_type: &str) -> pb::Job {
        self.lease(job_type, 1, 90.0, 600.0)
            .await
            .pop()
            .unwrap_or_else(|| panic!("no job of the type '{job_type}' came"))
    }

    pub async fn complete(&self, job: &pb::Job, output: Value) -> Result<pb::CompleteJobResponse, Status> {
        self.jobs()
            .complete_job(pb::CompleteJobRequest { token: job.token.clone(), output: json_in(&output) })
            .await
            .map(Response::into_inner)
    }

    pub async fn fail(&self, job: &pb::Job, error: &str) -> Result<pb::FailJobResponse, Status> {
        self.jobs()
            .fail_job(pb::FailJobRequest { token: job.token.clone(), error: error.into(), no_retry: false })
            .await
            .map(Response::into_inner)
    }

    /// Waits for one job and completes it.
    pub async fn work(&self, job_type: &str, output: Value) -> pb::Job {
        let job = self.job(job_type).await;
        self.complete(&job, output).await.unwrap();
        job
    }

    pub async fn send(&self, event: Value) -> Result<pb::SendEventResponse, Status> {
        self.events()
            .send_event(pb::SendEventRequest { event: json_in(&event), event_id: String::new() })
            .await
            .map(Response::into_inner)
    }
}
