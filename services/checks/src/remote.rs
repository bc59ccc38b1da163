//! The checks over gRPC.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use casework_proto::check_response::Verdict;
use casework_proto::check_service_client::CheckServiceClient;
use casework_proto::{AskHooksRequest, CheckCommandRequest, CheckRequest};
use casework_service::Failure;
use casework_service::peers::Replicas;
use casework_service::trace::Span;
use casework_wire::{json_of, refusal, snapshot};

use crate::hooks::MAX_TIMEOUT;
use crate::{Candidate, Checks, Passed};

const DEADLINE: Duration = Duration::from_secs(2);

pub struct Remote {
    pub replicas: Arc<Replicas>,
}

#[async_trait]
impl Checks for Remote {
    async fn check(&self, candidate: Candidate<'_>, span: &Span) -> Result<Passed, Failure> {
        for with_text in [false, true] {
            let call = |channel| {
                let mut case = snapshot::to_wire(candidate.definition, candidate.case, candidate.snapshot);
                if with_text {
                    snapshot::attach_definition(&mut case, candidate.definition);
                }
                let request = span.request(CheckRequest { case: Some(case), command: json_of(candidate.command) });
                async { CheckServiceClient::new(channel).check(request).await }
            };
            match self.replicas.call(DEADLINE, call).await?.verdict {
                Some(Verdict::PassedWithHooks(true)) => return Ok(Passed::PendingHooks),
                Some(Verdict::PassedWithHooks(false)) => return Ok(Passed::Finally),
                Some(Verdict::Refusal(refused)) => return Err(refusal::from_wire(refused)?.into()),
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
