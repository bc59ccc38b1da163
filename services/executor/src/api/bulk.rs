//! One action on a page of cases. Each case gets a command of its own, through the one write path, and a case that has
//! had the action no longer matches, so a run can be started over.

use std::time::Duration;

use casework_core::case::{CaseRef, Command, Resolution, Status};
use casework_core::refusal::{Reason, Refusal};
use casework_proto as pb;
use casework_service::Failure;
use casework_service::trace::SpanKind;
use futures::StreamExt;
use tokio::time::Instant;

use super::request::Fields;
use super::{Call, commands, noted, paging, search};
use crate::auth::Role;
use crate::case::Case;
use crate::pipeline::{Options, Order};
use crate::store::{Filter, FoundCase};

const DEFAULT_PER_SECOND: u32 = 500;

/// Few enough that a person's command shares a commit with them and never queues behind them.
const IN_FLIGHT: usize = 32;

/// How many times a case is looked at if it keeps changing between the look and the command.
const MAX_LOOKS: u32 = 10;

/// A page is cut short so that a slow rate doesn't make one call last longer than this.
const MAX_SECONDS_PER_PAGE: u32 = 10;

pub async fn update(call: Call, request: pb::BulkUpdateCasesRequest) -> Result<pb::BulkUpdateCasesResponse, Failure> {
    let (action, mut fields) = (request.action(), Fields::default());
    let is_unfiltered = request.filter.as_ref().is_none_or(|filter| *filter == pb::CaseFilter::default());
    if action == pb::BulkAction::Cancel && is_unfiltered && !request.all {
        fields.refuse(
            "filter",
            "missing",
            "This would cancel every open case. Give a filter, or `all` if that is meant",
        );
    }
    let mut filter = search::filter(&call.actor, Role::Operator, request.filter, &request.page_token)?;
    if filter.status.replace("open").is_some_and(|status| status != "open") {
        fields.refuse("filter", "invalid", "A bulk action is for open cases only");
    }
    let command = match action {
        pb::BulkAction::Retry => None,
        pb::BulkAction::Cancel => Some(Command::Cancel),
        pb::BulkAction::Migrate => Some(commands::migration(&mut fields, request.migration)),
        pb::BulkAction::Unspecified => {
            return Err(Refusal::field("action", "missing", "Choose retry, cancel or migrate").into());
        }
    };
    let options = fields.options(String::new(), request.validate_only, 0, request.reason);
    fields.finish()?;
    match (&command, &filter.workflow) {
        (None, _) => drop(filter.incident.get_or_insert_default()),
        (Some(Command::Migrate { .. }), None) => {
            return Err(Refusal::field("workflowId", "missing", "A migration is for one workflow").into());
        }
        (Some(Command::Migrate { version, .. }), Some(workflow)) => {
            call.actor.require(Role::Operator, workflow)?;
            call.engine.definition(&call.actor.tenant, &workflow.as_str().into(), *version).await?;
            filter.not_version = Some(*version);
        }
        _ => {}
    }

    let rate = if request.max_per_second == 0 { DEFAULT_PER_SECOND } else { request.max_per_second };
    let size = paging::size(request.page_size).min(rate.saturating_mul(MAX_SECONDS_PER_PAGE));
    let mut found = call.engine.store.search(&call.actor.tenant, &filter, size + 1).await?;
    let next_page_token = paging::cut(&mut found, size, |case| case.key);
    let (began, run) = (Instant::now(), Run { call: &call, filter: &filter, command, options });
    let paced: Vec<_> =
        (1..).zip(found).map(|(place, case)| run.update(case, began + Duration::from_secs(place) / rate)).collect();
    Ok(pb::BulkUpdateCasesResponse {
        results: futures::stream::iter(paced).buffered(IN_FLIGHT).collect().await,
        next_page_token,
    })
}

struct Run<'a> {
    call: &'a Call,
    filter: &'a Filter,
    /// `None` to retry incidents.
    command: Option<Command>,
    options: Options,
}

impl Run<'_> {
    async fn update(&self, FoundCase { id: case_id, key, .. }: FoundCase, not_before: Instant) -> pb::BulkResult {
        tokio::time::sleep_until(not_before).await;
        let (name, mut tries) = (CaseRef::new(self.call.actor.tenant.clone(), &*case_id), 1);
        loop {
            match self.give_commands(&name, key).await {
                Ok(revision) => return pb::BulkResult { case_id, revision, refusal: None },
                Err(Failure::Refused(Refusal::VersionConflict { .. })) if tries < MAX_LOOKS => tries += 1,
                Err(failure) => {
                    let refusal = Some(noted(&self.call.span, failure).to_wire());
                    return pb::BulkResult { case_id, revision: 0, refusal };
                }
            }
        }
    }

    /// Returns the last revision that it made, or zero if the case was left alone.
    async fn give_commands(&self, name: &CaseRef, key: i64) -> Result<u32, Failure> {
        let Call { engine, actor, span } = self.call;
        let Some(case) = engine.load(name).await?.filter(|case| case.identity.key == key) else { return Ok(0) };
        // A retry names its incident. Any other command holds only for the revision that was seen to match.
        let expected_revision = if self.command.is_some() { case.revision } else { 0 };
        let mut revision = 0;
        for command in self.commands_for(&case).await? {
            let options = Options { expected_revision, ..self.options.clone() };
            let (actor, case, span) = (actor.clone(), name.clone(), span.child("bulk item", SpanKind::Internal));
            match engine.execute(Order { actor, case, command, start: None, handle: None, options, span }).await {
                Ok(outcome) => revision = outcome.entry.revision,
                // Someone else has done it in the meantime.
                Err(Failure::Refused(Refusal::InvalidState {
                    reason: Reason::Closed | Reason::NotOffered, ..
                })) => {}
                Err(failure) => return Err(failure),
            }
        }
        Ok(revision)
    }

    /// The page was read a while ago, so whatever can change about a case is held against the filter again.
    async fn commands_for(&self, case: &Case) -> Result<Vec<Command>, Failure> {
        let Filter { version, owner, node, incident, .. } = self.filter;
        let now = self.call.engine.view(case, case.updated_at, &self.call.span).await?.phase.owner;
        if version.is_some_and(|version| version != case.version) || owner.is_some_and(|owner| owner != now) {
            return Ok(Vec::new());
        }
        let mut at_node = case.state.owed.iter().filter(|owed| node.as_deref().is_none_or(|node| *node == *owed.node));
        let has_code = |status: &Status| match (incident.as_deref(), status) {
            (Some(code), Status::Incident(incident)) => code.is_empty() || code == <&str>::from(incident.code),
            (code, _) => code.is_none(),
        };
        Ok(match &self.command {
            None => at_node
                .filter(|owed| has_code(&owed.status))
                .map(|owed| Command::Resolve { incident: owed.id(), resolution: Resolution::Retry })
                .collect(),
            Some(command) => {
                let matches = at_node.next().is_some() && case.state.owed.iter().any(|owed| has_code(&owed.status));
                matches.then(|| command.clone()).into_iter().collect()
            }
        })
    }
}
