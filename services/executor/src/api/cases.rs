//! Reading, verifying and erasing one case.

use std::sync::Arc;
use std::time::Duration;

use casework_core::refusal::{Reason, Refusal};
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::time;

use super::request::Fields;
use super::{Call, paging};
use crate::auth::{Role, policy};
use crate::case::Case;
use crate::signals::{Listener, Signal};
use crate::store::{self, PurgeRow};

pub async fn get(call: Call, request: pb::GetCaseRequest) -> Result<pb::GetCaseResponse, Failure> {
    let mut fields = Fields::default();
    let wait = fields.wait(request.wait);
    fields.finish()?;
    let name = call.case_ref(&request.case_id)?;
    let listener = (!wait.is_zero()).then(|| call.engine.signals.listen(Signal::finished(&name)));
    let (mut case, mut sight) = call.visible(&request.case_id).await?;
    if let Some(listener) = listener {
        (case, sight) = call.seeing(Some(call.until_finished(case, listener, wait).await))?;
    }
    let mut now = call.engine.store.clock.now();
    if request.revision > case.revision {
        return Err(Refusal::NotFound(format!("the case has only {} revisions", case.revision)).into());
    }
    if request.revision > 0 {
        if request.revision < case.revision {
            case = Arc::new(Box::pin(call.engine.case_at(&case.identity, request.revision)).await?);
            sight = sight.in_past(&call.actor, &case);
        }
        now = case.updated_at;
    }
    Ok(pb::GetCaseResponse {
        case_id: request.case_id,
        workflow_id: case.identity.workflow.to_string(),
        version: case.version,
        revision: case.revision,
        view: Some(sight.view(&case, &*call.engine.view(&case, now, &call.span).await?)),
        context: sight.context(&case),
        labels: if sight.is_whole() { case.identity.labels.clone() } else { Default::default() },
        create_time: Some(time::to_wire(case.state.started_at)),
        update_time: Some(time::to_wire(case.updated_at)),
    })
}

pub async fn history(call: Call, request: pb::ListHistoryRequest) -> Result<pb::ListHistoryResponse, Failure> {
    let after = paging::place("pageToken", &request.page_token)?.unwrap_or(0);
    let (case, sight) = call.visible(&request.case_id).await?;
    let entries = call
        .engine
        .store
        .history(&case.identity, after, paging::size(request.page_size).min(case.revision.saturating_sub(after)))
        .await?;
    let next = entries.last().filter(|last| last.revision < case.revision).map(|last| paging::token(&last.revision));
    let entries =
        entries.iter().filter_map(|entry| sight.entry(entry, &|serial| case.identity.handle(serial))).collect();
    Ok(pb::ListHistoryResponse { entries, next_page_token: next.unwrap_or_default() })
}

pub async fn verify(call: Call, request: pb::VerifyCaseRequest) -> Result<pb::VerifyCaseResponse, Failure> {
    // The row is not parsed first, since a state that can't be read is one of the things to find.
    let row = call.engine.row(&call.case_ref(&request.case_id)?).await?;
    let row = row.filter(|row| call.actor.holds(Role::Viewer, &row.workflow)).ok_or_else(policy::no_case)?;
    let (revisions, differences) = call.engine.verify(row).await?;
    Ok(pb::VerifyCaseResponse { case_id: request.case_id, revisions, differences })
}

pub async fn purge(call: Call, request: pb::PurgeCaseRequest) -> Result<pb::PurgeCaseResponse, Failure> {
    let mut fields = Fields::default();
    let reason = fields.prose("reason", request.reason);
    fields.finish()?;
    let (case, _) = call.visible(&request.case_id).await?;
    call.actor.require_some(Role::Admin)?;
    if case.state.outcome.is_none() {
        return Err(Refusal::state(Reason::Open, "an open case is never erased; cancel it first").into());
    }
    if request.validate_only {
        let (workflow_id, subject) = (case.identity.workflow.to_string(), call.actor.subject.to_string());
        return Ok(pb::PurgeCaseResponse {
            purge: Some(pb::Purge { case_id: request.case_id, workflow_id, subject, reason, purge_time: None }),
        });
    }
    let Call { engine, actor, .. } = call.clone();
    let erase = async move {
        engine.purge(&actor.tenant, &[(case.identity.key, request.case_id)], &actor.subject, &reason, false).await
    };
    let record = call.engine.to_the_end(erase).await?.pop().ok_or_else(policy::no_case)?;
    Ok(pb::PurgeCaseResponse { purge: Some(purge_to_wire(record)) })
}

pub async fn purges(call: Call, request: pb::ListPurgesRequest) -> Result<pb::ListPurgesResponse, Failure> {
    call.actor.require_some(Role::Admin)?;
    let (size, before) = (paging::size(request.page_size), paging::place("pageToken", &request.page_token)?);
    let mut records = call.engine.store.purges(&call.actor.tenant, before.unwrap_or(i64::MAX), size + 1).await?;
    let next_page_token = paging::cut(&mut records, size, |record| record.case_key);
    Ok(pb::ListPurgesResponse { purges: records.into_iter().map(purge_to_wire).collect(), next_page_token })
}

fn purge_to_wire(PurgeRow { case_id, workflow, subject, reason, purged_at, .. }: PurgeRow) -> pb::Purge {
    pb::Purge {
        case_id,
        workflow_id: workflow,
        subject,
        reason,
        purge_time: Some(time::to_wire(store::time(purged_at))),
    }
}

impl Call {
    /// The case once it is over, or as it is when the time is up. `listener` hears of its finish, and was made before
    /// the case was read.
    pub(super) async fn until_finished(&self, case: Arc<Case>, mut listener: Listener, wait: Duration) -> Arc<Case> {
        let is_same = |newer: &Arc<Case>| newer.identity.key == case.identity.key && newer.name() == case.name();
        let reload = || async { self.engine.load(case.name()).await.ok().flatten().filter(is_same) };
        let finished = async {
            loop {
                let newer = match listener.next().await.filter(is_same) {
                    None => reload().await,
                    committed => committed,
                };
                if let Some(finished) = newer.filter(|newer| newer.state.outcome.is_some()) {
                    return finished;
                }
            }
        };
        if case.state.outcome.is_some() {
            return case.clone();
        }
        match self.engine.stopping.run_until_cancelled(tokio::time::timeout(wait, finished)).await {
            Some(Ok(finished)) => finished,
            _ => reload().await.unwrap_or_else(|| case.clone()),
        }
    }
}
