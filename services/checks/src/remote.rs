//! The checks over gRPC. Concurrent commands share one call, and each that hooks must hear has another of its own.

use std::sync::Arc;

use async_trait::async_trait;
use casework_proto::check_result::Verdict;
use casework_proto::check_service_client::CheckServiceClient;
use casework_proto::{AskHooksRequest, CheckCommandRequest, CheckItem, CheckRequest, CheckResult, MAX_MESSAGE_BYTES};
use casework_service::Failure;
use casework_service::batch::Batcher;
use casework_service::peers::{DEADLINE, Replicas};
use casework_service::trace::Span;
use casework_wire::{json_of, refusal, snapshot};

use crate::hooks::MAX_TIMEOUT;
use crate::{Candidate, Checks, Passed};

pub struct Remote {
    replicas: Arc<Replicas>,
    batches: Batcher<(CheckItem, Span), CheckResult>,
}

impl Remote {
    pub fn new(replicas: Arc<Replicas>) -> Self {
        let batches = replicas.batched("check", async |channel, items: tonic::Request<Vec<CheckItem>>| {
            let mut checks = CheckServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok(checks.check(items.map(|items| CheckRequest { items })).await?.map(|reply| reply.results))
        });
        Self { replicas, batches }
    }
}

#[async_trait]
impl Checks for Remote {
    async fn check(&self, candidate: Candidate<'_>, span: &Span) -> Result<Passed, Failure> {
        for with_text in [false, true] {
            let mut case = snapshot::to_wire(candidate.definition, candidate.case, candidate.snapshot);
            if with_text {
                snapshot::attach_definition(&mut case, candidate.definition);
            }
            let item =
                CheckItem { case: Some(case), command: json_of(candidate.command), traceparent: span.traceparent() };
            let bytes = prost::Message::encoded_len(&item);
            match self.batches.call((item, span.clone()), bytes).await?.verdict {
                Some(Verdict::PassedWithHooks(true)) => return Ok(Passed::PendingHooks),
                Some(Verdict::PassedWithHooks(false)) => return Ok(Passed::Finally),
                Some(Verdict::Refusal(refused)) => return Err(refusal::from_wire(refused)?.into()),
                Some(Verdict::Error(error)) => return Err(Failure::Unavailable(format!("the checks failed: {error}"))),
                Some(Verdict::DefinitionMissing(_)) | None => {}
            }
        }
        Err(Failure::Internal("the checks gave no verdict".into()))
    }

    async fn ask_hooks(&self, call: CheckCommandRequest, span: &Span) -> Result<(), Failure> {
        let ask = |channel| {
            let request = span.request(AskHooksRequest { call: Some(call.clone()) });
            async { CheckServiceClient::new(channel).ask_hooks(request).await }
        };
        let errors = self.replicas.call(MAX_TIMEOUT + DEADLINE, ask).await?.errors;
        Ok(casework_core::refusal::Refusal::unless_empty(errors.into_iter().map(refusal::field_from_wire).collect())?)
    }
}
