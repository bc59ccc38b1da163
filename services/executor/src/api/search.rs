//! Listing the cases that match a filter.

use casework_core::case::IncidentCode;
use casework_core::refusal::Refusal;
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::{time, view};

use super::request::Fields;
use super::{Call, paging};
use crate::auth::{Actor, Role};
use crate::store::{self, Filter};

const STATUSES: [(pb::CaseStatus, &str); 4] = [
    (pb::CaseStatus::Open, "open"),
    (pb::CaseStatus::Completed, "completed"),
    (pb::CaseStatus::Failed, "failed"),
    (pb::CaseStatus::Cancelled, "cancelled"),
];

pub async fn list(call: Call, request: pb::ListCasesRequest) -> Result<pb::ListCasesResponse, Failure> {
    let filter = filter(&call.actor, Role::Viewer, request.filter, &request.page_token)?;
    let (store, size) = (&call.engine.store, paging::size(request.page_size));
    let mut found = store.search(&call.actor.tenant, &filter, size + 1).await?;
    let next_page_token = paging::cut(&mut found, size, |case| case.key);
    let total = if request.count { store.count(&call.actor.tenant, &filter).await? as u32 } else { 0 };
    let cases = found.into_iter().map(|case| pb::CaseSummary {
        id: case.id,
        workflow_id: case.workflow,
        version: case.version as u32,
        revision: case.revision as u32,
        status: STATUSES
            .iter()
            .find(|(_, name)| *name == case.summary.status)
            .map_or(0, |(status, _)| (*status).into()),
        phase: Some(pb::Phase {
            id: case.summary.phase,
            owner: case.summary.owner.parse().map_or(0, |owner| view::owner_to_wire(owner).into()),
        }),
        outcome: case.summary.outcome.unwrap_or_default(),
        labels: serde_json::from_str(&case.labels).unwrap_or_default(),
        create_time: Some(time::to_wire(store::time(case.key))),
        update_time: Some(time::to_wire(store::time(case.updated_at))),
    });
    Ok(pb::ListCasesResponse { cases: cases.collect(), next_page_token, total })
}

/// The caller's filter from a page on, within the workflows for which the actor has this role.
pub fn filter(actor: &Actor, role: Role, asked: Option<pb::CaseFilter>, page_token: &str) -> Result<Filter, Refusal> {
    actor.require_some(role)?;
    let (asked, mut fields) = (asked.unwrap_or_default(), Fields::default());
    let status = STATUSES.iter().find(|(status, _)| i32::from(*status) == asked.status).map(|(_, name)| *name);
    let owner = view::owner_from_wire(asked.owner);
    if (asked.status != 0 && status.is_none()) || (asked.owner != 0 && owner.is_none()) {
        fields.refuse("filter", "invalid", "The status or the owner is not known");
    }
    let mut instant = |field, time: Option<_>| {
        time.and_then(|time| {
            time::from_wire(time).map_err(|error| fields.refuse(field, "invalid", error.to_string())).ok()
        })
    };
    let (from, until) = (instant("createdAfter", asked.created_after), instant("createdBefore", asked.created_before));
    let until = until.map_or(i64::MAX, store::micros).min(paging::place("pageToken", page_token)?.unwrap_or(i64::MAX));
    let (outcome, code) =
        (Some(asked.outcome).filter(|outcome| !outcome.is_empty()), fields.optional_id("errorCode", asked.error_code));
    if code.as_ref().is_some_and(|code| code.parse::<IncidentCode>().is_err()) {
        fields.refuse("errorCode", "invalid", "No incident has this code");
    }
    // One column holds a completed case's outcome and a failed case's code.
    let (status, outcome, incident) = match (status, outcome) {
        (Some("failed"), None) => (status, code, None),
        (None, Some(outcome)) => (Some("completed"), Some(outcome), code),
        (_, outcome) => (status, outcome, code),
    };
    let filter = Filter {
        workflow: fields.optional_id("workflowId", asked.workflow_id),
        version: Some(asked.version).filter(|version| *version > 0),
        not_version: None,
        status,
        owner,
        node: fields.optional_id("nodeId", asked.node_id),
        outcome,
        incident,
        started: (from.map_or(0, store::micros), until),
        labels: fields.labels(asked.labels),
        scopes: actor.scopes(role),
    };
    fields.finish().map(|()| filter)
}
