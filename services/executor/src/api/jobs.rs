//! `JobService`.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use async_stream::try_stream;
use casework_core::case::Fact;
use casework_core::decide::lease_lost;
use casework_core::refusal::Refusal;
use casework_proto::{self as pb, job_result};
use casework_service::Failure;
use casework_service::trace::{Span, SpanKind};
use casework_wire::time;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tonic::Streaming;

use super::request::Fields;
use super::{Call, Replies, noted};
use crate::auth::Role;
use crate::ids::Token;
use crate::jobs::{Demand, Worker};
use crate::pipeline::Applied;
use crate::signals::Signal;
use crate::store::{self, MAX_LEASE};

const MAX_BATCH: usize = 1000;
const DEFAULT_LEASE: Duration = Duration::from_secs(30);

pub async fn lease(call: Call, request: pb::LeaseJobsRequest) -> Result<pb::LeaseJobsResponse, Failure> {
    let (demand, wait) = call.demand(request)?;
    Ok(pb::LeaseJobsResponse { jobs: Worker::new(&call.engine, demand).poll(wait).await? })
}

pub async fn complete(call: Call, request: pb::CompleteJobRequest) -> Result<pb::CompleteJobResponse, Failure> {
    let result = job_result::Result::Output(request.output.unwrap_or_default());
    let Applied { revision, rejection } = call.submit(&request.token, Some(result), call.span.clone())?.await?;
    Ok(pb::CompleteJobResponse { revision, rejection: rejection.unwrap_or_default() })
}

pub async fn fail(call: Call, request: pb::FailJobRequest) -> Result<pb::FailJobResponse, Failure> {
    let result = job_result::Result::Failure(pb::JobFailure { error: request.error, no_retry: request.no_retry });
    Ok(pb::FailJobResponse { revision: call.submit(&request.token, Some(result), call.span.clone())?.await?.revision })
}

pub async fn report(call: Call, request: pb::ReportJobsRequest) -> Result<pb::ReportJobsResponse, Failure> {
    call.actor.require_some(Role::Worker)?;
    Ok(pb::ReportJobsResponse { receipts: join_all(call.receipts(request.results)?).await })
}

pub async fn work(
    call: Call,
    mut requests: Streaming<pb::WorkJobsRequest>,
) -> Result<Replies<pb::WorkJobsResponse>, Failure> {
    call.actor.require_some(Role::Worker)?;
    Ok(call.clone().stream(try_stream! {
        let Ok(Some(first)) = requests.message().await else { return };
        let (demand, _) = call.demand(first.subscribe.unwrap_or_default())?;
        let mut worker = Worker::new(&call.engine, demand);
        let mut receipts: FuturesUnordered<_> = call.receipts(first.results)?.into_iter().collect();
        loop {
            let mut reply = pb::WorkJobsResponse::default();
            let request = tokio::select! {
                // A worker that doesn't read its receipts is not read from either.
                request = requests.next(), if receipts.len() < MAX_BATCH => request.and_then(Result::ok),
                jobs = worker.next() => {
                    reply.jobs = jobs;
                    Some(Default::default())
                }
                Some(receipt) = receipts.next() => {
                    reply.receipts.push(receipt);
                    Some(Default::default())
                }
            };
            let Some(pb::WorkJobsRequest { results, .. }) = request else { break };
            worker.make_room(results.len());
            receipts.extend(call.receipts(results)?);
            // The commit that opened these jobs may also have taken results, whose receipts can share their message.
            if !reply.jobs.is_empty() && !receipts.is_empty() {
                tokio::task::yield_now().await;
            }
            reply.receipts.extend(std::iter::from_fn(|| receipts.next().now_or_never().flatten()));
            if !reply.jobs.is_empty() || !reply.receipts.is_empty() {
                yield reply;
            }
        }
        drop(worker);
        yield pb::WorkJobsResponse { jobs: Vec::new(), receipts: receipts.collect().await };
    }))
}

pub async fn renew(call: Call, request: pb::RenewLeasesRequest) -> Result<pb::RenewLeasesResponse, Failure> {
    call.actor.require_some(Role::Worker)?;
    let mut fields = Fields::default();
    let ends_at = call.engine.store.clock.micros() + lease_length(&mut fields, request.lease).as_micros() as i64;
    fields.finish().and(within_batch("tokens", request.tokens.len()))?;
    let tokens: Vec<Option<Token>> = request.tokens.iter().map(|token| token.parse().ok()).collect();
    let held: Vec<_> = tokens.iter().flatten().map(|token| (&*token.case_id, token.job.0, token.lease)).collect();
    let renewed = call.engine.store.renew(&call.actor.tenant, &held, ends_at).await?;
    let renewed: HashSet<_> =
        renewed.iter().map(|(case_id, job, lease)| (case_id.as_str(), *job as u32, *lease)).collect();
    let is_lost = |token: &Option<Token>| {
        !token.as_ref().is_some_and(|token| renewed.contains(&(&*token.case_id, token.job.0, token.lease)))
    };
    let lost_tokens =
        request.tokens.into_iter().zip(&tokens).filter(|(_, token)| is_lost(token)).map(|(text, _)| text).collect();
    Ok(pb::RenewLeasesResponse { lost_tokens, lease_expire_time: Some(time::to_wire(store::time(ends_at))) })
}

pub async fn hold(call: Call, request: pb::HoldJobsRequest) -> Result<pb::HoldJobsResponse, Failure> {
    // A job type is shared by every workflow of the tenant.
    call.actor.require_unscoped(Role::Operator)?;
    let mut fields = Fields::default();
    let (job_type, reason) = (fields.id("type", request.r#type), fields.prose("reason", request.reason));
    fields.finish()?;
    let Call { engine, actor, .. } = &call;
    engine.store.hold(&actor.tenant, &job_type, (!request.release).then_some((&actor.subject, &reason))).await?;
    tracing::info!(
        tenant = &*actor.tenant,
        job_type,
        subject = &*actor.subject,
        held = !request.release,
        "a job type's hold was changed"
    );
    let queue = Signal::jobs(&actor.tenant, &job_type);
    engine.dispatch.look_again(queue);
    engine.signals.send(queue, None);
    Ok(pb::HoldJobsResponse {})
}

pub async fn types(call: Call, _: pb::ListJobTypesRequest) -> Result<pb::ListJobTypesResponse, Failure> {
    call.actor.require_unscoped(Role::Viewer)?;
    let mut types = BTreeMap::<String, pb::JobType>::new();
    for (name, waiting, leased) in call.engine.store.job_counts(&call.actor.tenant).await? {
        types.insert(name, pb::JobType { waiting: waiting as u32, leased: leased as u32, ..Default::default() });
    }
    for (name, subject, reason) in call.engine.store.holds(&call.actor.tenant).await? {
        let held = types.entry(name).or_default();
        (held.held_by, held.hold_reason) = (subject, reason);
    }
    Ok(pb::ListJobTypesResponse {
        types: types.into_iter().map(|(r#type, counts)| pb::JobType { r#type, ..counts }).collect(),
    })
}

fn lease_length(fields: &mut Fields, asked: Option<prost_types::Duration>) -> Duration {
    Some(fields.duration("lease", asked, MAX_LEASE)).filter(|lease| !lease.is_zero()).unwrap_or(DEFAULT_LEASE)
}

fn within_batch(field: &str, count: usize) -> Result<(), Refusal> {
    if count > MAX_BATCH {
        Err(Refusal::field(field, "limit", format!("At most {MAX_BATCH} at a time")))
    } else {
        Ok(())
    }
}

impl Call {
    fn demand(&self, request: pb::LeaseJobsRequest) -> Result<(Demand, Duration), Refusal> {
        let mut fields = Fields::default();
        let (job_type, lease, wait) =
            (fields.id("type", request.r#type), lease_length(&mut fields, request.lease), fields.wait(request.wait));
        fields.finish()?;
        self.actor.require(Role::Worker, &job_type)?;
        let most = (request.max_jobs as usize).clamp(1, MAX_BATCH);
        Ok((Demand { tenant: self.actor.tenant.clone(), job_type: job_type.into(), most, lease }, wait))
    }

    fn submit(
        &self,
        token: &str,
        result: Option<job_result::Result>,
        span: Span,
    ) -> Result<impl Future<Output = Result<Applied, Failure>> + use<>, Refusal> {
        self.actor.require_some(Role::Worker)?;
        let (token, mut fields) = (token.parse::<Token>().map_err(|()| lease_lost())?, Fields::default());
        let Token { job, attempt, .. } = token;
        let fact = match result.ok_or_else(|| Refusal::field("result", "missing", "Give an output or a failure"))? {
            job_result::Result::Output(output) => {
                Fact::JobCompleted { job, attempt, output: self.object(&mut fields, "output", Some(output)) }
            }
            job_result::Result::Failure(failure) => Fact::job_failed(job, attempt, &failure.error, !failure.no_retry),
        };
        fields.finish()?;
        Ok(self.engine.report(&self.actor, token, fact, span))
    }

    /// Queues every result before any is waited for, so that they share commits.
    fn receipts(
        &self,
        results: Vec<pb::JobResult>,
    ) -> Result<Vec<impl Future<Output = pb::JobReceipt> + use<>>, Refusal> {
        within_batch("results", results.len())?;
        let receipt = |pb::JobResult { token, result, traceparent }| {
            let span = Span::remote(&traceparent).begin("report job", SpanKind::Consumer);
            let submitted = self.submit(&token, result, span.clone());
            async move {
                match async { submitted?.await }.await {
                    Ok(Applied { revision, rejection }) => {
                        pb::JobReceipt { token, revision, rejection: rejection.unwrap_or_default(), refusal: None }
                    }
                    Err(failure) => {
                        pb::JobReceipt { token, refusal: Some(noted(&span, failure).to_wire()), ..Default::default() }
                    }
                }
            }
        };
        Ok(results.into_iter().map(receipt).collect())
    }
}
