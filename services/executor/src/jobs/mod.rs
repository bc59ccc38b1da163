//! Jobs: leasing them to workers, and taking their results exactly once.

mod dispatch;
mod worker;

use std::sync::Arc;

use casework_core::case::{CaseRef, Fact, Input, Serial, Status};
use casework_core::definition::NodeConfig;
use casework_core::refusal::{Reason, Refusal};
use casework_proto as pb;
use casework_service::Failure;
use casework_service::trace::Span;
use casework_wire::{json_of, time};

pub use self::dispatch::Dispatch;
pub use self::worker::{Demand, Worker};
use crate::auth::Actor;
use crate::case::Case;
use crate::engine::Engine;
use crate::ids::Token;
use crate::pipeline::{Applied, Report, Source};
use crate::store::{self, Entry, Lease};

/// A job under a lease, with a revision of its case in which this attempt is open.
pub struct Leased {
    case: Arc<Case>,
    job: Serial,
    lease: Lease,
    trace: String,
}

impl Leased {
    pub fn to_wire(&self) -> Option<pb::Job> {
        let Self { case, job, lease, trace } = self;
        let owed = case.state.owed(*job)?;
        let (Status::Job { action_type, attempts, inputs }, NodeConfig::Action(action)) =
            (&owed.status, &case.definition.node(&owed.node)?.config)
        else {
            return None;
        };
        let token = Token {
            lease: lease.number,
            job: *job,
            attempt: attempts.begun,
            revision: case.revision,
            case_id: case.name().id.clone(),
        };
        Some(pb::Job {
            token: token.to_string(),
            r#type: action_type.to_string(),
            case_id: case.name().id.to_string(),
            workflow_id: case.identity.workflow.to_string(),
            node_id: owed.node.to_string(),
            obligation_id: owed.obligation.to_string(),
            inputs: json_of(inputs),
            config: Some(action.config_text.as_str().into()),
            attempt: attempts.begun,
            idempotency_key: case.identity.idempotency_key(*job),
            lease_expire_time: Some(time::to_wire(store::time(lease.ends_at))),
            traceparent: trace.clone(),
        })
    }
}

/// Whether this attempt at this job is open in the case.
fn is_open(case: &Case, job: Serial, attempt: u32) -> bool {
    case.state
        .owed(job)
        .is_some_and(|owed| matches!(owed.status, Status::Job { attempts, .. } if attempts.begun == attempt))
}

impl Engine {
    /// Applies a worker's result. One that was applied before gets its first reply.
    pub fn report(
        self: &Arc<Self>,
        worker: &Arc<Actor>,
        token: Token,
        fact: Fact,
        span: Span,
    ) -> impl Future<Output = Result<Applied, Failure>> + use<> {
        let (engine, case) = (self.clone(), CaseRef::new(worker.tenant.clone(), token.case_id.clone()));
        let source = Source::Lease { number: token.lease, worker: Some(worker.clone()) };
        let is_failure = matches!(fact, Fact::JobFailed { .. });
        let applied = self.apply(Report { case: case.clone(), fact, source, span });
        async move {
            match applied.await {
                Err(lost @ Failure::Refused(Refusal::InvalidState { reason: Reason::LeaseLost, .. })) => {
                    Box::pin(engine.first_reply(&case, &token, is_failure)).await?.ok_or(lost)
                }
                verdict => verdict,
            }
        }
    }

    /// A completion after a failure, or the other way round, is no repeat, and must not be told that it was applied.
    async fn first_reply(&self, case: &CaseRef, token: &Token, is_failure: bool) -> Result<Option<Applied>, Failure> {
        let Some(case) = self.load(case).await? else { return Ok(None) };
        let is_first = |entry: &&Entry| match &entry.input {
            Input::Fact(fact @ Fact::JobFailed { .. }) => is_failure && fact.target() == token.job,
            Input::Fact(fact @ (Fact::JobCompleted { .. } | Fact::Unappliable { .. })) => {
                !is_failure && fact.target() == token.job
            }
            _ => false,
        };
        Ok(self
            .store
            .reported_under(&case.identity, token.revision, token.lease)
            .await?
            .iter()
            .find(is_first)
            .map(Applied::of))
    }
}
